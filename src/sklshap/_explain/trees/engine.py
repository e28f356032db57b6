"""Cut the work into blocks of rows and groups of trees, and run them on threads."""

from functools import cached_property
from threading import Event
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from sklshap._explain.algorithm import FEW_ROWS
from sklshap._explain.trees.binning import Binning
from sklshap._explain.trees.game import TreeGame
from sklshap._explain.trees.kept import KeptGame, is_worth_keeping, keep_game
from sklshap._explain.trees.kernels import rowwise
from sklshap._explain.trees.kernels.layout import Rows
from sklshap._explain.trees.sweeper import Sweeper
from sklshap._libraries.ensemble import Cells, Ensemble
from sklshap._tables import Table, stack_rows, take_rows, unlike_columns
from sklshap._types import Weights

_BLOCK_ROWS = 32_768
_BLOCK_CELLS = 2**22
_TASKS = 4


class _Kept(NamedTuple):
    """A game, and all that it depends on."""

    background: Table
    used: Cells
    """The columns that the trees read, since a Pipeline makes a new background for each call."""
    owners: np.ndarray
    shares: Weights
    game: KeptGame | None


class TreeEngine:
    """Predict and explain with a flat ensemble."""

    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble = ensemble
        self.binning = Binning(ensemble)
        self._roots = ensemble.roots.astype(np.int64)
        self._outputs = ensemble.outputs.astype(np.int64)
        self._kept: _Kept | None = None

    def predict(self, X: Table) -> np.ndarray:
        """Return the sum of the trees, shaped ``(rows, outputs)``."""
        out = np.zeros((X.shape[0], self.ensemble.n_outputs))
        rows = self.binning.bin_rows([self.ensemble.encode(X)], X.shape[0])
        rowwise.predict(self.binning.nodes, self._roots, self._outputs, rows, out)
        return out

    def explain(
        self,
        X: Table,
        background: Table,
        owners: np.ndarray,
        shares: Weights,
        n_players: int,
        n_jobs: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return values ``(rows, players, outputs)`` and the background's mean prediction.

        Model columns with one entry in ``owners`` are one player. The work is cut up by the
        size of the input alone, so the result does not depend on ``n_jobs``.
        """
        if X.shape[0] <= FEW_ROWS and (kept := self.keep(background, owners, shares)):
            return kept.explain(self.ensemble.encode(X), n_players)
        game = TreeGame(self.ensemble, self.binning, owners)
        return self._play(game, X, background, shares, n_players, n_jobs)

    def keep(self, background: Table, owners: np.ndarray, shares: Weights) -> KeptGame | None:
        """Return the game of this background, from the last call if that had the same one.

        None if it would take too much memory. The caller never changes a background in place.
        """
        if not is_worth_keeping(self.ensemble, background.shape[0]):
            return None
        kept = self._kept
        if kept and not (kept.shares is shares and np.array_equal(kept.owners, owners)):
            kept = None
        if kept and kept.background is background:
            return kept.game
        cells = self.ensemble.encode(background)
        used = Cells(cells.dense(self.binning.columns), cells.category_rule)
        if not (
            kept
            and kept.used.category_rule is used.category_rule
            and np.array_equal(kept.used.matrix, used.matrix, equal_nan=True)
        ):
            rows = self.binning.bin_rows([cells], 0, shares)
            game = keep_game(self.ensemble, self.binning, owners, rows)
            self._kept = kept = _Kept(background, used, owners, shares, game)
        return kept.game

    def interact(
        self,
        X: Table,
        background: Table,
        owners: np.ndarray,
        shares: Weights,
        pairs: np.ndarray,
        n_jobs: int | None,
    ) -> np.ndarray:
        """Return half the interaction index of ``(2, count)`` pairs: ``(rows, count, outputs)``.

        A player paired with itself gets zero.
        """
        game = TreeGame(self.ensemble, self.binning, owners, pairs)
        return self._play(game, X, background, shares, pairs.shape[1], n_jobs)[0]

    def linked(self, owners: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """Return the positions of the pairs that share a path. No others can interact."""
        return TreeGame(self.ensemble, self.binning, owners, pairs).results

    def sweep(self, X: Table, points: Table, is_swept: np.ndarray) -> np.ndarray:
        """Give every row each point's cells in the flagged columns, and add up the trees.

        Returns ``(1 + points, rows, outputs)``: first come the sums of the rows as they are.
        """
        return self._sweeper.sums(self.bin_rows(X, points), is_swept)

    @cached_property
    def _sweeper(self) -> Sweeper:
        return Sweeper(self.ensemble, self.binning)

    def _play(
        self,
        game: TreeGame,
        X: Table,
        background: Table,
        shares: Weights,
        n_results: int,
        n_jobs: int | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        values = np.zeros((X.shape[0], n_results, self.ensemble.n_outputs))
        bases = np.zeros((len(self._roots), self.ensemble.value.shape[1]))
        blocks = self._row_blocks(X.shape[0], game.row_cells)
        groups = self._tree_groups(X.shape[0] + background.shape[0], len(blocks))
        if values.size > _TASKS * _BLOCK_CELLS:  # Each group would need a copy.
            groups = [np.concatenate(groups)]
        parts = [values, *(np.zeros_like(values) for _ in groups[1:])]
        abandoned = Event()

        def work(block: slice, trees: np.ndarray, part: np.ndarray) -> None:
            rows = self.bin_rows(take_rows(X, block), background, shares)
            means = game.explain(rows, trees, part[block], abandoned.is_set)
            if block.start == 0:
                bases[trees] = means

        try:
            Parallel(n_jobs if len(blocks) * len(groups) > 1 else 1, require="sharedmem")(
                delayed(work)(block, trees, part)
                for block in blocks
                for trees, part in zip(groups, parts, strict=True)
            )
        finally:
            abandoned.set()
        for part in parts[1:]:
            values += part
        base = np.zeros((self._outputs.max() + 1, bases.shape[1]))
        np.add.at(base, self._outputs, bases)
        return values, base.ravel()

    def bin_rows(self, X: Table, background: Table, shares: Weights = None) -> Rows:
        """Return the rows of both tables as the kernels take them."""
        return self.binning.bin_rows(self._read(X, background), X.shape[0], shares)

    def _read(self, X: Table, background: Table) -> list[Cells]:
        """Read each table as the library would, which may depend on its dtypes and sparsity."""
        if unlike_columns(X, background):
            parts = [self.ensemble.encode(X), self.ensemble.encode(background)]
            if parts[0].category_rule is parts[1].category_rule:  # Else each has its own codes.
                return parts
        return [self.ensemble.encode(stack_rows(X, background))]

    def _row_blocks(self, n_rows: int, row_cells: int) -> list[slice]:
        width = max(row_cells, len(self.binning.columns), 1)
        count = -(-n_rows // int(np.clip(_BLOCK_CELLS // width, 512, _BLOCK_ROWS)))
        count += count % 2 if count > 1 else 0  # An even count keeps two threads busy to the end.
        edges = np.linspace(0, n_rows, count + 1).astype(int).tolist()
        return list(map(slice, edges, edges[1:]))

    def _tree_groups(self, n_rows: int, n_blocks: int) -> list[np.ndarray]:
        """Share out the trees when blocks are few, if that dwarfs binning the rows again."""
        n_nodes = int(self.ensemble.sizes.sum())
        worthwhile = min(n_nodes // (200 * (len(self.binning.columns) + 1)), n_nodes * n_rows >> 24)
        count = min(_TASKS // n_blocks, worthwhile, len(self._roots))
        return np.array_split(np.arange(len(self._roots)), max(count - count % 2, 1))
