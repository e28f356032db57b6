"""Have every fold explain the same few rows, so that its model alone makes its figures differ."""

import numpy as np

from sklshap._explain.algorithm import mean_absolute
from sklshap._inference.held_out import HeldOut
from sklshap._probing.budget import MAX_VALUES, Plan
from sklshap._types import Split

_FEWEST, _MOST = 8, 256


def draw_common_rows(
    splits: list[Split],
    plan: Plan,
    n_values: int,
    weights: np.ndarray | None,
    seed: int,
) -> np.ndarray:
    """Draw held-out rows by their weight: for all folds, a quarter of what the plan can afford."""
    pool = np.concatenate([test for _, test in splits])
    if len(splits) < 2 or plan.players is not None:
        return pool[:0]
    affordable = min(plan.explain_size, MAX_VALUES // n_values) // (4 * len(splits))
    size = min(np.clip(affordable, _FEWEST, _MOST), len(pool))
    rng = np.random.default_rng([seed, 1])  # Its own, so that no other draw depends on these.
    if weights is None or not np.ptp(weights[pool]):
        return rng.choice(pool, size, replace=False)
    return rng.choice(pool, size, p=weights[pool] / weights[pool].sum())


def with_common_rows(splits: list[Split], common: np.ndarray) -> list[Split]:
    return [(train, np.r_[test, common]) for train, test in splits]


def part_common_rows(both: HeldOut, n_common: int) -> tuple[HeldOut, np.ndarray, np.ndarray]:
    """Return the held-out rows, each fold's importances on them, and the common rows' values."""
    common = np.array([np.arange(fold.stop - n_common, fold.stop) for fold in both.folds()])
    own = both.take(np.delete(np.arange(len(both.rows)), common))
    by_fold = [mean_absolute(own.values[fold], own.weights[fold]) for fold in own.folds()]
    return own, np.array(by_fold), both.values[common]
