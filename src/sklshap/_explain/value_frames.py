"""Lay SHAP values out as a frame."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from sklshap._explain.request import Request
from sklshap._models.outputs import output_names
from sklshap._tables import Players, Table, column_names, is_frame
from sklshap._types import Model

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer

BASE = "base_value"


def explain_as_frame(explainer: "Explainer", request: Request) -> Table:
    """Explain all rows in one call, so that sampled values too are those of ``explainer(X)``."""
    X = request.features(everything := slice(None))
    players = explainer.players(X)
    value_columns(players, X, None, 1)  # Refuses a clash of names before the work.
    (values, base, _), model, _ = explainer.audited(X, request.targets(everything))
    n_rows, n_players, n_outputs = values.shape
    cells = np.empty((n_outputs, n_players + 1, n_rows))  # Frames hold each column in one run.
    cells[:, :-1], cells[:, -1] = values.T, np.atleast_2d(base).T
    columns = value_columns(players, X, model, n_outputs)
    return frame_like(X, cells.reshape(-1, n_rows), columns)


def value_columns(players: Players, X: Table, model: Model, n_outputs: int) -> list[Hashable]:
    """Name the columns. With one output, a lone column keeps its label, string or not."""
    labels = column_names(X) or players.names
    own = {str(label): label for label in labels}
    columns: list[Hashable] = [*(own.get(name, name) for name in players.names), BASE]
    if n_outputs > 1:
        outputs = output_names(model, n_outputs) or range(n_outputs)
        columns = [f"{column}_{output}" for output in outputs for column in columns]
    if repeated := [column for column, count in Counter(columns).items() if count > 1]:
        raise ValueError(
            f"The frame would have two columns named {repeated[0]!r}. Give the column of X another "
            'name in the result, with feature_groups={"new name": [column]}.'
        )
    return columns


def frame_like(X: Table, cells: np.ndarray, columns: Sequence[Hashable]) -> Table:
    """Make a frame of the kind of ``X``, or of pandas, from ``(columns, rows)`` numbers."""
    if is_frame(X) and not isinstance(X, pd.DataFrame):
        named = dict(zip(map(str, columns), cells, strict=True))
        return nw.from_dict(named, backend=nw.from_native(X).implementation).to_native()
    index = X.index if is_frame(X) else None
    return pd.DataFrame(cells.T, index, pd.Index(columns, tupleize_cols=False), copy=False)
