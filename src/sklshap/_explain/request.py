"""Tell apart the model's columns, the cohorts and the target, and read them a batch at a time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklshap._models.responses import training_names
from sklshap._tables import (
    ColumnFinder,
    Table,
    column_names,
    get_column,
    take_columns,
    take_rows,
)

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer


def names_column(given: Any) -> bool:
    """Tell a column's name or position from the cells themselves."""
    return given is not None and not pd.api.types.is_list_like(given)


class Request:
    """A table in memory, with ``by`` and ``y``: each is a column of it, cells or None.

    Nothing is copied before a batch is asked for, since copies would grow with the rows.
    """

    def __init__(self, explainer: "Explainer", X: Table, by: Any = None, y: Any = None) -> None:
        self.n_rows, self._X = X.shape[0], X
        named = [ColumnFinder(X).one(key) for key in (y, by) if names_column(key)]
        self._spare = _spare_columns(explainer, X, named)
        if not (y is None or names_column(y)):
            y = np.asarray(y)
        self.labels, self.targets = _reader(X, by, "by", 1), _reader(X, y, "y", 2)

    def features(self, rows: slice) -> Table:
        """Return the columns that the model takes."""
        X = self._X if rows == slice(None) else take_rows(self._X, rows)
        return take_columns(X, np.delete(np.arange(X.shape[1]), self._spare)) if self._spare else X


def _spare_columns(explainer: "Explainer", X: Table, named: list[int]) -> list[int]:
    """Return those of the ``named`` positions that the model does not take."""
    if not named:
        return []
    own = column_names(X)
    known = column_names(explainer.background_) or training_names(explainer.model)
    named = list(dict.fromkeys(named))
    if own is not None and known is not None:
        named = [j for j in named if str(own[j]) not in map(str, known)]
    return named[: max(X.shape[1] - explainer.background_.shape[1], 0)]


def _reader(X: Table, given: Any, name: str, most_axes: int) -> Callable[[slice], Any]:
    if given is None:
        return lambda rows: None
    if names_column(given):
        finder = ColumnFinder(X)
        column = finder.one(given)
        return lambda rows: get_column(take_rows(X, rows), column).rename(finder.names[column])
    if hasattr(given, "dask"):
        given = given.compute()
    shape = getattr(given, "shape", None) or (len(given),)
    if shape[0] != X.shape[0] or len(shape) > most_axes:
        raise ValueError(
            f"{name} must name a column of X or hold one entry for each of its {X.shape[0]} rows, "
            f"but has shape {shape}."
        )
    if hasattr(given, "to_frame"):  # A pandas or polars Series, which keeps its categories' order.
        return lambda rows: get_column(take_rows(given.to_frame(), rows), 0).rename(given.name)
    return lambda rows: given[rows]
