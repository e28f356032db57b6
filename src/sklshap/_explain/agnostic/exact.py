"""Enumerate every coalition."""

import numpy as np
from sklearn.utils import gen_batches

from sklshap._explain.agnostic.game import BATCH_ROWS, Game
from sklshap._explain.agnostic.solver import (
    GameSolver,
    add_by_row,
    all_pairs,
    batch_size,
    check_cost,
    typical_active,
)
from sklshap._explain.algorithm import SHAPLEY_WEIGHTS
from sklshap._types import Weights

MAX_COLUMNS = 20


def is_cheap_to_enumerate(n_players: int, n_background: int, n_orders: int | str) -> bool:
    """Tell whether exact values cost little, and at most twice the orders that were asked for."""
    cost = n_background << min(n_players, MAX_COLUMNS)
    is_within = isinstance(n_orders, str) or n_orders == 1 or cost <= 2 * n_orders * n_players
    return is_within and n_players <= 12 and cost <= 2**17


def check_enumerable(n_columns: int) -> None:
    """Refuse more columns than can be enumerated."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f'algorithm="exact" enumerates all coalitions, and takes at most {MAX_COLUMNS} '
            f'columns or groups (probes included); got {n_columns}. Use "auto" or "sampling".'
        )


class ExactSolver(GameSolver):
    """Exact values for any model with few columns. Every row meets every background row."""

    def _add_values(self, game: Game, shares: Weights, values: np.ndarray) -> None:
        n_donors, cost = game.n_background, (2.0 ** typical_active(game)).mean()
        check_cost(game, cost * n_donors, "a smaller background")
        weights = game.donor_shares(shares)

        def work(batch: slice) -> tuple[np.ndarray, np.ndarray]:
            own, donor = all_pairs(game, np.arange(batch.start, batch.stop))
            return own, pair_values(game, own, donor) * weights[donor - len(values), None, None]

        for own, found in self.in_batches(work, len(values) * n_donors, batch_size(game, cost)):
            add_by_row(values, own, found)


def pair_values(game: Game, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
    """Return the values ``(pairs, players, outputs)`` of each row against its one donor."""
    active = game.active_players(own, donor)
    values = np.zeros((*active.shape, game.n_outputs))
    # One entry per pair and coalition of its active players, which are numbered from 0.
    n_active, number = active.sum(axis=1), (active.cumsum(axis=1) - 1).clip(0).astype(np.int32)
    ends = np.cumsum(1 << n_active)
    for batch in gen_batches(ends[-1], 2 * BATCH_ROWS):
        entries = np.arange(batch.start, batch.stop)
        pair = np.searchsorted(ends, entries, side="right")
        coalition = (ends[pair] - 1 - entries).astype(np.int32)
        keep = (coalition[:, None] >> number[pair] & 1).astype(bool)
        gain = game.evaluate(own[pair], donor[pair], keep) - game.worth(own[pair], donor[pair])
        inside = np.bitwise_count(coalition)
        outside = n_active[pair] - inside
        weights = np.where(
            keep,
            SHAPLEY_WEIGHTS[inside, outside][:, None],
            -SHAPLEY_WEIGHTS[outside, inside][:, None],
        )
        pairs, starts = np.unique(pair, return_index=True)
        values[pairs] += np.add.reduceat(weights[:, :, None] * gain[:, None], starts)
    return values * active[:, :, None]
