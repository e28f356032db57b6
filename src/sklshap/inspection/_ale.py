"""Accumulated local effects (Apley and Zhu, 2020)."""

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from sklshap._tables import ColumnFinder, Table, as_numbers, as_table, get_column, take_rows
from sklshap._types import Columns, Model, Seed
from sklshap.inspection import _grid
from sklshap.inspection._inputs import find_categorical, limit_rows, read_weights
from sklshap.inspection._results import FeatureEffect
from sklshap.inspection._what_if import WhatIf

PROFILE_COLUMNS = 200
PROFILE_LEVELS = 10


def accumulated_local_effects(
    estimator: Model,
    X: Table,
    features: Columns,
    *,
    grid_resolution: int = 20,
    categorical_features: Columns = None,
    response_method: str = "auto",
    sample_weight: ArrayLike | None = None,
    max_rows: int | None = 10_000,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> FeatureEffect:
    """Add up how the prediction changes when rows move a small step along a feature.

    A row moves only across the interval that it lies in, so the model is not asked about the
    impossible rows that partial dependence makes out of correlated columns. A row of a
    categorical feature moves to the neighbouring categories: those next to it in an ordered
    dtype, and otherwise those whose rows are most like it in the other columns.

    Parameters
    ----------
    estimator : fitted estimator
        A regressor, classifier or Pipeline.
    X : array-like, sparse matrix or data frame
        The rows to move. Those that lack a numeric feature are left out.
    features : label or position
        One feature.
    grid_resolution : int, default=20
        Number of intervals of a numeric feature, each with about as many rows.
    categorical_features, response_method, sample_weight, n_jobs, random_state
        As in `partial_dependence`.
    max_rows : int or None, default=10_000
        Rows are drawn at random above this number; every category keeps at least one.

    Returns
    -------
    FeatureEffect
        Its ``average`` has mean zero over the rows.
    """
    X = as_table(X)
    finder = ColumnFinder(X)
    positions = finder.many(features)
    if len(positions) != 1:
        raise ValueError(f"Accumulated local effects take one feature, not {features!r}.")
    check_scalar(grid_resolution, "grid_resolution", Integral, min_val=1)
    model = WhatIf(estimator, X, response_method, n_jobs)
    weights = read_weights(sample_weight, X)
    [j], [categorical] = positions, find_categorical(X, positions, categorical_features)
    name = finder.names[j]
    usable = get_column(X, j)[weights > 0]
    if not categorical:
        usable = _grid.present_values(usable, name)
    rows = limit_rows(usable.index.to_numpy(), max_rows, np.random.default_rng(random_state))
    if categorical:
        rows, weights = _with_every_category(usable, rows, weights, name)
    else:
        weights = weights[rows]
    column = usable.loc[rows]

    grid, places = _grid.levels(column)
    order = np.arange(len(grid))
    if not categorical and len(grid) > grid_resolution + 1:
        shares = np.linspace(0, 1, grid_resolution + 1)
        grid = _edges(column, shares, weights)
        order = np.arange(len(grid))
        places = np.interp(as_numbers(column), as_numbers(grid), order)
    elif categorical and not getattr(column.dtype, "ordered", False):
        order = _order_by_likeness(take_rows(X, rows), j, places, weights, categorical_features)
        places = order.argsort()[places]

    mean_response = np.average(model.at(rows, {}), axis=0, weights=weights)
    effects = np.zeros((len(mean_response), len(grid)))
    if len(grid) > 1:
        effects[:, order] = _accumulate(model, rows, weights, j, grid.iloc[order], places)
    return FeatureEffect(
        method="accumulated local effects",
        features=(name,),
        grid_values=(_grid.as_array(grid),),
        categorical=(categorical,),
        deciles=(_grid.deciles(column, name, categorical),),
        response=model.method,
        outputs=model.labels(len(effects)),
        average=effects,
        mean_response=mean_response,
        individual=None,
        rows=rows,
    )


def _with_every_category(
    column: pd.Series, rows: np.ndarray, weights: np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Add a row of each category that the draw missed, and weigh each category as in ``column``."""
    grid, places = _grid.levels(column)
    if len(grid) > _grid.MAX_GRID_POINTS:
        raise ValueError(
            f"Column {name!r} has {len(grid)} categories, and the limit is {_grid.MAX_GRID_POINTS}."
        )
    everything, drawn = column.index.to_numpy(), column.index.isin(rows)
    missed = np.bincount(places, drawn) == 0
    drawn[np.unique(places, return_index=True)[1][missed]] = True
    weights = weights[everything]
    scale = np.bincount(places, weights) / np.bincount(places, weights * drawn)
    return everything[drawn], (weights * scale[places])[drawn]


def _edges(column: pd.Series, shares: np.ndarray, weights: np.ndarray) -> pd.Series:
    """Cut at quantiles, counting a value that many rows share as one interval's worth."""
    distinct, places = _grid.levels(column)
    mass = np.bincount(places, weights)
    # Without the cap, a column that is mostly zero would get one interval for all the rest.
    for _ in range(len(shares)):
        mass = np.minimum(mass, mass.sum() * shares[1])
    return _grid.quantiles(distinct, shares, mass).drop_duplicates()


def _accumulate(
    model: WhatIf,
    rows: np.ndarray,
    weights: np.ndarray,
    position: int,
    grid: pd.Series,
    places: np.ndarray,
) -> np.ndarray:
    """Return the centred effects, given each row's (fractional) place on the grid."""
    # A row on a grid point belongs to the intervals on both sides of it.
    below, above = np.ceil(places).astype(np.intp) - 1, np.floor(places).astype(np.intp)
    down, up = below >= 0, (above > below) & (above < len(grid) - 1)
    moved = np.concatenate([np.flatnonzero(down), np.flatnonzero(up)])
    interval = np.concatenate([below[down], above[up]])
    start, end = (model.at(rows[moved], {position: (grid, interval + k)}) for k in (0, 1))

    steps = [np.bincount(interval, change * weights[moved]) for change in (end - start).T]
    effects = np.cumsum(steps / np.bincount(interval, weights[moved]), axis=1)
    effects = np.pad(effects, ((0, 0), (1, 0)))
    at_rows = [np.interp(places, np.arange(len(grid)), curve) for curve in effects]
    return effects - np.average(at_rows, axis=1, weights=weights)[:, None]


def _order_by_likeness(
    X: Table, position: int, places: np.ndarray, weights: np.ndarray, declared: Columns
) -> np.ndarray:
    """Order categories along the main axis on which their rows differ in the other columns."""
    others = np.delete(np.arange(X.shape[1]), position)[:PROFILE_COLUMNS]
    mass = np.bincount(places, weights)
    profile = [np.zeros(len(mass))]
    for j, has_categories in zip(others, find_categorical(X, others, declared), strict=True):
        numbers = pd.Series(as_numbers(get_column(X, j)))
        if has_categories:
            traits = [numbers == code for code in numbers.value_counts().index[:PROFILE_LEVELS]]
        else:
            traits = [numbers.rank(pct=True).fillna(0.5)]
        profile += [np.bincount(places, trait * weights) / mass for trait in traits]
    centred = np.transpose(profile) - np.mean(profile, axis=1)
    axis = np.linalg.svd(centred, full_matrices=False).U[:, 0]
    return np.argsort(axis.round(10), kind="stable")
