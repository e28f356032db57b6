"""Take a tree model's outputs along a grid from the engine, instead of predicting each point."""

import copy
import weakref
from contextlib import suppress
from operator import is_
from typing import NamedTuple

import numpy as np
import pandas as pd

from sklshap._errors import NotApplicableError
from sklshap._explain.checked import rows_to_check
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._libraries.formula import Link, identity
from sklshap._models.wrappers import unwrap
from sklshap._tables import column_names, take_rows
from sklshap.inspection._what_if import Places, WhatIf, link_to

_FEWEST_PREDICTIONS = 5000
"""Fewer are made sooner than a model is read."""
_MOST_KEPT_NODES = 500_000


class _Reading(NamedTuple):
    final: weakref.ref
    """Nothing else here refers to the model, whose end takes the reading with it."""
    state: list[object]
    """The model's steps and attributes, which a fit replaces."""
    method: str
    solver: TreeSolver
    link: Link


_last: list[_Reading] = []
"""Reading a booster takes several times as long as a curve, and users go column by column.

Threads share a reading, which does not change, and take or replace the list's content in one step.
"""


def tree_curves(
    model: WhatIf, rows: np.ndarray, points: Places
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the outputs ``(rows, points, outputs)``, and those on the rows as they are.

    None unless the trees give the model's own output at every point, on a sample of the rows.
    """
    if len(rows) * _count(points) < _FEWEST_PREDICTIONS:
        return None
    steps, final = unwrap(model.estimator)
    state = [*steps, *getattr(final, "__dict__", {}).values()]
    for kept in _last.copy():
        is_same = len(kept.state) == len(state) and all(map(is_, kept.state, state))
        is_same &= kept.final() is final and kept.method == model.method
        if is_same and (found := _checked_curves(kept, model, rows, points)):
            return found
    if (link := link_to(final, model.method)) is None:
        return None
    with suppress(NotApplicableError):
        solver = TreeSolver(steps, copy.copy(final), model.table(rows, {}), None)
        reading = _Reading(
            weakref.ref(final, lambda _: _last.clear()), state, model.method, solver, link
        )
        if found := _checked_curves(reading, model, rows, points):
            _last[:] = [reading] if len(solver.ensemble.left) <= _MOST_KEPT_NODES else []
            return found
    return None


def _checked_curves(
    reading: _Reading, model: WhatIf, rows: np.ndarray, points: Places
) -> tuple[np.ndarray, np.ndarray] | None:
    X, n_points = model.table(rows, {}), _count(points)
    checked = rows_to_check(X)
    sample = np.arange(max(n_points, len(checked)))
    at_rows, at_points = checked[sample % len(checked)], sample % n_points
    mixes = model.table(rows[at_rows], {j: (g, at[at_points]) for j, (g, at) in points.items()})
    expected = model.outputs(mixes)  # First, so that the model rejects bad rows.

    is_swept = np.isin(np.arange(X.shape[1]), list(points))
    if (names := column_names(model.X)) != (in_training := column_names(X)):
        is_swept = is_swept[pd.Index(names).get_indexer(in_training)]
    try:
        raw = reading.solver.sweep(X, take_rows(mixes, slice(n_points)), is_swept)
    except NotApplicableError:
        return None
    curves = model.select(reading.link(raw.reshape(-1, raw.shape[2]))).reshape(*raw.shape[:2], -1)
    found = curves[1 + at_points, at_rows]
    slack = reading.solver.tolerance(np.abs(raw[1 + at_points, at_rows]).max())
    if reading.link is not identity:  # It may be steep, and the model's may have single precision.
        slack = (slack + 1e-6) * max(np.abs(expected).max(), 1)
    if found.shape != expected.shape or not np.abs(found - expected).max() <= slack:
        return None
    return curves[1:].swapaxes(0, 1), curves[0]


def _count(points: Places) -> int:
    return len(next(iter(points.values()))[1])
