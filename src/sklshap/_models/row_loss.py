"""A model's own loss on single rows, as a function of its predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from sklshap._inference.losses import make_loss
from sklshap._libraries import library_of
from sklshap._libraries.composites import GLMS
from sklshap._libraries.formula import both_classes
from sklshap._libraries.sklearn import VOTE_SHARES
from sklshap._models.outputs import Output
from sklshap._types import ABSOLUTE, SQUARED, Model, Objective

_SMALLEST = 1e-15
"""A smaller probability counts as this one, so that its logarithm is finite."""


@dataclass(frozen=True)
class RowLoss:
    """A loss, bound to the targets of the explained rows."""

    function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    targets: np.ndarray

    def __call__(self, rows: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Score predictions ``(rows, outputs)`` for the rows at some positions: ``(rows, 1)``."""
        return self.function(self.targets.take(rows, axis=0), predicted)[:, None]

    @property
    def alike(self) -> np.ndarray:
        """For each row, the first that has the same target."""
        _, first, kinds = np.unique(self.targets, return_index=True, return_inverse=True, axis=0)
        return first[kinds.ravel()]


def row_loss(output: Output, y: np.ndarray, n_outputs: int) -> RowLoss:
    """Bind the loss of ``output.model`` to the targets of the explained rows."""
    if pd.isna(y).any():
        raise ValueError("y has missing values, whose loss is not defined.")
    cells = y.reshape(len(y), -1)
    if output.method == "predict_proba":
        targets = _class_flags(output, cells, n_outputs)
        loss = _brier_score if isinstance(output.model, VOTE_SHARES) else _log_loss
    else:
        objective = _objective(output.model)
        targets, loss = _numbers(objective, cells, n_outputs), partial(_error, objective)
    return RowLoss(loss, targets)


def _class_flags(output: Output, y: np.ndarray, n_outputs: int) -> np.ndarray:
    if y.shape[1] > 1:
        raise ValueError('output="loss" takes a classifier of one target, and y has several.')
    n_classes = n_outputs + output.is_binary
    classes = np.asarray(getattr(output.model, "classes_", np.arange(n_classes)))
    flags = y.astype(object) == classes.astype(object)
    if not (is_known := flags.any(axis=1)).all():
        raise ValueError(
            f"y has the label {y[~is_known, 0].tolist()[0]!r}, which is not among the model's "
            f"classes: {classes.tolist()}."
        )
    return flags.astype(float)


def _log_loss(flags: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return -np.log(np.einsum("ik,ik->i", flags, both_classes(shares)).clip(_SMALLEST))


def _brier_score(flags: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return ((flags[:, -shares.shape[1] :] - shares) ** 2).sum(axis=1)


def _objective(model: Model) -> Objective:
    if isinstance(model, GLMS):
        power = getattr(model, "power", 1.0 if isinstance(model, GLMS[0]) else 2.0)
        return Objective("tweedie", (power,)) if power else SQUARED
    if "poisson" in (getattr(model, "loss", None), getattr(model, "criterion", None)):
        return Objective("tweedie", (1.0,))
    objective = library_of(model).objective(model) or SQUARED
    if objective.name in ("custom", "custom score", "cox", "ranking", "gaussian", "unknown"):
        raise ValueError(
            f'output="loss" cannot compute the loss of this {type(model).__name__} on one row: its '
            f"objective is of the kind {objective.name!r}."
        )
    return objective


def _numbers(objective: Objective, y: np.ndarray, n_outputs: int) -> np.ndarray:
    try:
        numbers = y.astype(float)
    except ValueError as error:
        raise ValueError("y must hold numbers, since the model is a regressor.") from error
    has_levels = objective.name in ("quantile", "expectile") and y.shape[1] == 1
    if y.shape[1] != n_outputs and not has_levels:
        raise ValueError(f"The model has {n_outputs} outputs, but y has {y.shape[1]} columns.")
    if not np.isfinite(numbers).all() or (objective.name == "tweedie" and numbers.min() < 0):
        raise ValueError("y has values for which the model's loss is not finite.")
    return numbers


def _error(objective: Objective, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the loss in the units of scikit-learn's metric of the same name."""
    if objective.name == "quantile":  # The statistics round the pinball's corner.
        level, error = np.asarray(objective.parameter), y - predicted
        pinball = np.maximum(level * error, (level - 1) * error).sum(axis=1)
        return 2 * pinball if objective is ABSOLUTE else pinball
    links = {"tweedie": np.log, "logistic": special.logit}
    eta = links[objective.name](predicted.clip(_SMALLEST)) if objective.name in links else predicted
    values = make_loss(objective, y, np.ones(len(y))).values(eta)
    return 2 * values if objective.name in ("squared", "tweedie") else values
