"""Find the rows that repeat another, exactly or with a little noise."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree, distance

from sklshap._inference.observations import numeric_blocks
from sklshap._tables import Table, categorical_mask, numeric_view, take_columns, take_rows

_LEAST_EXCESS, SURE_EXCESS = 3, 20
"""How many times as many equal pairs as chance gives show repeats: in columns that are seen to be
unrelated, and in any."""
_MIN_PATTERNS = 20
"""A row that fills more than one such part of the table is a common value, not a repeat."""
_GAP, _SHARE_WITH_GAP = 4, 0.4
"""Near copies show as a jump by this factor in a row's distances, for this share of the rows."""
_N_QUERIES, _MAX_COPIES, _MAX_COLUMNS = 64, 50, 20


def find_repeats(X: Table, y: np.ndarray) -> np.ndarray | None:
    """Give each row the position of its first occurrence, if rows repeat beyond chance."""
    if (equal := _equal_rows(X, y)) is None:
        return _near_copies(X)
    distinct, codes = np.unique(equal, return_inverse=True)
    near = _near_copies(take_rows(X, distinct))
    return equal if near is None else distinct[near][codes]


def _equal_rows(X: Table, y: np.ndarray) -> np.ndarray | None:
    """Compare rows on ``X`` alone where that suffices, and else on the matrix ``y`` too."""
    n_rows = len(y)
    if not sparse.issparse(X):
        X = _without_identifiers(X)
    if X is None or len(pd.unique(hashes := row_hashes(X))) == n_rows:
        return None
    matches = match_rates(X)
    with_target = hashes + _cell_hashes(y, [-1 - k for k in range(y.shape[1])]).sum(axis=1)
    for keys, share in ((hashes, 1), (with_target, match_rates(y).prod())):
        n_equal = count_pairs(first := _first_rows(keys))
        by_chance = share * matches.prod() * n_rows**2
        if n_equal > _LEAST_EXCESS * by_chance:
            # Related flags make many equal rows by chance, but then more that differ in one cell.
            n_near, near_by_chance = _count_near_pairs(X, keys), by_chance * np.sum(1 / matches - 1)
            are_unrelated = (
                near_by_chance / 1.5 < n_near < 1.5 * near_by_chance and n_equal > n_rows
            )
            if are_unrelated or n_equal > max(SURE_EXCESS * by_chance, n_near):
                return first
    return None


def count_pairs(keys: np.ndarray) -> int:
    counts = np.bincount(pd.factorize(keys)[0])
    return int(counts @ (counts - 1))


def _count_near_pairs(X: Table, keys: np.ndarray) -> int:
    """Count the pairs of rows that differ in just one column."""
    if sparse.issparse(X):
        return 0
    parts = (part for batch, cells in numeric_blocks(X) for part in _cell_hashes(cells, batch).T)
    return sum(count_pairs(keys - part) for part in parts) - X.shape[1] * count_pairs(keys)


def _near_copies(X: Table) -> np.ndarray | None:
    """Trace the rows that were repeated with noise in their continuous columns."""
    n_rows = X.shape[0]
    if sparse.issparse(X) or n_rows < 5 * _MIN_PATTERNS:
        return None
    queries = np.linspace(0, n_rows - 1, _N_QUERIES).astype(int)
    queried = take_rows(X, queries)
    sample = np.sort(numeric_view(queried), axis=0)
    is_varied = (sample[1:] > sample[:-1]).mean(axis=0) > 0.9
    columns = np.flatnonzero(is_varied & ~categorical_mask(queried))[:_MAX_COLUMNS]
    if len(columns) < 3:  # On a line or in a plane, chance makes such jumps.
        return None
    spreads = stats.iqr(sample[:, columns], axis=0, nan_policy="omit")
    cells = np.nan_to_num(numeric_view(take_columns(X, columns)) / spreads, posinf=0, neginf=0)
    count = min(_MAX_COPIES, n_rows // _MIN_PATTERNS)
    nearest = (
        np.partition(distance.cdist(cells[[i]], cells)[0], count)[: count + 1] for i in queries
    )
    distances = np.sort(list(nearest), axis=1)[:, 1:]
    inner, outer = distances[:, :-1], distances[:, 1:]
    jumps = (outer > _GAP * inner) & (inner > 0)
    if jumps.any(axis=1).mean() < _SHARE_WITH_GAP:
        return None
    pairs = KDTree(cells).query_pairs(
        np.sqrt(np.median(inner[jumps] * outer[jumps])), output_type="ndarray"
    )
    links = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(n_rows, n_rows))
    return _first_rows(connected_components(links, directed=False)[1])


def _first_rows(keys: np.ndarray) -> np.ndarray:
    _, first, codes, counts = np.unique(keys, True, True, True)
    return np.where(counts[codes] <= len(keys) / _MIN_PATTERNS, first[codes], np.arange(len(keys)))


def _without_identifiers(X: Table) -> Table:
    """Drop the few columns that differ on every row, as a row number or a time stamp does.

    Return None if they are not few: the rows then differ in earnest.
    """
    unique: list[int] = []
    for batch, cells in numeric_blocks(X):
        unique += [j for j, own in zip(batch, cells.T, strict=True) if pd.Index(own).is_unique]
        if len(unique) > X.shape[1] // 4:
            return None
    return take_columns(X, np.delete(np.arange(X.shape[1]), unique))


def _rounded(cells: np.ndarray) -> np.ndarray:
    """Round fractions to single precision, which a copy may have passed through."""
    with np.errstate(over="ignore"):
        return np.where(cells == cells.round(), cells, cells.astype(np.float32)) + 0.0  # Not -0.0.


def _cell_hashes(cells: np.ndarray, columns: ArrayLike) -> np.ndarray:
    """Hash each cell together with its column. A row's hash is the sum of its cells'."""
    hashes = pd.util.hash_array(_rounded(cells).ravel()).reshape(cells.shape)
    return hashes * (pd.util.hash_array(np.asarray(columns)) | np.uint64(1))


def row_hashes(X: Table) -> np.ndarray:
    if sparse.issparse(X):
        sums = X.sorted_indices() @ np.random.default_rng(0).random(X.shape[1])
        return pd.util.hash_array(sums)
    return np.sum([_cell_hashes(cells, batch).sum(axis=1) for batch, cells in numeric_blocks(X)], 0)


def match_rates(X: Table) -> np.ndarray:
    """Return the chance that two rows agree in each column."""
    if sparse.issparse(X):
        filled = np.bincount(X.indices, minlength=X.shape[1]) / X.shape[0]
        return (1 - filled) ** 2 + filled**2 * (match_rates(X.data[:, None]) if X.nnz else 1)
    columns = (column for _, cells in numeric_blocks(X) for column in cells.T)
    shares = (np.bincount(pd.factorize(column)[0] + 1) / len(column) for column in columns)
    return np.array([share @ share for share in shares])
