"""Find the rows that repeat another, exactly or with a little noise."""

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree, distance

from sklshap._inference.observations import numeric_blocks
from sklshap._tables import Table, categorical_mask, numeric_view, take_columns, take_rows

_EXCESS_PAIRS = 20
"""How many times as many equal pairs as chance gives show that rows were repeated."""
_MIN_PATTERNS = 20
"""A row that fills more than one such part of the table is a common value, not a repeat."""
_GAP, _SHARE_WITH_GAP = 4, 0.4
"""Near copies show as a jump by this factor in a row's distances, for this share of the rows."""
_N_QUERIES, _MAX_COPIES, _MAX_COLUMNS = 64, 50, 20


def find_equal_rows(X: Table, y: np.ndarray) -> np.ndarray | None:
    """Give each row the position of its first occurrence, if rows repeat beyond chance.

    ``y`` is a matrix of numbers. Rows are compared on ``X`` alone where that suffices.
    """
    n_rows, hashes = len(y), _row_hashes(X)
    if len(pd.unique(hashes)) == n_rows:
        return None
    chance = _chance_of_equal_rows(X)
    with_target = pd.util.hash_array(hashes) + _hash(y)
    for keys, share in ((hashes, chance), (with_target, chance * _chance_of_equal_rows(y))):
        counts = np.bincount(first := _first_rows(keys))
        if counts @ (counts - 1) > _EXCESS_PAIRS * share * n_rows**2:
            return first
    return None


def find_near_copies(X: Table) -> np.ndarray | None:
    """Do the same for rows that were repeated with noise in their continuous columns."""
    n_rows = X.shape[0]
    if sparse.issparse(X) or n_rows < 5 * _MIN_PATTERNS:
        return None
    queries = np.linspace(0, n_rows - 1, _N_QUERIES).astype(int)
    sample = np.sort(numeric_view(take_rows(X, queries)), axis=0)
    is_varied = (np.diff(sample, axis=0) > 0).mean(axis=0) > 0.9
    columns = np.flatnonzero(is_varied & ~categorical_mask(take_rows(X, queries)))[:_MAX_COLUMNS]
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


def _without_identifiers(cells: np.ndarray) -> np.ndarray:
    """Drop the whole numbers and labels that differ on every row, as a row number does."""
    whole = np.flatnonzero((cells[:50] == cells[:50].round()).all(axis=0))
    return np.delete(cells, [j for j in whole if pd.Index(cells[:, j]).is_unique], axis=1)


def _hash(cells: np.ndarray, seed: int = 0) -> np.ndarray:
    hashes = pd.util.hash_array((cells + 0.0).ravel()).reshape(cells.shape)  # -0.0 is 0.0.
    factors = np.random.default_rng(seed).integers(2**63, size=cells.shape[1], dtype=np.uint64)
    return hashes @ (2 * factors + 1)


def _row_hashes(X: Table) -> np.ndarray:
    if sparse.issparse(X):
        return _hash(X.sorted_indices() @ np.random.default_rng(0).random((X.shape[1], 1)))
    hashes = np.zeros(X.shape[0], dtype=np.uint64)
    for batch, cells in numeric_blocks(X):
        hashes += _hash(_without_identifiers(cells), batch[0])
        if batch[0] == 0 and len(pd.unique(hashes)) == len(hashes):
            break
    return hashes


def _chance_of_equal_rows(X: Table) -> float:
    """Return the chance that two rows are equal if the columns are independent."""
    if sparse.issparse(X):
        filled = np.bincount(X.indices, minlength=X.shape[1]) / X.shape[0]
        same_value = _chance_of_equal_rows(X.data[:, None]) if X.nnz else 1
        return np.prod((1 - filled) ** 2 + same_value * filled**2)
    columns = (column for _, cells in numeric_blocks(X) for column in _without_identifiers(cells).T)
    shares = (np.bincount(pd.factorize(column)[0] + 1) / len(column) for column in columns)
    return np.prod([share @ share for share in shares])
