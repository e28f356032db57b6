"""Read and write whole columns."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from sklshap._tables.kinds import Table, is_frame, is_plain


def take_columns(X: Table, columns: ArrayLike) -> Table:
    """Select columns by position."""
    positions = np.asarray(columns, dtype=np.intp)
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, positions]
    if is_plain(X):
        return X[:, positions]
    return nw.from_native(X)[:, positions.tolist()].to_native()


def get_column(X: Table, position: int) -> pd.Series:
    """Return one column."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position].reset_index(drop=True)
    if sparse.issparse(X):
        return pd.Series(X[:, [position]].toarray().ravel())
    if isinstance(X, np.ndarray):
        return pd.Series(X[:, position]).infer_objects()
    return _from_native(nw.from_native(X)[:, int(position)])


def _from_native(column: Any) -> pd.Series:
    """Convert a column of a polars or Arrow frame."""
    if column.dtype == nw.Enum:
        return pd.Series(pd.Categorical(column.to_list(), categories=column.dtype.categories))
    if column.dtype == nw.Categorical:
        return pd.Series(column.to_list(), dtype="category")
    if column.dtype == nw.Boolean and column.null_count():
        return pd.Series(column.to_list(), dtype="boolean")
    if column.dtype == nw.Datetime and column.dtype.time_zone:
        moments = pd.Series(
            column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        )
        return moments.dt.tz_localize("UTC").dt.tz_convert(column.dtype.time_zone)
    return pd.Series(column.to_numpy())


def set_columns(X: Table, columns: Mapping[int, Any]) -> Table:
    """Replace the columns at the given positions, widening dtypes where the values need it."""
    new = {j: pd.Series(values).reset_index(drop=True) for j, values in columns.items()}
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        for j, column in new.items():
            X.isetitem(j, column.set_axis(X.index))
        return X
    if isinstance(X, np.ndarray):
        block = _block(new, X)
        X = X.astype(block.dtype)
        X[:, list(new)] = block
        return X
    if sparse.issparse(X):
        order = np.arange(X.shape[1])
        order[list(new)] = X.shape[1] + np.arange(len(new))
        return append_columns(X, new)[:, order]
    names = nw.from_native(X).columns
    return append_columns(X, {names[j]: new[j] for j in new}, like={names[j]: j for j in new})


def append_columns(
    X: Table, columns: Mapping[Any, pd.Series], like: Mapping[Any, int] | None = None
) -> Table:
    """Add columns on the right.

    ``like`` maps a new name to the position of a column whose native dtype it should take,
    which a pandas Series cannot always carry.
    """
    if not columns:
        return X
    if isinstance(X, pd.DataFrame):
        return pd.concat([X, pd.DataFrame(columns).set_axis(X.index)], axis=1)
    if isinstance(X, np.ndarray):
        return np.hstack([X, _block(columns, X)])
    if sparse.issparse(X):
        return sparse.hstack([X, type(X)(_block(columns, X))], format="csr")
    frame = nw.from_native(X)
    dtypes = frame.schema.dtypes()
    wanted = {name: dtypes[j] for name, j in (like or {}).items()}
    return frame.with_columns(
        native_series(name, column, wanted.get(name), frame.implementation)
        for name, column in columns.items()
    ).to_native()


def _block(columns: Mapping[Any, pd.Series], X: Table) -> np.ndarray:
    """Stack columns in a dtype that holds them and ``X``; floats keep the precision of ``X``."""
    arrays = [np.asarray(column) for column in columns.values()]
    if X.dtype.kind in "OUS" or any(array.dtype.kind in "OUS" for array in arrays):
        return np.column_stack([array.astype(object) for array in arrays])
    dtype = X.dtype if X.dtype.kind == "f" else np.result_type(X.dtype, *arrays)
    return np.column_stack(arrays).astype(dtype, copy=False)


def native_series(name: str, column: pd.Series, dtype: Any, backend: Any) -> Any:
    """Return a column for a polars or Arrow frame, in ``dtype`` unless that would cut fractions."""
    if column.dtype.kind in "mM" and getattr(column.dt, "unit", None) == "s":
        column = column.dt.as_unit("ms")  # polars has no coarser unit.
    if dtype is not None and dtype.is_integer() and (as_numbers(column) % 1 > 0).any():
        dtype = None
    if dtype is None and isinstance(column.dtype, pd.CategoricalDtype):
        dtype = nw.Categorical() if types.is_string_dtype(column.cat.categories) else None
    missing = column.isna()
    kind = column.dtype.kind if isinstance(column.dtype, np.dtype) else "O"
    if kind in "mM" or (kind != "O" and not missing.any()):  # NaT becomes null, but NaN does not.
        values = column.to_numpy()
    else:
        values = column.astype(object).where(~missing, None).tolist()
    series = nw.new_series(name, values, backend=backend)
    return series if dtype is None or series.dtype == dtype else series.cast(dtype)


def is_categorical(column: pd.Series) -> bool:
    """Tell whether a column holds labels (categories, strings, booleans), not quantities."""
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype == object:
        numbers = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
        return types.infer_dtype(column.dropna()) not in numbers
    return column.dtype.kind not in "iufmM"


def dtype_kinds(X: Table) -> list[str]:
    """Return NumPy's letter for the dtype of each column. A sparse matrix holds numbers."""
    if is_plain(X):
        return ["f" if sparse.issparse(X) else X.dtype.kind] * X.shape[1]
    if isinstance(X, pd.DataFrame):
        return [dtype.kind for dtype in X.dtypes.tolist()]
    return ["f" if dtype.is_numeric() else "O" for dtype in nw.from_native(X).schema.dtypes()]


def categorical_mask(X: Table) -> np.ndarray:
    """Apply `is_categorical` to every column."""
    flags = np.zeros(X.shape[1], dtype=bool)
    flags[category_positions(X)] = True
    unclear = [j for j, kind in enumerate(dtype_kinds(X)) if kind not in "iuf" and not flags[j]]
    flags[unclear] = [is_categorical(get_column(X, j)) for j in unclear]
    return flags


def category_positions(X: Table) -> list[int]:
    """List the columns that have a category dtype."""
    if isinstance(X, pd.DataFrame):
        return [j for j, dtype in enumerate(X.dtypes) if isinstance(dtype, pd.CategoricalDtype)]
    dtypes = [] if is_plain(X) else nw.from_native(X).schema.dtypes()
    return [j for j, dtype in enumerate(dtypes) if dtype in (nw.Categorical, nw.Enum)]


def label_codes(column: pd.Series) -> np.ndarray:
    """Number the distinct cells of a column, with -1 for missing. A cell may be a list or array."""
    if column.dtype == object and not all(map(types.is_hashable, column)):
        column = column.map(lambda cell: repr(np.asarray(cell).tolist()), na_action="ignore")
    return pd.factorize(column)[0]


def as_numbers(column: pd.Series) -> np.ndarray:
    """Return a column as floats: labels as codes, times as seconds, missing cells as NaN."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if is_categorical(column):
        labels = column.astype(str).where(column.notna()) if column.dtype == object else column
        codes = pd.factorize(labels, sort=True)[0]
        return np.where(codes < 0, np.nan, codes)
    if column.dtype.kind in "mM":
        moments = column.to_numpy(dtype=f"{column.dtype.kind}8[us]", na_value=None)
        return np.where(column.isna(), np.nan, moments.astype(np.int64) / 1e6)
    return column.where(column.notna(), np.nan).to_numpy(dtype=float)


def numeric_view(X: Table) -> np.ndarray:
    """Apply `as_numbers` to every column. The result is dense and may share memory with ``X``."""
    if sparse.issparse(X):
        return X.toarray().astype(float, copy=False)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return X.astype(float, copy=False)
    X = to_pandas(X) if is_frame(X) else X
    if isinstance(X, pd.DataFrame) and all(dtype.kind in "biuf" for dtype in set(X.dtypes)):
        return X.to_numpy(dtype=float, na_value=np.nan)
    if isinstance(X, pd.DataFrame):
        is_number, cells = np.isin(dtype_kinds(X), list("biuf")), np.empty(X.shape)
        cells[:, is_number] = X.loc[:, is_number].to_numpy(dtype=float, na_value=np.nan)
        for j in np.flatnonzero(~is_number):
            cells[:, j] = as_numbers(X.iloc[:, j])
        return cells
    return np.column_stack([as_numbers(get_column(X, j)) for j in range(X.shape[1])])


def column_moments(cells: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and standard deviation of each column's finite cells; 0 without any."""
    # One memory order gives the same sums, to the last bit, for every kind of table.
    cells = cells.astype(float) if sparse.issparse(cells) else np.array(cells, float, order="C")
    stored = cells.data if sparse.issparse(cells) else cells
    stored[np.isinf(stored)] = np.nan
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        scaler = StandardScaler(with_mean=False).fit(cells)
    means, spreads = np.nan_to_num(scaler.mean_), np.sqrt(np.nan_to_num(scaler.var_))
    return means, np.where(spreads > 1e-12 * np.abs(means), spreads, 0)


def to_pandas(X: Table) -> pd.DataFrame:
    """Return ``X`` as a dense pandas frame."""
    if isinstance(X, pd.DataFrame):
        return X
    if is_plain(X):
        return pd.DataFrame(X.toarray() if sparse.issparse(X) else X).infer_objects()
    frame = nw.from_native(X)
    dtypes = frame.schema.dtypes()
    if dtypes and dtypes[0].is_float() and dtypes.count(dtypes[0]) == len(dtypes):
        return pd.DataFrame(frame.to_numpy(), columns=frame.columns, copy=True)
    # A Series for each column would take longer than the rest of a call on a wide frame.
    return pd.DataFrame(
        {
            column.name: column.to_numpy()
            if dtype.is_float() or dtype.is_integer()
            else _from_native(column)
            for column, dtype in zip(frame.iter_columns(), dtypes, strict=True)
        }
    )
