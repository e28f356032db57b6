"""Bring explained rows and background together, without changing what the model makes of either."""

import warnings
from collections.abc import Callable
from threading import Lock

import numpy as np
from scipy import sparse

from sklshap._explain.checked import rows_to_check
from sklshap._libraries import library_of
from sklshap._models.responses import training_names
from sklshap._tables import (
    Table,
    align_columns,
    cast_like,
    column_names,
    convert_like,
    feature_names,
    storage,
    take_rows,
    type_empty_columns,
    unlike_columns,
)
from sklshap._types import Model

Predict = Callable[[Table], np.ndarray]
_FILTERS = Lock()
"""Threads that put the warning filters back out of turn would leave all warnings ignored."""


def lacks_names(model: Model, X: Table) -> bool:
    """Tell whether ``X`` is an array, although the model was fitted on a frame."""
    names = training_names(model) if isinstance(X, np.ndarray) else None
    if names is None or len(names) != X.shape[1]:
        return False
    return list(names) != list(map(str, range(len(names))))


def pair_tables(model: Model, X: Table, background: Table, is_typed: bool) -> tuple[Table, Table]:
    """Return both as one kind of table, with the columns in the background's order.

    A background that has lost its names or dtypes follows the rows, unless they lack names that
    the model has.
    """
    X = align_columns(X, column_names(background), background.shape[1])
    if sparse.issparse(X) or not (is_typed or lacks_names(model, X)):
        return X, cast_like(convert_like(background, X), X)
    return type_empty_columns(convert_like(X, background), background), background


def check_conversion(predict: Predict, final: Model, given: Table, converted: Table) -> None:
    """Refuse rows that the model reads differently since they became the background's kind."""
    checked = rows_to_check(converted)
    found = predict(take_rows(converted, checked))
    refusals: tuple[type[Exception], ...] = (
        TypeError,
        LookupError,
        AttributeError,
        *library_of(final).fit_errors(),
    )
    try:
        with _FILTERS, warnings.catch_warnings(action="ignore"):  # About the names that we supply.
            expected = predict(take_rows(given, checked))
    except refusals:
        return  # The model takes only the converted rows, so there is no other reading.
    if not _agree(found, expected):
        raise ValueError(
            "Of X and the background, one is a frame and one an array, and the model reads the "
            "same rows differently in the two. Pass both in the form that it was fitted on."
        )


def check_stacking(predict: Predict, X: Table, background: Table, found: np.ndarray) -> None:
    """Refuse tables whose outputs changed to ``found`` when they were stacked to be mixed."""
    unlike = unlike_columns(X, background)
    if unlike and not _agree(found, np.vstack([predict(X), predict(background)])):
        names, own, other = feature_names(X), storage(X), storage(background)
        listed = "; ".join(f"{names[j]}: {own[j]!r} and {other[j]!r}" for j in unlike[:10])
        raise ValueError(
            "The model's output changes when X and the background are brought to common dtypes, "
            f"which mixing their cells needs. Give both the dtypes used in training ({listed})."
        )


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    """Allow for the rounding of single precision, and no more."""
    finite = np.nan_to_num(expected, posinf=0, neginf=0)
    slack = 1e-5 * np.ptp(finite)
    return np.allclose(found, expected, rtol=1e-6, atol=slack, equal_nan=True)
