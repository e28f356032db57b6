"""Measure what selection costs on real data, and how much added noise it removes.

Selection runs inside a five-fold cross-validation of stock LightGBM::

    python benchmarks/selection_real.py DATA_FOLDER
"""

import argparse

import numpy as np
import pandas as pd
from datasets import load_adult, load_communities, load_magic
from selection_methods import make_model
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline

from sklshap import ShapImportanceTransformer

N_NOISE = 50
SCORES = {"regression": "r2", "binary": "roc_auc", "multiclass": "roc_auc_ovr"}


def bundled(load):
    return lambda folder: load(return_X_y=True, as_frame=True)


DATA = {
    "adult": (load_adult, "binary"),
    "magic": (load_magic, "binary"),
    "communities": (load_communities, "regression"),
    "breast_cancer": (bundled(load_breast_cancer), "binary"),
    "digits": (bundled(load_digits), "multiclass"),
    "diabetes": (bundled(load_diabetes), "regression"),
}


def cross_validated(model, X, y, task, seed):
    folds = (KFold if task == "regression" else StratifiedKFold)(5, shuffle=True, random_state=seed)
    return cross_validate(model, X, y, cv=folds, scoring=SCORES[task], return_estimator=True)


def compare(X, y, task, model_name, seed):
    model = make_model(model_name, task, seed)
    selecting = make_pipeline(ShapImportanceTransformer(model, random_state=seed), model)
    noise = np.random.default_rng(seed).normal(size=(len(X), N_NOISE))
    X_noisy = X.join(pd.DataFrame(noise, index=X.index).add_prefix("added_"))

    with_all = cross_validated(model, X, y, task, seed)["test_score"]
    selected = cross_validated(selecting, X, y, task, seed)
    noisy = cross_validated(selecting, X_noisy, y, task, seed)
    return {
        "columns": X.shape[1],
        "kept": np.mean([fit[0].get_support().sum() for fit in selected["estimator"]]),
        "score_all": with_all.mean(),
        "score_kept": selected["test_score"].mean(),
        "standard_error": with_all.std(ddof=1) / np.sqrt(len(with_all)),
        "score_noisy": noisy["test_score"].mean(),
        "noise_removed": np.mean([~fit[0].get_support()[-N_NOISE:] for fit in noisy["estimator"]]),
    }


def adult_verdicts(folder, n_rows, n_seeds):
    """Count the verdicts on a rare strong column, a sampling weight and the copy probe."""
    X, y = load_adult(folder)
    runs = []
    for seed in range(n_seeds):
        rows = np.random.default_rng(seed).permutation(len(X))[:n_rows]
        model = make_model("lightgbm", "binary", seed)
        selector = ShapImportanceTransformer(model, random_state=seed)
        summary = selector.fit(X.iloc[rows], y.iloc[rows]).summary()
        runs.append(summary.loc[["capital-loss", "fnlwgt", "copy_0"], "verdict"])
    return pd.concat(runs).groupby("name").value_counts().unstack(fill_value=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--model", default="lightgbm")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--adult-seeds", type=int, default=20)
    args = parser.parse_args()

    results = {}
    for name in args.data:
        load, task = DATA[name]
        results[name] = compare(*load(args.folder), task, args.model, args.seed)
    print(pd.DataFrame(results).T.round(4).to_string())
    if args.adult_seeds:
        for n_rows in (4000, None):
            print(f"\nadult, {n_rows or 'all'} rows")
            print(adult_verdicts(args.folder, n_rows, args.adult_seeds).to_string())
