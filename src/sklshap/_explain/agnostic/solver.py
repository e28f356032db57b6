"""What enumeration and sampling share: a game to play, beside any part that is known exactly."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from sklshap._explain.agnostic.game import BATCH_CELLS, BATCH_ROWS, MAX_EVALUATIONS, Game
from sklshap._explain.algorithm import Attribution, Solver
from sklshap._models.row_loss import RowLoss
from sklshap._tables import Table
from sklshap._types import Weights

Result = TypeVar("Result")


class Source(NamedTuple):
    """A model as a game, or as a game plus terms that are ``known`` exactly."""

    make_game: Callable[[Table, Table, np.ndarray, RowLoss | None], Game]
    known: Solver | None = None
    verify: Callable[[Table, np.ndarray], None] | None = None
    """Compares the output of a copy on some rows with the model's own."""
    is_costly: bool = True
    """Whether the game calls the model for each mix."""


class GameSolver(ABC):
    """Values from the worth of coalitions."""

    def __init__(self, source: Source, n_jobs: int | None) -> None:
        self.source, self._n_jobs = source, n_jobs

    def attribute(
        self,
        X: Table,
        background: Table,
        shares: Weights,
        players: np.ndarray,
        loss: RowLoss | None = None,
    ) -> Attribution:
        make_game, exact, verify, _ = self.source
        game = make_game(X, background, players, loss)
        outputs, base = game.predictions[: game.n_explained], game.base(shares)
        if exact is None:
            values = np.zeros((game.n_explained, game.n_players, game.n_outputs))
        else:
            values, mean, _ = exact.attribute(X, background, shares, players)
            outputs, base = outputs + values.sum(axis=1) + mean, base + mean
        if verify:
            verify(X, outputs)
        return Attribution(values, base, self._add_values(game, shares, values))

    @abstractmethod
    def _add_values(self, game: Game, shares: Weights, values: np.ndarray) -> np.ndarray | None:
        """Add the game's values to the known ones, and return their standard errors, if any."""

    def in_batches(
        self, work: Callable[[slice], Result], count: int, size: int
    ) -> Iterator[Result]:
        """Yield the results in order, so that their sum does not depend on the threads."""
        parallel = Parallel(self._n_jobs, require="sharedmem", return_as="generator")
        return parallel(delayed(work)(batch) for batch in gen_batches(count, size))


def all_pairs(game: Game, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two rows at some positions of the list in which each row meets every donor."""
    own, donor = np.divmod(positions, game.n_background)
    return own, game.n_explained + donor


def typical_active(game: Game) -> np.ndarray:
    """Count the active players of a few pairs."""
    n_pairs = game.n_explained * game.n_background
    positions = np.linspace(0, n_pairs - 1, min(n_pairs, 101)).astype(np.int64)
    return game.active_players(*all_pairs(game, positions)).sum(axis=1)


def batch_size(game: Game, predictions: float) -> int:
    """Say how many tasks of some predictions each make a batch."""
    return max(int(min(BATCH_ROWS, 4 * BATCH_CELLS // game.n_players) / max(predictions, 1)), 1)


def check_cost(game: Game, predictions_per_row: float, remedy: str) -> None:
    """Refuse work that would not end."""
    if (count := predictions_per_row * game.n_explained) > MAX_EVALUATIONS:
        raise ValueError(
            f"Explaining {game.n_explained:,} rows against {game.n_background:,} background rows "
            f"would take about {count:.0e} predictions; the limit is {MAX_EVALUATIONS:.0e}. Use "
            f"fewer rows or {remedy}."
        )


def add_by_row(total: np.ndarray, own: np.ndarray, values: np.ndarray) -> None:
    """Add the values of pairs to their rows. ``own`` is sorted."""
    rows, starts = np.unique(own, return_index=True)
    total[rows] += np.add.reduceat(values, starts)
