"""Find a model's loss, and put the target in the form that this loss takes."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import is_classifier

from sklshap._inference.calibration import calibrate
from sklshap._inference.losses import Loss, make_loss
from sklshap._libraries import library_of
from sklshap._models.responses import (
    class_indicators,
    class_mixing,
    class_order,
    raw_output,
    response,
)
from sklshap._models.training import Training, target_numbers
from sklshap._models.wrappers import is_model, unwrap
from sklshap._tables import Table
from sklshap._types import SQUARED, UNKNOWN, Model, Objective, Weights

_MEMBERS = ("regressor_", "final_estimator_", "estimators_", "estimator_")
MEAN_LOSSES = ("squared", "tweedie", "logistic")
_OFF_CENTRE = 0.25
"""A mean error of this many standard deviations shows that a model does not predict the mean."""


@dataclass(frozen=True)
class Target:
    """A loss and its targets. ``raw @ mixing`` is in the outputs that it takes."""

    objective: Objective
    targets: np.ndarray
    mixing: np.ndarray

    def loss(self, weights: Weights = None) -> Loss:
        weights = np.ones(len(self.targets)) if weights is None else weights
        return make_loss(self.objective, self.targets, weights)

    def fitted(self, signal: np.ndarray, weights: Weights) -> np.ndarray:
        """Return the outputs that suit the loss best, up to the signal's gain and intercept."""
        loss = self.loss(weights)
        return calibrate(loss, signal, 0 * signal, loss.rough_outputs() + 0 * signal).eta


def find_target(model: Model, X: Table, data: Training) -> Target:
    """Return the target of a fitted model, given a few of its rows."""
    raw = raw_output(model, X)
    if is_classifier(model):
        return _class_target(model, X, raw, data.y.reshape(len(data.y), -1))
    objective, same = objective_of(model, data), np.eye(raw.shape[1])
    y = target_numbers(data.y)
    if objective.name == "cox":
        return Target(objective, y if data.y.dtype.names else np.c_[np.abs(y), y > 0], same)
    if objective.name == "ranking":
        return Target(objective, np.c_[y, 0 * y if data.queries is None else data.queries], same)
    if objective.name == "unknown" and raw.shape[1] % y.shape[1]:
        y = y[:, :1]
    if raw.shape[1] % y.shape[1]:
        raise ValueError(f"The model has {raw.shape[1]} outputs, but y has {y.shape[1]} columns.")
    y = np.repeat(y, raw.shape[1] // y.shape[1], axis=1)
    if objective.name == "tweedie":
        return Target(objective, y / np.where(y.any(axis=0), y.mean(axis=0), 1), same)
    if objective.name in ("squared", "unknown"):  # Each target counts alike, whatever its unit.
        spreads = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), np.inf)
        return Target(objective, (y - y.mean(axis=0)) / spreads, same / spreads)
    if objective.name in ("quantile", "expectile") and data.y.size > len(y):
        spreads = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
        return Target(objective, y / spreads, same / spreads)
    return Target(objective, y, same)


def on_rows(
    target: Target, model: Model, data: Training, rows: np.ndarray, outputs: np.ndarray
) -> Target:
    """Cut a target to the held-out ``rows``, and check its loss against their raw ``outputs``."""
    target = replace(target, targets=target.targets[rows])
    name, y = target.objective.name, target.targets
    if name.startswith("custom"):
        target = replace(target, targets=np.hstack([y, outputs]))
        try:
            target.loss().residuals(outputs)
        except (TypeError, ValueError, IndexError):  # It is tied to the training rows; `fit` warns.
            return Target(UNKNOWN, y, target.mixing)
    elif name == "cox" and data.y.dtype.names:  # Some survival models predict time, not risk.
        is_time = np.vdot(target.loss().residuals(0 * outputs), outputs) < 0
        return replace(target, mixing=-target.mixing) if is_time else target
    elif name == "squared" and not is_classifier(model) and is_foreign(model):
        errors = target_numbers(data.y)[rows] - outputs
        limit = max(_OFF_CENTRE, 4 / np.sqrt(len(rows))) * errors.std(axis=0) + 1e-9 * outputs.std()
        if (np.abs(np.average(errors, 0, data.weights_of(rows))) > limit).any():
            return replace(target, objective=UNKNOWN)
    return target


def objective_of(model: Model, data: Training) -> Objective:
    """Return the loss of a fitted regressor."""
    if data.y.dtype.names:
        return Objective("cox")
    final = unwrap(model)[1]
    objective = library_of(final).objective(final)
    if objective and objective.name in MEAN_LOSSES and library_of(final).overridden(final):
        return SQUARED  # Its raw output is a prediction of its own, with the link undone.
    if data.queries is not None and (objective is None or objective.name == "custom"):
        return Objective("ranking")
    if objective is not None:
        return objective
    # A meta-estimator's raw output is its members' prediction, with any link undone.
    found = {objective_of(member, data) for member in _members(final)}
    found = {SQUARED if each.name in MEAN_LOSSES else each for each in found} or {SQUARED}
    if {each.name for each in found} == {"huber"}:  # Each member finds a threshold of its own.
        found = {Objective("huber", (np.median([each.parameter for each in found]),))}
    shared = found.pop()
    keeps_units = shared.name in ("squared", "quantile") or not hasattr(final, "transformer_")
    return shared if keeps_units and not found and shared.name != "gaussian" else UNKNOWN


def _members(model: Model) -> list[Model]:
    held: Model = next((getattr(model, name) for name in _MEMBERS if hasattr(model, name)), [])
    return [member for member in (held if isinstance(held, list) else [held]) if is_model(member)]


def is_foreign(model: Model) -> bool:
    """Tell whether squared error is only assumed, because the model's package is not known."""
    final = unwrap(model)[1]
    package = type(final).__module__.partition(".")[0]
    return package != library_of(final).package and library_of(final).objective(final) is None


def _class_target(model: Model, X: Table, raw: np.ndarray, y: np.ndarray) -> Target:
    """Judge probabilities by the Brier score, and margins by the log loss."""
    classes = class_order(model, y)
    targets = class_indicators(y, classes).astype(float)
    n_classes, n_outputs = targets.shape[1], raw.shape[1]
    shares = response(model, X, "predict_proba") if hasattr(model, "predict_proba") else raw[:0]
    are_shares = shares.shape == raw.shape and np.allclose(raw, shares, rtol=0, atol=1e-4)
    objective, same = SQUARED if are_shares else Objective("logistic"), np.eye(n_outputs)
    if n_classes == 2 * y.shape[1] and n_outputs in (y.shape[1], n_classes):
        positive = same if n_outputs < n_classes else same[:, 1::2] - same[:, ::2]
        return Target(objective, targets[:, 1::2], positive)
    if y.shape[1] > 1 and n_outputs != n_classes:
        if n_outputs != y.shape[1]:
            raise ValueError(f"Cannot match {n_outputs} outputs to {y.shape[1]} label columns.")
        return Target(objective, (y == y.max()).astype(float), same)
    if are_shares or y.shape[1] > 1:
        return Target(objective, targets, same)
    mixing = class_mixing(model, raw, classes[0])
    # Softmax ignores a shift that all classes share.
    return Target(Objective("softmax"), targets, mixing - mixing.mean(axis=1, keepdims=True))
