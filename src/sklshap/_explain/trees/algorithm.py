"""The tree algorithm: read the model, then run the engine."""

from collections.abc import Callable

import numpy as np

from sklshap._errors import MisreadError
from sklshap._explain.algorithm import Attribution
from sklshap._explain.checked import CheckedSolver
from sklshap._explain.encoding import Encoded, encode
from sklshap._libraries import library_of
from sklshap._tables import Table
from sklshap._types import Model, Weights


class TreeSolver(CheckedSolver):
    """Exact values for a sum of trees."""

    def __init__(
        self, steps: list[Model], final: Model, background: Table, n_jobs: int | None
    ) -> None:
        try:
            self.ensemble = library_of(final).read_trees(final)
        except (AttributeError, KeyError, IndexError) as error:
            # Readers rely on details that a new release of the library is free to change.
            raise MisreadError(f"its trees could not be read ({error!r})") from error
        from sklshap._explain.trees.engine import TreeEngine  # Imports numba, which is slow.

        self.engine, self._n_jobs = TreeEngine(self.ensemble), n_jobs
        leaves = self.ensemble.value.compress(self.ensemble.left < 0, axis=0)
        self._largest_leaf = np.abs(leaves).max()
        self._relative_rounding = self._rounding(
            self.ensemble.precision, len(self.ensemble.sizes), 1
        )
        super().__init__(steps, final, background)

    def kept_explainer(
        self, encoded: Encoded, shares: Weights, n_players: int
    ) -> Callable[[np.ndarray], Attribution] | None:
        """Return a function from a few encoded rows to their values, for the caller to check."""
        if (game := self.engine.keep(encoded.background, encoded.owners, shares)) is None:
            return None

        def explain(rows: np.ndarray) -> Attribution:
            values, mean = game.explain(self.ensemble.encode(rows), n_players)
            return Attribution(self.all_outputs(values), self.all_outputs(mean) + self.intercept)

        return explain

    def interact(
        self, X: Table, background: Table, shares: Weights, players: np.ndarray, pairs: np.ndarray
    ) -> np.ndarray:
        """Return the interaction values of pairs of players, shaped ``(rows, pairs, outputs)``.

        They cancel in a row's sum, so it is `attribute` that checks the copy on these rows.
        """
        encoded = encode(self.steps, X, background, players)
        return self.all_outputs(self.engine.interact(*encoded, shares, pairs, self._n_jobs))

    def linked(
        self, X: Table, background: Table, players: np.ndarray, pairs: np.ndarray
    ) -> np.ndarray:
        """Return the positions of the pairs that share a path. No others can interact."""
        return self.engine.linked(encode(self.steps, X, background, players).owners, pairs)

    def sweep(self, X: Table, points: Table, is_swept: np.ndarray) -> np.ndarray:
        """Return the raw outputs of `TreeEngine.sweep`, for the caller to check."""
        outputs = self.all_outputs(self.engine.sweep(*encode(self.steps, X, points, is_swept)))
        outputs += self.intercept
        return outputs

    def tolerance(self, magnitude: float) -> float:
        """Return the gap that rounding explains, for outputs of the given size."""
        return self._relative_rounding * max(magnitude, self._magnitude, self._largest_leaf)

    def _predict(self, rows: Table) -> np.ndarray:
        return self.all_outputs(self.engine.predict(rows))

    def _explain(
        self, encoded: Encoded, shares: Weights, n_columns: int
    ) -> tuple[np.ndarray, np.ndarray]:
        values, mean = self.engine.explain(*encoded, shares, n_columns, self._n_jobs)
        return self.all_outputs(values), self.all_outputs(mean)

    def all_outputs(self, outputs: np.ndarray) -> np.ndarray:
        """Restore the first class to changes of the output, where the trees leave it out."""
        if not self.ensemble.first_output_implied:
            return outputs
        return np.concatenate([-outputs.sum(axis=-1, keepdims=True), outputs], axis=-1)

    def _tolerance(self, rows: Table, magnitude: float) -> float:
        return self.tolerance(magnitude)
