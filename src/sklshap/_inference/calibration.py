"""Give a sum of effects the gain and the intercept that suit a loss."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from sklshap._inference.losses import CrossEntropy, Loss

_MAX_LOGIT_SPREAD = 10


class Calibrated(NamedTuple):
    gain: float
    eta: np.ndarray


def calibrate(
    loss: Loss, signal: np.ndarray, offsets: np.ndarray, outputs: np.ndarray
) -> Calibrated:
    """Fit ``offsets + intercept + gain * signal``, in the units of the model's own ``outputs``.

    This turns any margin into a probability, and undoes class weights and overconfidence.
    """
    weights = loss.weights / loss.weights.sum()
    signal = signal - weights @ signal
    power = weights @ (signal**2).mean(axis=1)
    if loss.name in ("squared", "unknown"):
        left = loss.targets - offsets
        gain = max(weights @ (left * signal).mean(axis=1), 0.0) / (power or 1)
        return Calibrated(gain, offsets + weights @ left + gain * signal)

    # The search runs on numbers near one. A classifier's margin may have any scale.
    most_gain, unit, spreads = None, 1.0, np.where(np.ptp(outputs, 0) > 0, outputs.std(axis=0), 1)
    if isinstance(loss, CrossEntropy):
        # Separable classes would send the gain to infinity, and every residual to zero.
        most_gain, unit, spreads = _MAX_LOGIT_SPREAD, 1 / (np.sqrt(power) or 1), spreads**0
    start = loss.start(weights @ (outputs + offsets)) - weights @ offsets

    def output(point: np.ndarray) -> np.ndarray:
        return offsets + start + spreads * point[1:] + unit * point[0] * signal

    first = np.r_[0.8, np.zeros(len(spreads))]
    scale = weights @ np.abs(loss.residuals(output(first))) @ spreads or 1.0

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        pull = weights[:, None] * loss.residuals(eta := output(point))
        gradient = -np.r_[unit * np.vdot(pull, signal), spreads * pull.sum(axis=0)]
        return float(loss.mean(eta)) / scale, gradient / scale

    bounds = [(0, most_gain)] + [(None, None)] * len(spreads)
    options = {"gtol": 1e-4, "maxfun": 60}
    point = optimize.minimize(objective, first, jac=True, bounds=bounds, options=options).x
    return Calibrated(unit * point[0], output(point))
