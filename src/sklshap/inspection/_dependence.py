"""Partial dependence and individual conditional expectation."""

from collections.abc import Hashable, Mapping, Sequence
from math import prod
from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar, gen_batches

from sklshap._tables import ColumnFinder, Table, as_table, get_column
from sklshap._types import Columns, Model, Seed
from sklshap.inspection import _grid
from sklshap.inspection._grid import MAX_GRID_POINTS
from sklshap.inspection._inputs import find_categorical, limit_rows, read_weights
from sklshap.inspection._results import FeatureEffect
from sklshap.inspection._tree_curves import tree_curves
from sklshap.inspection._what_if import WhatIf

ROWS_AT_ONCE = 2_000_000


def partial_dependence(
    estimator: Model,
    X: Table,
    features: Columns,
    *,
    grid_resolution: int | None = None,
    percentiles: Sequence[float] = (0.05, 0.95),
    custom_values: Mapping[Hashable, ArrayLike] | None = None,
    categorical_features: Columns = None,
    response_method: str = "auto",
    sample_weight: ArrayLike | None = None,
    max_rows: int | None = 2000,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> FeatureEffect:
    """Compute the mean prediction when every row is given the same value of a feature.

    The values are those of :func:`sklearn.inspection.partial_dependence` with
    ``method="brute"``. Integer columns, missing labels and any data frame are accepted too.
    A tree model's values come from one walk of its trees, and not from a prediction for each point.

    Parameters
    ----------
    estimator : fitted estimator
        A regressor, classifier or Pipeline.
    X : array-like, sparse matrix or data frame
        The rows to average over.
    features : label, position or a pair of them
        One feature gives a curve with its ICE curves; two give a surface.
    grid_resolution : int, optional
        Points per numeric feature: 100 for one feature and 20 for two by default. Categorical
        features use every category. The whole grid may have 10,000 points.
    percentiles : pair of float, default=(0.05, 0.95)
        Where a numeric grid starts and ends.
    custom_values : dict, optional
        The grid to use for a feature.
    categorical_features : list, optional
        Numeric columns that hold category codes. Other dtypes speak for themselves.
    response_method : {"auto", "predict_proba", "decision_function", "predict", "raw"}
        The output to average. "auto" takes probabilities where there are any; "raw" is the
        output that :class:`sklshap.Explainer` explains.
    sample_weight : array-like of shape (n_rows,), optional
        Weights in the mean. Rows of weight zero are left out.
    max_rows : int or None, default=2000
        Rows are drawn at random above this number. The grid comes from all rows.
    n_jobs : int, optional
        Number of parallel jobs.
    random_state : int, Generator, RandomState or None
        Seeds the draw of rows.

    Returns
    -------
    FeatureEffect
    """
    X = as_table(X)
    finder = ColumnFinder(X)
    positions = finder.many(features)
    if len(positions) not in (1, 2) or len(set(positions)) < len(positions):
        raise ValueError(f"features must be one column or two different ones, not {features!r}.")
    if grid_resolution is None:
        grid_resolution = 100 if len(positions) == 1 else 20
    check_scalar(grid_resolution, "grid_resolution", Integral, min_val=2, max_val=MAX_GRID_POINTS)
    if np.shape(percentiles) != (2,) or not 0 <= percentiles[0] < percentiles[1] <= 1:
        raise ValueError(f"percentiles must be two rising shares in [0, 1], not {percentiles!r}.")
    custom = {finder.one(key): values for key, values in (custom_values or {}).items()}
    model = WhatIf(estimator, X, response_method, n_jobs)
    weights = read_weights(sample_weight, X)
    weighted = np.flatnonzero(weights)
    categorical = find_categorical(X, positions, categorical_features)

    grids, deciles = {}, []
    for j, has_categories in zip(positions, categorical, strict=True):
        column, name = get_column(X, j).iloc[weighted], finder.names[j]
        deciles.append(_grid.deciles(column, name, has_categories))
        if j in custom:
            grids[j] = _grid.custom_grid(custom[j], column, name)
        elif has_categories:
            grids[j] = _grid.levels(column)[0]
        else:
            present = _grid.present_values(column, name)
            grids[j] = _grid.even_grid(present, grid_resolution, percentiles)

    rows = limit_rows(weighted, max_rows, np.random.default_rng(random_state))
    average, individual, own = _sweep(model, rows, weights[rows], grids)
    return FeatureEffect(
        method="partial dependence",
        features=tuple(finder.names[j] for j in positions),
        grid_values=tuple(map(_grid.as_array, grids.values())),
        categorical=tuple(categorical),
        deciles=tuple(deciles),
        response=model.method,
        outputs=model.labels(len(average)),
        average=average,
        mean_response=np.average(own, axis=0, weights=weights[rows]),
        individual=individual,
        rows=rows,
    )


def _sweep(
    model: WhatIf, rows: np.ndarray, weights: np.ndarray, grids: dict[int, pd.Series]
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """Return each grid point's mean output, every row's for one feature, and the rows' own."""
    shape = tuple(map(len, grids.values()))
    if prod(shape) > MAX_GRID_POINTS:
        raise ValueError(
            f"The grid has {prod(shape)} points, and the limit is {MAX_GRID_POINTS}. "
            "Lower grid_resolution, or choose categories with custom_values."
        )
    places = np.indices(shape).reshape(len(shape), -1)
    means, curves, own = [], [], None
    for batch in gen_batches(prod(shape), max(ROWS_AT_ONCE // len(rows), 1)):
        points = {
            j: (grid, place[batch]) for (j, grid), place in zip(grids.items(), places, strict=True)
        }
        if found := tree_curves(model, rows, points):
            outputs, own = found
        else:
            # A row's variants lie together, so that trees take nearly the same paths in turn.
            n_points = batch.stop - batch.start
            cells = {j: (grid, np.tile(at, len(rows))) for j, (grid, at) in points.items()}
            outputs = model.at(rows.repeat(n_points), cells).reshape(len(rows), n_points, -1)
        means.append(np.einsum("r,rpk->pk", weights / weights.sum(), outputs))
        if len(grids) == 1:
            curves.append(outputs.transpose(2, 0, 1))
    average = np.concatenate(means).T.reshape(-1, *shape)
    return (
        average,
        np.dstack(curves) if curves else None,
        model.at(rows, {}) if own is None else own,
    )
