"""The one measure of how strongly two columns go together, for numbers and categories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sklshap._tables.columns import numeric_view, take_columns
from sklshap._tables.kinds import Table

MIN_SHARED_ROWS = 10
_COLUMNS_AT_ONCE = 1000


def associations(
    X: Table, categorical: np.ndarray, chosen: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Set the chosen columns (rows of the result) against all, from 0 to 1.

    `sklshap.inspection.association_matrix` documents the measure.
    """

    def prepare(positions: ArrayLike) -> _Columns:
        return _Columns(
            numeric_view(take_columns(X, positions)), categorical[np.asarray(positions)]
        )

    left, chosen = prepare(chosen), list(chosen)
    blocks = np.array_split(np.arange(X.shape[1]), X.shape[1] // _COLUMNS_AT_ONCE + 1)
    matrix = np.hstack(
        [left.against(left if block.tolist() == chosen else prepare(block)) for block in blocks]
    )
    matrix[np.arange(len(chosen)), chosen] = 1
    return matrix.clip(0, 1)


class _Columns:
    """Columns made ready to be set against others."""

    def __init__(self, values: np.ndarray, categorical: np.ndarray) -> None:
        self.size = len(categorical)
        self.numeric = np.flatnonzero(~categorical)
        self.codes = {
            j: pd.factorize(values[:, j], use_na_sentinel=False)[0]
            for j in np.flatnonzero(categorical)
        }
        numbers = values[:, self.numeric]
        self.present = np.isfinite(numbers).astype(float)
        # Ranks see a monotone curve; values see a twin whose noise breaks up a column's ties.
        ranks = pd.DataFrame(np.where(self.present, numbers, np.nan)).rank().to_numpy()
        self.views = [_centre(view, self.present) for view in (numbers, ranks)]

    def against(self, other: "_Columns") -> np.ndarray:
        matrix = np.zeros((self.size, other.size))
        matrix[np.ix_(self.numeric, other.numeric)] = np.maximum(
            *(
                _correlations(own, self.present, theirs, other.present)
                for own, theirs in zip(self.views, other.views, strict=True)
            )
        )
        for k, theirs in other.codes.items():
            matrix[self.numeric, k] = self._against_categories(theirs)
        for j, own in self.codes.items():
            matrix[j, other.numeric] = other._against_categories(own)
            matrix[j, list(other.codes)] = [
                _category_ratio(own, each) for each in other.codes.values()
            ]
        return matrix

    def _against_categories(self, codes: np.ndarray) -> np.ndarray:
        return np.maximum(*(_correlation_ratios(codes, view, self.present) for view in self.views))


def _centre(values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Return the columns centred and scaled, with 0 for missing cells."""
    values = np.where(present, values, 0)
    # Subtracting one of its own values turns a constant column into exact zeros.
    shifted = (values - values[present.argmax(axis=0), np.arange(values.shape[1])]) * present
    shifted = _divide(shifted, np.abs(shifted).max(axis=0))
    return (shifted - _divide(shifted.sum(axis=0), present.sum(axis=0))) * present


def _correlations(a: np.ndarray, has_a: np.ndarray, b: np.ndarray, has_b: np.ndarray) -> np.ndarray:
    """Absolute correlations, each over the rows where both columns are present."""
    if has_a.all() and has_b.all():
        norms = np.outer(np.linalg.norm(a, axis=0), np.linalg.norm(b, axis=0))
        return np.abs(_divide(a.T @ b, norms))
    shared, sum_a, sum_b = has_a.T @ has_b, a.T @ has_b, has_a.T @ b
    spreads = 1.0 * (shared >= min(MIN_SHARED_ROWS, len(a)))
    for sums, squares in ((sum_a, (a**2).T @ has_b), (sum_b, has_a.T @ b**2)):
        spread = squares - _divide(sums**2, shared)
        spreads *= np.where(spread > 1e-10 * squares, spread, 0)
    return np.abs(_divide(a.T @ b - _divide(sum_a * sum_b, shared), np.sqrt(spreads)))


def _correlation_ratios(codes: np.ndarray, centred: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Root of the adjusted share of each column's variance that the categories explain."""
    membership = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    counts = membership @ present
    total = (centred**2).sum(axis=0)
    within = total - _divide((membership @ centred) ** 2, counts).sum(axis=0)
    return _adjusted_root(within, total, counts.sum(axis=0), (counts > 0).sum(axis=0))


def _category_ratio(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation ratio of one column's indicators on the other, the stronger way round.

    Cramér's V weighs rare labels like common ones, and so misses pairs that agree on most rows.
    """
    n_rows, width = len(one), other.max() + 1
    cells, counts = np.unique(one * width + other, return_counts=True)
    sizes = [np.bincount(one), np.bincount(other)]
    given = zip(sizes, np.divmod(cells, width), strict=True)
    within = n_rows - np.array([(counts**2 / size[label]).sum() for size, label in given])
    total = n_rows - np.array([size @ size for size in reversed(sizes)]) / n_rows
    return float(_adjusted_root(within, total, n_rows, np.array(list(map(len, sizes)))).max())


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
