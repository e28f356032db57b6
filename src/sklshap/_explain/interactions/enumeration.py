"""Interaction values of any model with few players, from the worth of every coalition."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from sklshap._explain.agnostic.game import BATCH_ROWS, Game
from sklshap._explain.algorithm import SHAPLEY_WEIGHTS


def enumerate_pairs(
    game: Game, rows: np.ndarray, shares: np.ndarray, pairs: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Return the values of pairs of different players, shaped ``(rows, pairs, outputs)``."""
    n_coalitions, n_donors = 1 << game.n_players, game.n_background
    step = max(BATCH_ROWS // n_donors, 1)

    def work(block: np.ndarray) -> np.ndarray:
        total = np.zeros((len(block), pairs.shape[1], game.n_outputs))
        for batch in gen_batches(n_coalitions, step):
            keep = np.arange(batch.start, batch.stop)[:, None] >> np.arange(game.n_players) & 1 > 0
            row, coalition, donor = np.indices((len(block), len(keep), n_donors)).reshape(3, -1)
            donor += game.n_explained
            # The weights add up to zero, so this changes nothing but the rounding.
            gains = game.evaluate(block[row], donor, keep[coalition]) - game.worth(
                block[row], block[row]
            )
            worth = shares @ gains.reshape(len(block), len(keep), n_donors, -1)
            total += _weights(keep, pairs).T @ worth
        return total / 2

    blocks = gen_batches(len(rows), max(step // n_coalitions, 1))
    parallel = Parallel(n_jobs, require="sharedmem")
    return np.concatenate(parallel(delayed(work)(rows[block]) for block in blocks))


def _weights(keep: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the weight of each coalition in the index of each pair."""
    members = keep[:, pairs].sum(axis=1)
    others = keep.sum(axis=1, keepdims=True) - members
    return np.where(members == 1, -1, 1) * SHAPLEY_WEIGHTS[others + 1, keep.shape[1] - 2 - others]
