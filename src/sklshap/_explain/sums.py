"""Exact values of a weighted sum of exact models: the same weighted sum of their values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sklshap._explain.algorithm import Attribution
from sklshap._explain.checked import CheckedSolver
from sklshap._tables import Table
from sklshap._types import Weights


@dataclass(frozen=True)
class SumSolver:
    """Each term is a solver, and a matrix from its outputs to those of the sum."""

    terms: list[tuple[CheckedSolver, np.ndarray]]
    constant: np.ndarray
    verify: Callable[[Table, np.ndarray], None] | None = None
    """Compares the sum on some rows with the model's own output."""

    @property
    def n_outputs(self) -> int:
        return len(self.constant)

    def attribute(
        self, X: Table, background: Table, shares: Weights, players: np.ndarray
    ) -> Attribution:
        values, base = np.zeros((X.shape[0], players.max() + 1, self.n_outputs)), self.constant
        for solver, mixing in self.terms:
            part = solver.attribute(X, background, shares, players)
            used = np.flatnonzero(mixing.any(axis=0))  # Often one output of many.
            values[:, :, used] += np.tensordot(part.values, mixing[:, used], axes=1)
            base = base + part.base @ mixing
        if self.verify:
            self.verify(X, values.sum(axis=1) + base)
        return Attribution(values, base)
