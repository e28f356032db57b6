"""Relate a model's raw output to its target."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, special
from sklearn.base import is_classifier

from sklshap._explain.outputs import raw_output
from sklshap._tables import Table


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


@dataclass(frozen=True)
class Response:
    """The target in the form that the explained outputs predict.

    ``raw @ mixing`` has one column for each column of ``targets``.
    """

    link: Link
    targets: np.ndarray
    mixing: np.ndarray


def find_response(model: Any, X: Table, y: np.ndarray) -> Response:
    """Find the link by comparing a fitted model's raw output on ``X`` with its predictions."""
    raw = raw_output(model, X)
    y = y.reshape(len(y), -1)
    if is_classifier(model):
        return _class_response(model, X, raw, y)
    predicted = np.asarray(model.predict(X), dtype=float).reshape(len(raw), -1)
    if y.shape[1] not in (1, raw.shape[1]):
        raise ValueError(f"The model has {raw.shape[1]} outputs, but y has {y.shape[1]} columns.")
    targets = np.repeat(y.astype(float), raw.shape[1] // y.shape[1], axis=1)
    same = np.eye(raw.shape[1])
    if not _agree(raw, predicted):
        if _agree(Link("log").mean(raw - raw.max()), predicted / np.abs(predicted).max()):
            targets = np.abs(targets)  # A negative survival time marks censoring.
            means = targets.mean(axis=0)
            return Response(Link("log"), targets / np.where(means > 0, means, 1), same)
        if _agree(special.expit(raw), predicted):
            return Response(Link("logit"), targets, same)
    # Any other link is monotone, and calibration approximates it by a line.
    spreads = np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), np.inf)
    return Response(Link("identity"), (targets - targets.mean(axis=0)) / spreads, same / spreads)


def _class_response(model: Any, X: Table, raw: np.ndarray, y: np.ndarray) -> Response:
    classes = [_classes(model, labels) for labels in y.T]
    targets = np.hstack(
        [labels[:, None] == found for labels, found in zip(y.T, classes, strict=True)]
    )
    n_classes, n_outputs = targets.shape[1], raw.shape[1]
    probabilities = hasattr(model, "predict_proba") and _agree(raw, _probabilities(model, X))
    link = Link("identity" if probabilities else "logit")
    same = np.eye(n_outputs)
    if n_classes == 2 * y.shape[1] and n_outputs in (y.shape[1], n_classes):
        positive = same if n_outputs < n_classes else same[:, 1::2] - same[:, ::2]
        return Response(link, targets[:, 1::2].astype(float), positive)
    if y.shape[1] > 1 and n_outputs != n_classes:
        if n_outputs != y.shape[1]:
            raise ValueError(f"Cannot match {n_outputs} outputs to {y.shape[1]} label columns.")
        return Response(link, (y == y.max()).astype(float), same)
    if probabilities or y.shape[1] > 1:
        return Response(link, targets.astype(float), same)

    mixings = [m for m in (np.eye(n_classes), _one_versus_one(n_classes)) if len(m) == n_outputs]
    if not mixings:
        raise ValueError(
            f"The model gives {n_outputs} outputs for {n_classes} classes. A classifier needs "
            "decision_function or predict_proba to be explained."
        )
    if len(mixings) > 1:
        predicted = pd.Index(classes[0]).get_indexer(np.ravel(model.predict(X)))
        mixings.sort(key=lambda mixing: ((raw @ mixing).argmax(axis=1) != predicted).sum())
    # Softmax ignores a shift that all classes share.
    centered = mixings[0] - mixings[0].mean(axis=1, keepdims=True)
    return Response(Link("softmax"), targets.astype(float), centered)


def _classes(model: Any, labels: np.ndarray) -> np.ndarray:
    """Return the distinct labels: sorted, unless the model has an order of its own."""
    found = np.sort(pd.unique(labels))
    own = getattr(model, "classes_", None)
    if isinstance(own, np.ndarray) and own.shape == found.shape and set(own) == set(found):
        return own
    return found


def _probabilities(model: Any, X: Table) -> np.ndarray:
    found = model.predict_proba(X)
    return np.hstack(found) if isinstance(found, list) else np.asarray(found)


def _one_versus_one(n_classes: int) -> np.ndarray:
    """Each pairwise margin counts for its first class and against its second."""
    single = np.eye(n_classes)
    return np.array([single[a] - single[b] for a, b in combinations(range(n_classes), 2)])


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and np.abs(one - other).max() <= 1e-4 * np.abs(other).max()
