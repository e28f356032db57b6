"""Compare a frozen model's verdicts with a t-test on scikit-learn's permutation importance.

python benchmarks/frozen.py [--seeds 10] [--first-seed 1000] [--repeats 10] [--models ...]

Each model is fitted on half of a scenario's rows and judged on the rest. The t-test is one-sided,
over the repeats, with Benjamini and Hochberg's correction at 0.1. Its matched power is the most
that any cut-off gives without a higher false share than ours, and is chosen knowing the truth.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy import stats
from selection_methods import MODELS, make_model
from selection_scenarios import SCENARIOS
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from sklshap import NoiseProbedEstimator

CASES = ["independent", "cardinality", "chain", "multiclass", "heavy_tails", "null"]


def timed(function, *args, **kwargs):
    start = time.process_time()
    return function(*args, **kwargs), time.process_time() - start


def run(case, kind, seed, n_repeats):
    problem = SCENARIOS[case](np.random.default_rng(seed))
    old, X, old_y, y = train_test_split(problem.X, problem.y, test_size=0.5, random_state=seed)
    model = make_model(kind, problem.task, seed).fit(old, old_y)
    fit, ours = timed(NoiseProbedEstimator(FrozenEstimator(model), random_state=seed).fit, X, y)
    # Accuracy, the default, would put the t-test at a needless disadvantage.
    scoring = "neg_log_loss" if hasattr(model, "predict_proba") else None
    options = {"scoring": scoring, "n_repeats": n_repeats, "random_state": seed}
    shuffled, theirs = timed(permutation_importance, model, X, y, **options)
    pvalues = stats.ttest_1samp(shuffled.importances, 0, axis=1, alternative="greater").pvalue
    relevant = np.isin(np.arange(X.shape[1]), problem.relevant)
    return relevant, fit.verdicts_ == "informative", np.nan_to_num(pvalues, nan=1), ours, theirs


def rates(picked, relevant):
    """Return the power and the false share, each a mean over the seeds."""
    false_share = (picked & ~relevant).sum(axis=1) / np.maximum(picked.sum(axis=1), 1)
    return (picked & relevant).sum() / max(relevant.sum(), 1), false_share.mean()


def compare(case, kind, seeds, n_repeats):
    runs = [run(case, kind, seed, n_repeats) for seed in seeds]
    relevant, picked, pvalues, ours, theirs = map(np.array, zip(*runs, strict=True))
    own = rates(picked, relevant)
    peer = rates(stats.false_discovery_control(pvalues, axis=1) <= 0.1, relevant)
    cuts = [rates(pvalues <= cut, relevant) for cut in np.unique(pvalues[pvalues < 1])]
    matched = max((power for power, false_share in cuts if false_share <= own[1]), default=0)
    names = ["power", "false share", "t power", "t false share", "t matched", "seconds", "ratio"]
    figures = [*own, *peer, matched, np.median(ours), np.median(theirs / ours)]
    return dict(zip(names, figures, strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, default=["small_lightgbm", "forest", "ridge"]
    )
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with threadpool_limits(1):
        found = {
            (kind, case): compare(case, kind, seeds, options.repeats)
            for kind in options.models
            for case in options.cases
        }
    print(pd.DataFrame(found).T.round(2).to_string())
