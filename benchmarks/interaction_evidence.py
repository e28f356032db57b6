"""Measure the power and the false share of `interaction_importance` on planted pairs.

    python benchmarks/interaction_evidence.py [--seeds 20] [--first-seed 200] [--only TEXT]

Each table has 20 columns. Four blocks of three are correlated, and eight columns are independent.
Six columns have main effects. Three pairs are planted, unless the truth is additive.
"""

import argparse
import time
import warnings

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy import special
from sklearn import ensemble, neural_network
from threadpoolctl import threadpool_limits

from sklshap.inspection import interaction_importance

PLANTED = {("x0", "x3"), ("x6", "x12"), ("x9", "x13")}
MODELS = {
    "LightGBM": (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier, {"n_jobs": 1, "verbose": -1}),
    "XGBoost": (xgboost.XGBRegressor, xgboost.XGBClassifier, {"n_jobs": 1}),
    "forest": (
        ensemble.RandomForestRegressor,
        ensemble.RandomForestClassifier,
        {"n_estimators": 30, "min_samples_leaf": 5, "max_features": 0.3},
    ),
    "MLP": (
        neural_network.MLPRegressor,
        neural_network.MLPClassifier,
        {"hidden_layer_sizes": 32, "learning_rate_init": 0.01, "early_stopping": True},
    ),
}
USUAL = {"model": "LightGBM", "target": "number", "rows": 2000, "rho": 0.8, "noise": 1.0}
CASES = {
    "regression": {"fitted": False},
    "two classes": {"target": "logit", "fitted": False},
    "600 rows": {"rows": 600, "fitted": False},
    "three classes": {"target": "three"},
    "classes by a threshold": {"target": "probit"},
    "counts": {"target": "count"},
    "correlation 0.95": {"rho": 0.95},
    "little noise": {"noise": 0.1},
    "categories, skew and gaps": {"messy": True},
    "XGBoost, two classes": {"model": "XGBoost", "target": "logit"},
    "forest, two classes": {"model": "forest", "target": "logit"},
    "MLP": {"model": "MLP", "rows": 600},
}


def make_table(rng, n_rows, is_additive, target, rho, noise, messy):
    x = rng.normal(size=(n_rows, 20))
    shared = rng.normal(size=(n_rows, 4)).repeat(3, axis=1)
    x[:, :12] = np.sqrt(rho) * shared + np.sqrt(1 - rho) * x[:, :12]
    signal = x[:, 0] + 0.5 * x[:, 1] ** 2 + np.sin(2 * x[:, 3]) + (x[:, 6] > 0) + 0.5 * x[:, 12]
    X = pd.DataFrame(x).add_prefix("x")
    if messy:
        codes = pd.qcut(x[:, 4], 40, labels=False)
        signal += 0.7 * rng.normal(size=40)[codes]
        X = X.assign(x4=pd.Categorical(codes), x0=np.exp(x[:, 0]), x1=x[:, 1] ** 3)
        X = X.mask(rng.random(X.shape) < 0.2 * np.isin(np.arange(20), [2, 7, 15]))
    else:
        signal += 0.7 * np.abs(x[:, 4])
    if not is_additive:
        signal += 0.8 * x[:, 0] * x[:, 3] + 2.5 * (x[:, 6] > 0) * (x[:, 12] > 0)
        signal += 1.2 * np.sin(1.5 * x[:, 9]) * x[:, 13]
    signal -= np.median(signal)
    match target:
        case "number":
            y = signal + noise * rng.normal(size=n_rows)
        case "logit":
            y = (rng.random(n_rows) < special.expit(signal)).astype(int)
        case "probit":
            y = (signal + 0.5 * rng.normal(size=n_rows) > 0).astype(int)
        case "three":
            margins = np.c_[signal, x[:, 14], -signal / 2]
            y = (margins + rng.gumbel(size=margins.shape)).argmax(axis=1)
        case "count":
            y = rng.poisson(np.exp(1 + signal / 3))
    return X, y


def named_pairs(seed, is_additive, model, target, rows, rho, noise, messy=False, fitted=True):
    """A fitted model is trained on 3,000 further rows; any other is cross-validated."""
    rng = np.random.default_rng(seed)
    X, y = make_table(rng, rows + 3000 * fitted, is_additive, target, rho, noise, messy)
    regressor, classifier, settings = MODELS[model]
    settings = settings | ({"objective": "poisson"} if target == "count" else {})
    model = (regressor if target in ("number", "count") else classifier)(**settings)
    if fitted:
        model.set_params(random_state=seed).fit(X[rows:], y[rows:])
    table = interaction_importance(model, X[:rows], y[:rows], random_state=seed).summary()
    table = table[table["verdict"] == "informative"]
    return set(zip(table["first"], table["second"], strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print("| Case | Power | False share | Additive runs that name a pair | Seconds |")
    print("|---" * 5 + "|")
    for name, changes in CASES.items():
        if arguments.only not in name:
            continue
        start = time.process_time()
        planted = [named_pairs(seed, False, **USUAL | changes) for seed in seeds]
        seconds = (time.process_time() - start) / len(seeds)
        n_false = sum(bool(named_pairs(seed, True, **USUAL | changes)) for seed in seeds)
        power = np.mean([len(found & PLANTED) / len(PLANTED) for found in planted])
        false = np.mean([len(found - PLANTED) / max(len(found), 1) for found in planted])
        figures = f"{power:.2f} | {false:.2f} | {n_false} of {len(seeds)} | {seconds:.1f}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
