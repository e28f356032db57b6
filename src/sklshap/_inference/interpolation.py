"""Find the rows that SMOTE and its kin have placed on the line between two rows of a class.

Such rows carry their parents into other folds, and narrow every column within their class, so that
even noise predicts it.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from sklshap._inference.shapes import MAX_LEVELS
from sklshap._tables import Table, categorical_mask, numeric_view, take_columns, take_rows

_N_QUERIES, _FEWEST_FOUND = 32, 3
_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 20
_N_NEIGHBOURS, _MOST_NEIGHBOURS, _ANGLES = 32, 256, 2**23
_STRAIGHT = -1 + 1e-6
"""The cosine of a straight angle, after rounding to single precision or a few decimals."""


def find_parents(X: Table, target: np.ndarray) -> np.ndarray | None:
    """Return ``(2, rows)`` positions: the ends of each row's line, or the row itself twice."""
    classes, labels = pd.factorize(target)
    if sparse.issparse(X) or not 1 < len(labels) <= MAX_LEVELS:
        return None
    X = take_columns(X, np.flatnonzero(~categorical_mask(X)))
    if X.shape[1] < _FEWEST_COLUMNS:
        return None
    members = [np.flatnonzero(classes == k) for k in range(len(labels))]
    found = np.array([_count_in_sample(X, rows) for rows in members])
    # Oversampling spares the largest class. Grids and collinear columns line up rows in all.
    if found.max() < _FEWEST_FOUND or found[[len(r) >= _N_QUERIES for r in members]].all():
        return None
    parents = np.tile(np.arange(len(classes)), (2, 1))
    for rows in (rows for rows, count in zip(members, found, strict=True) if count):
        parents[:, rows] = rows[_ends(_cells(X, rows))]
    return parents


def _cells(X: Table, rows: np.ndarray) -> np.ndarray:
    cells = numeric_view(take_rows(X, rows)).astype(float)
    return np.nan_to_num(cells, posinf=0, neginf=0).clip(-1e100, 1e100)


def _count_in_sample(X: Table, rows: np.ndarray) -> int:
    queries = np.unique(np.linspace(0, len(rows) - 1, _N_QUERIES).astype(int))
    return int((_flanks(_cells(X, rows), queries, _N_NEIGHBOURS)[0] != queries).sum())


def _ends(cells: np.ndarray) -> np.ndarray:
    """Peel off the rows that lie between two others, which brings the rest's parents into view."""
    ends, left = np.tile(np.arange(len(cells)), (2, 1)), np.arange(len(cells))
    while True:
        # Columns that were rescaled since put a row's parents farther down its neighbours.
        count = int(np.clip(np.sqrt(_ANGLES / len(left)), _N_NEIGHBOURS, _MOST_NEIGHBOURS))
        ends[:, left] = left[_flanks(cells[left], np.arange(len(left)), count)]
        if (is_end := ends[0, left] == left).all():
            break
        left = left[is_end]
    for _ in range(len(cells).bit_length()):  # Each round doubles the steps along a line.
        ends = np.take_along_axis(ends, ends, axis=1)
    return ends


def _flanks(cells: np.ndarray, queries: np.ndarray, count: int) -> np.ndarray:
    """Return the two neighbours that each query lies between, in a fixed order, or else itself."""
    flanks = np.tile(queries, (2, 1))
    # Whole numbers may have been rounded back after the interpolation.
    fractional = np.flatnonzero((cells[queries] % 1).any(axis=0))[:_MOST_COLUMNS]
    if len(fractional) < _FEWEST_COLUMNS or len(cells) < 3:
        return flanks
    # Unscaled, as the oversampler measured them.
    search = NearestNeighbors(n_neighbors=min(count, len(cells)), algorithm="brute")
    cells = cells - cells[0]
    neighbours = search.fit(cells).kneighbors(cells[queries], return_distance=False)
    points = cells[:, fractional] / (cells[:, fractional].std(axis=0) + 1e-300)
    heights = points @ np.random.default_rng(0).normal(size=len(fractional))
    for batch in gen_batches(len(queries), 2**20 // count**2):
        near = neighbours[batch]
        steps = points[near] - points[queries[batch], None]
        steps *= np.count_nonzero(steps, axis=2, keepdims=True) >= _FEWEST_COLUMNS
        steps /= np.linalg.norm(steps, axis=2, keepdims=True) + 1e-300
        cosines = (steps @ steps.swapaxes(1, 2)).reshape(len(near), -1)
        pairs = near[np.arange(len(near)), np.divmod(cosines.argmin(axis=1), near.shape[1])]
        pairs = np.take_along_axis(pairs, heights[pairs].argsort(axis=0), axis=0)
        flanks[:, batch] = np.where(cosines.min(axis=1) < _STRAIGHT, pairs, flanks[:, batch])
    return flanks
