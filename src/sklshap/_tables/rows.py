"""Select, mix and compare rows."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sklshap._tables.columns import get_column, label_codes, to_pandas
from sklshap._tables.conversion import stack_rows
from sklshap._tables.kinds import Table, is_plain


def take_rows(X: Table, rows: ArrayLike | slice) -> Table:
    """Select rows by position."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[rows]
    if is_plain(X):
        return X[rows]
    positions = np.arange(*rows.indices(len(X))) if isinstance(rows, slice) else rows
    return nw.from_native(X)[positions].to_native()


def mix_rows(X: Table, own: np.ndarray, donor: np.ndarray, keep: np.ndarray) -> Table:
    """Build rows whose cell ``(i, j)`` is from row ``own[i]`` if ``keep[i, j]``, else the donor."""
    if isinstance(X, np.ndarray):
        return np.where(keep, X[own], X[donor])
    if sparse.issparse(X):
        both = X[np.concatenate([own, donor])].tocoo()
        is_own, row = both.row < len(own), both.row % len(own)
        used = keep[row, both.col] == is_own
        return type(X)((both.data[used], (row[used], both.col[used])), shape=keep.shape)
    if isinstance(X, pd.DataFrame) and _has_one_number_dtype(X):
        return pd.DataFrame(mix_rows(X.to_numpy(), own, donor, keep), columns=X.columns, copy=False)
    return take_cells(X, np.where(keep.T, own, donor).T)


def take_cells(X: Table, source: np.ndarray) -> Table:
    """Build rows whose cell ``(i, j)`` is from row ``source[i, j]``."""
    if is_plain(X):
        cells = X[source, np.arange(X.shape[1])]
        return type(X)(cells) if sparse.issparse(X) else cells
    if isinstance(X, pd.DataFrame):
        taken = {j: column.array.take(source[:, j]) for j, (_, column) in enumerate(X.items())}
        # Without its dtype, a column of objects would be read afresh as text or dates.
        columns = {j: pd.Series(taken[j], dtype=dtype) for j, dtype in enumerate(X.dtypes)}
        return pd.DataFrame(columns).set_axis(X.columns, axis=1)
    frame = nw.from_native(X)
    columns = {name: frame[name][rows] for name, rows in zip(frame.columns, source.T, strict=True)}
    return nw.from_dict(columns).to_native()


def cells_differ(X: Table, Y: Table) -> Table:
    """Compare two tables of one kind and shape cell by cell; sparse ones give sparse flags.

    Missing cells are alike. A stored zero is unlike an absent entry.
    """
    if sparse.issparse(X):
        stored = [type(T)((np.ones(T.nnz, bool), T.indices, T.indptr), T.shape) for T in (X, Y)]
        return sparse.csr_array(((X != Y) > (X != X).multiply(Y != Y)) + (stored[0] != stored[1]))
    if isinstance(X, pd.DataFrame) and _has_one_number_dtype(X) and _has_one_number_dtype(Y):
        X, Y = X.to_numpy(), Y.to_numpy()
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return (X != Y) & ((X == X) | (Y == Y))
    codes = comparable(stack_rows(X, Y))
    return cells_differ(codes[: X.shape[0]], codes[X.shape[0] :])


def comparable(X: Table) -> Table:
    """Return numbers that differ within a column where the cells of ``X`` do."""
    if isinstance(X, pd.DataFrame) and _has_one_number_dtype(X):
        return X.to_numpy()
    if sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf"):
        return X
    return np.column_stack([label_codes(get_column(X, j)) for j in range(X.shape[1])])


def rows_with_gaps(X: Table) -> np.ndarray:
    """Find, for each column that has one, the first row with a missing or infinite cell."""
    if sparse.issparse(X):
        return np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data))[:1], side="right") - 1
    if isinstance(X, np.ndarray) and X.dtype.kind == "f":
        gaps = ~np.isfinite(X)
    else:
        gaps = np.asarray(pd.isna(X if isinstance(X, np.ndarray) else to_pandas(X)))
    return gaps[:, gaps.any(axis=0)].argmax(axis=0)


def _has_one_number_dtype(X: pd.DataFrame) -> bool:
    first, *others = set(X.dtypes)
    return not others and isinstance(first, np.dtype) and first.kind in "biuf"
