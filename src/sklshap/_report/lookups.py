"""Predict the target from one column by looking up the mean of like rows. No model is fitted."""

import numpy as np
import pandas as pd
from scipy import sparse, stats

_BIN_COUNTS = (3, 8, 24, 72, 216)
_ROWS_PER_BIN = 4


def quantile_bins(cells: np.ndarray, count: int) -> np.ndarray:
    """Number up to ``count`` bins of like size from 0, with equal cells together. Missing is -1."""
    bins, present = np.full(len(cells), -1), ~np.isnan(cells)
    _, level, sizes = np.unique(cells[present], return_inverse=True, return_counts=True)
    # A value as common as a bin, such as zero, gets one of its own and leaves the rest to others.
    is_common = sizes * count >= present.sum()
    sizes = np.minimum(sizes, present.sum() / count)
    middles = (sizes.cumsum() - sizes / 2) * count // sizes.sum()
    starts = (np.diff(middles, prepend=-1) > 0) | is_common | np.roll(is_common, 1)
    bins[present] = (starts.cumsum() - 1)[level]
    return bins


def target_views(y: np.ndarray, are_classes: bool) -> list[np.ndarray]:
    """Return each target as matrices to predict: its class flags, or its values and its ranks."""
    if are_classes:
        return [labels[:, None] == np.unique(labels) for labels in y.T]
    return [view[:, None] for values in y.T for view in (values, stats.rankdata(values))]


def squared_error(residuals: np.ndarray, weights: np.ndarray) -> float:
    return float((weights @ np.square(residuals)).sum())


class Lookup:
    """One column, cut into bins of several widths. A row's own unit is left out of its bin."""

    def __init__(
        self, cells: np.ndarray, categorical: bool, units: np.ndarray, weights: np.ndarray
    ) -> None:
        levels = pd.factorize(cells, use_na_sentinel=False)[0]
        most = len(cells) // _ROWS_PER_BIN
        # Ordered labels and numeric codes both occur, so each column is read in both ways.
        cuts = [1 + quantile_bins(cells, k) for k in _BIN_COUNTS if k <= min(most, levels.max())]
        if categorical or levels.max() < most or not cuts:
            cuts.append(levels)
        self._weights, self._cuts = weights, []
        for bins in cuts:
            own = pd.factorize(bins * len(units) + units)[0]
            self._cuts.append([(codes, _adder(codes, weights)) for codes in (bins, own)])
        self.is_filled = levels != np.bincount(levels).argmax()
        """The rows without the commonest value, which is often a gap or a placeholder."""

    def residuals(self, target: np.ndarray, max_bins: float = np.inf) -> np.ndarray:
        """Return what the best cut into at most ``max_bins`` leaves of a centred target."""
        terms = np.c_[np.ones(len(target)), target]
        found = [target]
        for (bins, by_bin), (own, by_own) in self._cuts:
            if by_bin.shape[0] > max_bins:
                continue
            others = (by_bin @ terms)[bins] - (by_own @ terms)[own]
            found.append(target - others[:, 1:] / (others[:, :1] + 0.1))  # Empty bins predict 0.
        return min(found, key=lambda left: squared_error(left, self._weights))


def _adder(codes: np.ndarray, weights: np.ndarray) -> sparse.csc_array:
    return sparse.csc_array((weights, codes, np.arange(len(codes) + 1)))
