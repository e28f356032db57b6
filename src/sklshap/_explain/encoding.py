"""Look through a Pipeline's preprocessing, where it treats each column on its own."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sklshap._errors import NotApplicableError
from sklshap._explain.ownership import owners_by_trial
from sklshap._libraries.transformers import MIXES_COLUMNS, trace_columns
from sklshap._models.wrappers import transform
from sklshap._tables import Table, as_table, cells_differ, column_names, numeric_view, stack_rows
from sklshap._types import Model


class Encoded(NamedTuple):
    """Rows as the final model gets them."""

    X: Table
    background: Table
    owners: np.ndarray
    """The player of each encoded column."""


def encode(steps: list[Model], X: Table, background: Table, players: np.ndarray) -> Encoded:
    """Transform each table on its own, or raise `NotApplicableError` if the steps mix columns."""
    if not steps:
        return Encoded(X, background, players)
    owners = _owners_by_structure(steps, X)
    top, bottom = transform_table(steps, X), transform_table(steps, background)
    if owners is None or owners.shape not in ((), top.shape[1:]):
        rows = stack_rows(X, background)
        encoded = transform_table(steps, rows)
        if not top.shape[1] == bottom.shape[1] == encoded.shape[1] or not _alike(
            encoded, stack_rows(top, bottom)
        ):
            raise NotApplicableError("its preprocessing of a row depends on the other rows")
        owners = owners_by_trial(partial(transform_table, steps), rows, encoded)
    if owners is None:
        raise NotApplicableError(MIXES_COLUMNS)
    # A constant column changes no prediction, so it does not matter who owns it.
    return Encoded(top, bottom, players[np.broadcast_to(owners, top.shape[1]).clip(0)])


def encode_alone(steps: list[Model], background: Table, players: np.ndarray) -> Encoded | None:
    """Encode a background for any rows to come; None if only a trial on those tells the owners."""
    if steps and _owners_by_structure(steps, background) is None:
        return None
    return encode(steps, background, background, players)


def column_owners(
    steps: list[Model], rows: Table, encoded: Table | None = None
) -> np.ndarray | None:
    """Return each encoded column's input column, or None if some have several on these rows.

    A constant column may get -1. Pass ``encoded`` if it is at hand.
    """
    try:
        owners = _owners_by_structure(steps, rows)
        if owners is not None and owners.ndim:
            return owners
        encoded = transform_table(steps, rows) if encoded is None else as_table(encoded)
    except NotApplicableError:
        return None
    if owners is not None:
        return np.full(encoded.shape[1], owners)
    return owners_by_trial(partial(transform_table, steps), rows, encoded)


def transform_table(steps: list[Model], X: Table) -> Table:
    """Transform rows, or raise `NotApplicableError` if the result is no table."""
    encoded = transform(steps, X)
    if len(getattr(encoded, "shape", ())) != 2:
        raise NotApplicableError("its preprocessing does not produce a table")
    return as_table(encoded)


def _owners_by_structure(steps: list[Model], X: Table) -> np.ndarray | None:
    return trace_columns(steps, np.arange(X.shape[1]), column_names(X))


def _alike(one: Table, other: Table) -> bool:
    """Tell whether two tables are the same, but for the rounding of single precision."""
    if not cells_differ(one, other).sum():
        return True
    if sparse.issparse(one):
        return abs(one - other).max() <= 1e-6 * abs(one).max()
    found, expected = np.split(numeric_view(stack_rows(one, other)), 2)
    return np.allclose(found, expected, rtol=1e-5, atol=1e-6, equal_nan=True)
