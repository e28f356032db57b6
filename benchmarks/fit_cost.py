"""Compare a default fit with the model fits inside it, in CPU seconds on one thread.

python benchmarks/fit_cost.py [--max-rows N]
"""

import argparse
import time
import warnings
from unittest import mock

from lightgbm import LGBMRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits
from workloads import synthetic
from xgboost import XGBRegressor

from sklshap import ShapImportanceTransformer

SIZES = (1000, 10_000, 100_000, 1_000_000)
CASES = [
    *((LGBMRegressor(n_jobs=1, verbose=-1), n_rows, 20) for n_rows in SIZES),
    *((XGBRegressor(n_jobs=1), n_rows, 20) for n_rows in SIZES),
    *((HistGradientBoostingRegressor(), n_rows, 20) for n_rows in SIZES[:3]),
    *((RandomForestRegressor(20), n_rows, 20) for n_rows in SIZES[:2]),
    (RandomForestRegressor(5), 100_000, 20),
    (LGBMRegressor(n_jobs=1, verbose=-1, num_leaves=8, max_bin=63), 1000, 3000),
    (SVR(), 5000, 30),
    (MLPRegressor(), 5000, 30),
]


def time_fit(model, X, y):
    """Return the fitted selector, its CPU seconds, and those spent in the model's own fit."""
    inside, fit = [], type(model).fit

    def timed(self, X, y, **params):
        start = time.process_time()
        fit(self, X, y, **params)
        inside.append(time.process_time() - start)
        return self

    with mock.patch.object(type(model), "fit", timed):
        start = time.process_time()
        selector = ShapImportanceTransformer(model, random_state=0).fit(X, y)
        return selector, time.process_time() - start, sum(inside)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--max-rows", type=int, default=SIZES[-1])
    max_rows = parser.parse_args().max_rows
    warnings.simplefilter("ignore")
    for model in (CASES[0][0], RandomForestRegressor(2)):  # Loads the compiled kernels.
        time_fit(model, *synthetic(3000, 20))
    print("| model | rows | columns | fit | model fits | ratio | background | explained |")
    print("|---" * 8 + "|")
    for model, n_rows, n_columns in CASES:
        if n_rows <= max_rows:
            fitted, total, inside = time_fit(model, *synthetic(n_rows, n_columns))
            print(
                f"| {type(model).__name__} | {n_rows:,} | {n_columns:,} | {total:.2f} "
                f"| {inside:.2f} | {total / inside:.2f} "
                f"| {fitted.background_size_} | {fitted.n_explained_:,} |",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
