"""Recognise a table and its column names."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

Table: TypeAlias = Any
"""A 2-D array, a CSR matrix, or a pandas, polars or Arrow frame. They share no checkable type."""


def is_frame(X: Table) -> bool:
    """Tell whether ``X`` is a data frame of any library."""
    if isinstance(X, np.ndarray):  # narwhals would ask each of its plugins.
        return False
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def as_table(X: Table, name: str = "X") -> Table:
    """Validate ``X``, leaving its cells for the model to judge."""
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError(f"{name} is a lazy frame. Call .collect() on it first.")
    if nw.dependencies.is_dask_dataframe(X):
        raise TypeError(
            f"{name} is a Dask frame. Call .compute() on it, or on a sample of it, first. "
            "Explainer.to_frame and Explainer.importances take the rows to explain as they are."
        )
    if type(X).__module__.startswith("pyspark."):
        raise TypeError(
            f"{name} is a Spark frame. Call .toPandas() on a sample of it, or call "
            "Explainer.to_frame in mapInPandas."
        )
    if type(X).__name__ in ("DMatrix", "QuantileDMatrix", "Dataset", "Pool"):
        raise TypeError(f"{name} is a {type(X).__name__}. Pass the table that it was made from.")
    if isinstance(X, Mapping | pd.Series) and not sparse.issparse(X):
        raise ValueError(
            f"{name} must be a 2-dimensional table, not a {type(X).__name__}. Pass one row as "
            "X.iloc[[i]] or pd.DataFrame([record])."
        )
    if not is_frame(X):
        if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
            return X  # As `check_array` would, after longer than it takes to explain a row.
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, dtype=object)  # Keeps the numbers among the strings as numbers.
        if isinstance(X, np.ndarray) and not X.dtype.isnative:
            X = X.astype(X.dtype.newbyteorder("="))
        return check_array(
            X, dtype=None, accept_sparse="csr", ensure_all_finite=False, input_name=name
        )
    if 0 in X.shape:
        raise ValueError(f"{name} has no {'columns' if X.shape[0] else 'rows'}: shape {X.shape}.")
    repeated = [label for label, count in Counter(column_names(X)).items() if count > 1]
    if repeated:
        raise ValueError(f"{name} has duplicate column names: {repeated}.")
    schema = {} if isinstance(X, pd.DataFrame) else nw.from_native(X).schema
    if nested := {label: dtype for label, dtype in schema.items() if dtype.is_nested()}:
        raise TypeError(
            f"{name} has columns with several values in a cell: {nested}. Give each value a "
            "column of its own first, for example with unnest."
        )
    return X


def copy_table(X: Table) -> Table:
    """Return a copy that later changes to ``X`` do not reach."""
    if isinstance(X, pd.DataFrame) or is_plain(X):
        return X.copy()
    return nw.from_native(X).clone().to_native()


def column_names(X: Table) -> list[Hashable] | None:
    """Return a frame's column labels as they are, or None for other tables."""
    if isinstance(X, pd.DataFrame):
        return X.columns.tolist()
    return nw.from_native(X).columns if is_frame(X) else None


def feature_names(X: Table) -> list[str]:
    """Return a string for each column: its label, or ``x0``, ``x1``, ... without one."""
    names = column_names(X)
    return [f"x{j}" for j in range(X.shape[1])] if names is None else list(map(str, names))


def align_columns(
    X: Table, names: Sequence[Hashable] | None, n_columns: int, name: str = "X"
) -> Table:
    """Put the columns of ``X`` in the order of ``names``, or say how they differ."""
    own = column_names(X)
    if names is None or own is None:
        if X.shape[1] != n_columns:
            raise ValueError(f"{name} has {X.shape[1]} columns, but {n_columns} are expected.")
        return X
    if own == list(names):
        return X
    present, expected = set(own), set(names)
    if present != expected:
        raise ValueError(
            f"{name} does not have the expected columns. "
            f"Missing: {[label for label in names if label not in present]}. "
            f"Unexpected: {[label for label in own if label not in expected]}."
        )
    if isinstance(X, pd.DataFrame):
        return X.loc[:, list(names)]
    return nw.from_native(X).select(names).to_native()


def is_plain(X: Table) -> bool:
    """Tell whether ``X`` is an array or a sparse matrix."""
    return isinstance(X, np.ndarray) or sparse.issparse(X)
