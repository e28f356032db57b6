"""The flat format that every reader produces and the engine consumes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sklshap._tables import Table

CategoryRule = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps category sets ``(s,)`` and cell values ``(c,)`` to a ``(s, c)`` table of "goes left"."""


class Cells(NamedTuple):
    """Rows as the library sees them, in the library's own precision."""

    matrix: Any
    """Dense or sparse floats, one column per model column. NaN is a missing cell."""
    category_rule: CategoryRule | None = None
    absent: float = 0.0
    """What an entry that a sparse matrix does not store stands for."""
    zero_is_missing: np.ndarray | None = None
    """Columns in which a zero is a missing cell."""

    def dense(self, columns: np.ndarray) -> np.ndarray:
        """Return the given columns as an array."""
        block = self._take(columns)
        if self.zero_is_missing is None or not len(self.zero_is_missing):
            return block
        return np.where((block == 0) & np.isin(columns, self.zero_is_missing), np.nan, block)

    def _take(self, columns: np.ndarray) -> np.ndarray:
        if not sparse.issparse(self.matrix):
            return self.matrix if len(columns) == self.matrix.shape[1] else self.matrix[:, columns]
        stored = self.matrix[:, columns].tocoo()
        stored.sum_duplicates()
        block = np.full(stored.shape, self.absent, dtype=stored.dtype)
        block[stored.row, stored.col] = stored.data
        return block


@dataclass(frozen=True)
class Ensemble:
    """A sum of trees, all nodes in one set of arrays.

    A missing cell follows ``missing_left``. Any other goes left if the cells' category rule
    says so for the node's ``category_set`` or, where that is -1, if ``cell <= threshold``.
    There is no intercept: it changes no SHAP value, so the algorithm takes it from the model.
    """

    encode: Callable[[Table], Cells]
    precision: type
    """The float type in which the library adds up its leaves."""
    sizes: np.ndarray
    """Nodes per tree. A tree's nodes are adjacent and its root comes first."""
    outputs: np.ndarray
    """Per tree, which output its scalar leaves add to; 0 for vector leaves."""
    left: np.ndarray
    """Child positions, counted from the tree's root. -1 marks a leaf."""
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    category_set: np.ndarray
    value: np.ndarray
    """Shape ``(nodes, width)``, with shrinkage and averaging applied. Read at leaves only."""
    first_output_implied: bool = False
    """The outputs are class shares with a constant sum, and ``value`` leaves the first out."""

    @property
    def roots(self) -> np.ndarray:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def n_outputs(self) -> int:
        return (int(self.outputs.max()) + 1) * self.value.shape[1]

    def turns(self, cells: Cells, column: int) -> np.ndarray:
        """Tell whether each row would go left at each split on a column: ``(rows, splits)``."""
        splits = np.flatnonzero((self.left >= 0) & (self.column == column))
        values, sets = cells.dense(np.array([column])), self.category_set[splits]
        goes_left = values <= self.threshold[splits]
        if cells.category_rule is not None and (sets >= 0).any():
            by_set = cells.category_rule(sets[sets >= 0], np.nan_to_num(values[:, 0]))
            goes_left[:, sets >= 0] = by_set.T
        return np.where(np.isnan(values), self.missing_left[splits] > 0, goes_left)


def member_rule(sets: np.ndarray, codes: np.ndarray, *, members_left: bool) -> CategoryRule:
    """Make the rule for sets given as (set, code) pairs. Fractions truncate toward zero."""
    members = np.sort(np.append((sets.astype(np.int64) << 32) + codes, np.iinfo(np.int64).max))

    def goes_left(asked: np.ndarray, values: np.ndarray) -> np.ndarray:
        code = np.clip(values, -1, 2**31).astype(np.int64)
        keys = (asked.astype(np.int64)[:, None] << 32) + code
        return (members[np.searchsorted(members, keys)] == keys) == members_left

    return goes_left


def bitset_rule(words: np.ndarray, lengths: np.ndarray) -> CategoryRule:
    """Make the rule for consecutive bitsets of 32-bit words, whose members go left."""
    bits = np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
    starts = 32 * (np.cumsum(lengths) - lengths)
    sets = np.searchsorted(starts, bits, side="right") - 1
    return member_rule(sets, bits - starts[sets], members_left=True)
