"""Bring explained rows and background together, without changing what the model makes of either."""

import warnings
from collections.abc import Callable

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
    is_frame,
    storage,
    take_rows,
    unlike_columns,
)
from sklshap._types import Model

Predict = Callable[[Table], np.ndarray]


def lacks_names(model: Model, background: Table) -> bool:
    """Tell whether the background is an array, although the model was fitted on a frame."""
    names = training_names(model) if isinstance(background, np.ndarray) else None
    return names is not None and list(names) != list(map(str, range(len(names))))


def pair_tables(X: Table, background: Table, is_typed: bool) -> tuple[Table, Table]:
    """Return both as one kind of table, with the columns in the background's order.

    A background that has lost its names or dtypes takes those of the rows.
    """
    X = align_columns(X, column_names(background), background.shape[1])
    if sparse.issparse(X) or (is_frame(X) and not is_typed):
        return X, cast_like(convert_like(background, X), X)
    return convert_like(X, background), background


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
        with warnings.catch_warnings(action="ignore"):  # About column names, which we supply.
            expected = predict(take_rows(given, checked))
    except refusals:
        return  # The model takes only the converted rows, so there is no other reading.
    if not _agree(found, expected):
        kinds = [
            f"{type(T).__module__.partition('.')[0]} {type(T).__name__}" for T in (given, converted)
        ]
        raise ValueError(
            f"X is a {kinds[0]} and the background a {kinds[1]}, and the model reads the same "
            "rows differently in the two. Pass both as one kind of table, with the same dtypes."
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
