"""Functions of a column that owe nothing to the target."""

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline

from sklshap._inference.observations import Observations
from sklshap._tables.association import average_ranks

_MAX_KNOTS, _ROWS_PER_KNOT = 8, 50
MAX_LEVELS = 24
_MAX_COMPONENTS = 3


def winsorize(values: np.ndarray, axis: int) -> np.ndarray:
    """Center, and pull outliers in to three standard deviations so that few cannot drown many."""
    values = values - values.mean(axis, keepdims=True)
    for _ in range(2):
        bound = 3 * np.sqrt(np.square(values).mean(axis, keepdims=True))
        np.clip(values, -bound, bound, out=values)
        values -= values.mean(axis, keepdims=True)
    return values


def lines(seen: Observations, columns: np.ndarray) -> np.ndarray:
    """Return a line in each column, or the flag of its commonest category: ``(columns, rows)``."""
    line = winsorize(_cells(seen, columns).astype(float), axis=1)
    return _unit(seen, _with_flags(seen, columns, line, 0))


def line_and_parabola(seen: Observations, columns: np.ndarray) -> np.ndarray:
    """Return a line in each column and a parabola in its ranks: ``(2, columns, rows)``.

    Categories have no order, so theirs are the flags of the two commonest. The two are
    orthonormal, or zero where the column has too few values.
    """
    line, n_rows = lines(seen, columns), len(seen.weights)
    square = (average_ranks(_cells(seen, columns)) / n_rows - 0.5) ** 2
    square = _with_flags(seen, columns, square, 1)
    overlap = (square * line) @ seen.weights / n_rows
    return np.stack([line, _unit(seen, square - line * overlap[:, None])])


def _cells(seen: Observations, columns: np.ndarray) -> np.ndarray:
    return np.nan_to_num(np.ascontiguousarray(seen.cells[:, columns].T))


def _with_flags(
    seen: Observations, columns: np.ndarray, shapes: np.ndarray, place: int
) -> np.ndarray:
    """Give each column of categories the flag of the one at ``place`` in order of frequency."""
    for i in np.flatnonzero(seen.categorical[columns]):
        codes = pd.factorize(_cells(seen, columns[i]))[0]
        shapes[i] = codes == np.argsort(-np.bincount(codes, minlength=2), kind="stable")[place]
    return shapes


def _unit(seen: Observations, shapes: np.ndarray) -> np.ndarray:
    weights = seen.weights / len(seen.weights)
    shapes = shapes - (shapes @ weights)[:, None]
    spreads = np.sqrt(shapes**2 @ weights)
    return shapes / np.where(spreads > 1e-6, spreads, np.inf)[:, None]


def smooth_basis(
    cells: np.ndarray,
    categorical: bool,
    n_knots: int | None = None,
    degree: int = 1,
    n_levels: int = MAX_LEVELS,
) -> np.ndarray:
    """Return functions of one column, ``(functions, rows)``: its commonest levels, or a spline."""
    missing = np.isnan(cells)
    levels, codes, counts = np.unique(cells[~missing], return_inverse=True, return_counts=True)
    n_knots = n_knots or int(np.clip(len(cells) // _ROWS_PER_KNOT, 3, _MAX_KNOTS))
    if categorical or len(levels) <= min(3 * n_knots, n_levels):
        by_frequency = np.argsort(-counts, kind="stable").argsort()
        functions = by_frequency[codes] == np.arange(min(len(levels), n_levels))[:, None]
    else:
        knots = levels[np.linspace(0, len(levels) - 1, n_knots).astype(int)].astype(float)
        spline = BSpline(np.pad(knots, degree, "edge"), np.eye(n_knots + degree - 1), degree)
        functions = spline(cells[~missing]).T
    basis = np.zeros((len(functions) + missing.any(), len(cells)))
    basis[: len(functions), ~missing], basis[len(functions) :] = functions, missing
    return basis


def is_straight(seen: Observations, column: int) -> bool:
    """Tell whether each fold's model is linear in a column that it uses."""
    cells, total, linear = np.nan_to_num(seen.cells[:, column]).astype(float), 0.0, 0.0
    effect = seen.effect(column)
    for rows in seen.held_out.folds():
        x, y = cells[rows] - cells[rows].mean(), effect[rows] - effect[rows].mean(axis=0)
        total, linear = total + np.vdot(y, y), linear + np.sum((x @ y) ** 2) / (x @ x or 1)
    return linear > 0.9999 * total


def model_basis(seen: Observations, column: int, straight: bool) -> np.ndarray:
    """Return the functions of a column that the model could fit: only a line, if it is linear."""
    cells = seen.cells[:, column]
    if straight:
        return np.nan_to_num(cells[None]).astype(float)
    return smooth_basis(cells, seen.categorical[column])


def components(effect: np.ndarray) -> np.ndarray:
    """Return the leading directions of an effect's outputs, as ``(functions, rows)``."""
    axes = np.linalg.eigh(effect.T @ effect)[1][:, -_MAX_COMPONENTS:]
    return (effect @ axes).T / (effect.std() or 1)


def main_effect(seen: Observations, column: int) -> np.ndarray:
    """Return the part of a column's effect that is a smooth function of the column alone."""
    basis = smooth_basis(seen.cells[:, column], seen.categorical[column])
    effect = seen.effect(column)
    return seen.centered(basis.T @ np.linalg.lstsq(basis @ basis.T, basis @ effect)[0])
