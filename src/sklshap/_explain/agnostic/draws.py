"""Estimate the values of a row against one donor, from independent draws."""

from typing import NamedTuple

import numpy as np

from sklshap._explain.agnostic import designs, surrogate
from sklshap._explain.agnostic.exact import pair_values
from sklshap._explain.agnostic.game import Game, random_ranks

_ENOUGH_DRAWS = 32
"""For a row, over all its donors: with fewer, a standard error is itself too noisy."""
_MOST_PER_SIZE, _MOST_TURNS = 64, 2
_MANY_PLAYERS = 11
_SURROGATE_WALKS = 100
"""With fewer walks' worth of coalitions for a pair, a surrogate costs more than it saves."""


class Budget(NamedTuple):
    """What each pair gets: draws of a design, or of an order and its reverse."""

    n_draws: int
    per_size: int = 2

    @property
    def n_walks(self) -> float:
        """The cost, in pairs of orders."""
        return self.n_draws * self.per_size / 2


def spend(n_walks: int, game: Game) -> Budget:
    """Turn the cost of some walks for each pair into the draws that give the least error."""
    n_draws = max(-(-_ENOUGH_DRAWS // game.n_background), 2)
    if game.has_cheap_walks:
        n_draws = max(n_draws, -(-n_walks // _MOST_TURNS))
        n_turns = max(n_walks // n_draws, 1)
        return Budget(round(n_walks / n_turns), 2 * n_turns)
    if n_walks < 3 or game.n_players > designs.MAX_PLAYERS:
        return Budget(n_walks)
    n_draws = min(max(n_draws, -(-2 * n_walks // _MOST_PER_SIZE)), 2 * n_walks // 3)
    return Budget(n_draws, -(-2 * n_walks // n_draws))


def single_draw(game: Game, n_active: float, has_spare: bool) -> Budget:
    """Choose the one draw for a donor that was itself drawn.

    The smallest design costs a third of the donors, which pays off with many active players.
    """
    is_wide = n_active >= _MANY_PLAYERS and game.n_players <= designs.MAX_PLAYERS
    return Budget(1, 3 if is_wide and has_spare and not game.has_cheap_walks else 2)


def draw_values(
    game: Game, own: np.ndarray, donor: np.ndarray, budget: Budget, rng: np.random.Generator
) -> np.ndarray:
    """Return unbiased estimates that add up, shaped ``(pairs, draws, players, outputs)``."""
    n_draws, per_size = budget
    shape = (len(own), n_draws, game.n_players, game.n_outputs)
    if per_size == 2 or game.has_cheap_walks:
        gains = game.walk(own.repeat(n_draws), donor.repeat(n_draws), rng, per_size // 2)
        return gains.reshape(shape)
    values, active = np.zeros(shape), game.active_players(own, donor)
    n_active = active.sum(axis=1)
    is_small = 2.0 ** (n_active - 1) - 1 <= n_draws * designs.design_size(n_active, per_size).clip(
        0
    )
    if is_small.any():
        values[is_small] = pair_values(game, own[is_small], donor[is_small])[:, None]
    # Pairs with as many active players share a design, and all share the calls to the model.
    groups = [np.flatnonzero(n_active == count) for count in np.unique(n_active[~is_small])]
    if not groups:
        return values
    deals = [_Deal(active[pairs], budget, rng) for pairs in groups]
    counts = [len(deal.keep) for deal in deals]
    each = np.concatenate([g.repeat(n // len(g)) for g, n in zip(groups, counts, strict=True)])
    contrasts = game.contrast(own[each], donor[each], np.concatenate([d.keep for d in deals]))
    whole = game.worth(own, own) - game.worth(own, donor)
    for pairs, deal, found in zip(
        groups, deals, np.split(contrasts, np.cumsum(counts)[:-1]), strict=True
    ):
        values[pairs] = deal.values(found, whole[pairs])
    return values


class _Deal:
    """A design whose places are dealt to the active players at random, afresh for each draw."""

    def __init__(self, active: np.ndarray, budget: Budget, rng: np.random.Generator) -> None:
        n_pairs, n_players = active.shape
        self._active, self._budget, n_active = active, budget, int(active[0].sum())
        self._design = designs.make_design(n_active, budget.per_size)
        # The other players share one more place, which is in no coalition and gets no value.
        places = random_ranks(active.repeat(budget.n_draws, axis=0), rng).clip(max=n_active)
        self._places = places.reshape(n_pairs, budget.n_draws, n_players)
        members = np.pad(self._design.members.T, ((0, 1), (0, 0)))
        self._members = members[self._places].swapaxes(2, 3)
        self.keep = self._members.reshape(-1, n_players)

    def values(self, contrasts: np.ndarray, whole: np.ndarray) -> np.ndarray:
        """Turn the contrasts of ``keep``, and each pair's of all players, into values."""
        n_pairs, n_draws, n_coalitions, _ = self._members.shape
        seen = np.empty((n_pairs, n_draws, n_coalitions + 1, whole.shape[1]))
        seen[:, :, :-1], seen[:, :, -1] = contrasts.reshape(seen[:, :, 1:].shape), whole[:, None]
        values = np.zeros((*self._places.shape, whole.shape[1]))
        is_rich = self._budget.n_walks >= _SURROGATE_WALKS and np.isfinite(seen).all()
        if is_rich and len(self._design.weights) <= surrogate.MAX_PLAYERS:
            for pair, active in enumerate(self._active):
                members = self._members[pair][:, :, active]
                seen[pair], values[pair][:, active] = surrogate.without_interactions(
                    members, seen[pair]
                )
        by_place = np.pad(self._design.weights, ((0, 1), (0, 0))) @ seen
        return values + np.take_along_axis(by_place, self._places[..., None], axis=2)
