"""What the algorithms that mix rows ask of a model: the worth of coalitions."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from sklshap._models.row_loss import RowLoss
from sklshap._tables import Table, cells_differ, comparable, stack_rows
from sklshap._types import Weights

BATCH_ROWS = 16_384
BATCH_CELLS = 2**22
"""No call to the model gets more rows or cells than these, which caps the memory."""
MAX_EVALUATIONS = 10**10
"""Hours for the fastest of models."""


class Game(ABC):
    """The explained rows, numbered from 0, followed by the background rows.

    A coalition is worth the model's output on a mix of an explained row, its ``own``, with a
    background row, its ``donor``. With a loss, it is worth that output's loss for its own row.
    """

    predictions: np.ndarray
    """The model's output on every row."""
    has_cheap_walks = False
    """Whether all steps of an order together cost little more than one coalition."""

    def __init__(
        self, X: Table, background: Table, players: np.ndarray, loss: RowLoss | None
    ) -> None:
        self.n_explained, self.n_background = X.shape[0], background.shape[0]
        self.n_players, self.players = int(players.max()) + 1, players
        self.inputs, self._loss = stack_rows(X, background), loss
        self._always_active: list[int] = []

    @property
    def n_outputs(self) -> int:
        return self.predictions.shape[1] if self._loss is None else 1

    def donor_shares(self, shares: Weights) -> np.ndarray:
        """Spell out the background's weights, where None stands for equal ones."""
        return np.full(self.n_background, 1 / self.n_background) if shares is None else shares

    def worth(self, own: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the worth to ``own`` of unmixed rows: of all players, or with donors, of none."""
        return self._score(own, self.predictions[rows])

    def base(self, shares: Weights) -> np.ndarray:
        """Return the mean worth of no players: ``(outputs,)``, or with a loss ``(rows, 1)``."""
        others = self.predictions[self.n_explained :]
        if self._loss is None:
            return np.average(others, axis=0, weights=shares)
        rows, kinds = np.unique(self._loss.alike, return_inverse=True)
        means = []
        for batch in gen_batches(len(rows), max(BATCH_ROWS // len(others), 1)):
            own = rows[batch]
            losses = self._loss(own.repeat(len(others)), np.tile(others, (len(own), 1)))
            means.append(np.average(losses.reshape(len(own), -1), axis=1, weights=shares))
        return np.concatenate(means)[kinds, None]

    @cached_property
    def _cells(self) -> Table:
        return comparable(self.inputs)

    def active_players(self, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
        """Flag the players on which two rows differ; the others cannot matter to the pair."""
        active = cells_differ(self._cells[own], self._cells[donor])
        active = active.toarray() if sparse.issparse(active) else active
        active[:, self._always_active] = True
        if self.n_players == len(self.players):
            return active
        order = np.argsort(self.players, kind="stable")
        starts = np.searchsorted(self.players[order], np.arange(self.n_players))
        return np.logical_or.reduceat(active[:, order], starts, axis=1)

    def evaluate(self, own: np.ndarray, donor: np.ndarray, keep: np.ndarray) -> np.ndarray:
        """Return the worth of mixes that take the players in ``keep`` from ``own``."""
        if not len(own):
            return np.zeros((0, self.n_outputs))
        return self._score(own, self._predict_mixes(own, donor, keep))

    def walk(
        self, own: np.ndarray, donor: np.ndarray, rng: np.random.Generator, n_turns: int = 1
    ) -> np.ndarray:
        """Return each player's mean gain in a random order and in its reverse, for each pair.

        Only a game with cheap walks is asked for more ``n_turns``: rotations of that order, which
        put each player early, midway and late.
        """
        active = self.active_players(own, donor)
        n_active, rank = active.sum(axis=1), random_ranks(active, rng)
        # contrast[i, c]: the worth of the first c players, less that of the others.
        cuts = np.arange(n_active.max() + 2)
        whole = (self.worth(own, own) - self.worth(own, donor))[:, None]
        contrast = np.where((cuts == 0)[:, None], -whole, whole)
        order, cut = np.nonzero((cuts > 0) & (cuts < n_active[:, None]))
        first = rank[order] < cut.astype(rank.dtype)[:, None]
        contrast[order, cut] = self.contrast(own[order], donor[order], first)
        position = np.minimum(rank, len(cuts) - 2)[:, :, None]
        steps = np.take_along_axis(np.diff(contrast, axis=1), position, axis=1)
        return steps * active[:, :, None] / 2

    def contrast(self, own: np.ndarray, donor: np.ndarray, keep: np.ndarray) -> np.ndarray:
        """Return the worth of coalitions less that of their complements."""
        return self.evaluate(own, donor, keep) - self.evaluate(own, donor, ~keep)

    def _score(self, own: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return predicted if self._loss is None else self._loss(own, predicted)

    @abstractmethod
    def _predict_mixes(self, own: np.ndarray, donor: np.ndarray, keep: np.ndarray) -> np.ndarray:
        """Return the model's output on the mixes."""


def random_ranks(active: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give the active players of each pair the first places, in a random order."""
    rank = np.argsort(np.argsort(rng.random(active.shape) - active))
    return rank.astype(np.min_scalar_type(active.shape[1]))
