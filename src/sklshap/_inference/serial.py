"""Find the columns in which neighbouring rows are alike."""

import numpy as np
import pandas as pd
from scipy import sparse, special

from sklshap._inference.observations import numeric_blocks
from sklshap._inference.shapes import smooth_basis, winsorize
from sklshap._tables import Table, categorical_mask, take_columns

_FALSE_ALARMS = 1e-3
_MIN_STRETCHES = 40
_MAX_SPARSE_COLUMNS = 256


def is_sorted(values: np.ndarray, categorical: bool) -> bool:
    """Tell whether a column is in order or, for categories, has one run of each."""
    steps = np.diff(values[~np.isnan(values)])
    if categorical:
        return 0 < int(np.count_nonzero(steps)) == len(pd.unique(values)) - 1 < len(values) / 2
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def find_serial_columns(X: Table, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns in which neighbouring rows are alike, more than sorting explains.

    Sorting independent rows by the target or by a column makes related columns alike too. So the
    curve in that key is taken out first. Also return the categorical keys.
    """
    columns = np.arange(X.shape[1])
    if sparse.issparse(X):
        filled = np.bincount(X.indices, minlength=X.shape[1])
        X = take_columns(X, columns := np.argsort(-filled, kind="stable")[:_MAX_SPARSE_COLUMNS])
    if X.shape[0] < _MIN_STRETCHES:
        return columns[:0], columns[:0]
    bar = -special.ndtri(_FALSE_ALARMS / (X.shape[1] * np.log(X.shape[0]) / np.log(4)))
    alike = np.flatnonzero(
        np.concatenate([_likeness(cells) > bar for _, cells in numeric_blocks(X)])
    )
    if not len(alike):
        return alike, alike
    X = take_columns(X, alike)
    kinds, keys = categorical_mask(X), dict[int, np.ndarray]()
    for batch, cells in numeric_blocks(X):
        keys |= {j: own for j, own in zip(batch, cells.T, strict=True) if is_sorted(own, kinds[j])}
    is_serial = ~np.isin(np.arange(len(alike)), list(keys))
    if is_sorted(target, False) or is_sorted(target, True):
        basis = smooth_basis(target, False)
    elif keys:
        finest = max(keys, key=lambda j: len(pd.unique(keys[j])))
        basis = smooth_basis(keys[finest], kinds[finest])
    else:
        return columns[alike], alike[:0]
    inverse = np.linalg.pinv(basis @ basis.T)
    for batch, cells in numeric_blocks(X):
        cells = _filled(cells)
        left = cells - basis.T @ (inverse @ (basis @ cells))
        # A column that the key fixes describes its groups of rows, which are then the units.
        is_fixed = np.square(left).sum(axis=0) < 1e-9 * np.square(cells).sum(axis=0)
        is_serial[batch] &= is_fixed | (_likeness(left) > bar)
    return columns[alike[is_serial]], columns[alike[[j for j in keys if kinds[j]]]]


def _filled(cells: np.ndarray) -> np.ndarray:
    """Center the columns, and put zero for what is missing."""
    finite = np.isfinite(cells)
    cells = np.where(finite, cells, 0)
    return (cells - cells.sum(axis=0) / np.maximum(finite.sum(axis=0), 1)) * finite


def _likeness(cells: np.ndarray) -> np.ndarray:
    """Return the largest z-score of a lag-one correlation, over means of 1, 4, 16, ... rows."""
    series, best = winsorize(np.ascontiguousarray(_filled(cells).T), axis=1), 0.0
    rounding = 1e-12 * np.square(series).sum(axis=1) + 1e-300
    while series.shape[1] >= _MIN_STRETCHES:
        series -= series.mean(axis=1, keepdims=True)
        products = series[:, 1:] * series[:, :-1]
        # Scaled by its own terms, so that two rare values which happen to meet prove nothing.
        best = np.maximum(
            best, products.sum(axis=1) / (np.linalg.norm(products, axis=1) + rounding)
        )
        series = series[:, : series.shape[1] // 4 * 4].reshape(len(series), -1, 4) @ np.ones(4)
    return np.asarray(best)
