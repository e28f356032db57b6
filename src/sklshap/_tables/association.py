"""The one measure of how strongly two columns go together, for numbers and categories."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from sklshap._tables.columns import numeric_view, take_columns
from sklshap._tables.kinds import Table

MIN_SHARED_ROWS = 10
_CELLS_AT_ONCE = 2**19


def associations(
    X: Table, categorical: np.ndarray, chosen: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Set the chosen columns (rows of the result) against all, from 0 to 1.

    `sklshap.inspection.association_matrix` documents the measure.
    """

    def prepare(positions: np.ndarray) -> _Columns:
        return _Columns(numeric_view(take_columns(X, positions)), categorical[positions])

    chosen = np.asarray(chosen, dtype=np.intp)
    left, matrix = prepare(chosen), np.empty((len(chosen), X.shape[1]))
    matrix[:, chosen] = left.against(left)
    others, size = np.setdiff1d(np.arange(X.shape[1]), chosen), _CELLS_AT_ONCE // X.shape[0] + 1
    for block in (others[start : start + size] for start in range(0, len(others), size)):
        matrix[:, block] = left.against(prepare(block))
    matrix[np.arange(len(chosen)), chosen] = 1
    return matrix.clip(0, 1)


def average_ranks(lines: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Rank each line of a matrix without NaN, as `scipy.stats.rankdata` does.

    Ties share their mean rank, so the sort need not be stable, which makes it several times faster.
    A cell with a weight counts as that many equal ones.
    """
    n_lines, length = lines.shape
    places = (np.argsort(lines, axis=1) + length * np.arange(n_lines)[:, None]).ravel()
    rising, is_first = lines.ravel()[places], np.ones(lines.size, dtype=bool)
    is_first[1:] = rising[1:] != rising[:-1]
    is_first[::length] = True
    masses = (
        np.ones(lines.shape) if weights is None else weights[places % length].reshape(-1, length)
    )
    highest, ranks = masses.cumsum(axis=1).ravel(), np.empty(lines.size)
    if weights is None and is_first.all():
        ranks[places] = highest
    else:
        starts = np.flatnonzero(is_first)
        sizes = np.diff(starts, append=lines.size)
        lowest = highest[starts] - masses.ravel()[starts] + 1
        ranks[places] = np.repeat((lowest + highest[starts + sizes - 1]) / 2, sizes)
    return ranks.reshape(lines.shape)


class _Columns:
    """Columns made ready to be set against others. Each lies along the second axis."""

    def __init__(self, values: np.ndarray, categorical: np.ndarray) -> None:
        self.size = len(categorical)
        self.numeric = np.flatnonzero(~categorical)
        self.codes = {
            j: pd.factorize(values[:, j], use_na_sentinel=False)[0]
            for j in np.flatnonzero(categorical)
        }
        numbers = np.ascontiguousarray(values.T[self.numeric])
        self.present = np.isfinite(numbers)
        numbers[~self.present] = np.inf
        # Ranks see a monotone curve; values see a twin whose noise breaks up a column's ties.
        self.views = [_unit(view, self.present) for view in (average_ranks(numbers), numbers)]

    def against(self, other: "_Columns") -> np.ndarray:
        matrix = np.zeros((self.size, other.size))
        matrix[np.ix_(self.numeric, other.numeric)] = np.maximum(
            *(
                _correlations(own, self.present, theirs, other.present)
                for own, theirs in zip(self.views, other.views, strict=True)
            )
        )
        is_mirrored = other is self
        for j, own in self.codes.items():
            matrix[j, other.numeric] = other._against_categories(own)
            for k, theirs in other.codes.items():
                matrix[j, k] = (
                    matrix[k, j] if is_mirrored and k < j else _category_ratio(own, theirs)
                )
        for k, theirs in other.codes.items():
            matrix[self.numeric, k] = (
                matrix[k, self.numeric] if is_mirrored else self._against_categories(theirs)
            )
        return matrix

    @cached_property
    def _by_row(self) -> tuple[np.ndarray, np.ndarray]:
        """The flags and both views side by side for sparse products, and their sums of squares."""
        stacked = np.vstack([self.present, *self.views]).T.copy()
        return stacked, np.array([np.square(view).sum(axis=1) for view in self.views])

    def _against_categories(self, codes: np.ndarray) -> np.ndarray:
        """Root of the adjusted share of each column's variance that the categories explain."""
        stacked, totals = self._by_row
        membership = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
        counts, *sums = np.hsplit(membership @ stacked, 3)
        within = totals - _divide(np.square(sums), counts).sum(axis=1)
        roots = _adjusted_root(within, totals, counts.sum(axis=0), (counts > 0).sum(axis=0))
        return roots.max(axis=0)


def _unit(lines: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Centre each line in place and give it a length of one, with 0 for missing cells."""
    gaps = np.divmod(np.flatnonzero(~present), lines.shape[1])

    def shift(amounts: np.ndarray) -> None:
        np.subtract(lines, amounts[:, None], out=lines)
        lines[gaps] = 0

    def shrink(sizes: np.ndarray) -> None:
        np.divide(lines, np.where(sizes > 0, sizes, 1)[:, None], out=lines)

    lines[gaps] = 0
    # Subtracting one of its own values turns a constant column into exact zeros.
    shift(lines[np.arange(len(lines)), present.argmax(axis=1)])
    shrink(np.maximum(lines.max(axis=1), -lines.min(axis=1)))  # Or squares might overflow.
    shift(_divide(lines.sum(axis=1), present.sum(axis=1)))
    shrink(np.sqrt(np.einsum("ij,ij->i", lines, lines)))
    return lines


def _correlations(a: np.ndarray, has_a: np.ndarray, b: np.ndarray, has_b: np.ndarray) -> np.ndarray:
    """Absolute correlations, each over the rows where both columns are present."""
    found, gaps_a, gaps_b = a @ b.T, ~has_a.all(axis=1), ~has_b.all(axis=1)
    # Only the pairs in which a column has gaps need sums of their own.
    for i, j in ((gaps_a, np.ones_like(gaps_b)), (~gaps_a, gaps_b)):
        if i.any() and j.any():
            pairs = np.ix_(i, j)
            found[pairs] = _on_shared_rows(found[pairs], a[i], 1.0 * has_a[i], b[j], 1.0 * has_b[j])
    return np.abs(found)


def _on_shared_rows(
    products: np.ndarray, a: np.ndarray, has_a: np.ndarray, b: np.ndarray, has_b: np.ndarray
) -> np.ndarray:
    shared, sum_a, sum_b = has_a @ has_b.T, a @ has_b.T, has_a @ b.T
    spreads = 1.0 * (shared >= min(MIN_SHARED_ROWS, a.shape[1]))
    for sums, squares in ((sum_a, a**2 @ has_b.T), (sum_b, has_a @ (b**2).T)):
        spread = squares - _divide(sums**2, shared)
        spreads *= np.where(spread > 1e-10 * squares, spread, 0)
    return _divide(products - _divide(sum_a * sum_b, shared), np.sqrt(spreads))


def _category_ratio(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation ratio of one column's indicators on the other, the stronger way round.

    Cramér's V weighs rare labels like common ones, and so misses pairs that agree on most rows.
    """
    n_rows, width = len(one), other.max() + 1
    cells, counts = _count(one * width + other)
    sizes = [np.bincount(one), np.bincount(other)]
    given = zip(sizes, np.divmod(cells, width), strict=True)
    within = n_rows - np.array([(counts**2 / size[label]).sum() for size, label in given])
    total = n_rows - np.array([size @ size for size in reversed(sizes)]) / n_rows
    return float(_adjusted_root(within, total, n_rows, np.array(list(map(len, sizes)))).max())


def _count(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct codes and their counts, without a sort where they lie close together."""
    if codes.max() > 4 * len(codes):
        return np.unique(codes, return_counts=True)
    counts = np.bincount(codes)
    return np.flatnonzero(counts), counts[counts > 0]


def _adjusted_root(
    within: np.ndarray, total: np.ndarray, n_rows: int | np.ndarray, n_labels: np.ndarray
) -> np.ndarray:
    """Root of the adjusted R² from sums of squares; 0 where nearly every label is unique."""
    freedom = n_rows - n_labels
    explained = 1 - _divide(within * (n_rows - 1), total * freedom)
    enough = freedom >= np.minimum(MIN_SHARED_ROWS, n_rows / 2)
    return np.sqrt(np.where(enough & (total > 0), explained, 0).clip(0))


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
