"""Turn a table into floats the way that the model libraries do."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from sklshap._tables import Table, category_positions, get_column, is_frame, numeric_view
from sklshap._types import Model


def float_matrix(X: Table, dtype: DTypeLike, recode: Callable[[int, pd.Index], np.ndarray]) -> Any:
    """Return a private copy of ``X`` in ``dtype``.

    ``recode(position, categories)`` gives the model's code for each category of a column.
    """
    with np.errstate(over="ignore"):
        if not is_frame(X):
            return X.astype(dtype)
        matrix = numeric_view(X).astype(dtype)
    for j in category_positions(X):
        column = get_column(X, j).cat
        matrix[:, j] = np.append(recode(j, column.categories), np.nan)[column.codes]
    return matrix


def stored_values(matrix: Table) -> np.ndarray:
    """Return the cells of a dense or sparse matrix, to be changed in place."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.data


def plain_floats(X: Table) -> np.ndarray | None:
    """Return the array that scikit-learn would make of a pandas frame of floats; else None.

    It checks a frame column by column, which takes longer than transforming a wide one.
    """
    if not isinstance(X, pd.DataFrame) or X.columns.inferred_type != "string":
        return None
    is_plain = set(X.dtypes.tolist()) in ({np.dtype("f8")}, {np.dtype("f4")})
    return X.to_numpy() if is_plain else None


def without_names(model: Model, X: Table, cells: np.ndarray | None) -> tuple[Model, Table]:
    """Swap a frame for its ``cells``, and the model for one that takes them, if the names agree."""
    if cells is None or list(getattr(model, "feature_names_in_", ())) != X.columns.tolist():
        return model, X
    nameless = copy.copy(model)
    del nameless.feature_names_in_
    return nameless, cells
