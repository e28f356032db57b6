"""Dress the out-of-fold values as a `shap.Explanation`."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from sklshap._explain.algorithm import Attribution
from sklshap._explain.explanation import to_explanation
from sklshap._models.wrappers import unwrap
from sklshap._probing.cells import player_cells
from sklshap._probing.result import FitResult
from sklshap._tables import Players, Table, take_rows
from sklshap._types import Model

if TYPE_CHECKING:
    import shap


def held_out_explanation(result: FitResult, X: Table, model: Model) -> "shap.Explanation":
    """Explain each held-out row once, by the mean over the folds that held it out."""
    _check_same_rows(result, X)
    held_out, n_players = result.observations.held_out, result.observations.n_columns
    rows, place, counts = np.unique(held_out.rows, return_inverse=True, return_counts=True)
    mean = sparse.csr_array((1 / counts[place], (place, np.arange(len(place)))))
    values = mean @ held_out.values.reshape(len(place), -1)
    values = values.reshape(len(rows), *held_out.values.shape[1:])
    # The first stored format has the probes' values after those of the columns.
    base = mean @ held_out.base + values[:, n_players:].sum(axis=1)
    attribution = Attribution(values[:, :n_players], base[0])
    explanation = to_explanation(attribution, take_rows(X, rows), unwrap(model)[1], _shown(result))
    explanation.base_values = base.reshape(explanation.base_values.shape)
    return explanation


def _check_same_rows(result: FitResult, X: Table) -> None:
    seen = result.observations
    if seen.held_out.rows.max() < X.shape[0]:
        rows = take_rows(X, seen.held_out.rows)
        cells = player_cells(rows, result.groups, seen.held_out.players)[0]
        if np.allclose(cells, seen.cells[:, : cells.shape[1]], atol=1e-4, equal_nan=True):
            return
    raise ValueError(
        "X is not the table that was given to fit, with its rows in the same order. To explain "
        "other rows, use explain."
    )


def _shown(result: FitResult) -> Players:
    """Return the groups, with each pool of weak ones as a player."""
    places, groups = result.observations.players, result.groups
    first, sizes = np.unique(places, return_index=True, return_counts=True)[1:]
    names = [
        groups.names[k] if size == 1 else f"{groups.names[k]} and {size - 1:,} more"
        for k, size in zip(first, sizes, strict=True)
    ]
    return Players(places[groups.of_column], names)
