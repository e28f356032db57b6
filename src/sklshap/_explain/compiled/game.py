"""A game whose mixes are never built: their margins come from the trees and coefficients."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from sklshap._errors import NotApplicableError
from sklshap._explain.agnostic.game import BATCH_CELLS, Game
from sklshap._explain.checked import CheckedSolver
from sklshap._explain.compiled import kernels
from sklshap._explain.encoding import Encoded, encode
from sklshap._explain.linear import LinearSolver, floats
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._explain.trees.kernels.lanes import WORD
from sklshap._models.row_loss import RowLoss
from sklshap._tables import Table

MAX_PLAYERS = 2**16 - 2
_STEP_CELLS = 2**16
"""The margins that are worked on at once, so that they stay in the processor's cache."""


class CompiledGame(Game):
    """The output is ``link`` of one matrix of margins for each solver."""

    has_cheap_walks = True

    def __init__(
        self,
        solvers: Sequence[CheckedSolver],
        link: Callable[[list[np.ndarray]], np.ndarray],
        X: Table,
        background: Table,
        players: np.ndarray,
        loss: RowLoss | None = None,
    ) -> None:
        super().__init__(X, background, players, loss)
        self._link = link
        encoded: dict[tuple[int, ...], Encoded] = {}
        self._terms: list[_Trees | _Linear] = []
        for solver in solvers:
            if (key := tuple(map(id, solver.steps))) not in encoded:
                encoded[key] = encode(solver.steps, X, background, players)
            kind = _Trees if isinstance(solver, TreeSolver) else _Linear
            self._terms.append(kind(solver, encoded[key]))  # type: ignore[arg-type]
        self._used = np.unique(np.concatenate([term.owners for term in self._terms]))
        if len(self._used) > MAX_PLAYERS:
            raise NotApplicableError(f"it uses more than {MAX_PLAYERS:,} columns")
        for term in self._terms:
            term.owners = np.searchsorted(self._used, term.owners)
        self._step_type = np.min_scalar_type(len(self._used) + 1)
        self._width = sum(solver.n_outputs for solver in solvers)
        rows = np.arange(self.n_explained + self.n_background)
        self.predictions = self._predict_mixes(
            rows, rows, np.broadcast_to(True, (len(rows), self.n_players))
        )

    def _predict_mixes(self, own: np.ndarray, donor: np.ndarray, keep: np.ndarray) -> np.ndarray:
        size = max(BATCH_CELLS // 4 // max(len(self._used), self._width), WORD)
        return np.vstack(
            [
                self._outputs(
                    own[b],
                    donor[b],
                    (~keep[b][:, self._used]).astype(self._step_type, order="C"),
                    1,
                )
                for b in gen_batches(len(own), size)
            ]
        )

    def walk(
        self, own: np.ndarray, donor: np.ndarray, rng: np.random.Generator, n_turns: int = 1
    ) -> np.ndarray:
        n_walks, n_steps = 2 * n_turns, len(self._used) + 1
        gains = np.zeros((len(own), self.n_players, self.n_outputs))
        size = max(_STEP_CELLS // (n_steps * self._width * WORD * n_turns), 2) * WORD
        for batch in gen_batches(len(own), size):
            uniform = rng.random((batch.stop - batch.start, n_steps - 1))
            cuts = np.zeros((len(uniform), n_walks, n_steps - 1), dtype=self._step_type)
            kernels.shuffle(uniform, cuts)
            rows, donors = own[batch].repeat(n_walks), donor[batch].repeat(n_walks)
            worth = self._outputs(rows, donors, cuts.reshape(len(rows), -1), n_steps)
            if self._loss is not None:
                worth = self._loss(rows.repeat(n_steps), worth)
            worth = np.ascontiguousarray(worth.T).reshape(-1, len(cuts), n_walks, n_steps)
            kernels.mean_gains(worth, cuts, self._used, gains[batch])
        return gains

    def _outputs(
        self, own: np.ndarray, donor: np.ndarray, cuts: np.ndarray, n_steps: int
    ) -> np.ndarray:
        """Return the output at each step of each walk, as ``(walks * steps, outputs)``."""
        margins = [term.margins(own, donor, cuts, n_steps) for term in self._terms]
        return np.asarray(self._link(margins), dtype=float)


class _Trees:
    """A sum of trees, with the game's rows binned."""

    def __init__(self, solver: TreeSolver, encoded: Encoded) -> None:
        engine, ensemble = solver.engine, solver.ensemble
        self._solver, self._rows = solver, engine.bin_rows(encoded.X, encoded.background)
        highest = max(self._rows.bins.max(initial=0), engine.binning.nodes.high.max())
        self._by_row = self._rows.bins.T.astype(np.min_scalar_type(highest), order="C")
        self._trees = engine.binning.nodes, ensemble.roots, ensemble.outputs.astype(np.int64)
        self.owners = encoded.owners[engine.binning.columns]

    def margins(
        self, own: np.ndarray, donor: np.ndarray, cuts: np.ndarray, n_steps: int
    ) -> np.ndarray:
        solver = self._solver
        changes = np.zeros((solver.ensemble.n_outputs, len(own), n_steps + 1))
        scratch = kernels.allocate(
            len(self.owners), solver.ensemble.sizes.max(), self._by_row.dtype, cuts.dtype
        )
        kernels.add_trees(
            *self._trees, self._rows, self._by_row, self.owners, own, donor, cuts, scratch, changes
        )
        if not solver.ensemble.first_output_implied:
            return _summed(changes, solver.intercept)
        return solver.all_outputs(_summed(changes, np.zeros(len(changes)))) + solver.intercept


class _Linear:
    """A weighted sum of columns, with the game's rows as floats."""

    def __init__(self, solver: LinearSolver, encoded: Encoded) -> None:
        self._solver, self.owners = solver, encoded.owners
        tables = [floats(encoded.X), floats(encoded.background)]
        is_sparse = any(map(sparse.issparse, tables))
        self._cells = (
            sparse.vstack(list(map(sparse.csr_array, tables))) if is_sparse else np.vstack(tables)
        )
        self._unmixed = self._cells @ solver.coefficients

    def margins(
        self, own: np.ndarray, donor: np.ndarray, cuts: np.ndarray, n_steps: int
    ) -> np.ndarray:
        coefficients, gaps = self._solver.coefficients, self._cells[own] - self._cells[donor]
        changes = np.empty((coefficients.shape[1], len(own), n_steps + 1))
        if sparse.issparse(gaps):
            gaps = gaps.tocoo()
            walks, columns, gaps = gaps.row.astype(np.intp), gaps.col, gaps.data
            places = walks * (n_steps + 1) + cuts[walks, self.owners[columns]]
        else:
            columns = slice(None)
            places = np.arange(len(own))[:, None] * (n_steps + 1) + cuts[:, self.owners]
        for k, weights in enumerate(coefficients.T):
            moves = (gaps * weights[columns]).ravel()
            changes[k].flat = np.bincount(places.ravel(), moves, changes[k].size)
        changes[:, :, 0] += self._unmixed[donor].T
        return _summed(changes, self._solver.intercept)


def _summed(changes: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    margins = np.empty((*changes.shape[:2], changes.shape[2] - 1))
    kernels.accumulate(changes, intercepts, margins)
    return margins.reshape(len(margins), -1).T
