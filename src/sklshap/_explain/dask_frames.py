"""Explain a Dask frame lazily, one partition at a time. Dask is imported only when given one."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklshap._explain.importances import explain_as_sums, importance_table, merge, sums
from sklshap._explain.lazy import empty_values, rehearse
from sklshap._explain.request import Request, names_column
from sklshap._explain.snapshot import Snapshot
from sklshap._explain.value_frames import explain_as_frame
from sklshap._tables import Table, cast_like, get_column, set_columns

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer

_MERGED_AT_ONCE = 8


def to_frame(explainer: "Explainer", X: Table, y: Any) -> Table:
    """Return a Dask frame of the values, with the index and the divisions of ``X``."""
    meta = empty_values(explainer, _without_rows(explainer, X, None, y))
    return _map(_partition_values, explainer, X, None, y, meta=meta)


def importances(explainer: "Explainer", X: Table, by: Any, y: Any) -> Table:
    """Return a Dask frame of one partition, which the partitions' sums are merged into."""
    import dask

    request = _without_rows(explainer, X, by, y)
    names = rehearse(explainer, request)[0].names
    parts = _map(_partition_sums, explainer, X, by, y, meta=pd.DataFrame()).to_delayed()
    while len(parts) > 1:
        starts = range(0, len(parts), _MERGED_AT_ONCE)
        parts = [dask.delayed(merge)(parts[k : k + _MERGED_AT_ONCE]) for k in starts]
    table = dask.delayed(importance_table)(parts[0], names, by is not None)
    labels = None if by is None else request.labels(slice(None)).reindex([0])
    meta = importance_table(sums(np.zeros((1, len(names), 1)), labels), names, by is not None)
    return _one_partition(table, meta)


def _without_rows(explainer: "Explainer", X: Table, by: Any, y: Any) -> Request:
    """Return the request for the empty frame that Dask keeps as the schema."""
    for name, given in {"by": by, "y": y}.items():
        if given is None or names_column(given):
            continue
        if not hasattr(given, "divisions"):
            raise TypeError(
                f"For a Dask frame, {name} must name one of its columns or be a Dask series; got "
                f"{type(given).__name__}."
            )
        if given.npartitions != X.npartitions:
            raise ValueError(
                f"{name} has {given.npartitions} partitions and X has {X.npartitions}. Make it a "
                "column of X, and pass its name."
            )
    empty, by, y = (getattr(each, "_meta", each) for each in (X, by, y))
    return Request(explainer, _as_in_background(empty, explainer), by, y)


def _map(work: Callable, explainer: "Explainer", X: Table, by: Any, y: Any, meta: Table) -> Table:
    import dask

    snapshot = Snapshot.of(explainer)
    # As a series of one cell, the model travels once to each worker and not with each task.
    cell = pd.Series([snapshot])
    sent = _one_partition(dask.delayed(cell, name=f"explainer-{snapshot.digest}"), cell)
    return X.map_partitions(work, sent, by, y, meta=meta, enforce_metadata=False)


def _one_partition(delayed: Any, like: Table) -> Table:
    import dask
    import dask.dataframe as dd

    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_delayed([delayed], like.iloc[:0], verify_meta=False)


def _partition_values(X: pd.DataFrame, sent: pd.Series, by: None, y: Any) -> pd.DataFrame:
    explainer = sent.item().open()
    request = Request(explainer, _as_in_background(X, explainer), by, y)
    return (explain_as_frame if len(X) else empty_values)(explainer, request)


def _partition_sums(X: pd.DataFrame, sent: pd.Series, by: Any, y: Any) -> pd.DataFrame:
    explainer = sent.item().open()
    return explain_as_sums(explainer, Request(explainer, _as_in_background(X, explainer), by, y))


def _as_in_background(X: pd.DataFrame, explainer: "Explainer") -> pd.DataFrame:
    """Undo what Dask and Parquet do to dtypes, which a model may misread or refuse.

    Strings come as Arrow's with ``pd.NA``, each partition has categories of its own, and
    categories of numbers come as numbers.
    """
    background = explainer.background_
    known = background if explainer.is_typed and isinstance(background, pd.DataFrame) else {}
    return set_columns(
        X,
        {
            j: _restored(get_column(X, j), known.get(name))
            for j, (name, dtype) in enumerate(X.dtypes.items())
            if not isinstance(dtype, np.dtype) or (name in known and known[name].dtype.kind == "O")
        },
    )


def _restored(column: pd.Series, known: pd.Series | None) -> pd.Series:
    """Return a column in the dtype of the background's, or failing that, without ``pd.NA``."""
    if known is not None and known.dtype == object:
        # An encoder tells None from NaN.
        missing = next(iter(known[known.isna()]), np.nan)
        return column if column.dtype == object else _as_objects(column, missing)
    if column.dtype.kind in "OU" and getattr(column.dtype, "na_value", None) is pd.NA:
        column = _as_objects(column, np.nan)
    return column if known is None else cast_like(column.to_frame(), known.to_frame()).iloc[:, 0]


def _as_objects(column: pd.Series, missing: object) -> pd.Series:
    return pd.Series(column.to_numpy(object, na_value=missing), dtype=object)
