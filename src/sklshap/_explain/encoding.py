"""Look through a Pipeline's preprocessing, where it treats each column on its own."""

from functools import partial
from typing import NamedTuple

import numpy as np

from sklshap._errors import NotApplicableError
from sklshap._explain.ownership import column_owners
from sklshap._models.wrappers import transform
from sklshap._tables import Table, as_table, stack_rows, take_rows
from sklshap._types import Model


class Encoded(NamedTuple):
    """Rows as the final model gets them."""

    X: Table
    background: Table
    owners: np.ndarray
    """The input column of each encoded one."""


def encode(steps: list[Model], X: Table, background: Table) -> Encoded:
    """Transform both tables, or raise `NotApplicableError` if the steps mix columns."""
    if not steps:
        return Encoded(X, background, np.arange(X.shape[1]))
    rows = stack_rows(X, background)
    apply = partial(transform_table, steps)
    encoded = apply(rows)
    owners = column_owners(apply, rows, encoded)
    if owners is None:
        raise NotApplicableError("its preprocessing combines several columns into one")
    top, bottom = slice(X.shape[0]), slice(X.shape[0], None)
    # A constant column changes no prediction, so it does not matter who owns it.
    return Encoded(take_rows(encoded, top), take_rows(encoded, bottom), owners.clip(0))


def keeps_columns_apart(steps: list[Model], rows: Table) -> bool:
    """Tell whether, on these rows, each encoded column comes from one input column."""
    return column_owners(partial(transform_table, steps), rows) is not None


def transform_table(steps: list[Model], X: Table) -> Table:
    """Transform rows, or raise `NotApplicableError` if the result is no table."""
    encoded = transform(steps, X)
    if len(getattr(encoded, "shape", ())) != 2:
        raise NotApplicableError("its preprocessing does not produce a table")
    return as_table(encoded)
