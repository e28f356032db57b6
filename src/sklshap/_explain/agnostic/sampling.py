"""Estimate the values in rounds, until a budget is spent or a tolerance is met."""

import warnings
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_even_slices

from sklshap._explain.agnostic.donors import Donors
from sklshap._explain.agnostic.draws import Budget, draw_values, single_draw, spend
from sklshap._explain.agnostic.game import Game
from sklshap._explain.agnostic.solver import (
    GameSolver,
    Source,
    add_by_row,
    all_pairs,
    batch_size,
    check_cost,
    typical_active,
)
from sklshap._types import Weights

FEWEST_WALKS = 16
_ROUND_VALUES = 2**22
"""The draws that are held at once: rows times draws times players times outputs."""
_MOST_WALKS = 2**17
_STEADYING = 0.2
_COMPILED_CELLS = 2**16
"""The walks times players in one task of a compiled game."""


class Effort(NamedTuple):
    """How long to sample, in walks for each row. A walk is an order and its reverse."""

    first: int
    """Zero stands for one with each background row."""
    most: int = 0
    """The total at which to give up on the tolerance."""
    tolerance: float = np.inf
    is_promised: bool = False
    """Whether to warn if it is not met."""
    needs_errors: bool = True


def plan_effort(
    n_orders: int | str, tolerance: float | None, is_read: bool, is_costly: bool
) -> Effort:
    """Turn an explainer's settings into walks. ``is_read`` says that the model was taken apart."""
    asked = None if isinstance(n_orders, str) else -(-n_orders // 2)
    if tolerance is not None:
        most = asked or _MOST_WALKS
        return Effort(min(64, most), most, tolerance, is_promised=True)
    if asked is not None:
        return Effort(0 if n_orders == 1 else asked, needs_errors=False)
    if not is_read:
        return Effort(300)
    # What a sum leaves to a black box is often small, and a compiled game's walks are cheap.
    return Effort(FEWEST_WALKS, 600, 0.025) if is_costly else Effort(200, 2000, 0.04)


class SamplingSolver(GameSolver):
    """Unbiased values that add up, for any model."""

    def __init__(self, source: Source, n_jobs: int | None, effort: Effort, seed: int) -> None:
        super().__init__(source, n_jobs)
        self._effort, self._seed = effort, seed

    def _add_values(self, game: Game, shares: Weights, values: np.ndarray) -> np.ndarray | None:
        effort, sampler = self._effort, _Sampler(self, game, shares, self._seed)
        total = last = sampler.round(effort.first or game.n_background, effort.needs_errors)
        while total.variances is not None and last.variances is not None:
            variance, spread = total.variances.mean(), np.var(values + total.values)
            error = np.sqrt(variance / spread) if spread > 0 else 0.0
            # A near miss of a default is not worth another round of predictions.
            slack = 1 if effort.is_promised or game.has_cheap_walks else 1.05
            if not error > slack * effort.tolerance or total.n_walks >= effort.most:
                break
            # Going by the last round, whose kind the next one has or improves on.
            missing = 1 / (effort.tolerance**2 * spread) - 1 / variance
            margin = 1.15 if last.n_walks > FEWEST_WALKS else 1  # So few learn little of donors.
            needed = margin * missing * last.n_walks * last.variances.mean()
            n_walks = min(needed, 8 * total.n_walks, effort.most - total.n_walks)
            last = sampler.round(max(int(n_walks), FEWEST_WALKS), needs_errors=True)
            total = _pooled(total, last, by_precision=True)
        if effort.is_promised and error > effort.tolerance:
            warnings.warn(
                f"Sampling stopped after {2 * total.n_walks:,.0f} orders with an error of "
                f"{error:.3g}, above the tolerance of {effort.tolerance:g}. Raise n_orders.",
                ConvergenceWarning,
                stacklevel=2,
            )
        values += total.values
        return None if total.variances is None else np.sqrt(_steadied(total.variances))


def _steadied(variances: np.ndarray) -> np.ndarray:
    """Move each variance a little toward what its row and its player lead one to expect.

    Where a rare interaction was not drawn, the draws agree although their mean is off.
    """
    by_row, by_player = variances.sum(axis=1, keepdims=True), variances.sum(axis=0)
    expected = by_row * (by_player / by_player.sum(axis=0).clip(1e-300))
    return variances + _STEADYING * (expected - variances)


class _Round(NamedTuple):
    """An estimate, and the walks that each row got for it."""

    values: np.ndarray
    variances: np.ndarray | None
    n_walks: float


def _pooled(old: _Round, new: _Round, by_precision: bool = False) -> _Round:
    """Average independent estimates by their walks or, if they differ in kind, their precision."""
    assert old.variances is not None and new.variances is not None
    n_walks = old.n_walks + new.n_walks
    share = new.n_walks / n_walks
    if by_precision:
        share = old.variances.mean() / (old.variances.mean() + new.variances.mean())
    variances = (1 - share) ** 2 * old.variances + share**2 * new.variances
    return _Round(old.values + share * (new.values - old.values), variances, n_walks)


class _Sampler:
    """Makes independent rounds of estimates for all rows of one game."""

    def __init__(self, solver: GameSolver, game: Game, shares: Weights, seed: int) -> None:
        self._in_batches, self._game, self._shares = solver.in_batches, game, shares
        self._meets_all = False
        self._seeds = np.random.SeedSequence(seed)
        self._shape = (game.n_explained, game.n_players, game.n_outputs)
        self._cost = 2.0 if game.has_cheap_walks else 2 * typical_active(game).mean()
        """The predictions of one walk."""

    def round(self, n_walks: int, needs_errors: bool) -> _Round:
        """Spend about ``n_walks`` on each row, in parts that fit in memory."""
        game, n_donors = self._game, self._game.n_background
        check_cost(game, n_walks * self._cost, "fewer orders")
        most = _ROUND_VALUES // (game.n_players * game.n_outputs)
        # Meeting every donor has the smaller error, and standard errors need two walks with each.
        self._meets_all |= max(n_walks, FEWEST_WALKS) >= (0.75 if needs_errors else 0.5) * n_donors
        if not self._meets_all:
            part, most = self._some_donors, max(most, 2 * FEWEST_WALKS)
            n_walks = max(n_walks, FEWEST_WALKS)
        else:
            part, most = self._all_donors, max(min(most, 4 * _ROUND_VALUES // game.n_players**2), 8)
            n_walks = max(-(-n_walks // n_donors), 2 if needs_errors else 1)
        n_parts = -(-n_walks // most)
        found = (part(-(-n_walks // n_parts)) for _ in range(n_parts))
        return reduce(_pooled, found)

    def _batch(self, n_walks: float) -> int:
        if not self._game.has_cheap_walks:
            return batch_size(self._game, n_walks * self._cost)
        return max(int(max(_COMPILED_CELLS // self._game.n_players, 32) / n_walks), 1)

    def _fresh_key(self) -> int:
        """Return a fresh key. With a batch's position, it seeds that batch."""
        return int(self._seeds.spawn(1)[0].generate_state(1)[0])

    def _all_donors(self, n_walks: int) -> _Round:
        """Every row meets every background row, so only the draws within a pair differ."""
        game, n_donors, key = self._game, self._game.n_background, self._fresh_key()
        budget = spend(n_walks, game)
        shares = game.donor_shares(self._shares)

        def work(batch: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            own, donor = all_pairs(game, np.arange(batch.start, batch.stop))
            draws = draw_values(game, own, donor, budget, np.random.default_rng([key, batch.start]))
            draws *= shares[donor - game.n_explained, None, None, None]
            mean = np.einsum("idpk->ipk", draws) / budget.n_draws
            draws -= mean[:, None]
            return own, mean, np.einsum("idpk,idpk->ipk", draws, draws)

        values, squares = np.zeros((2, *self._shape))
        size = self._batch(budget.n_walks)
        for own, means, spreads in self._in_batches(work, len(values) * n_donors, size):
            add_by_row(values, own, means)
            add_by_row(squares, own, spreads)
        count = budget.n_draws
        variances = squares / (count * (count - 1)) if count > 1 else None
        return _Round(values, variances, budget.n_walks * n_donors)

    @cached_property
    def _donors(self) -> Donors:
        return Donors(self._game, self._shares)

    def _some_donors(self, n_walks: int) -> _Round:
        """Each row meets background rows of its own, in one draw each."""
        game, (n_rows, n_players, _) = self._game, self._shape
        budget = single_draw(game, self._cost / 2, has_spare=n_walks >= 1.5 * FEWEST_WALKS)
        n_draws = round(n_walks / budget.n_walks)
        values, variances = np.zeros((2, *self._shape))
        n_blocks = min(-(-values.size * n_draws // _ROUND_VALUES), n_rows)
        for block in gen_even_slices(n_rows, n_blocks):
            rows, rng = np.arange(n_rows)[block], np.random.default_rng(self._fresh_key())
            donors = self._donors.draw(len(rows), n_draws, rng)
            draws = self._draws(rows.repeat(n_draws), n_rows + donors.ravel(), budget)
            draws = self._donors.correct(rows, donors, draws.reshape(*donors.shape, n_players, -1))
            values[block] = draws.mean(axis=1)
            variances[block] = draws.var(axis=1, ddof=3) / n_draws  # As wide as Student's t.
        return _Round(values, variances, n_draws * budget.n_walks)

    def _draws(self, own: np.ndarray, donor: np.ndarray, budget: Budget) -> np.ndarray:
        key = self._fresh_key()

        def work(batch: slice) -> np.ndarray:
            rng = np.random.default_rng([key, batch.start])
            return draw_values(self._game, own[batch], donor[batch], budget, rng)

        return np.concatenate(list(self._in_batches(work, len(own), self._batch(budget.n_walks))))
