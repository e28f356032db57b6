"""Measure what the automatic background and sampling of a default fit cost in accuracy.

    python benchmarks/auto_accuracy.py

The model is fitted on 5,000 rows by 30 columns. Values for 40 fresh rows, under the settings
that the folds would use, are compared with those against 1,000 herded rows (trees: all rows).
"""

import warnings

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from workloads import synthetic

from sklshap import Explainer
from sklshap._explain.background import choose_background
from sklshap._probing.budget import plan_fit

AUTO = dict.fromkeys(("algorithm", "background_size", "explain_size"), "auto")


def main():
    warnings.simplefilter("ignore")
    X, y = synthetic(5040, 30)
    X, rows, y = X.to_numpy()[:5000], X.to_numpy()[5000:], y[:5000]
    rng = np.random.default_rng(0)
    print("| model | background | one value | importances |\n" + "|---" * 4 + "|")
    for model in (
        LGBMRegressor(verbose=-1),
        RandomForestRegressor(20, random_state=0),
        MLPRegressor(random_state=0),
        SVR(),
    ):
        plan, explainer = plan_fit(model.fit(X, y), X, None, rng, **AUTO)
        found = explainer(rows).values
        size = len(X) if explainer.algorithm_ == "tree" else 1000
        background = X[choose_background(X, size, None, rng)]
        expected = Explainer(model, background, random_state=1, n_orders=1)(rows).values
        distance = np.sqrt(np.mean((found - expected) ** 2)) / expected.std()
        ours, theirs = np.abs(found).mean(axis=0), np.abs(expected).mean(axis=0)
        moved = np.abs(ours - theirs).sum() / theirs.sum()
        print(f"| {type(model).__name__} | {plan.background_size} | {distance:.1%} | {moved:.1%} |")


if __name__ == "__main__":
    main()
