"""Read the arguments that the inspection functions share."""

from collections.abc import Iterable
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_scalar

from sklshap._models.training import check_weights
from sklshap._models.wrappers import Wrapper, inner_model
from sklshap._tables import (
    ColumnFinder,
    Table,
    get_column,
    is_categorical,
)
from sklshap._types import Columns, Model

CELLS_PER_CALL = 1_000_000


def bare_model(estimator: Model) -> Model:
    """Return the model inside one of sklshap's estimators, fitted if that is."""
    return inner_model(estimator) if isinstance(estimator, Wrapper) else estimator


def find_categorical(X: Table, positions: Iterable[int], declared: Columns) -> list[bool]:
    """Tell for each position whether its dtype or the user makes the column categorical."""
    named = set() if declared is None else set(ColumnFinder(X).many(declared))
    return [j in named or is_categorical(get_column(X, j)) for j in positions]


def read_weights(sample_weight: ArrayLike | None, X: Table) -> np.ndarray:
    """Return a valid weight for every row."""
    weights = check_weights(sample_weight, X)
    return np.ones(X.shape[0]) if weights is None else weights


def limit_rows(rows: np.ndarray, max_rows: int | None, rng: np.random.Generator) -> np.ndarray:
    """Draw at most ``max_rows`` of the row positions, keeping their order."""
    if max_rows is None or len(rows) <= check_scalar(max_rows, "max_rows", Integral, min_val=1):
        return rows
    return rows[np.sort(rng.choice(len(rows), max_rows, replace=False))]


def rows_per_call(X: Table) -> int:
    """Return how many rows like those of ``X`` to give a model at once."""
    width = X.nnz // X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]
    return max(CELLS_PER_CALL // width, 1)
