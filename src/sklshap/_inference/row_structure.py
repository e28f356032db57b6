"""Decide which rows belong together, from what is declared and what the table shows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sklshap._inference.interpolation import find_parents
from sklshap._inference.repeats import find_repeats
from sklshap._inference.serial import read_order
from sklshap._inference.subjects import find_subjects
from sklshap._tables import Table, take_rows
from sklshap._types import Split

_STRETCHES_PER_FOLD, _MIN_STRETCH = 4, 10


@dataclass(frozen=True)
class RowStructure:
    """How the training rows depend on each other."""

    units: np.ndarray | None = None
    """A label shared by the rows of a declared group or a subject, or by a row and its repeats."""
    n_repeats: int = 0
    """The rows that repeat an earlier one, or were interpolated between two."""
    serial_columns: tuple[int, ...] = ()
    """The columns in which neighbouring rows are alike."""
    run_labels: tuple[int, ...] = ()
    """The sort keys that name runs of such rows, or the serial numbers of subjects."""
    strata: np.ndarray | None = None
    """Each row's class, if the rows are sorted by class and alike within it."""
    parents: np.ndarray | None = None
    """If rows were interpolated: the two that each lies between, or itself twice."""
    traits: tuple[int, ...] = ()
    """If the units are subjects that were found: the columns that they were recognized by."""

    def without_offspring(self, split: Split) -> Split:
        """Hold out no interpolated row, and train on none that a held-out row went into."""
        if self.parents is None:
            return split
        train, test = split
        return train[~np.isin(self.parents[:, train], test).any(axis=0)], test[
            self.parents[0, test] == test
        ]

    def stretches(self, n_rows: int, count: int) -> np.ndarray:
        """Cut the rows into ``count`` runs, in each stratum. A repeat goes with its first."""
        units = np.arange(n_rows) if self.units is None else self.units
        first = np.flatnonzero(units == np.arange(n_rows))
        strata = np.zeros(len(first)) if self.strata is None else self.strata[first]
        by_stratum = pd.Series(first).groupby(strata)
        stretch = np.zeros(n_rows, dtype=int)
        stretch[first] = by_stratum.cumcount() * count // by_stratum.transform("size")
        return stretch[units]

    def clusters(self, n_rows: int) -> np.ndarray | None:
        """Label the rows that count as one observation."""
        if not self.serial_columns:
            return self.units
        # A filter would take the step between two classes for drift, so there the runs are long.
        return self.stretches(n_rows, round(2 * np.sqrt(n_rows)) if self.strata is None else 20)

    def folds(self, n_rows: int, n_folds: int) -> np.ndarray:
        """Deal long runs of rows to the folds in turn."""
        n_strata = 1 if self.strata is None else len(np.unique(self.strata))
        room = (n_rows - self.n_repeats) // (_MIN_STRETCH * n_strata * n_folds)
        return self.stretches(n_rows, np.clip(room, 1, _STRETCHES_PER_FOLD) * n_folds) % n_folds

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
    if (parents := find_parents(X, y[:, 0])) is None:
        return _repeats_and_order(X, y)
    real = np.flatnonzero(parents[0] == np.arange(len(y)))
    found, place = (
        _repeats_and_order(take_rows(X, real), y[real]),
        np.searchsorted(real, parents[0]),
    )
    return replace(
        found,
        units=real[place if found.units is None else found.units[place]],
        n_repeats=found.n_repeats + len(y) - len(real),
        strata=None if found.strata is None else y[:, 0],
        parents=parents,
    )


def _repeats_and_order(X: Table, y: np.ndarray) -> RowStructure:
    units, n_repeats, target = find_repeats(X, y), 0, y[:, 0]
    if units is not None:
        first = np.unique(units)
        X, target, n_repeats = take_rows(X, first), target[first], len(units) - len(first)
    order = read_order(X, target)
    if not order.serial_columns and (found := find_subjects(X, target)):
        units = found.units if units is None else found.units[np.searchsorted(first, units)]
        return RowStructure(units, n_repeats, run_labels=found.serial_numbers, traits=found.traits)
    strata = y[:, 0] if order.by_target else None
    return RowStructure(units, n_repeats, order.serial_columns, order.run_labels, strata)
