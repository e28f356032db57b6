"""Sample orders of the columns, each with its reverse and with one background row."""

import numpy as np

from sklshap._explain.agnostic.game import Game
from sklshap._explain.agnostic.pairs import PairSolver
from sklshap._tables import Table
from sklshap._types import Model

_AUTO_ORDERS = 600


class SamplingSolver(PairSolver):
    """Unbiased values for any model; exact where at most two columns interact.

    Standard errors compare the draws that share a background row, so they need two of them.
    """

    def __init__(
        self,
        steps: list[Model],
        final: Model,
        background: Table,
        n_jobs: int | None,
        n_orders: int | str,
        seed: int,
    ) -> None:
        super().__init__(steps, final, n_jobs)
        orders_per_draw = 2 * background.shape[0]
        if isinstance(n_orders, str):
            n_orders = max(_AUTO_ORDERS, 2 * orders_per_draw)
        self._n_draws, self._seed = -(-n_orders // orders_per_draw), seed
        self._n_results = min(self._n_draws, 2)

    def _evaluations(self, n_active: np.ndarray) -> np.ndarray:
        return 2.0 * self._n_draws * n_active

    def _pair_values(
        self, game: Game, own: np.ndarray, donor: np.ndarray, batch_key: int
    ) -> list[np.ndarray]:
        active = game.active_players(own, donor).repeat(self._n_draws, axis=0)
        own, donor = own.repeat(self._n_draws), donor.repeat(self._n_draws)
        n_active = active.sum(axis=1)
        draws = np.random.default_rng([self._seed, batch_key]).random(active.shape)
        rank = np.argsort(np.argsort(draws - active)).astype(np.min_scalar_type(game.n_players))

        # contrast[i, c]: the output with the first c players kept, less that with the others kept.
        cuts = np.arange(n_active.max() + 2)
        whole = (game.outputs[own] - game.outputs[donor])[:, None]
        contrast = np.where((cuts == 0)[:, None], -whole, whole)
        order, cut = np.nonzero((cuts > 0) & (cuts < n_active[:, None]))
        first = rank[order] < cut.astype(rank.dtype)[:, None]
        contrast[order, cut] = game.evaluate(own[order], donor[order], first)
        contrast[order, cut] -= game.evaluate(own[order], donor[order], ~first)

        position = np.minimum(rank, len(cuts) - 2)[:, :, None]
        steps = np.take_along_axis(np.diff(contrast, axis=1), position, axis=1)
        steps = (steps * active[:, :, None] / 2).reshape(-1, self._n_draws, *steps.shape[1:])
        if self._n_draws == 1:
            return [steps[:, 0]]
        return [steps.mean(axis=1), steps.var(axis=1, ddof=1) / self._n_draws]
