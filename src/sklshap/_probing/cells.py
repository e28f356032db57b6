"""Give each column, and each group of columns, one value for each row."""

import numpy as np
import pandas as pd
from scipy import sparse

from sklshap._inference.observations import column_batches
from sklshap._inference.shapes import MAX_LEVELS
from sklshap._tables import (
    Players,
    Table,
    categorical_mask,
    column_moments,
    numeric_view,
    take_columns,
)

_MAX_MEMBERS = 64


def player_cells(
    X: Table, groups: Players | None, pools: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the standardized cells of the players outside any pool, and flag the categories."""
    X = X.tocsc() if sparse.issparse(X) else X
    members = np.arange(X.shape[1])[:, None] if groups is None else groups.members()
    if pools is not None:
        members = [members[k] for k in np.flatnonzero(np.bincount(pools)[pools] == 1)]
    first, is_category = np.array([columns[0] for columns in members]), categorical_mask(X)
    cells, categorical = np.zeros((X.shape[0], len(first)), np.float32), is_category[first]
    for batch in column_batches(np.arange(len(first)), X.shape[0]):
        cells[:, batch] = _standardized(numeric_view(take_columns(X, first[batch])))
    for k, columns in enumerate(members):
        if len(columns) > 1:
            cells[:, k], categorical[k] = _as_one(take_columns(X, columns), is_category[columns])
    return cells, categorical


def _standardized(cells: np.ndarray) -> np.ndarray:
    means, spreads = column_moments(cells)
    return np.where(np.isfinite(cells), (cells - means) / np.where(spreads > 0, spreads, 1), np.nan)


def _as_one(group: Table, is_category: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return a category for each combination if they are few, or else the first component.

    Neither owes anything to the target, so a line in it can be tested like one in a column.
    """
    if (size := group.shape[1]) > _MAX_MEMBERS:
        filled = np.diff(group.indptr) if sparse.issparse(group) else np.zeros(size)
        chosen = np.argsort(-filled, kind="stable")[:_MAX_MEMBERS]
        group, is_category = take_columns(group, chosen), is_category[chosen]
    cells = _standardized(numeric_view(group))
    codes, seen = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(cells), index=False))
    are_few = len(seen) <= min(max(MAX_LEVELS, cells.shape[1] + 1), len(cells) // 2)
    if are_few or is_category.all():
        return _standardized(codes[:, None])[:, 0], True
    numbers = np.nan_to_num(cells[:, ~is_category])
    axis = np.linalg.eigh(numbers.T @ numbers)[1][:, -1:]
    return _standardized(numbers @ axis)[:, 0], False
