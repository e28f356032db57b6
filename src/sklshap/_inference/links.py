"""Relate a model's raw output to its target."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special


@dataclass(frozen=True)
class Link:
    """A canonical link: ``"identity"``, ``"log"``, ``"logit"`` or ``"softmax"``.

    Outputs lie along the last axis.
    """

    name: str

    def mean(self, eta: np.ndarray) -> np.ndarray:
        if self.name == "identity":
            return eta
        if self.name == "log":
            return np.exp(np.minimum(eta, 30))
        return special.expit(eta) if self.name == "logit" else special.softmax(eta, axis=-1)

    def slope(self, mean: np.ndarray) -> np.ndarray:
        """Return the derivative of each mean with respect to its own output."""
        if self.name == "identity":
            return np.ones_like(mean)
        return mean if self.name == "log" else mean * (1 - mean)

    def loss(self, eta: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return half the deviance of each row."""
        if self.name == "identity":
            return 0.5 * ((eta - targets) ** 2).sum(axis=-1)
        if self.name == "softmax":
            return special.logsumexp(eta, axis=-1) - (targets * eta).sum(axis=-1)
        if self.name == "logit":
            return (np.logaddexp(0, eta) - targets * eta).sum(axis=-1)
        return special.kl_div(targets, self.mean(np.maximum(eta, -30))).sum(axis=-1)

    def calibrate(
        self, signal: np.ndarray, targets: np.ndarray, weights: np.ndarray, offsets: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Fit ``offsets + intercept + gain * signal`` to the targets; return gain and intercept.

        This turns any margin into a probability, and undoes class weights and overconfidence.
        """
        weights = weights / weights.sum()
        center = weights @ signal
        spread = np.sqrt(weights @ ((signal - center) ** 2).mean(axis=1)) or 1.0
        signal = (signal - center) / spread
        if self.name == "identity":
            gain = max(weights @ ((targets - offsets) * signal).mean(axis=1), 0.0) / spread
            return gain, weights @ (targets - offsets) - gain * center

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            eta = offsets + point[1:] + point[0] * signal
            errors = self.mean(eta) - targets
            gradient = np.r_[weights @ (errors * signal).sum(axis=1), weights @ errors]
            return weights @ self.loss(eta, targets), gradient

        start = np.r_[0.5, np.log(np.maximum(weights @ targets, 1e-6))]
        # Separable classes would send the gain to infinity, and every residual to zero.
        bounds = [(0, 10)] + [(-30, 30)] * targets.shape[1]
        point = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return point[0] / spread, point[1:] - point[0] / spread * center
