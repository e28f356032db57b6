"""Measure what a selection's predictions lack of those from more columns."""

from typing import NamedTuple

import numpy as np

from sklshap._inference.observations import Observations
from sklshap._inference.scores import ScoreTest

_BOUND = 2.0
"""The standard errors that are added to an estimate to bound it."""


class Shortfall(NamedTuple):
    """Sizes are shares of the standard's gain over a constant."""

    residuals: np.ndarray
    extra_loss: float
    z: float
    """The evidence that what is lacking predicts the target."""
    most_signal: float
    """An upper bound on the signal in what is lacking.

    Dropped effects take their fitted noise with them, which hides their signal from `extra_loss`.
    A refit would put much of that noise back.
    """


class Standard:
    """The held-out predictions that a selection is to match."""

    def __init__(self, seen: Observations, eta: np.ndarray) -> None:
        self._seen, self._eta, loss = seen, eta, seen.loss
        self._loss, constant = loss.mean(eta), loss.mean(seen.predict(0 * eta).eta)
        self._gain = max(constant - self._loss, 0) + 1e-10 * abs(constant) + 1e-300
        self._errors = loss.residuals(eta)

    def shortfall(self, signal: np.ndarray) -> Shortfall:
        """Compare the predictions of a sum of effects with the standard."""
        seen, eta = self._seen, self._seen.predict(signal).eta
        test = ScoreTest(seen, residuals := seen.loss.residuals(eta), may_reverse=False)
        lacking = self._eta - eta
        direction, left, errors = test.prepare(np.array([lacking, residuals, self._errors]))[
            :, None
        ]
        z = test.z_scores(*test.moments(direction, left, errors, True))
        # If what is lacking were all signal, the loss would fall by half its slope along it.
        falls = (lacking * residuals).sum(axis=1, keepdims=True) / (2 * len(eta))
        sums = seen.cluster_sums((seen.centered(falls) * seen.weights[:, None])[None])
        most = seen.weighted_sum(falls).item() + _BOUND * np.linalg.norm(sums)
        extra = seen.loss.mean(eta) - self._loss
        return Shortfall(residuals, extra / self._gain, z.item(), most / self._gain)
