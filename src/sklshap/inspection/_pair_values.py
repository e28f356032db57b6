"""Measure the pairs' interaction values on held-out rows, in bounded memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from sklshap._explain.interactions.interplay import Interplay

_KEPT_VALUES, _SCREENED_VALUES, _BATCH_VALUES = 2**23, 2**27, 2**22
_FEWEST_TESTED, _MOST_TESTED = 30, 200
_SAMPLED_PLAYERS, _SAMPLED_ROWS, _STRATA = 30, 100, 16


class PairValues(NamedTuple):
    """What the folds' models make of some pairs."""

    importances: np.ndarray
    """For every pair. NaN for one that was too costly to measure."""
    tested: np.ndarray
    """The positions of the strongest pairs."""
    values: np.ndarray
    """Their whole interaction index, shaped ``(rows, tested, outputs)``."""


def measure_pairs(
    folds: list[Interplay],
    weights: np.ndarray,
    pairs: np.ndarray,
    is_wanted: np.ndarray,
    strengths: np.ndarray,
    rng: np.random.Generator,
) -> PairValues:
    """Rank the pairs on some rows, and keep the values of the strongest on all rows.

    Strong pairs that are not wanted are kept too, since a wanted one may only stand in for them.
    ``strengths`` are the players' own importances.
    """
    n_rows, n_outputs = len(weights), len(folds[0].attribution.base)
    is_live = np.any([fold.linked(pairs) for fold in folds], axis=0)
    is_live &= (strengths[pairs] > 0).all(axis=0)
    importances = np.zeros(len(is_live))
    n_tested = int(np.clip(_KEPT_VALUES // (n_rows * n_outputs), _FEWEST_TESTED, _MOST_TESTED))
    n_screened = max(_SCREENED_VALUES // (max(int(is_live.sum()), 1) * n_outputs), _SAMPLED_ROWS)
    if not all(fold.is_read for fold in folds):
        is_asked = np.isin(np.arange(len(strengths)), pairs[:, is_wanted])
        players = np.lexsort((-strengths, ~is_asked))[:_SAMPLED_PLAYERS]
        importances[is_live] = np.nan
        is_live &= np.isin(pairs, players).all(axis=0)
        n_tested, n_screened = _FEWEST_TESTED, _SAMPLED_ROWS

    tested = np.flatnonzero(is_live)
    if len(tested) > n_tested:
        rows = np.sort(rng.permutation(n_rows)[:n_screened])
        importances[tested] = 0
        for batch in gen_batches(len(rows), max(_BATCH_VALUES // (len(tested) * n_outputs), 1)):
            sizes = np.abs(_values(folds, pairs[:, tested], rows[batch])).mean(axis=2)
            importances[tested] += weights[rows[batch]] @ sizes / weights[rows].sum()
        ranked = tested[np.argsort(-importances[tested], kind="stable")]
        tested = np.union1d(ranked[is_wanted[ranked]][:n_tested], ranked[: n_tested // 2])
    values = _values(folds, pairs[:, tested], np.arange(n_rows))
    importances[tested] = weights @ np.abs(values).mean(axis=2) / weights.sum()
    # What rounding leaves of an additive model is no direction to test.
    is_rounding = importances < 1e-9 * strengths.max()
    importances[is_rounding] = 0
    return PairValues(importances, tested[~is_rounding[tested]], values[:, ~is_rounding[tested]])


def draw_again(folds: list[Interplay], pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the pairs' ``values`` on all rows, with other sampling noise if they have any."""
    if all(fold.is_read for fold in folds):
        return values
    others = [replace(fold, seed=fold.seed + 1) for fold in folds]
    return _values(others, pairs, np.arange(len(values)))


def _values(folds: list[Interplay], pairs: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return both halves of the pairs' index. ``rows`` are sorted, and count through the folds."""
    starts = np.cumsum([0, *(fold.rows.shape[0] for fold in folds)])
    parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    return 2 * np.concatenate(
        [
            fold.values(pairs, part - start, _STRATA)
            for fold, part, start in zip(folds, parts, starts, strict=False)
            if len(part)
        ]
    )
