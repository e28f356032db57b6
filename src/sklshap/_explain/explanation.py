"""Dress an attribution as a `shap.Explanation`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sklshap._explain.algorithm import Attribution
from sklshap._models.outputs import output_names
from sklshap._tables import (
    Form,
    Players,
    Reading,
    Table,
    categorical_mask,
    numeric_view,
    take_columns,
    to_pandas,
)
from sklshap._types import Model

if TYPE_CHECKING:
    import shap

Shown = tuple[np.ndarray, Any]
"""The ``data`` and ``display_data`` of an explanation."""


def to_explanation(
    attribution: Attribution, X: Table, model: Model, players: Players
) -> "shap.Explanation":
    """Explain the rows ``X``, and name the classes of ``model`` if there are several."""
    X = take_columns(X, players.first_columns) if len(players) < X.shape[1] else X
    shown = _cells_for_plots(
        numeric_view(X),
        np.flatnonzero(categorical_mask(X)).tolist(),
        lambda: to_pandas(X).to_numpy(dtype=object, copy=True),
        players,
    )
    return dress(attribution, shown, players, output_names(model, attribution.values.shape[-1]))


def shown_in_form(form: Form, reading: Reading, players: Players) -> Shown:
    """Return what `to_explanation` shows of rows, given their ``reading``, which is used up."""
    numbers, cells = reading
    for j in form.positions:  # Number the categories that occur, as `numeric_view` does.
        column = numbers[:, j]
        column[:] = 0 * column + (np.unique(column).searchsorted(column) if len(column) > 1 else 0)
    labelled = form.labelled
    if len(players) < numbers.shape[1]:
        numbers, cells = numbers[:, players.first_columns], cells[:, players.first_columns]
        labelled = np.flatnonzero(np.isin(players.first_columns, labelled)).tolist()

    def objects() -> np.ndarray:
        return np.where(np.isnan(numbers), np.nan, cells.astype(object))

    return _cells_for_plots(numbers, labelled, objects, players)


def dress(
    attribution: Attribution, shown: Shown, players: Players, outputs: list[str] | str | None
) -> "shap.Explanation":
    """Drop the output axis if there is one output."""
    import shap

    values, base, errors = attribution
    base_values = base + np.zeros((len(values), values.shape[-1]))
    if values.shape[-1] == 1:
        values, base_values = values[..., 0], base_values[:, 0]
        errors = None if errors is None else errors[..., 0]
    return shap.Explanation(
        values,
        base_values=base_values,
        data=shown[0],
        display_data=shown[1],
        feature_names=players.names,
        output_names=outputs,
        error_std=errors,
    )


def _cells_for_plots(
    numbers: np.ndarray, labelled: list[int], objects: Callable[[], np.ndarray], players: Players
) -> Shown:
    """shap's plots place and colour by numbers, and show labels only if all are strings."""
    if not labelled and len(players) == len(players.of_column):
        return numbers, None
    numbers, shown = numbers.copy(), objects()
    if labelled:
        numbers[:, labelled], shown[:, labelled] = _labels(numbers[:, labelled], shown[:, labelled])
    if len(players) < len(players.of_column):
        groups = np.flatnonzero(players.sizes > 1)
        numbers[:, groups] = np.nan  # A group has no one value.
        shown[:, groups] = [f"{size} columns" for size in players.sizes[groups]]
    from slicer import Obj

    # shap finds an object array's axes by inspecting every cell, so show it only one.
    wrapped = Obj(shown[:1, :1])
    wrapped.o = shown
    return numbers, wrapped


def _labels(codes: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give missing cells a code of their own, and each code a string."""
    is_missing, counts = np.isnan(codes), np.fmax.reduce(codes, initial=-1) + 2
    codes = np.where(is_missing, counts - 1, codes)
    cells[is_missing] = "(missing)"
    keys = (codes + counts.cumsum() - counts).astype(np.intp)
    examples = np.empty(int(counts.sum()), dtype=object)
    examples[keys] = cells
    return codes, np.array(list(map(str, examples)), dtype=object)[keys]
