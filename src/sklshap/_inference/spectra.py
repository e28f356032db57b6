"""Filter ordered rows, so that a slow drift counts for the few observations that it is."""

import numpy as np
from scipy import fft, ndimage, optimize

from sklshap._inference.observations import Observations

_PEAK_WIDTH = 25


class Spectra:
    """Cosine transforms of ``(..., rows, outputs)`` in the order of the training table."""

    def __init__(self, positions: np.ndarray) -> None:
        self._order = positions.argsort(kind="stable")

    def _terms(self, values: np.ndarray) -> np.ndarray:
        return fft.dct(values[..., self._order, :], axis=-2, norm="ortho")

    def whitening(self, series: np.ndarray) -> np.ndarray:
        """Return the gain at each frequency that makes one series white."""
        return _whitening(self._terms(series))

    def whitening_given(self, series: np.ndarray, regressors: np.ndarray) -> np.ndarray:
        """Return the gains for what a regression leaves of each of several series."""
        slopes = (series * regressors).sum(axis=1) / (np.square(regressors).sum(axis=1) + 1e-300)
        terms = self._terms(series - slopes[:, None] * regressors)
        return np.array([_whitening(own) for own in terms])

    def filtered(self, values: np.ndarray, gains: np.ndarray) -> np.ndarray:
        in_order = fft.idct(self._terms(values) * gains, axis=-2, norm="ortho")
        values = np.empty_like(in_order)
        values[..., self._order, :] = in_order
        return values


def _whitening(terms: np.ndarray) -> np.ndarray:
    squares = terms[1:] ** 2
    power = (squares / (squares.mean(axis=0) + 1e-300)).mean(axis=1)
    # The spectrum is taken to fall with the frequency, which needs no bandwidth.
    spectrum = optimize.isotonic_regression(power, increasing=False).x
    # A season that the model misses leaves a peak.
    spectrum = np.maximum(spectrum, ndimage.uniform_filter1d(power, _PEAK_WIDTH))
    floor = max(np.median(spectrum), 1e-12)
    return np.r_[0, np.maximum(spectrum, floor) ** -0.5][:, None]


def target_ignores_steps(seen: Observations) -> bool:
    """Tell whether the target follows less than half of the prediction's steps from row to row."""
    if not seen.ordered:
        return False
    predicted, target = np.diff(_in_order(seen), axis=1)
    return bool(2 * (predicted * target).sum() < np.square(predicted).sum())


def order_follows_target(seen: Observations) -> bool:
    """Tell whether the target is also far smoother than the prediction.

    So it is in a table that is roughly sorted by the target. Whitening the errors would then leave
    only what the columns do not have in common with it.
    """
    if not target_ignores_steps(seen):
        return False
    both = _in_order(seen)
    steps, sizes = (np.square(each).sum(axis=(1, 2)) for each in (np.diff(both, axis=1), both))
    return bool(2 * steps[1] * sizes[0] < steps[0] * sizes[1])


def _in_order(seen: Observations) -> np.ndarray:
    """Return the prediction and the target, both on the scale of the residuals."""
    eta = seen.whole.eta
    predicted = seen.loss.curvature(eta).mean(axis=0) * eta
    both = seen.centered(np.array([predicted, predicted + seen.loss.residuals(eta)]))
    return both[:, seen.held_out.rows.argsort(kind="stable")]
