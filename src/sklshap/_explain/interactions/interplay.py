"""Send pairs of players to the algorithm that suits the model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from sklshap._explain.agnostic.exact import ExactSolver
from sklshap._explain.agnostic.game import MAX_EVALUATIONS, Game
from sklshap._explain.algorithm import Attribution, Solver
from sklshap._explain.interactions.enumeration import enumerate_pairs
from sklshap._explain.interactions.sampling import PairSampler, Sampled
from sklshap._explain.linear import LinearSolver
from sklshap._explain.sums import SumSolver
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._tables import Table, take_rows
from sklshap._types import Weights

MAX_VALUES, MAX_PLAYERS = 2**29, 5000
_FEWEST_STRATA, _MOST_STRATA = 150, 256


def check_matrix_size(n_rows: int, n_players: int, n_outputs: int) -> None:
    """Refuse a result that would take too much memory."""
    size = n_rows * n_players**2 * n_outputs
    if size > MAX_VALUES or n_players > MAX_PLAYERS:
        raise ValueError(
            f"The interactions of {n_rows:,} rows and {n_players:,} columns would take "
            f"{size / 2**27:,.1f} GiB of memory; the limits are {MAX_VALUES // 2**27} GiB and "
            f"{MAX_PLAYERS:,} columns. sklshap.inspection.interaction_importance ranks the pairs "
            "without holding these values. Or pass fewer rows, or feature_groups."
        )


@dataclass(frozen=True)
class Interplay:
    """Rows whose SHAP values are known, and all that their interaction values take besides.

    Pairs are arrays of shape ``(2, count)`` that number the players as ``attribution`` does.
    """

    attribution: Attribution
    solver: Solver
    """The one that gave ``attribution``, and so has been checked on these rows."""
    rows: Table
    background: Table
    shares: Weights
    players: np.ndarray
    """The solver's number for the player of each column."""
    order: np.ndarray | None
    """The solver's number for each player of ``attribution``, unless that is the same."""
    make_game: Callable[[], Game]
    seed: int
    n_jobs: int | None

    @property
    def is_read(self) -> bool:
        """Whether the values come from a copy of the model, and cost no predictions."""
        return self._terms is not None

    def matrix(self, n_orders: int | str) -> Attribution:
        """Return values of shape ``(rows, players, players, outputs)``, in shap's convention."""
        shap_values, base, shap_errors = self.attribution
        n_rows, n_players, n_outputs = shap_values.shape
        rows, shape = np.arange(n_rows), (n_rows, n_players, n_players, n_outputs)
        diagonal, errors = np.arange(n_players), None
        first, second = pairs = np.array(np.triu_indices(n_players, 1))
        if self.is_read:  # The engine fills both halves itself, which spares a copy.
            values = self._read(np.indices(shape[1:3]).reshape(2, -1), rows).reshape(shape)
        else:
            values = np.zeros(shape)
            if self._is_enumerated or n_players == 1:
                found = self.values(pairs, rows, 0)
            else:
                n_strata = int(np.clip(self._game.n_background, _FEWEST_STRATA, _MOST_STRATA))
                n_strata = n_strata if isinstance(n_orders, str) else -(-n_orders // 4)
                found, variances, of_lines = self._sample(pairs, rows, n_strata, 2)
                errors = np.zeros(shape)
                errors[:, first, second] = errors[:, second, first] = np.sqrt(variances)
                of_lines = of_lines[:, self._numbered(diagonal)]
                of_lines += 0 if shap_errors is None else shap_errors**2
                errors[:, diagonal, diagonal] = np.sqrt(of_lines)
            values[:, first, second] = values[:, second, first] = found
        values[:, diagonal, diagonal] = shap_values - np.einsum("rijk->rik", values)
        return Attribution(values, base, errors)

    def values(self, pairs: np.ndarray, rows: np.ndarray, n_strata: int) -> np.ndarray:
        """Return the values ``(rows, pairs, outputs)``; if sampled, from one draw a stratum."""
        if not pairs.size:
            return np.zeros((len(rows), 0, self.attribution.values.shape[2]))
        if self.is_read:
            return self._read(pairs, rows)
        if not self._is_enumerated:
            return self._sample(pairs, rows, n_strata, 1).values
        self._check_cost(len(rows) * self._game.n_background * 2.0**self._game.n_players)
        return enumerate_pairs(self._game, rows, self._shares, self._numbered(pairs), self.n_jobs)

    def linked(self, pairs: np.ndarray) -> np.ndarray:
        """Flag the pairs that the model's structure allows to interact."""
        flags = np.full(pairs.shape[1], not self.is_read)
        for solver, _ in self._terms or ():
            own = solver.linked(self.rows, self.background, self.players, self._numbered(pairs))
            flags[own] = True
        return flags

    @cached_property
    def _terms(self) -> list[tuple[TreeSolver, np.ndarray | None]] | None:
        """List the trees of a sum of trees and linear terms, with the mixing of their outputs."""
        if isinstance(self.solver, TreeSolver):
            return [(self.solver, None)]
        if isinstance(self.solver, SumSolver):
            return [(s, m) for s, m in self.solver.terms if isinstance(s, TreeSolver)]
        return [] if isinstance(self.solver, LinearSolver) else None

    @property
    def _is_enumerated(self) -> bool:
        return isinstance(self.solver, ExactSolver)

    @cached_property
    def _game(self) -> Game:
        return self.make_game()

    @property
    def _shares(self) -> np.ndarray:
        return self._game.donor_shares(self.shares)

    def _numbered(self, players: np.ndarray) -> np.ndarray:
        return players if self.order is None else self.order[players]

    def _read(self, pairs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not self._terms:
            return np.zeros((len(rows), pairs.shape[1], self.attribution.values.shape[2]))
        given = take_rows(self.rows, rows), self.background, self.shares, self.players
        parts = (
            (solver.interact(*given, self._numbered(pairs)), mixing)
            for solver, mixing in self._terms
        )
        return reduce(iadd, (part if mixing is None else part @ mixing for part, mixing in parts))

    def _sample(self, pairs: np.ndarray, rows: np.ndarray, n_strata: int, n_draws: int) -> Sampled:
        sampler = PairSampler(self._game, self._shares, self._numbered(pairs), n_strata, n_draws)
        self._check_cost(sampler.predictions(rows))
        return sampler.sample(rows, self.seed, self.n_jobs)

    @staticmethod
    def _check_cost(n_predictions: float) -> None:
        if n_predictions > MAX_EVALUATIONS:
            raise ValueError(
                f"These interactions would take about {n_predictions:.0e} predictions; the limit "
                f"is {MAX_EVALUATIONS:.0e}. Use fewer rows, feature_groups or "
                "sklshap.inspection.interaction_importance."
            )
