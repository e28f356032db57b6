"""Find the columns that only show how independent rows were arranged."""

import numpy as np
import pandas as pd

_MIN_STEPS = 10
"""Within runs, this many steps in one direction are no accident."""


def find_keys(columns: dict[int, np.ndarray], categorical: np.ndarray) -> list[int]:
    """List the columns that the rows are sorted by, each within the runs of those before it.

    A column that repeats one pattern exactly, as in a factorial design, counts too.
    """
    keys = [j for j, values in columns.items() if _is_tiled(values)]
    within = np.ones(len(next(iter(columns.values()))) - 1, dtype=bool)
    found: list[int] = []
    while new := [
        j for j in columns if j not in found and _is_sorted(columns[j], categorical[j], within)
    ]:
        found += new
        within &= np.all([np.diff(columns[j]) == 0 for j in new], axis=0)
    return sorted({*keys, *found})


def _is_sorted(values: np.ndarray, categorical: bool, within: np.ndarray) -> bool:
    steps = np.nan_to_num(np.diff(values)) * within
    n_steps = np.count_nonzero(steps)
    if not n_steps or np.count_nonzero(~within) > _MIN_STEPS > n_steps:
        return False
    if (steps >= 0).all() or (steps <= 0).all():
        return True
    if not categorical or n_steps > within.sum() / 4:
        return False
    # Categories may come in any order, but each in one run.
    run = np.r_[0, np.cumsum(~within)]
    return bool(n_steps + run[-1] + 1 == len(pd.MultiIndex.from_arrays([run, values]).unique()))


def _is_tiled(values: np.ndarray) -> bool:
    starts = np.flatnonzero((values[1:] == values[0]) & (values[:-1] != values[0])) + 1
    periods = starts[starts <= len(values) // 2][:1]
    return any(np.array_equal(values[period:], values[:-period]) for period in periods)


def has_runs(values: np.ndarray) -> bool:
    """Tell a key that most rows share with the next, such as a subject's number."""
    return bool((np.diff(values) == 0).mean() > 0.5)


def is_counter(values: np.ndarray) -> bool:
    """Tell a row number or a date from a measurement that the rows were sorted by."""
    steps = np.diff(values)
    return bool(np.isclose(steps, np.median(steps)).mean() > 0.5)
