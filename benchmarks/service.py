"""Time a kept Explainer on one row at a time, beside the boosters' own path-dependent values.

    python benchmarks/service.py [--only TEXT]

Times are CPU milliseconds for a call on one thread. Each call gets a row that no other got, the
two sides take turns, and the ratio is of their medians. The peer of a Pipeline transforms the row
first. "Second call" is the one that fills the tables.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits
from workloads import BOOSTERS, MODELS, path_dependent, synthetic_problem

from sklshap import Explainer

ROUNDS, CALLS = 5, 20


def as_polars(X):
    enums = {name: pl.Enum(X[name].cat.categories) for name in X.select_dtypes("category")}
    return pl.from_pandas(X).cast(enums)


def labelled_problem():
    problem = synthetic_problem(n_labelled=5)
    X, rows = (
        T.apply(
            lambda column: (
                column.cat.rename_categories(str) if column.dtype == "category" else column
            )
        )
        for T in (problem.X, problem.rows)
    )
    return problem._replace(X=X, rows=rows)


def cases():
    """Yield a booster's name, the input's name, a problem, a model and a maker of tables."""
    plain, labelled = synthetic_problem(), labelled_problem()
    labels = list(labelled.X.select_dtypes("category"))
    for name in BOOSTERS:
        model = MODELS[name](False)
        yield name, "array", plain, model, np.ascontiguousarray
        yield name, "pandas", plain, model, pd.DataFrame
        yield name, "polars", plain, model, as_polars
        settings = {
            "XGBoost": {"enable_categorical": True},
            "CatBoost": {"one_hot_max_size": 32, "cat_features": labels},
        }
        model = MODELS[name](False).set_params(**settings.get(name, {}))
        yield name, "pandas, 5 categorical", labelled, model, pd.DataFrame
        if name == "XGBoost":
            yield name, "polars, 5 categorical", labelled, model, as_polars
        if name == "CatBoost":  # From 200 trees on, it combines columns, and is sampled.
            model = MODELS[name](False).set_params(cat_features=labels)
            yield name, "pandas, 5 categorical, defaults", labelled, model, pd.DataFrame
        model = make_pipeline(StandardScaler(), MODELS[name](False))
        yield name, "Pipeline, scaler", plain, model, pd.DataFrame
        encoder = make_column_transformer(
            (OneHotEncoder(sparse_output=False, handle_unknown="ignore"), labels),
            remainder=StandardScaler(),
        )
        yield (
            name,
            "Pipeline, one-hot",
            labelled,
            make_pipeline(encoder, MODELS[name](False)),
            pd.DataFrame,
        )


def milliseconds(work, tables):
    start = time.process_time()
    for table in tables:
        work(table)
    return 1000 * (time.process_time() - start) / len(tables)


def compare(model, rows, n_background):
    def peer(row):
        if isinstance(model, Pipeline):
            return path_dependent(model[-1], model[0].transform(row))
        return path_dependent(model, row)

    explainer = Explainer(model, rows[-n_background:], random_state=0)
    explainer(rows[:1])
    second = milliseconds(explainer, [rows[1:2]])
    ours, theirs = [], []
    for first in range(2, 2 + ROUNDS * CALLS, CALLS):
        tables = [rows[k : k + 1] for k in range(first, first + CALLS)]
        ours.append(milliseconds(explainer, tables))
        theirs.append(milliseconds(peer, tables[: CALLS // 2]))
    np.testing.assert_array_equal(
        explainer(tables[0]).values,
        Explainer(model, rows[-n_background:], random_state=0)(tables[0]).values,
    )
    return np.median(ours), np.median(theirs), second


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the cases whose line contains this")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    print("| model | input | background | sklshap | booster's own | ratio | second call |")
    print("|---" * 7 + "|")
    fitted = None
    for name, kind, problem, model, convert in cases():
        if only not in f"{name} {kind}":
            continue
        if model is not fitted:
            fitted = model.fit(problem.X, problem.y)
        for n_background in (100, 1000):
            ours, theirs, second = compare(model, convert(problem.rows[:2000]), n_background)
            cells = f"{ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} | {second:.0f}"
            print(f"| {name} | {kind} | {n_background:,} | {cells} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
