"""Average, over the background, the Shapley values of each explained row against one donor."""

from abc import ABC, abstractmethod

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from sklshap._explain.agnostic.game import BATCH_CELLS, BATCH_ROWS, Game
from sklshap._explain.algorithm import Attribution
from sklshap._tables import Table
from sklshap._types import Model, Weights

MAX_EVALUATIONS = 10**10
"""Hours for the fastest of models."""


class PairSolver(ABC):
    """Every explained row meets every background row, so the values always add up."""

    def __init__(self, steps: list[Model], final: Model, n_jobs: int | None) -> None:
        self._steps, self._final, self._n_jobs = steps, final, n_jobs

    def attribute(
        self, X: Table, background: Table, shares: Weights, players: np.ndarray
    ) -> Attribution:
        n_pairs = X.shape[0] * background.shape[0]
        game = Game(self._steps, self._final, X, background, players)
        weights = np.ones(game.n_background) if shares is None else shares * game.n_background

        def sides(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return pairs // game.n_background, game.n_explained + pairs % game.n_background

        typical = sides(np.linspace(0, n_pairs - 1, min(n_pairs, 101)).astype(np.int64))
        cost = max(self._evaluations(game.active_players(*typical).sum(axis=1)).mean(), 1)
        if cost * n_pairs > MAX_EVALUATIONS:
            raise ValueError(
                f"Explaining {X.shape[0]:,} rows against {game.n_background:,} background rows "
                f"would take about {cost * n_pairs:.0e} predictions; the limit is "
                f"{MAX_EVALUATIONS:.0e}. Use fewer rows or a smaller background."
            )

        def work(batch: slice) -> tuple[np.ndarray, list[np.ndarray]]:
            own, donor = sides(np.arange(batch.start, batch.stop))
            rows, starts = np.unique(own, return_index=True)
            results = self._pair_values(game, own, donor, batch.start)
            weight = weights[donor - game.n_explained, None, None]
            # A variance scales with the square of its weight.
            weighted = (result * weight**power for power, result in enumerate(results, 1))
            return rows, [np.add.reduceat(result, starts) for result in weighted]

        size = max(int(min(BATCH_ROWS, 4 * BATCH_CELLS // game.n_players) / cost), 1)
        shape = (X.shape[0], game.n_players, game.outputs.shape[1])
        totals = [np.zeros(shape) for _ in range(self._n_results)]
        parallel = Parallel(self._n_jobs, require="sharedmem", return_as="generator")
        for rows, sums in parallel(delayed(work)(batch) for batch in gen_batches(n_pairs, size)):
            for total, part in zip(totals, sums, strict=True):
                total[rows] += part
        values, *variances = totals
        errors = np.sqrt(variances[0]) / game.n_background if variances else None
        base = np.average(game.outputs[game.n_explained :], axis=0, weights=shares)
        return Attribution(values / game.n_background, base, errors)

    _n_results = 1

    @abstractmethod
    def _evaluations(self, n_active: np.ndarray) -> np.ndarray:
        """Count the predictions needed for pairs that differ on ``n_active`` players."""

    @abstractmethod
    def _pair_values(
        self, game: Game, own: np.ndarray, donor: np.ndarray, batch_key: int
    ) -> list[np.ndarray]:
        """Return values ``(pairs, players, outputs)`` and, if estimated, their variances."""
