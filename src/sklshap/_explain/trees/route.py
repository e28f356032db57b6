"""The tree route: read the model, then run the engine."""

from typing import Any

import numpy as np

from sklshap._explain.checked import CheckedRoute
from sklshap._explain.encoding import Encoded
from sklshap._explain.trees.readers import read_ensemble
from sklshap._tables import Table


class TreeRoute(CheckedRoute):
    """Exact values for a sum of trees."""

    def __init__(self, steps: list[Any], final: Any, background: Table, n_jobs: int | None) -> None:
        self.ensemble = read_ensemble(final)
        from sklshap._explain.trees.engine import TreeEngine  # Imports numba, which is slow.

        self._engine, self._n_jobs = TreeEngine(self.ensemble), n_jobs
        leaves = self.ensemble.value.compress(self.ensemble.left < 0, axis=0)
        self._largest_leaf = np.abs(leaves).max()
        super().__init__(steps, final, background)

    def _predict(self, rows: Table) -> np.ndarray:
        return self._all_outputs(self._engine.predict(rows))

    def _explain(self, encoded: Encoded, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
        values, mean = self._engine.explain(*encoded, n_columns, self._n_jobs)
        return self._all_outputs(values), self._all_outputs(mean)

    def _all_outputs(self, outputs: np.ndarray) -> np.ndarray:
        if not self.ensemble.first_output_implied:
            return outputs
        return np.concatenate([-outputs.sum(axis=-1, keepdims=True), outputs], axis=-1)

    def _tolerance(self, rows: Table, magnitude: float) -> float:
        n_trees = len(self.ensemble.sizes)
        return self._rounding(self.ensemble.precision, n_trees, max(magnitude, self._largest_leaf))
