"""Find the columns in which neighbouring rows are alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from sklshap._inference.observations import numeric_blocks
from sklshap._inference.shapes import MAX_LEVELS, smooth_basis, winsorize
from sklshap._inference.sort_keys import find_keys, has_runs, is_counter
from sklshap._tables import Table, categorical_mask, numeric_view, take_columns

_FALSE_ALARMS = 1e-3
_MIN_STRETCHES = 40
_MAX_COLUMNS, _MAX_KEYS = 256, 12


class Order(NamedTuple):
    """What the order of the rows shows."""

    serial_columns: tuple[int, ...] = ()
    """The columns in which neighbours are alike, more than sorting explains."""
    run_labels: tuple[int, ...] = ()
    """Among such rows, the sort keys that name runs of them: categories, or numbers with ties."""
    by_target: bool = False


def read_order(X: Table, target: np.ndarray) -> Order:
    """Look for likeness between neighbouring rows.

    Sorting independent rows by the target or by columns makes related columns alike too. So the
    curves in those keys are taken out first.
    """
    columns = np.arange(X.shape[1])
    if sparse.issparse(X):
        filled = np.bincount(X.indices, minlength=X.shape[1])
        X = take_columns(X, columns := np.argsort(-filled, kind="stable")[:_MAX_COLUMNS])
    if X.shape[0] < _MIN_STRETCHES:
        return Order()
    bar = -special.ndtri(_FALSE_ALARMS / (X.shape[1] * np.log(X.shape[0]) / np.log(4)))
    alike = np.flatnonzero(
        np.concatenate([_likeness(cells) > bar for _, cells in numeric_blocks(X)])
    )
    if not len(alike):
        return Order()
    X, columns = take_columns(X, alike), columns[alike]
    # The target is the last candidate for a key.
    kinds = np.r_[categorical_mask(X), len(pd.unique(target)) <= MAX_LEVELS]
    first = numeric_view(take_columns(X, np.arange(min(len(alike), _MAX_COLUMNS))))
    first = first.astype(float).clip(-1e300, 1e300)  # Two infinities have no difference.
    candidates = dict(enumerate(first.T)) | {len(alike): target}
    keys = find_keys(candidates, kinds)
    is_serial = ~np.isin(np.arange(len(alike)), keys)
    if keys:
        basis = np.vstack([smooth_basis(candidates[j], kinds[j]) for j in keys[-_MAX_KEYS:]])
        inverse = np.linalg.pinv(basis @ basis.T, hermitian=True)

        def stays_alike(cells: np.ndarray) -> np.ndarray:
            left = (cells := _filled(cells)) - basis.T @ (inverse @ (basis @ cells))
            # A column that the keys fix describes their groups of rows, which are then the units.
            is_fixed = np.square(left).sum(axis=0) < 1e-9 * np.square(cells).sum(axis=0)
            return is_fixed | (_likeness(left) > bar)

        is_serial &= np.concatenate([stays_alike(cells) for _, cells in numeric_blocks(X)])
        if not is_serial.any() and len(alike) not in keys and stays_alike(target[:, None])[0]:
            # A drifting target follows any count of the rows, by chance.
            is_serial[keys] = [
                np.diff(candidates[j]).all() and is_counter(candidates[j]) for j in keys
            ]
    if not is_serial.any():
        return Order()
    labels = [j for j in keys if j < len(alike) and (kinds[j] or has_runs(candidates[j]))]
    by_target = len(alike) in keys and bool(kinds[-1])
    return Order(tuple(columns[is_serial].tolist()), tuple(columns[labels].tolist()), by_target)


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
