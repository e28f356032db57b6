"""Add up the trees on rows whose cells in some columns run through a list of points."""

import numpy as np

from sklshap._explain.trees.binning import Binning
from sklshap._explain.trees.game import TreeGame
from sklshap._explain.trees.kernels.layout import Rows
from sklshap._explain.trees.kernels.sweep import sweep
from sklshap._libraries.ensemble import Ensemble


class Sweeper:
    """Walks only the subtrees that read a swept column, and adds their changes to the rows' sums.

    Those sums are kept for the next call, which is usually for another column of the same rows.
    """

    def __init__(self, ensemble: Ensemble, binning: Binning) -> None:
        self._nodes, self._columns = binning.nodes, binning.columns
        self._trees = ensemble.roots.astype(np.int64), ensemble.outputs.astype(np.int64)
        self._n_outputs = ensemble.n_outputs
        one_player = np.zeros(binning.columns.max(initial=0) + 1, dtype=int)
        self._depth = int(TreeGame(ensemble, binning, one_player).depths.max())
        self._splits = splits = np.flatnonzero(self._nodes.left >= 0)
        self._parents = np.full(len(self._nodes.left), -1)
        self._parents[self._nodes.left[splits]] = self._parents[self._nodes.right[splits]] = splits
        self._kept: tuple[tuple[np.ndarray, ...], np.ndarray] | None = None

    def sums(self, rows: Rows, is_swept: np.ndarray) -> np.ndarray:
        """Return ``(1 + points, rows, outputs)``: first come the sums of the rows as they are.

        The points are the background of ``rows``, and ``is_swept`` flags columns of the model.
        """
        flags, is_walked = is_swept[self._columns], np.zeros(len(self._parents), dtype=bool)
        nodes = self._splits[flags[self._nodes.column[self._splits]]]
        while len(nodes):
            is_walked[nodes] = True
            nodes = self._parents[nodes]
            nodes = nodes[(nodes >= 0) & ~is_walked[nodes]]
        sums = self._walk(rows, flags, is_walked, 1 + rows.bins.shape[1] - rows.n_explained)
        sums += self._own_sums(rows) - sums[0]
        return sums.swapaxes(1, 2)

    def _own_sums(self, rows: Rows) -> np.ndarray:
        kept, key = (
            self._kept,
            (rows.bins[:, : rows.n_explained], rows.category_left, rows.category_start),
        )
        if kept is None or not all(map(np.array_equal, kept[0], key)):
            nothing, everything = (
                np.zeros(len(self._columns), bool),
                np.ones(len(self._parents), bool),
            )
            self._kept = kept = key, self._walk(rows, nothing, everything, 1)[0]
        return kept[1]

    def _walk(
        self, rows: Rows, is_swept: np.ndarray, is_walked: np.ndarray, n_points: int
    ) -> np.ndarray:
        height, n_rows = self._depth + 4, rows.n_explained
        order, stack = np.zeros(2 * n_rows, np.uint32), np.zeros((height, 3), np.int64)
        edges = np.zeros((height, n_points + 3), np.int32)
        sums = np.zeros((n_points, self._n_outputs, n_rows))
        sweep(self._nodes, *self._trees, rows, is_swept, is_walked, order, stack, edges, sums)
        return sums
