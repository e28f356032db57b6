"""How strongly columns of any type go together."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_scalar

from sklshap._tables import (
    as_table,
    column_names,
    feature_labels,
    numeric_view,
    take_columns,
    take_rows,
)
from sklshap.inspection._inputs import ColumnFinder, find_categorical, limit_rows

MAX_FEATURES = 5000
COLUMNS_AT_ONCE = 1000
MIN_SHARED_ROWS = 10


def association_matrix(
    X: Any,
    features: Any = None,
    *,
    categorical_features: Any = None,
    max_rows: int | None = 10_000,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Measure the association of every pair of columns, from 0 (none) to 1.

    Two numeric columns get the larger of their absolute Pearson and Spearman correlations. With
    a categorical column it is the correlation ratio: the root of the share of the other column's
    variance that the categories explain (for two categorical columns, of Goodman and Kruskal's
    tau, the stronger way round). It is corrected for chance, so that many categories do not look
    like association.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        Missing numbers are left out pair by pair; a missing label is a category.
    features : list, optional
        The columns to set against all columns, at most 5,000. All of them by default.
    categorical_features : list, optional
        Numeric columns that hold category codes. Other dtypes speak for themselves.
    max_rows : int or None, default=10_000
        Rows are drawn at random above this number.
    random_state : int, Generator, RandomState or None, default=0
        Seeds that draw.

    Returns
    -------
    pandas.DataFrame
        A row for each of ``features`` and a column for each column of ``X``.
    """
    X = as_table(X)
    finder = ColumnFinder(X)
    n_rows, n_columns = X.shape
    chosen = list(range(n_columns)) if features is None else finder.many(features)
    if not 0 < len(chosen) <= MAX_FEATURES:
        raise ValueError(
            f"Associations take 1 to {MAX_FEATURES} features at a time, not {len(chosen)}."
        )
    X = take_rows(X, limit_rows(np.arange(n_rows), max_rows, np.random.default_rng(random_state)))
    categorical = np.array(find_categorical(X, range(n_columns), categorical_features))

    def prepare(positions: Any) -> _Columns:
        return _Columns(numeric_view(take_columns(X, positions)), categorical[positions])

    left = prepare(chosen)
    blocks = np.array_split(np.arange(n_columns), n_columns // COLUMNS_AT_ONCE + 1)
    matrix = np.hstack(
        [left.against(left if block.tolist() == chosen else prepare(block)) for block in blocks]
    )
    matrix[np.arange(len(chosen)), chosen] = 1
    index = [finder.labels[j] for j in chosen]
    return pd.DataFrame(matrix.clip(0, 1), index=index, columns=finder.labels)


def correlated_groups(
    X: Any,
    *,
    threshold: float = 0.7,
    categorical_features: Any = None,
    max_rows: int | None = 10_000,
    random_state: Any = 0,
) -> dict[str, list[Any]]:
    """Group the columns that can stand in for each other.

    Any two columns whose association reaches ``threshold`` share a group, so no column has so
    close a partner outside its own group.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        The table.
    threshold : float, default=0.7
        The association, as in `association_matrix`, that links two columns.
    categorical_features, max_rows, random_state
        As in `association_matrix`.

    Returns
    -------
    dict
        The columns of each group, under a name such as ``"a + b"``. A column without partners
        is a group of one. Pass it as ``features`` to the importance functions.
    """
    check_scalar(threshold, "threshold", Real, min_val=0, max_val=1, include_boundaries="right")
    X = as_table(X)
    matrix = association_matrix(
        X, categorical_features=categorical_features, max_rows=max_rows, random_state=random_state
    )
    n_groups, group = connected_components(matrix.to_numpy() >= threshold - 1e-12, directed=False)
    names = column_names(X) or feature_labels(X)
    members = ([names[j] for j in np.flatnonzero(group == g)] for g in range(n_groups))
    return {" + ".join(map(str, columns)): columns for columns in members}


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
            matrix[self.numeric, k] = self._against_labels(theirs)
        for j, own in self.codes.items():
            matrix[j, other.numeric] = other._against_labels(own)
            matrix[j, list(other.codes)] = [
                _label_ratio(own, each) for each in other.codes.values()
            ]
        return matrix

    def _against_labels(self, codes: np.ndarray) -> np.ndarray:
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


def _label_ratio(one: np.ndarray, other: np.ndarray) -> float:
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
    within: np.ndarray, total: np.ndarray, n_rows: Any, n_labels: np.ndarray
) -> np.ndarray:
    """Root of the adjusted R² from sums of squares; 0 where nearly every label is unique."""
    freedom = n_rows - n_labels
    explained = 1 - _divide(within * (n_rows - 1), total * freedom)
    enough = freedom >= np.minimum(MIN_SHARED_ROWS, n_rows / 2)
    return np.sqrt(np.where(enough & (total > 0), explained, 0).clip(0))


def _divide(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)
