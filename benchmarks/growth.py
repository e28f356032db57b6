"""Fit on inputs whose cost could outgrow the job, in CPU seconds on one thread.

    python benchmarks/growth.py [--only TEXT]

Each case runs in a process of its own, whose peak resident memory includes the imports and the
data. "Model fits" is the time inside the final model's own ``fit``.
"""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import KNNImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from workloads import synthetic

from sklshap import ShapImportanceTransformer


def correlated_blocks(n_rows, n_columns, rng):
    """Ten blocks of columns with a correlation of 0.8. Five blocks act on the target."""
    factors = rng.normal(size=(n_rows, 10))
    x = factors[:, np.arange(n_columns) % 10] + rng.normal(size=(n_rows, n_columns)) / 2
    return pd.DataFrame(x).add_prefix("x"), factors[:, :5].sum(axis=1) + rng.normal(size=n_rows)


def wide(as_frame):
    X, y = synthetic(300, 700)
    return make_pipeline(StandardScaler(), Ridge()), X if as_frame else X.to_numpy(), y


def one_hot():
    rng = np.random.default_rng(0)
    X, y = synthetic(50_000, 6)
    levels = rng.permutation(50_000) % 20_000
    X["label"] = pd.Series(levels).map("level {}".format)
    encode = make_column_transformer((OneHotEncoder(), ["label"]), remainder="passthrough")
    return make_pipeline(encode, Ridge()), X, y + rng.normal(size=20_000)[levels]


def words(n_rows, n_columns, n_classes):
    """Documents of 60 words with Zipf's frequencies; the commonest 200 decide the class."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(10, n_columns + 10)
    drawn = rng.choice(n_columns, 60 * n_rows, p=frequencies / frequencies.sum())
    cells = (np.ones(len(drawn)), (np.arange(len(drawn)) // 60, drawn))
    X = TfidfTransformer().fit_transform(sparse.csr_matrix(cells, (n_rows, n_columns)))
    return LogisticRegression(), X, (X[:, :200] @ rng.normal(size=(200, n_classes))).argmax(axis=1)


def many_classes(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(5000) % n_classes
    return RidgeClassifier(), rng.normal(size=(n_classes, 10))[y] + rng.normal(size=(5000, 10)), y


def correlated(n_columns):
    return Ridge(n_columns), *correlated_blocks(3000, n_columns, np.random.default_rng(0))


def imputed():
    X, y = synthetic(5000, 20)
    X = X.mask(np.random.default_rng(1).random(X.shape) < 0.1)
    return make_pipeline(KNNImputer(), Ridge()), X, y


def kernel_ridge(kernel):
    return KernelRidge(kernel=kernel), *synthetic(5000, 20)


CASES = {
    "Scaler and Ridge, array": partial(wide, False),
    "Scaler and Ridge, frame": partial(wide, True),
    "One-hot, 20,000 levels": one_hot,
    "TF-IDF": partial(words, 20_000, 50_000, 2),
    "Sparse, 20 classes": partial(words, 5000, 5000, 20),
    "Sparse, 20 classes, wider": partial(words, 5000, 50_000, 20),
    "250 classes": partial(many_classes, 250),
    "1,000 classes": partial(many_classes, 1000),
    "200 correlated columns": partial(correlated, 200),
    "2,000 correlated columns": partial(correlated, 2000),
    "KNNImputer and Ridge": imputed,
    "KernelRidge, linear": partial(kernel_ridge, "linear"),
    "KernelRidge, RBF": partial(kernel_ridge, "rbf"),
}


def measure(name):
    """Return the cells of one table row."""
    warnings.simplefilter("ignore")
    model, X, y = CASES[name]()
    ShapImportanceTransformer(Ridge()).fit(*synthetic(3000, 6))  # Loads the compiled kernels.
    kind = type(model[-1] if isinstance(model, Pipeline) else model)
    inside, fit = [], kind.fit

    def timed(self, X, y):
        start = time.process_time()
        fit(self, X, y)
        inside.append(time.process_time() - start)
        return self

    with threadpool_limits(1), mock.patch.object(kind, "fit", timed):
        start = time.process_time()
        ShapImportanceTransformer(model, random_state=0).fit(X, y)
        total = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # Linux counts in KiB.
    return [*(f"{size:,}" for size in X.shape), *(f"{x:.2f}" for x in (total, sum(inside), peak))]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    only = parser.parse_args().only
    print("| input | rows | columns | fit | model fits | peak GiB |\n" + "|---" * 6 + "|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in (name for name in CASES if only in name):
            print(f"| {name} | {' | '.join(pool.submit(measure, name).result())} |", flush=True)


if __name__ == "__main__":
    main()
