"""Select, stack and mix rows."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sklshap._tables.columns import append_columns, get_column, to_pandas
from sklshap._tables.kinds import Table, column_names, is_frame, is_plain


def take_rows(X: Table, rows: ArrayLike | slice) -> Table:
    """Select rows by position."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[rows]
    if is_plain(X):
        return X[rows]
    positions = np.arange(*rows.indices(len(X))) if isinstance(rows, slice) else rows
    return nw.from_native(X)[positions].to_native()


def convert_like(X: Table, template: Table) -> Table:
    """Return ``X`` as the kind of table that ``template`` is, with its column names.

    Arrays and sparse matrices stay as they are beside each other, because a model may read
    an absent entry and a zero differently.
    """
    if type(X) is type(template) or (is_plain(X) and is_plain(template)):
        return X
    frame = to_pandas(X)
    if is_plain(template):
        return frame.to_numpy()
    frame = frame.set_axis(column_names(template), axis=1)
    if isinstance(template, pd.DataFrame):
        return frame if is_frame(X) else _restore_dtypes(frame, template)
    blank = take_rows(template, np.zeros(len(frame), dtype=np.intp))
    columns = {name: get_column(frame, j) for j, name in enumerate(frame.columns)}
    return append_columns(blank, columns, like={name: j for j, name in enumerate(columns)})


def _restore_dtypes(frame: pd.DataFrame, template: pd.DataFrame) -> pd.DataFrame:
    """Undo what a trip through one array did to a frame's dtypes, where no cell changes."""
    restored = {}
    for (name, column), dtype in zip(frame.items(), template.dtypes, strict=True):
        present = column.dropna()
        if isinstance(dtype, pd.CategoricalDtype):
            known = dtype.categories
            unseen = pd.Index(present[~present.isin(known)].unique())
            categories = known.append(unseen.astype(known.dtype)) if len(unseen) else known
            column = column.astype(pd.CategoricalDtype(categories, dtype.ordered))
        elif len(present) == len(column) and present.astype(dtype).eq(present).all():
            column = column.astype(dtype)
        restored[name] = column
    return pd.DataFrame(restored)


def stack_rows(top: Table, bottom: Table) -> Table:
    """Put two tables of one kind under each other, uniting their categories."""
    if sparse.issparse(top) and sparse.issparse(bottom):
        return sparse.vstack([top, bottom], format="csr")
    if is_plain(top):
        return np.vstack([X.toarray() if sparse.issparse(X) else X for X in (top, bottom)])
    if not isinstance(top, pd.DataFrame):
        upper, lower = nw.from_native(top), nw.from_native(bottom)
        schema = {
            name: dtype if lower.schema[name] == dtype or not dtype.is_numeric() else nw.Float64()
            for name, dtype in upper.schema.items()
        }
        casts = [nw.col(name).cast(dtype) for name, dtype in schema.items()]
        return nw.concat([upper.select(casts), lower.select(casts)]).to_native()
    united = {}
    for name, one, other in zip(top.columns, top.dtypes, bottom.dtypes, strict=True):
        categorical = [dtype for dtype in (one, other) if isinstance(dtype, pd.CategoricalDtype)]
        if categorical and one != other:
            first, second = (X[name].astype("category").cat.categories for X in (top, bottom))
            categories = first.append(second.difference(first, sort=False))
            united[name] = pd.CategoricalDtype(categories, categorical[0].ordered)
    if united:
        top, bottom = top.astype(united), bottom.astype(united)
    return pd.concat([top, bottom], ignore_index=True)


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
        taken = [X.iloc[:, j].take(rows).reset_index(drop=True) for j, rows in enumerate(source.T)]
        return pd.concat(taken, axis=1).set_axis(X.columns, axis=1)
    frame = nw.from_native(X)
    columns = {name: frame[name][rows] for name, rows in zip(frame.columns, source.T, strict=True)}
    return nw.from_dict(columns).to_native()


def cells_differ(X: Table, Y: Table) -> np.ndarray:
    """Compare two tables of one kind and shape cell by cell. Missing cells are alike."""
    if sparse.issparse(X):
        return (X != Y).toarray() & ~((X != X).multiply(Y != Y).toarray())
    if isinstance(X, pd.DataFrame) and _has_one_number_dtype(X) and _has_one_number_dtype(Y):
        X, Y = X.to_numpy(), Y.to_numpy()
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return (X != Y) & ((X == X) | (Y == Y))
    both = stack_rows(X, Y)
    codes = np.column_stack([pd.factorize(get_column(both, j))[0] for j in range(X.shape[1])])
    return codes[: X.shape[0]] != codes[X.shape[0] :]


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
