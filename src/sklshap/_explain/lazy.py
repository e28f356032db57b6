"""Plan the result for a lazy frame from its schema, before any of its rows are read."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklshap._explain.intake import pair_tables
from sklshap._explain.request import Request
from sklshap._explain.value_frames import frame_like, value_columns
from sklshap._models.responses import in_training_order
from sklshap._tables import Players, Table, column_names, take_rows

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer


def empty_values(explainer: "Explainer", request: Request) -> Table:
    """Return the frame of values for a request without rows."""
    X = request.features(slice(None))
    players, model, n_outputs = rehearse(explainer, request)
    columns = value_columns(players, X, model, n_outputs)
    return frame_like(X, np.empty((len(columns), 0)), columns)


def rehearse(explainer: "Explainer", request: Request) -> tuple[Players, Any, int]:
    """Explain a background row in the place of absent ones, so that mistakes show at once.

    Returns the players, the model that names the outputs, and their number.
    """
    X, y = request.features(slice(None)), request.targets(slice(None))
    ordered = in_training_order(explainer.model, X)
    first = take_rows(explainer.background_, slice(1))
    row = pair_tables(explainer.model, ordered, first, explainer.is_typed)[1]
    players = explainer.players(pd.DataFrame(0, [0], pd.Index(column_names(X))))
    if explainer.output == "loss" and y is not None:
        return players, None, 1
    attribution, model, _ = explainer.audited(row, y)
    return players, model, attribution.values.shape[2]
