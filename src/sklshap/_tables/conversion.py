"""Give two tables one kind and one set of dtypes, without changing the value of any cell."""

from collections.abc import Container
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from sklshap._tables.columns import (
    category_positions,
    dtype_kinds,
    get_column,
    native_series,
    set_columns,
    to_pandas,
)
from sklshap._tables.kinds import Table, column_names, feature_names, is_frame, is_plain


def storage(X: Table) -> list[Any]:
    """Say for each column how its cells are held. The order of categories counts."""
    if is_plain(X):
        return [f"{'sparse' if sparse.issparse(X) else 'dense'} {X.dtype}"] * X.shape[1]
    return X.dtypes.tolist() if isinstance(X, pd.DataFrame) else nw.from_native(X).schema.dtypes()


def unlike_columns(X: Table, Y: Table) -> list[int]:
    """List the columns that two tables of one kind hold in different ways."""
    return [
        j
        for j, (one, other) in enumerate(zip(storage(X), storage(Y), strict=True))
        if one is not other
        and (
            one != other
            or (type(one) is pd.CategoricalDtype and not one.categories.equals(other.categories))
        )
    ]


def is_like(X: Table, template: Table) -> bool:
    """Tell whether ``X`` has the kind and the columns of a template, and needs no conversion."""
    if type(X) is not type(template) or X.shape[1:] != template.shape[1:]:
        return False
    if is_plain(X):
        return X.dtype == template.dtype
    is_typed = isinstance(X, pd.DataFrame) or not unlike_columns(X, template)
    return is_typed and column_names(X) == column_names(template)


def convert_like(X: Table, template: Table) -> Table:
    """Return ``X`` as the kind of table that ``template`` is, with its column names.

    Arrays and sparse matrices stay as they are beside each other, because a model may read
    an absent entry and a zero differently.
    """
    if _backend(X) == _backend(template):
        return X
    frame = to_pandas(X)
    if is_plain(template):
        return frame.to_numpy()
    frame = frame.set_axis(column_names(template), axis=1)
    if not isinstance(template, pd.DataFrame):
        backend = _backend(template)
        columns = {name: native_series(name, frame[name], None, backend) for name in frame}
        frame = nw.from_dict(columns).to_native()
    # A frame's numbers have dtypes of their own, which the model may tell apart.
    numbers = [j for j, kind in enumerate(dtype_kinds(X)) if kind in "iuf"] if is_frame(X) else []
    frame = cast_like(frame, template, spare=set(numbers) - set(category_positions(template)))
    if is_plain(X) and (lost := set(category_positions(template)) - set(category_positions(frame))):
        raise ValueError(
            f"Column {feature_names(template)[min(lost)]!r} holds categories, but the array has "
            "values of another type there, perhaps their codes. Pass a frame in its place."
        )
    return frame


def _backend(X: Table) -> object:
    if isinstance(X, pd.DataFrame):
        return nw.Implementation.PANDAS
    return nw.from_native(X).implementation if is_frame(X) else None


def type_empty_columns(X: Table, template: Table) -> Table:
    """Give the template's dtype to each column that has none, as polars makes of a lone None."""
    if is_plain(X) or isinstance(X, pd.DataFrame):
        return X
    return cast_like(X, template, spare={j for j, t in enumerate(storage(X)) if t != nw.Unknown})


def cast_like(X: Table, template: Table, spare: Container[int] = ()) -> Table:
    """Give each column of a frame the template's dtype, if that holds all of its cells."""
    unlike = [] if is_plain(X) else [j for j in unlike_columns(X, template) if j not in spare]
    if not unlike:
        return X
    dtypes = storage(template)
    if isinstance(X, pd.DataFrame):
        return set_columns(X, {j: _cast(get_column(X, j), dtypes[j]) for j in unlike})
    frame = nw.from_native(X)
    for j in unlike:
        try:
            cast = frame.with_columns(nw.nth(j).cast(dtypes[j]))
        except (ValueError, NotImplementedError):
            continue
        frame = cast if _same_cells(get_column(cast.to_native(), j), get_column(X, j)) else frame
    return frame.to_native()


def _cast(column: pd.Series, dtype: object) -> pd.Series:
    if isinstance(dtype, pd.CategoricalDtype):
        labels, known = column.astype("category").cat.categories, dtype.categories
        if len(labels) and types.is_string_dtype(known) != types.is_string_dtype(labels):
            return column
        unseen = pd.Index(_cast(pd.Series(labels.difference(known, sort=False)), known.dtype))
        categories = known.append(unseen) if len(unseen) else known
        codes = categories.get_indexer(column.astype(object))
        return pd.Series(pd.Categorical.from_codes(codes, categories, dtype.ordered))
    try:
        with np.errstate(all="ignore"):
            cast = column.astype(dtype)
    except (TypeError, ValueError, OverflowError):
        return column
    return cast if _same_cells(cast, column) else column


def _same_cells(one: pd.Series, other: pd.Series) -> bool:
    return one.isna().equals(other.isna()) and one.dropna().tolist() == other.dropna().tolist()


def stack_rows(top: Table, bottom: Table) -> Table:
    """Put two tables of one kind under each other, in the dtypes of ``top`` where they suffice."""
    if sparse.issparse(top) or sparse.issparse(bottom):
        kind = type(top if sparse.issparse(top) else bottom)
        return kind(sparse.vstack([_all_stored(top), _all_stored(bottom)], format="csr"))
    if is_plain(top):
        kinds = {top.dtype.kind, bottom.dtype.kind}
        is_mixed = len(kinds) > 1 and not kinds <= set("biuf")  # NumPy would make numbers text.
        return np.vstack([top, bottom], dtype=object if is_mixed else None)
    if unlike_columns(top, bottom):
        top = cast_like(top, bottom := cast_like(bottom, top))
    if isinstance(top, pd.DataFrame):
        return pd.concat([top, bottom], ignore_index=True)
    wider = []
    for j in unlike_columns(top, bottom):
        name, one, other = feature_names(top)[j], storage(top)[j], storage(bottom)[j]
        if one.is_numeric() and other.is_numeric():
            wider.append(nw.col(name).cast(nw.Float64))
        elif one == nw.Enum and other == nw.Enum:
            labels = list(dict.fromkeys([*one.categories, *other.categories]))
            wider.append(nw.col(name).cast(nw.String).cast(nw.Enum(labels)))
        else:
            raise ValueError(
                f"Column {name!r} has dtypes that cannot be joined: {one} and {other}."
            )
    frames = [nw.from_native(X) for X in (top, bottom)]
    return nw.concat([X.with_columns(wider) if wider else X for X in frames]).to_native()


def _all_stored(X: Table) -> Table:
    """Store an array's zeros too, since to some models an absent entry is a missing one."""
    if sparse.issparse(X):
        return X
    cells = X.astype(float) if X.dtype.kind == "O" else X
    return sparse.csr_array((cells.ravel(), np.indices(X.shape, np.int32).reshape(2, -1)), X.shape)
