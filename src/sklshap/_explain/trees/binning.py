"""Restate an ensemble's splits, and the rows, on small integers."""

import numpy as np

from sklshap._explain.trees.kernels.bins import EDGE_GROUP, find_bins
from sklshap._explain.trees.kernels.lanes import LANES
from sklshap._explain.trees.kernels.layout import Nodes, Rows
from sklshap._libraries.ensemble import Cells, Ensemble
from sklshap._types import Weights

_SLAB_CELLS = 2**16


class Binning:
    """The thresholds of each column that the trees use, sorted.

    Attributes
    ----------
    columns : the model columns that some split reads.
    uses : how many splits read each of them.
    nodes : the splits on bins, with one player per column.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        is_split = ensemble.left >= 0
        splits = np.flatnonzero(is_split)
        uses = np.bincount(ensemble.column[splits])
        is_used = uses > 0
        self.columns = np.flatnonzero(is_used)
        column = np.zeros(len(is_split), dtype=np.int32)
        column[splits] = (np.cumsum(is_used) - 1)[ensemble.column[splits]]

        by_set = splits[ensemble.category_set[splits] >= 0]
        sets, first = np.unique(ensemble.category_set[by_set], return_index=True)
        self._sets, self._set_columns = sets, column[by_set[first]]
        self._set_missing_left = ensemble.missing_left[by_set[first]].astype(bool)

        # One sort ranks every threshold; each column gets infinity as its last edge.
        numeric = splits[ensemble.category_set[splits] < 0]
        every_column = np.arange(len(self.columns))
        values, ranks = np.unique(
            np.append(ensemble.threshold[numeric], np.inf), return_inverse=True
        )
        keys = np.concatenate(
            [
                column[numeric] * np.int64(len(values)) + ranks[:-1],
                every_column * len(values) + ranks[-1],
            ]
        )
        keys, positions = np.unique(keys, return_inverse=True)
        firsts = np.searchsorted(keys, np.arange(len(self.columns) + 1) * len(values))
        counts = np.diff(firsts)
        self._starts = np.append(0, np.cumsum(-(-counts // EDGE_GROUP) * EDGE_GROUP))
        self._edges = np.full(self._starts[-1], np.inf)
        shifts = np.repeat(self._starts[:-1] - firsts[:-1], counts)
        self._edges[np.arange(len(keys)) + shifts] = values[keys % len(values)]
        high = np.zeros_like(column)
        high[numeric] = positions[: len(numeric)] - firsts[column[numeric]] + 1

        offsets = np.repeat(ensemble.roots, ensemble.sizes)
        self.uses = uses[self.columns]
        self.nodes = Nodes(
            left=np.where(is_split, ensemble.left + offsets, -1).astype(np.int32),
            right=(ensemble.right + offsets).astype(np.int32),
            column=column,
            low=(ensemble.missing_left == 0).astype(np.int32),
            high=high,
            category_set=ensemble.category_set.astype(np.int32),
            player=column,
            value=np.array(ensemble.value, dtype=float, order="C"),
        )

    def bin_rows(self, parts: list[Cells], n_explained: int, shares: Weights = None) -> Rows:
        """Bin the rows of ``parts``, of which the first ``n_explained`` are not background."""
        cells, blocks = parts[0], [part.dense(self.columns) for part in parts]
        matrix = np.vstack(blocks) if len(blocks) > 1 else blocks[0]
        categorical = {
            j: np.unique(matrix[:, j], return_inverse=True) for j in np.unique(self._set_columns)
        }
        n_bins = [*np.diff(self._starts), *(len(values) for values, _ in categorical.values())]
        dtype = np.uint16 if max(n_bins, default=0) < 2**16 - 2 else np.uint32
        bins = np.empty(matrix.shape[::-1], dtype=dtype)
        eighths = self._edges[LANES - 1 :: LANES].copy()
        step = max(_SLAB_CELLS // len(matrix), 8)
        for j in range(0, len(bins), step):
            slab = np.array(matrix[:, j : j + step].T, dtype=float, order="C")
            find_bins(slab, self._edges, eighths, self._starts[j:], bins[j : j + step])

        tables = [np.zeros(0, dtype=bool)]
        starts = np.zeros(self._sets.max(initial=-1) + 1, dtype=np.int64)
        for j, (values, positions) in categorical.items():
            assert cells.category_rule is not None
            bins[j] = positions
            own, missing = self._set_columns == j, np.isnan(values)
            goes_left = np.empty((own.sum(), len(values)), dtype=bool)
            goes_left[:, ~missing] = cells.category_rule(self._sets[own], values[~missing])
            goes_left[:, missing] = self._set_missing_left[own, None]
            starts[self._sets[own]] = sum(map(len, tables)) + len(values) * np.arange(own.sum())
            tables.append(goes_left.ravel())
        shares = np.zeros(0) if shares is None else shares
        return Rows(bins, n_explained, np.concatenate(tables), starts, shares)
