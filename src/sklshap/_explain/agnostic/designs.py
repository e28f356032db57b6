"""Sets of coalitions from which a pair's values follow with less noise than from orders.

An order and its reverse give two contrasts, a coalition's worth less its complement's, for each
size up to half the players. A design has more for each size, chosen so that every two players
are parted about equally often, and it reads the values off by weighted least squares.

Dealt to the players at random, that is unbiased if the leverages of each size add up to what they
do in the regression on all coalitions: to 2, and to 1 at exactly half. The weights see to that.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

MAX_PLAYERS = 128
"""Beyond this, building a design takes longer than it saves."""


class Design(NamedTuple):
    """Coalitions of numbered places, and what each one's contrast adds to each place's value."""

    members: np.ndarray
    """Flags of shape ``(coalitions, places)``."""
    weights: np.ndarray
    """Shape ``(places, coalitions + 1)``. The last is for the contrast of all against none."""


def design_size(n_players: Any, per_size: int) -> Any:
    """Count the coalitions of designs."""
    return (per_size * (n_players - 1) + 1) // 2


@lru_cache(maxsize=256)
def make_design(n_players: int, per_size: int) -> Design:
    """Return the design with ``per_size`` coalitions of each size below half the players."""
    sizes = np.arange(1, n_players // 2 + 1).repeat(per_size)[: design_size(n_players, per_size)]
    rng = np.random.default_rng(0)
    for jitter in (1e-9, *[0.3] * 50):  # The most even design may have no such weights.
        members = _spread_out(sizes, jitter * rng.random((len(sizes), n_players)))
        if (weights := _unbiased_weights(members)) is not None:
            return Design(members, weights)
    raise AssertionError("Most designs with three or more coalitions of each size have weights.")


def _unbiased_weights(members: np.ndarray) -> np.ndarray | None:
    """Scale the coalitions of each size until their leverages add up as they must."""
    sizes, n_players = members.sum(axis=1), members.shape[1]
    signs = 2.0 * members - 1
    centred = signs - signs.mean(axis=1, keepdims=True)
    wanted = np.where(2 * sizes == n_players, 1, 2)
    scales = 1 / np.square(centred).sum(axis=1)
    for _ in range(150):
        # The ones fill in the one direction that centring removed.
        weights = np.linalg.solve(centred.T * scales @ centred + 1, centred.T * scales)
        ratios = wanted / np.bincount(sizes, (weights.T * centred).sum(axis=1))[sizes]
        if np.abs(ratios - 1).max() < 1e-9:
            return np.c_[weights, 1 / n_players - weights @ signs.mean(axis=1)]
        scales *= ratios
    return None


def _spread_out(sizes: np.ndarray, jitter: np.ndarray) -> np.ndarray:
    """Fill each coalition with the players that have least often sided with those in it."""
    members, n_players = np.zeros(jitter.shape, dtype=bool), jitter.shape[1]
    together = np.zeros((n_players, n_players))
    for flags, size, noise in zip(members, sizes, jitter, strict=True):
        cost = together.diagonal() / 2 + noise
        for _ in range(size):
            flags[player := cost.argmin()] = True
            cost += together[player]
            cost[player] = np.inf
        centred = flags - size / n_players
        together += np.outer(centred, centred) / (centred @ centred)
    return members
