"""Dress an attribution as a `shap.Explanation`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sklshap._explain.algorithm import Attribution
from sklshap._models.outputs import output_names
from sklshap._tables import Players, Table, categorical_mask, numeric_view, take_columns, to_pandas
from sklshap._types import Model

if TYPE_CHECKING:
    import shap


def to_explanation(
    attribution: Attribution, X: Table, model: Model, players: Players
) -> "shap.Explanation":
    """Drop the output axis if there is one output, and name the classes if there are several."""
    import shap

    values, base, errors = attribution
    base_values = np.broadcast_to(base, (len(values), values.shape[-1])).copy()
    if values.shape[-1] == 1:
        values, base_values = values[..., 0], base_values[:, 0]
        errors = None if errors is None else errors[..., 0]
    data, display_data = _cells_for_plots(X, players)
    return shap.Explanation(
        values,
        base_values=base_values,
        data=data,
        display_data=display_data,
        feature_names=players.names,
        output_names=output_names(model, attribution.values.shape[-1]),
        error_std=errors,
    )


def _cells_for_plots(X: Table, players: Players) -> tuple[np.ndarray, Any]:
    """shap's plots place and colour by numbers, and show labels only if all are strings."""
    groups = np.flatnonzero(players.sizes > 1)
    X = take_columns(X, players.first_columns) if len(groups) else X
    numbers, categorical = numeric_view(X), np.flatnonzero(categorical_mask(X))
    if not len(categorical) + len(groups):
        return numbers, None
    numbers, shown = numbers.copy(), to_pandas(X).to_numpy(dtype=object, copy=True)
    for j in categorical:
        missing = np.isnan(numbers[:, j])
        numbers[missing, j] = numbers[~missing, j].max(initial=-1) + 1
        _, first, codes = np.unique(numbers[:, j], return_index=True, return_inverse=True)
        labels = ["(missing)" if missing[row] else str(shown[row, j]) for row in first]
        shown[:, j] = np.array(labels, dtype=object)[codes]
    numbers[:, groups] = np.nan  # A group has no one value.
    shown[:, groups] = [f"{size} columns" for size in players.sizes[groups]]
    from slicer import Obj

    # shap finds an object array's axes by inspecting every cell, so show it only one row.
    wrapped = Obj(shown[:1])
    wrapped.o = shown
    return numbers, wrapped
