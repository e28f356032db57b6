"""Restate an ensemble's splits, and the rows, on small integers."""

from typing import NamedTuple

import numpy as np

from sklshap._explain.trees.kernels.bins import EDGE_GROUP, find_bins
from sklshap._explain.trees.kernels.lanes import LANES
from sklshap._explain.trees.kernels.layout import Nodes, Rows
from sklshap._libraries.ensemble import CategoryRule, Cells, Ensemble
from sklshap._types import Weights

_SLAB_CELLS = 2**16
_MOST_KEPT_LABELS = 256


class _Labels(NamedTuple):
    """The way that each of some values goes, at every split on a category set."""

    rule: CategoryRule | None
    values: list[np.ndarray]
    """Sorted, for each column with such splits."""
    left: np.ndarray
    starts: np.ndarray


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
        self._labelled = np.unique(self._set_columns)
        self._labels = _Labels(None, [], np.zeros(0, dtype=bool), np.zeros(0, dtype=np.int64))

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
        self._eighths = self._edges[LANES - 1 :: LANES].copy()
        self._most_edges = int(np.diff(self._starts).max(initial=0))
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
        blocks = [part.dense(self.columns) for part in parts]
        matrix = np.vstack(blocks) if len(blocks) > 1 else blocks[0]
        labels, positions = self._find_labels(matrix, parts[0].category_rule)
        n_bins = max([self._most_edges, *map(len, labels.values)])
        bins = np.empty(matrix.shape[::-1], dtype=np.uint16 if n_bins < 2**16 - 2 else np.uint32)
        step = max(_SLAB_CELLS // len(matrix), 8)
        for j in range(0, len(bins), step):
            slab = np.array(matrix[:, j : j + step].T, dtype=float, order="C")
            find_bins(slab, self._edges, self._eighths, self._starts[j:], bins[j : j + step])
        if positions:
            bins[self._labelled] = positions
        shares = np.zeros(0) if shares is None else shares
        return Rows(bins, n_explained, labels.left, labels.starts, shares)

    def _find_labels(
        self, matrix: np.ndarray, rule: CategoryRule | None
    ) -> tuple[_Labels, list[np.ndarray]]:
        """Also return each cell's position among the values. Earlier rows' values are kept."""
        labels = self._labels
        if not len(self._labelled):
            return labels, []
        columns = list(matrix.T[self._labelled])
        if labels.rule is rule:
            positions = _positions(labels.values, columns)
            found = [
                v.take(at, mode="clip") for v, at in zip(labels.values, positions, strict=True)
            ]
            if np.array_equal(found, columns, equal_nan=True):
                return labels, positions
        is_growing = labels.rule is rule and max(map(len, labels.values)) <= _MOST_KEPT_LABELS
        values = map(np.union1d, labels.values, columns) if is_growing else map(np.unique, columns)
        self._labels = labels = self._decide(list(values), rule)
        return labels, _positions(labels.values, columns)

    def _decide(self, by_column: list[np.ndarray], rule: CategoryRule | None) -> _Labels:
        assert rule is not None
        tables: list[np.ndarray] = []
        starts = np.zeros(self._sets.max() + 1, dtype=np.int64)
        for j, values in zip(self._labelled, by_column, strict=True):
            own, missing = self._set_columns == j, np.isnan(values)
            goes_left = np.empty((own.sum(), len(values)), dtype=bool)
            goes_left[:, ~missing] = rule(self._sets[own], values[~missing])
            goes_left[:, missing] = self._set_missing_left[own, None]
            starts[self._sets[own]] = sum(map(len, tables)) + len(values) * np.arange(own.sum())
            tables.append(goes_left.ravel())
        return _Labels(rule, by_column, np.concatenate(tables), starts)


def _positions(values: list[np.ndarray], columns: list[np.ndarray]) -> list[np.ndarray]:
    return [known.searchsorted(cells) for known, cells in zip(values, columns, strict=True)]
