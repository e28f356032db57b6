"""Decide which rows belong together, from what is declared and what the table shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sklshap._inference.repeats import find_equal_rows, find_near_copies
from sklshap._inference.serial import find_serial_columns, is_sorted
from sklshap._tables import Table, take_rows
from sklshap._types import Split

_STRETCHES_PER_FOLD = 4


@dataclass(frozen=True)
class RowStructure:
    """How the training rows depend on each other."""

    units: np.ndarray | None = None
    """A label shared by the rows of a declared group, or by a row and its repeats."""
    n_repeats: int = 0
    """The rows that repeat an earlier one."""
    serial_columns: tuple[int, ...] = ()
    """The columns in which neighbouring rows are alike."""
    run_labels: tuple[int, ...] = ()
    """The categorical columns among such rows that have one run of each category."""
    strata: np.ndarray | None = None
    """Each row's class, if the rows are sorted by class and alike within it."""

    def stretches(self, n_rows: int, count: int) -> np.ndarray:
        """Cut the rows into ``count`` runs, in each stratum. A repeat goes with its first."""
        units = np.arange(n_rows) if self.units is None else self.units
        first = np.flatnonzero(units == np.arange(n_rows))
        strata = np.zeros(len(first)) if self.strata is None else self.strata[first]
        by_stratum = pd.Series(first).groupby(strata)
        stretch = np.zeros(n_rows, dtype=int)
        stretch[first] = by_stratum.cumcount() * count // by_stratum.transform("size")
        return stretch[units]

    def folds(self, n_rows: int, n_folds: int) -> np.ndarray:
        """Deal long runs of rows to the folds in turn."""
        return self.stretches(n_rows, _STRETCHES_PER_FOLD * n_folds) % n_folds

    def leaks(self, splits: list[Split], n_rows: int) -> bool:
        """Tell whether folds train on the repeats or the neighbours of their held-out rows."""
        train, test = splits[0]
        trained = np.bincount(train, minlength=n_rows + 1) > 0
        if self.serial_columns and (trained[test - 1] | trained[test + 1]).mean() > 0.5:
            return True
        shared = 0.0 if self.units is None else np.isin(self.units[test], self.units[train]).mean()
        return bool(shared > 0.01)


def find_structure(X: Table, y: np.ndarray, groups: np.ndarray | None) -> RowStructure:
    """Take declared groups as they are, and otherwise look at the table. ``y`` is a matrix."""
    if groups is not None:
        return RowStructure(pd.factorize(groups)[0])
    units, n_repeats, target = find_near_copies(X), 0, y[:, 0]
    units = find_equal_rows(X, y) if units is None else units
    if units is not None:
        first = np.unique(units)
        X, target, n_repeats = take_rows(X, first), target[first], len(units) - len(first)
    serial, keys = (tuple(found.tolist()) for found in find_serial_columns(X, target))
    by_class = serial and is_sorted(target, categorical=True)
    return RowStructure(
        units, n_repeats, serial, keys if serial else (), y[:, 0] if by_class else None
    )
