"""Explain a few rows of a booster at the cost of its trees alone, still checking every row.

A booster spends most of a one-row prediction on reading the frame. So the self-check asks it about
an array of the same cells instead. That still tests every split that the row meets, but no longer
how the frame became the array. For numbers that is a mere copy. What is not, a category's code or
a missing cell, is proved beforehand on frames, and a row with anything unproved takes the long way.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sklshap._errors import NotApplicableError
from sklshap._explain.algorithm import FEW_ROWS, Attribution
from sklshap._explain.checked import spaced_rows
from sklshap._explain.encoding import Encoded
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._libraries import library_of
from sklshap._models.responses import as_matrix, raw_output, training_names
from sklshap._tables import (
    Form,
    Reading,
    Table,
    form_of,
    get_column,
    is_frame,
    set_columns,
    take_rows,
)
from sklshap._types import Model, Weights

_WITNESSES = 32
"""The background rows on which each category is tried."""
_MOST_WITNESSES = 2**14
_LARGEST = 2.0**53
"""Past it, a float no longer holds every integer."""
_UNPROVED = np.inf

Predict = Callable[[np.ndarray], ArrayLike]


@dataclass(frozen=True, eq=False)
class Shortcut:
    """The way from rows of one form to their checked values."""

    form: Form
    codes: dict[int, np.ndarray]
    """For each column of categories, the model's number for each, and then for a missing cell."""
    takes_gaps: bool
    predict: Predict
    refusals: tuple[type[Exception], ...]
    solver: TreeSolver
    explain: Callable[[np.ndarray], Attribution]

    def attribute(self, X: Table) -> tuple[Attribution, Reading] | None:
        """Return the values and the rows as they were read, or None to take the long way.

        That is also the answer to a failed check and to rows that the model refuses, so that
        errors, warnings and the reading of a changed model have one place.
        """
        if (read := self.form.read(X, FEW_ROWS)) is None:
            return None
        cells = _coded(read.numbers, self.codes)
        if not np.abs(cells).max() < _LARGEST and not self._has_only_gaps(cells):
            return None
        try:
            expected = as_matrix(self.predict(cells), len(cells))
        except self.refusals:
            return None
        if (found := self.explain(cells)).base.shape != expected.shape[1:]:
            return None
        gap = np.abs(found.values.sum(axis=1) + found.base - expected).max()
        return (found, read) if gap <= self.solver.tolerance(np.abs(expected).max()) else None

    def _has_only_gaps(self, cells: np.ndarray) -> bool:
        is_plain = not np.isnan(cells[:, self.form.flags]).any()
        return self.takes_gaps and is_plain and not (np.abs(cells) >= _LARGEST).any()


def find_shortcut(
    solver: TreeSolver, final: Model, encoded: Encoded, shares: Weights, n_players: int
) -> Shortcut | None:
    """Return None unless the model gives arrays the very outputs that it gives such frames."""
    library, names, background = library_of(final), training_names(final), encoded.background
    predict = library.array_predictor(final)
    form = form_of(background, None if names is None else list(names))
    if predict is None or form is None:
        return None
    if (explain := solver.kept_explainer(encoded, shares, n_players)) is None:
        return None
    refusals: tuple[type[Exception], ...] = (TypeError, NotApplicableError, *library.fit_errors())
    trial = _Trial(solver, final, form, predict, take_rows(background, spaced_rows(background)))
    try:
        codes = trial.category_codes()
        if codes is None or not trial.agrees(trial.sample, codes):
            return None
        proved = {j: trial.proved_codes(j, codes) for j in codes}
    except refusals:
        return None
    try:
        takes_gaps = trial.takes_gaps(codes)
    except refusals:
        takes_gaps = False
    return Shortcut(form, proved, takes_gaps, predict, refusals, solver, explain)


def _coded(read: np.ndarray, codes: dict[int, np.ndarray]) -> np.ndarray:
    if not codes:
        return read
    cells, columns = read.copy(), list(codes)
    positions = (
        np.nan_to_num(read[:, columns], nan=-1) if np.isnan(read).any() else read[:, columns]
    )
    for j, own in zip(columns, positions.astype(np.intp).T, strict=True):
        cells[:, j] = codes[j][own]
    return cells


@dataclass(frozen=True, eq=False)
class _Trial:
    """Compares the model's outputs on frames with those on the arrays that stand for them."""

    solver: TreeSolver
    final: Model
    form: Form
    predict: Predict
    sample: Table

    def category_codes(self) -> dict[int, np.ndarray] | None:
        """Return the codes that the copy of the model gives; None if they are too many to try."""
        if sum(map(len, self.form.positions.values())) > _MOST_WITNESSES // 4:
            return None
        encode = self.solver.ensemble.encode
        return {j: encode(self._each_label(j, 1)).matrix[:, j] for j in self.form.positions}

    def agrees(self, rows: Table, codes: dict[int, np.ndarray]) -> bool:
        """Tell whether rows and their array have the same outputs, to the last bit."""
        found = as_matrix(self.predict(self._array(rows, codes)), rows.shape[0])
        return np.array_equal(found, raw_output(self.final, rows))

    def proved_codes(self, j: int, codes: dict[int, np.ndarray]) -> np.ndarray:
        """Keep the codes that no wrong one could have passed for.

        Two codes with the same outputs on all witnesses may still part at a split that none of
        those reaches, so a mix-up of the two would only show on a later row.
        """
        own, n_labels = codes[j], sum(map(len, codes.values()))
        n_rows = min(_WITNESSES, _MOST_WITNESSES // n_labels, self.sample.shape[0])
        if not self.agrees(frame := self._each_label(j, n_rows), codes):
            return np.full(len(own), _UNPROVED)
        rivals = np.r_[: np.fmax.reduce(own, initial=len(own)) + 1, np.nan]
        cells = np.tile(self._array(take_rows(frame, slice(n_rows)), codes), (len(rivals), 1))
        cells[:, j] = rivals.repeat(n_rows)
        looks = _row_numbers(np.reshape(self.predict(cells), (len(rivals), -1)))
        ensemble = self.solver.ensemble
        turns = _row_numbers(ensemble.turns(ensemble.encode(cells[::n_rows]), j))
        is_told_apart = pd.Series(turns).groupby(looks).transform("nunique").to_numpy() == 1
        return np.where(is_told_apart[rivals.searchsorted(own)], own, _UNPROVED)

    def takes_gaps(self, codes: dict[int, np.ndarray]) -> bool:
        """Tell whether missing cells, which polars keeps apart from NaN, are NaN to the model."""
        if not is_frame(self.sample):
            return True
        columns = sorted(set(range(self.sample.shape[1])) - set(self.form.flags))
        # Wide frames are slow to change, and the columns in use are those that can tell.
        columns = np.intersect1d(columns, self.solver.engine.binning.columns).tolist()
        is_gap = np.random.default_rng(0).random(self.sample.shape) < 0.5
        blanked = {j: get_column(self.sample, j).mask(is_gap[:, j]) for j in columns}
        return self.agrees(set_columns(self.sample, blanked), codes)

    def _array(self, rows: Table, codes: dict[int, np.ndarray]) -> np.ndarray:
        if (read := self.form.read(rows, rows.shape[0])) is None:
            raise NotApplicableError("its witnesses have another form")
        return _coded(read.numbers, codes)

    def _each_label(self, j: int, n_rows: int) -> Table:
        """Return the same ``n_rows`` rows with each category in column ``j``, and then none."""
        dtype = get_column(self.sample, j).dtype
        positions = np.r_[: len(dtype.categories), -1]
        spread = np.linspace(0, self.sample.shape[0] - 1, n_rows).astype(np.intp)
        rows = take_rows(self.sample, np.tile(spread, len(positions)))
        labels = pd.Categorical.from_codes(positions.repeat(n_rows), dtype=dtype)
        return set_columns(rows, {j: labels})


def _row_numbers(matrix: np.ndarray) -> np.ndarray:
    return pd.factorize(np.array([row.tobytes() for row in matrix], dtype=object))[0]
