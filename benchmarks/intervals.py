"""Measure the coverage and the width of the 95% intervals, over fresh samples.

python benchmarks/intervals.py {refit,frozen,permutation} [--samples 40] [--first-seed 1000]

The truth is the mean figure over the samples. The ideal width is 3.92 standard deviations.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_limits

from sklshap import NoiseProbedEstimator
from sklshap.inspection import permutation_importance

BOOSTER = {"n_estimators": 40, "num_leaves": 12, "max_bin": 63, "n_jobs": 1, "verbose": -1}
FOREST = {"n_estimators": 15, "min_samples_leaf": 5, "max_features": 0.4}
SIZES = {"300": (300, 0), "2,000": (2000, 0), "20,000": (20_000, 0), "100 groups of 10": (1000, 10)}


def make_model(kind, task, n_rows, seed):
    regresses = task == "regression"
    if kind == "linear":
        return Ridge() if regresses else LogisticRegression()
    if kind == "boosted":
        return (LGBMRegressor if regresses else LGBMClassifier)(random_state=seed, **BOOSTER)
    forest = RandomForestRegressor if regresses else RandomForestClassifier
    return forest(random_state=seed, max_samples=min(1.0, 3000 / n_rows), **FOREST)


def draw(task, n_rows, group_size, seed):
    """Ten columns: lines, a rare flag, a skewed one, an interaction, a correlate and two nulls."""
    rng = np.random.default_rng(seed)
    cells, groups = rng.normal(size=(n_rows, 11)), None
    if group_size:  # Half the variance of each column, and of the noise, is the group's.
        groups = np.arange(n_rows) // group_size
        cells = (cells + rng.normal(size=(groups[-1] + 1, 11))[groups]) / np.sqrt(2)
    x, noise = cells.T[:10], cells[:, 10]
    x[3], x[4], x[7] = x[3] > 1.3, np.exp(x[4] / 2), 0.8 * x[0] + 0.6 * x[7]
    y = x[0] + 0.5 * x[1] + 0.15 * x[2] + x[3] + 0.7 * x[4] + (0.3 + 0.7 * x[5]) * x[6] + noise
    return x.T, y if task == "regression" else y > 1.3, groups


def measure(mode, kind, task, n_rows, group_size, seed):
    """Return one sample's figures, each followed by the ends of its interval."""
    X, y, groups = draw(task, n_rows, group_size, seed)
    model = make_model(kind, task, n_rows, seed)
    if mode.startswith("frozen"):
        model = make_model(kind, task, 1000, 0).fit(*draw(task, 1000, 0, 0)[:2])
    if mode.endswith("permutation"):
        table = permutation_importance(model, X, y, groups=groups, random_state=seed).summary()
        return table.sort_index().filter(["difference", "difference_low", "difference_high"])
    model = FrozenEstimator(model) if mode == "frozen" else model
    fit = NoiseProbedEstimator(model, n_noise=0, n_copies=0, random_state=seed)
    names = [f"{name}{end}" for name in ("importance", "rank") for end in ("", "_low", "_high")]
    return fit.fit(X, y, groups=groups).summary().sort_index()[names]


def score(tables):
    figure, low, high, *ranks = np.array(tables, dtype=float).transpose(2, 0, 1)
    truth, spread = figure.mean(axis=0), figure.std(axis=0, ddof=1)
    covered = (low <= truth) & (truth <= high)
    found = {
        "coverage": covered.mean(),
        "worst column": covered.mean(axis=0).min(),
        "width": np.mean((high - low).mean(axis=0)[spread > 0] / (3.92 * spread[spread > 0])),
    }
    if ranks:
        rank, best, worst = ranks
        true_rank = 1 + (truth[:, None] < truth).sum(axis=1)
        found["rank coverage"] = np.mean((best <= true_rank) & (true_rank <= worst))
        ideal = np.ptp(np.quantile(rank, [0.025, 0.975], axis=0, method="nearest"), axis=0)
        found["rank width"] = (1 + worst - best).mean() / (1 + ideal).mean()
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["refit", "frozen", "permutation", "frozen-permutation"])
    parser.add_argument("--samples", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds, found = range(options.first_seed, options.first_seed + options.samples), {}
    cases = product(["linear", "boosted", "forest"], ["regression", "classes"], options.sizes)
    with threadpool_limits(1):
        for kind, task, size in cases:
            tables = [measure(options.mode, kind, task, *SIZES[size], seed) for seed in seeds]
            found[kind, task, size] = score(tables)
    print(pd.DataFrame(found).T.round(2).to_string())
