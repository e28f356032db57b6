"""Read a few rows of plain numbers and known categories, without a frame library's overhead."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from sklshap._tables.columns import category_positions, get_column
from sklshap._tables.kinds import Table

_NUMBER, _FLAG = "number", "flag"
_NUMPY_KINDS = {
    **{np.dtype(code): _NUMBER for code in np.typecodes["AllInteger"] + "fd"},
    np.dtype(bool): _FLAG,
}
_POLARS_KINDS = {
    **{f"{sign}Int{bits}": _NUMBER for sign in ("", "U") for bits in (8, 16, 32, 64)},
    "Float32": _NUMBER,
    "Float64": _NUMBER,
    "Boolean": _FLAG,
}


class Reading(NamedTuple):
    """Rows of a `Form`."""

    numbers: np.ndarray
    """Floats, with each category's position in its dtype."""
    cells: np.ndarray
    """As they are, if some are labels."""


@dataclass(frozen=True, eq=False)
class Form:
    """The columns of a table, each of numbers, booleans or a fixed list of categories."""

    names: list[Hashable] | None
    kinds: list[Any]
    """For categories, their dtype."""
    positions: dict[int, dict[Hashable, int]]
    """For each column of categories, the position of each in its dtype."""

    def read(self, X: Table, most_rows: int) -> Reading | None:
        """Return the cells of a few rows, or None if they have another form."""
        if (kinds := _kinds(X)) is None or len(kinds) != len(self.kinds):
            return None
        if not 0 < len(X) <= most_rows or not all(map(_is_same, kinds, self.kinds)):
            return None
        if not isinstance(X, np.ndarray) and _names(X) != self.names:
            return None
        numbers = (cells := _cells(X, object if self.labelled else float)).copy()
        for j, known in self.positions.items():
            numbers[:, j] = [known.get(label, np.nan) for label in cells[:, j]]
        return Reading(numbers.astype(float, copy=False), cells)

    @cached_property
    def labelled(self) -> list[int]:
        """The columns of categories or booleans."""
        return [j for j, kind in enumerate(self.kinds) if kind is not _NUMBER]

    @cached_property
    def flags(self) -> list[int]:
        """The columns of booleans."""
        return [j for j in self.labelled if j not in self.positions]


def form_of(X: Table, names: list[Hashable] | None) -> Form | None:
    """Return the form of a table, if it has one. An array gets ``names``."""
    if (kinds := _kinds(X)) is None or any(kind is None for kind in kinds):
        return None
    labels = {j: get_column(X, j).cat.categories for j in category_positions(X)}
    positions = {j: {label: k for k, label in enumerate(own)} for j, own in labels.items()}
    return Form(names if isinstance(X, np.ndarray) else _names(X), kinds, positions)


def _cells(X: Table, dtype: type) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        return X.to_numpy(dtype)
    return np.asarray(X if isinstance(X, np.ndarray) else X.rows(), dtype)


def _names(X: Table) -> list[Hashable]:
    return X.columns.tolist() if isinstance(X, pd.DataFrame) else X.columns


def _kinds(X: Table) -> list[Any] | None:
    if type(X) is np.ndarray:  # Some libraries round an array of integers, but no such column.
        is_floats = X.ndim == 2 and X.dtype in (np.float64, np.float32)
        return [_NUMBER] * X.shape[1] if is_floats else None
    if isinstance(X, pd.DataFrame):
        return [
            dtype if type(dtype) is pd.CategoricalDtype else _NUMPY_KINDS.get(dtype)
            for dtype in X.dtypes.tolist()
        ]
    if nw.dependencies.is_polars_dataframe(X):
        named = ((type(dtype).__name__, dtype) for dtype in X.dtypes)
        return [dtype if name == "Enum" else _POLARS_KINDS.get(name) for name, dtype in named]
    return None


def _is_same(kind: Any, other: Any) -> bool:
    if kind is other or isinstance(kind, str) or type(kind) is not type(other):
        return kind is other
    if type(kind) is pd.CategoricalDtype:  # Its own comparison ignores the order.
        return kind.ordered == other.ordered and kind.categories.identical(other.categories)
    return kind == other
