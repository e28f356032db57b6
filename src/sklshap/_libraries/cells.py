"""Turn a table into floats the way that the boosting libraries do."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from sklshap._tables import Table, category_positions, get_column, is_frame, numeric_view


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
