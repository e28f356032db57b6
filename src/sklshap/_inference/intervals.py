"""Say how far importances and their ranks would move on a fresh sample of the same size."""

import numpy as np
from scipy import stats

from sklshap._inference.observations import Observations
from sklshap._inference.scores import ScoreTest

LEVEL = 0.95


def row_variances(seen: Observations) -> tuple[np.ndarray, float]:
    """Return the variance that the rows give each importance, and its degrees of freedom."""
    values, shares = seen.held_out.values, seen.weights / len(seen.weights)
    test, found = ScoreTest(seen, seen.offsets), []
    for columns in seen.batches(np.arange(seen.n_columns)):
        sizes = np.abs(values[:, columns]).mean(axis=2)
        terms = test.cluster_sums((shares[:, None] * (sizes - shares @ sizes))[None])[0]
        found.append(np.square(terms).sum(axis=0))
    freedom = max(test.n_units - 1, 1)
    return np.concatenate(found) * (1 + 1 / freedom), freedom


def margins_of_error(seen: Observations, by_fold: np.ndarray) -> np.ndarray:
    """Return half the width of each column's interval."""
    rows, freedom = row_variances(seen)
    rows, n_folds = rows[seen.players], len(by_fold)
    if seen.frozen:
        return stats.t.ppf((1 + LEVEL) / 2, freedom) * np.sqrt(rows)
    if n_folds < 2:
        return rows * np.nan
    refits = np.maximum(by_fold.var(axis=0, ddof=1) - n_folds * rows, 0)
    variance = rows + refits * (n_folds - 1) ** 2 / n_folds
    return stats.t.ppf((1 + LEVEL) / 2, n_folds - 1) * np.sqrt(variance)


def rank_intervals(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best and the worst rank that the intervals of the importances allow."""
    best = 1 + np.searchsorted(np.sort(-low), -high)
    worst = 1 + np.searchsorted(np.sort(-high), -low) - (high > low)
    return np.where(np.isnan(low), np.nan, best), np.where(np.isnan(low), np.nan, worst)
