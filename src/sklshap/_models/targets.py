"""Put the target in the form that a model's raw output predicts."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from sklearn.base import is_classifier

from sklshap._models.responses import (
    class_indicators,
    class_mixing,
    class_order,
    raw_output,
    response,
)
from sklshap._tables import Table
from sklshap._types import Model


@dataclass(frozen=True)
class Target:
    """The target in the form that the explained outputs predict.

    ``raw @ mixing`` has one column for each column of ``targets``.
    """

    link: str
    targets: np.ndarray
    mixing: np.ndarray


def find_target(model: Model, X: Table, y: np.ndarray) -> Target:
    """Find the link by comparing a fitted model's raw output on ``X`` with its predictions."""
    raw = raw_output(model, X)
    y = y.reshape(len(y), -1)
    if is_classifier(model):
        return _class_response(model, X, raw, y)
    predicted = response(model, X, "predict").astype(float)
    if y.shape[1] not in (1, raw.shape[1]):
        raise ValueError(f"The model has {raw.shape[1]} outputs, but y has {y.shape[1]} columns.")
    targets = np.repeat(y.astype(float), raw.shape[1] // y.shape[1], axis=1)
    same = np.eye(raw.shape[1])
    if not _agree(raw, predicted):
        if _agree(np.exp(raw - raw.max()), predicted / np.abs(predicted).max()):
            targets = np.abs(targets)  # A negative survival time marks censoring.
            means = targets.mean(axis=0)
            return Target("log", targets / np.where(means > 0, means, 1), same)
        if _agree(special.expit(raw), predicted):
            return Target("logit", targets, same)
    # Any other link is monotone, and calibration approximates it by a line.
    spreads = np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), np.inf)
    return Target("identity", (targets - targets.mean(axis=0)) / spreads, same / spreads)


def _class_response(model: Model, X: Table, raw: np.ndarray, y: np.ndarray) -> Target:
    classes = class_order(model, y)
    targets = class_indicators(y, classes)
    n_classes, n_outputs = targets.shape[1], raw.shape[1]
    probabilities = hasattr(model, "predict_proba") and _agree(
        raw, response(model, X, "predict_proba")
    )
    link = "identity" if probabilities else "logit"
    same = np.eye(n_outputs)
    if n_classes == 2 * y.shape[1] and n_outputs in (y.shape[1], n_classes):
        positive = same if n_outputs < n_classes else same[:, 1::2] - same[:, ::2]
        return Target(link, targets[:, 1::2].astype(float), positive)
    if y.shape[1] > 1 and n_outputs != n_classes:
        if n_outputs != y.shape[1]:
            raise ValueError(f"Cannot match {n_outputs} outputs to {y.shape[1]} label columns.")
        return Target(link, (y == y.max()).astype(float), same)
    if probabilities or y.shape[1] > 1:
        return Target(link, targets.astype(float), same)

    mixing = class_mixing(model, X, raw, classes[0])
    # Softmax ignores a shift that all classes share.
    return Target("softmax", targets.astype(float), mixing - mixing.mean(axis=1, keepdims=True))


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and np.abs(one - other).max() <= 1e-4 * np.abs(other).max()
