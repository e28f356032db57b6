"""Measure what the automatic background and sampling of a default fit cost in accuracy.

    python benchmarks/auto_accuracy.py

As many fresh rows as a fold would get are explained under the folds' settings. The first 100 are
compared with their values against all training rows: exact ones for trees, else from 600 orders.
That reference has noise of its own, which counts against the fit.
"""

import warnings

import numpy as np
from lightgbm import LGBMRegressor
from real_tables import load
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits
from workloads import synthetic

from sklshap import Explainer
from sklshap._probing.budget import plan_fit

AUTO = dict.fromkeys(("algorithm", "background_size", "explain_size"), "auto")
N_CHECKED = 100


def cases():
    X, y = synthetic(6000, 30, seed=3)
    for model in (
        LGBMRegressor(n_jobs=1, verbose=-1),
        RandomForestRegressor(20, random_state=0),
        MLPRegressor(random_state=0),
        SVR(),
    ):
        yield "synthetic", X.to_numpy(), y, model
    for name in ("credit", "cells"):
        X, y, _ = load(name)
        X = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
        order = np.random.default_rng(0).permutation(len(X))
        X = StandardScaler().fit_transform(X.fillna(X.median()))[order]
        for model in (RandomForestClassifier(random_state=0), MLPClassifier(random_state=0), SVC()):
            yield name, X, y[order], model


def main():
    warnings.simplefilter("ignore")
    print("| table | model | background | orders | one value | importances |\n" + "|---" * 6 + "|")
    for name, X, y, model in cases():
        n_train = len(X) * 5 // 6
        X, rows = X[:n_train], X[n_train:]
        plan, explainer = plan_fit(
            model.fit(X, y[:n_train]), X, None, np.random.default_rng(0), **AUTO
        )
        found = explainer.attribute(rows[: plan.explain_size // 5]).values[:N_CHECKED]
        expected = Explainer(model, X, random_state=1).attribute(rows[: len(found)]).values
        distance = np.sqrt(np.mean((found - expected) ** 2)) / expected.std()
        ours, theirs = np.abs(found).mean(axis=0), np.abs(expected).mean(axis=0)
        moved = np.abs(ours - theirs).sum() / theirs.sum()
        orders = plan.n_orders if plan.algorithm == "sampling" else ""
        print(
            f"| {name} | {type(model).__name__} | {plan.background_size} | {orders} | "
            f"{distance:.1%} | {moved:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
