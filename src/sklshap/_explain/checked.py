"""Algorithms that work from their own copy of a model, and so must prove the copy right."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from sklshap._errors import MisreadError, NotApplicableError
from sklshap._explain.algorithm import Attribution
from sklshap._explain.encoding import Encoded, column_owners, encode, transform_table
from sklshap._libraries import library_of
from sklshap._libraries.transformers import MIXES_COLUMNS
from sklshap._models.responses import raw_output
from sklshap._tables import Table, rows_with_gaps, take_rows
from sklshap._types import Model, Weights

_CHECKED_ROWS = 64


def spaced_rows(X: Table) -> np.ndarray:
    """Pick a few rows from all over the table."""
    return np.linspace(0, X.shape[0] - 1, min(X.shape[0], _CHECKED_ROWS)).astype(np.intp)


def rows_to_check(X: Table) -> np.ndarray:
    """Add rows with missing cells, which models treat in ways of their own."""
    return np.union1d(spaced_rows(X), rows_with_gaps(X)[:_CHECKED_ROWS])


class CheckedSolver(ABC):
    """Compare the copy with the model on background rows now, and on explained rows later.

    The copy has no intercept; it is whatever constant makes the two agree.
    """

    def __init__(self, steps: list[Model], final: Model, background: Table) -> None:
        if method := library_of(final).overridden(final):
            raise NotApplicableError(f"{type(final).__name__} has a {method} of its own")
        self.steps, self._final = steps, final
        rows = sample = take_rows(background, self._rows_to_check(background, spaced_rows))
        if steps and column_owners(steps, sample, rows := transform_table(steps, sample)) is None:
            raise NotApplicableError(MIXES_COLUMNS)
        expected = raw_output(final, rows)
        found = self._predict(rows)
        if found.shape != expected.shape:
            raise MisreadError(f"it has {expected.shape[1]} outputs, not {found.shape[1]}")
        self.n_outputs, self.sample_outputs = found.shape[1], expected[spaced_rows(expected)]
        self.intercept = np.median(expected - found, axis=0)
        self._magnitude = max(np.abs(expected).max(), np.abs(found).max())
        self._require_close(found + self.intercept, expected, rows)

    def attribute(
        self, X: Table, background: Table, shares: Weights, players: np.ndarray
    ) -> Attribution:
        encoded = encode(self.steps, X, background, players)
        checked = self._rows_to_check(X, rows_to_check)
        rows = take_rows(encoded.X, checked)
        expected = raw_output(self._final, rows)  # First, so that the model rejects bad rows.
        values, mean = self._explain(encoded, shares, players.max() + 1)
        base = mean + self.intercept
        self._require_close(values[checked].sum(axis=1) + base, expected, rows)
        return Attribution(values, base)

    def _rows_to_check(self, X: Table, sample: Callable[[Table], np.ndarray]) -> np.ndarray:
        return sample(X)

    def _require_close(self, found: np.ndarray, expected: np.ndarray, rows: Table) -> None:
        gap = np.abs(found - expected).max()
        if not gap <= self._tolerance(rows, max(self._magnitude, np.abs(expected).max())):
            raise MisreadError(f"the copy read from it misses its output by up to {gap:.3g}")

    @staticmethod
    def _rounding(precision: DTypeLike, n_terms: int, magnitude: float) -> float:
        """Bound the rounding error of a sum, generously but far below any misread term."""
        epsilon = max(float(np.finfo(precision).eps), 1e-13)
        return 4 * epsilon * (np.sqrt(n_terms) + 1) * magnitude

    @abstractmethod
    def _predict(self, rows: Table) -> np.ndarray:
        """Return the copy's output, shaped ``(rows, outputs)``."""

    @abstractmethod
    def _explain(
        self, encoded: Encoded, shares: Weights, n_players: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, and the copy's mean output on the background."""

    @abstractmethod
    def _tolerance(self, rows: Table, magnitude: float) -> float:
        """Return the gap that rounding explains, for outputs of the given size."""
