"""Say how far importances and their ranks would move on a fresh sample of the same size.

Two things move: the rows that are explained, and the models that are fitted.
`docs/results.md` gives the method and what was measured.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

from sklshap._inference.observations import Observations
from sklshap._types import Split

_UPPER_TAIL = 0.975


class Variance(NamedTuple):
    """One source of variation in some figures, with the degrees of freedom of its estimate."""

    size: np.ndarray
    freedom: float


def margin_of_error(*sources: Variance) -> np.ndarray:
    """Return half the width of a 95% interval. Each source has its own quantile of Student's t."""
    return np.sqrt(sum(stats.t.ppf(_UPPER_TAIL, freedom) ** 2 * size for size, freedom in sources))


def jackknife_factor(splits: list[Split]) -> float:
    """Return what turns the variance among the folds' models into the variance of their mean.

    Folds share most of their training rows, so they differ far less than fresh samples do. The
    factor is exact for a figure that is a mean over those rows: 3.2 for five folds.
    """
    shares = np.zeros(1 + max(train.max() for train, _ in splits))
    for train, _ in splits:
        shares[train] += 1 / (len(train) * len(splits))
    apart = sum(1 / len(train) for train, _ in splits) - len(splits) * (shares @ shares)
    return (len(splits) - 1) * (shares @ shares) / apart if apart > 1e-12 * shares.max() else np.nan


def jackknife(among_folds: np.ndarray, factor: float, n_folds: int) -> Variance:
    """Return the variance that refitting causes.

    The jackknife overstates it, and most for trees. The folds' few degrees of freedom are counted
    twice, since their own quantile on top of that gives intervals of twice the needed width.
    """
    return Variance(factor * np.maximum(among_folds, 0), 2 * (n_folds - 1))


def frozen_margins(
    seen: Observations, by_part: np.ndarray, common: np.ndarray | None
) -> np.ndarray:
    """Return the margins of a fixed model's importances.

    ``common`` has the values of a few rows against each part of a background that was drawn:
    ``(parts, rows, players, outputs)``. Pooled columns have no values of their own, only
    importances ``by_part`` of the rows.
    """
    sources = [_from_rows(seen, common is not None)]
    if common is not None:
        if (count := len(common)) > 1:
            among = _among_folds((common.sum(axis=0) - common) / (count - 1))[0]
            sources.append(Variance(np.maximum(among, 0) * (count - 1) ** 2 / count, count - 1))
        # Values have a mean of zero over a background that stands for the rows exactly.
        values, shares = seen.held_out.values, seen.weights / len(seen.weights)
        moved = []
        for columns in seen.batches(np.arange(seen.n_columns)):
            own = values[:, columns]
            centered = own - np.tensordot(shares, own, 1)
            moved.append(shares @ (np.abs(own) - np.abs(centered)).mean(axis=2))
        sources.append(Variance(np.concatenate(moved) ** 2, np.inf))
    return _with_pooled(seen, margin_of_error(*sources), by_part, 1 / len(by_part))


def refit_margins(
    seen: Observations,
    by_fold: np.ndarray,
    common: np.ndarray | None,
    factor: float,
    is_drawn: bool,
) -> np.ndarray:
    """Return the margins of cross-fitted importances, or NaN if the folds cannot show them.

    ``common`` has the values of rows that all folds explained: ``(folds, rows, players, outputs)``.
    Without it, the noise of each fold's own rows must be taken off the folds' variance.
    """
    if np.isnan(factor):
        return np.full(by_fold.shape[1], np.nan)
    rows, n_folds = _from_rows(seen, is_drawn), len(by_fold)
    if common is None:
        first = np.unique(seen.players, return_index=True)[1]
        among = by_fold[:, first].var(axis=0, ddof=1) - n_folds * _from_rows(seen, False).size
        sources = [Variance(factor * np.maximum(among, 0), n_folds - 1)]
    else:
        among, backgrounds = _among_folds(common)
        sources = [jackknife(among, factor, n_folds), Variance(backgrounds / n_folds, n_folds - 1)]
    margins = _with_pooled(seen, margin_of_error(rows, *sources), by_fold, 1)
    if (unused := ~by_fold.any(axis=0)).any() and not unused.all():
        # A fresh sample's models might use these. An effect on 3 rows in n is missed 1 time in 20.
        values = seen.held_out.values
        margins[unused] = np.minimum(
            3 * max(values.max(), -values.min()) / len(values), margins[~unused].min()
        )
    return margins


def _from_rows(seen: Observations, is_drawn: bool) -> Variance:
    """Return the cluster-robust variance of the mean size of each player's values."""
    values, shares = seen.held_out.values, seen.weights / len(seen.weights)
    found = []
    for columns in seen.batches(np.arange(seen.n_columns)):
        sizes = np.abs(own := values[:, columns])
        if is_drawn:  # A row also moves the background, and with it the values of all other rows.
            sizes -= np.tensordot(shares, np.sign(own), 1) * own
        sizes = sizes.mean(axis=2)
        terms = seen.cluster_sums((shares[:, None] * (sizes - shares @ sizes))[None])[0]
        found.append(np.square(terms).sum(axis=0))
    freedom = seen.n_units - 1 if seen.n_units > 1 + 1e-9 else np.nan
    return Variance(np.concatenate(found) * (1 + 1 / freedom), freedom)


def _among_folds(common: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variance among the folds that their models cause, and their backgrounds."""
    n_folds, n_rows = common.shape[:2]
    shifts = common.mean(axis=1, keepdims=True) - common.mean(axis=(0, 1))
    sizes = np.abs(common - shifts).mean(axis=3)
    means = sizes.mean(axis=1)
    # Where folds disagree row by row, that would average out over more rows.
    left = sizes - means[:, None] - sizes.mean(axis=0) + means.mean(axis=0)
    noise = np.square(left).sum(axis=(0, 1)) / ((n_folds - 1) * max(n_rows - 1, 1) * n_rows)
    shifted = np.abs(common).mean(axis=(1, 3)) - means
    return means.var(axis=0, ddof=1) - noise, shifted.var(axis=0, ddof=1)


def _with_pooled(
    seen: Observations, margins: np.ndarray, by_part: np.ndarray, factor: float
) -> np.ndarray:
    margins, pooled = margins[seen.players], np.bincount(seen.players)[seen.players] > 1
    if pooled.any():
        among = by_part[:, pooled].var(axis=0, ddof=1)
        margins[pooled] = margin_of_error(Variance(factor * among, len(by_part) - 1))
    return margins


def rank_intervals(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best and the worst rank that the intervals of the importances allow."""
    best = 1 + np.searchsorted(np.sort(-low), -high)
    worst = 1 + np.searchsorted(np.sort(-high), -low) - (high > low)
    return np.where(np.isnan(low), np.nan, best), np.where(np.isnan(low), np.nan, worst)
