"""Measure probabilities and default CatBoost beside shap and CatBoost, on one thread.

    python benchmarks/outputs.py probabilities
    python benchmarks/outputs.py catboost

Times run from the fitted model to the values, against 100 background rows. The error is the RMSE
over the spread of the true values, on 20 rows, and "covered" the share of them within 1.96 standard
errors.
"""

import sys
import warnings

import catboost
import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMClassifier
from real_tables import load
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits
from workloads import cpu_seconds
from xgboost import XGBClassifier

from sklshap import Explainer

N_BACKGROUND, N_ROWS, N_CHECKED = 100, 500, 20
LIGHTGBM = {"n_jobs": 1, "verbose": -1}
PROBABILITIES = [
    ("credit", 10, LGBMClassifier(**LIGHTGBM)),
    ("HMDA", 10, XGBClassifier(n_jobs=1)),
    ("wa_churn", 10, HistGradientBoostingClassifier(random_state=0)),
    ("cells", 10, XGBClassifier(n_jobs=1)),
    ("hpc", 7, LGBMClassifier(**LIGHTGBM)),
    ("cells", 56, LGBMClassifier(**LIGHTGBM)),
]


def split(name, most=5000):
    """Return training rows and their target, rows to explain, and a background."""
    X, y, _ = load(name)
    order = np.random.default_rng(0).permutation(len(X))
    rows, train = order[:N_ROWS], order[N_ROWS : N_ROWS + most]
    return X.iloc[train], y[train], X.iloc[rows], X.iloc[train[:N_BACKGROUND]]


def accuracy(found, expected):
    gaps = found.values[: len(expected)] - expected
    covered = np.abs(gaps) <= 1.96 * found.error_std[: len(expected)] + 1e-7
    return f"{error(found.values, expected):.1%} | {covered.mean():.1%}"


def error(values, expected):
    return np.sqrt(np.mean((values[: len(expected)] - expected) ** 2)) / expected.std()


def as_codes(X):
    """shap's tree explainer misreads categories."""
    return X.apply(lambda column: column.cat.codes if column.dtype == "category" else column) * 1.0


def probabilities(name, n_columns, model):
    X, y, rows, background = split(name)
    X, rows, background = (as_codes(T.iloc[:, :n_columns]) for T in (X, rows, background))
    model.fit(X, y)
    is_binary = len(model.classes_) == 2

    def ours(**settings):
        return Explainer(model, background, output="probability", **settings)

    def theirs():
        explainer = shap.TreeExplainer(
            model, background, "probability", feature_perturbation="interventional"
        )
        return explainer.shap_values(rows, check_additivity=False)

    ours()(rows[:1])  # Leaves compilation out.
    seconds, found = cpu_seconds(lambda: ours(random_state=0)(rows))
    # Enumeration asks the model itself. Too many columns get 100 times the usual orders.
    truth = ours(algorithm="exact") if n_columns <= 10 else ours(n_orders=40_000, random_state=1)
    expected = truth(rows[:N_CHECKED]).values
    cells = "| |"
    if is_binary:
        peer, values = cpu_seconds(theirs)
        cells = f"{peer:.2f} | {error(values, expected):.1%} | {seconds / peer:.2f}"
    return (
        f"| {name} | {n_columns} | {type(model).__name__} | {seconds:.2f} | "
        f"{accuracy(found, expected)} | {cells} |"
    )


def default_catboost(name):
    X, y, rows, background = split(name, 3000)
    labels = [column for column in X if X[column].dtype == "category"]
    X, rows, background = (
        T.assign(**{c: T[c].astype(object).fillna("?").astype(str) for c in labels})
        for T in (X, rows, background)
    )
    kind = (
        catboost.CatBoostClassifier if is_classifier(load(name)[2]) else catboost.CatBoostRegressor
    )
    model = kind(cat_features=labels, thread_count=1, verbose=0, allow_writing_files=False)
    model.fit(X, y)
    truth = Explainer(model, background, "sampling", random_state=1, n_orders=2400)
    expected = truth(rows[:N_CHECKED]).values
    Explainer(model, background)(rows[:1])
    for some in (rows[:100], rows, pd.concat([rows, X[:1500]])):
        seconds, found = cpu_seconds(lambda T=some: Explainer(model, background, random_state=0)(T))
        own, _ = cpu_seconds(
            lambda T=some: model.get_feature_importance(
                catboost.Pool(T, cat_features=labels), "ShapValues", thread_count=1
            )
        )
        yield (
            f"| {name} | {len(some):,} | {seconds:.2f} | {accuracy(found, expected)} | {own:.2f} | "
            f"{seconds / own:.1f} |"
        )


def main(part):
    warnings.simplefilter("ignore")
    if part == "probabilities":
        print("| table | columns | model | seconds | error | covered | shap | its error | ratio |")
        print("|---" * 9 + "|")
        lines = (probabilities(*case) for case in PROBABILITIES)
    else:
        print("| table | rows | seconds | error | covered | CatBoost | ratio |")
        print("|---" * 7 + "|")
        lines = (
            line for name in ("credit", "wa_churn", "diamonds") for line in default_catboost(name)
        )
    for line in lines:
        print(line, flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1])
