"""Choose the values of a feature at which to ask the model.

A grid is a Series in the feature's own dtype, so that the model gets the columns that it knows.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.inspection import partial_dependence

from sklshap._tables import as_numbers
from sklshap._types import Weights

MAX_GRID_POINTS = 10_000


def levels(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """Return the distinct values in order, a missing one last, and each row's place among them."""
    # NumPy would find the first rows by a stable sort, which takes several times as long.
    distinct, places = np.unique(as_numbers(column), return_inverse=True)
    first = np.full(len(distinct), len(places))
    np.minimum.at(first, places, np.arange(len(places)))
    return column.iloc[first].reset_index(drop=True), places


def present_values(column: pd.Series, name: str) -> pd.Series:
    """Return the finite cells of a numeric column."""
    present = column[np.isfinite(as_numbers(column))].infer_objects()
    if present.empty:
        raise ValueError(f"Column {name!r} has no values, only missing cells.")
    return present


def quantiles(present: pd.Series, shares: np.ndarray, weights: Weights = None) -> pd.Series:
    """Return the column's own values at the given shares, repeats included."""
    distinct, places = levels(present)
    chosen = np.quantile(places, shares, method="inverted_cdf", weights=weights)
    return distinct.iloc[chosen.astype(np.intp)].reset_index(drop=True)


def deciles(column: pd.Series, name: str, categorical: bool) -> np.ndarray:
    """Return the nine deciles of a numeric column."""
    if categorical:
        return np.empty(0)
    return as_array(quantiles(present_values(column, name), np.arange(1, 10) / 10))


def even_grid(present: pd.Series, size: int, percentiles: Sequence[float]) -> pd.Series:
    """Space values evenly between two percentiles, or take them all if there are fewer."""
    distinct, _ = levels(present)
    if len(distinct) < size:
        return distinct
    numbers = as_numbers(present)
    ends = _end_ranks(len(numbers), tuple(percentiles))
    low, high = np.interp(ends, np.arange(len(numbers)), np.sort(numbers))
    if low == high:  # Nearly every row holds one value, and the effect lies in the others.
        low, high = numbers.min(), numbers.max()
    points = np.linspace(low, high, size)
    if present.dtype.kind == "f":
        return pd.Series(points).astype(present.dtype)
    # Integers and times move to the nearest value that occurs.
    nearest = np.interp(points, as_numbers(distinct), np.arange(len(distinct))).round()
    return distinct.iloc[np.unique(nearest).astype(np.intp)].reset_index(drop=True)


@lru_cache
def _end_ranks(count: int, percentiles: tuple[float, ...]) -> np.ndarray:
    """Ask scikit-learn for the ends of its grid: its releases define a percentile differently."""
    # It is given ranks, because it refuses ends that are close on an absolute scale.
    ranks = np.arange(count, dtype=float)
    model = DummyRegressor().fit(ranks[:, None], ranks)
    ends = partial_dependence(
        model, ranks[:, None], [0], percentiles=percentiles, grid_resolution=2
    )
    return ends.grid_values[0]


def custom_grid(values: Any, column: pd.Series, name: str) -> pd.Series:
    """Return the user's values, in the column's dtype where that changes none of them."""
    if np.ndim(values) != 1 or not len(values):
        raise ValueError(f"custom_values for {name!r} must be a flat, non-empty sequence.")
    grid = pd.Series(list(values))
    if isinstance(column.dtype, pd.CategoricalDtype):
        unknown = grid[grid.notna() & ~grid.isin(column.cat.categories)]
        if len(unknown):
            raise ValueError(f"{unknown.tolist()} are not categories of {name!r}.")
    elif column.dtype.kind in "iub" and not grid.fillna(0).astype(column.dtype).eq(grid).all():
        return grid
    return grid.astype(column.dtype)


def as_array(grid: pd.Series) -> np.ndarray:
    """Return a grid as a plain array, with None for a missing value."""
    if grid.hasnans:
        return grid.astype(object).where(grid.notna(), None).to_numpy()
    return np.asarray(grid)
