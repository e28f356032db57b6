"""Enumerate every coalition."""

import numpy as np
from sklearn.utils import gen_batches

from sklshap._explain.agnostic.game import BATCH_ROWS, Game
from sklshap._explain.agnostic.pairs import PairSolver
from sklshap._explain.algorithm import SHAPLEY_WEIGHTS
from sklshap._types import Model

MAX_COLUMNS = 20


def is_cheap_to_enumerate(n_columns: int, n_background: int) -> bool:
    """Tell whether exact values cost little more than sampled ones, or little in any case."""
    return n_columns <= 7 or (n_columns <= 12 and n_background << n_columns <= 2**17)


def check_enumerable(n_columns: int) -> None:
    """Refuse more columns than can be enumerated."""
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f'algorithm="exact" enumerates all coalitions, and takes at most {MAX_COLUMNS} '
            f'columns or groups (probes included); got {n_columns}. Use "auto" or "sampling".'
        )


class ExactSolver(PairSolver):
    """Exact values for any model with few columns."""

    def __init__(
        self, steps: list[Model], final: Model, n_players: int, n_jobs: int | None
    ) -> None:
        check_enumerable(n_players)
        super().__init__(steps, final, n_jobs)

    def _evaluations(self, n_active: np.ndarray) -> np.ndarray:
        return 2.0**n_active

    def _pair_values(
        self, game: Game, own: np.ndarray, donor: np.ndarray, batch_key: int
    ) -> list[np.ndarray]:
        active = game.active_players(own, donor)
        values = np.zeros((*active.shape, game.outputs.shape[1]))
        # One entry per pair and coalition of its active players, which are numbered from 0.
        n_active, number = active.sum(axis=1), (active.cumsum(axis=1) - 1).clip(0).astype(np.int32)
        ends = np.cumsum(1 << n_active)
        for batch in gen_batches(ends[-1], 2 * BATCH_ROWS):
            entries = np.arange(batch.start, batch.stop)
            pair = np.searchsorted(ends, entries, side="right")
            coalition = (ends[pair] - 1 - entries).astype(np.int32)
            keep = (coalition[:, None] >> number[pair] & 1).astype(bool)
            gain = game.evaluate(own[pair], donor[pair], keep) - game.outputs[donor[pair]]
            inside = np.bitwise_count(coalition)
            outside = n_active[pair] - inside
            weights = np.where(
                keep,
                SHAPLEY_WEIGHTS[inside, outside][:, None],
                -SHAPLEY_WEIGHTS[outside, inside][:, None],
            )
            pairs, starts = np.unique(pair, return_index=True)
            values[pairs] += np.add.reduceat(weights[:, :, None] * gain[:, None], starts)
        return [values * active[:, :, None]]
