"""Validate what ``fit`` is given."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from sklshap._models.cloning import clone_model
from sklshap._models.wrappers import is_model, map_members, model_tags
from sklshap._tables import Table, as_table
from sklshap._types import Model


@dataclass(frozen=True)
class Training:
    """A table, its target, and the weights and groups of its rows."""

    X: Table
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]


def check_model(model: Model) -> None:
    """Refuse a model that cannot be refitted with more columns."""
    _check_refittable(clone_model(model) if is_model(model) else model)
    if model_tags(model).input_tags.pairwise:
        raise ValueError("A model on a precomputed kernel or distance has no columns to probe.")


def _check_refittable(model: Model) -> Model:
    if isinstance(model, Pipeline):
        return _check_refittable(model.steps[-1][1])
    if not is_model(model) or not hasattr(model, "predict"):
        raise TypeError(
            f"estimator must be a scikit-learn regressor or classifier instance, got {model!r}. "
            "To explain a model that is already fitted, use sklshap.Explainer."
        )
    settings = model.get_params(deep=False)
    if isinstance(model, FrozenEstimator) or str(settings.get("cv")) == "prefit":
        raise TypeError(
            "A frozen or prefit model ignores fit, so it cannot be refitted with probes. "
            "To explain it as it is, use sklshap.Explainer."
        )
    if settings.get("refit") is False and "scoring" in settings and "estimator" in settings:
        raise ValueError("A search with refit=False leaves no model to explain.")
    return map_members(model, _check_refittable)


def check_training(
    model: Model, X: Table, y: ArrayLike, weights: ArrayLike | None, groups: ArrayLike | None
) -> Training:
    """Return the training data as arrays, or say what is wrong with it."""
    X = as_table(X)
    if y is None:
        raise ValueError("Probing requires y to be passed, but the target y is None.")
    target = _one_per_row(y, "y", X)
    if model_tags(model).estimator_type == "classifier":
        check_classification_targets(target)
        if len(pd.unique(target.ravel())) < 2:
            raise ValueError(
                f"y has only one class, {target.flat[0]}, so there is nothing to explain."
            )
    else:
        target = check_array(target, ensure_2d=False, input_name="y")
    if groups is not None:
        groups = _one_per_row(groups, "groups", X)
        if groups.size != len(groups):
            raise ValueError(f"groups must hold one label for each row, got shape {groups.shape}.")
        groups = groups.ravel()
    return Training(X, target, check_weights(weights, X), groups)


def check_weights(sample_weight: ArrayLike | None, X: Table) -> np.ndarray | None:
    """Return sample weights as floats, or say what is wrong with them."""
    if sample_weight is None:
        return None
    weights = _one_per_row(sample_weight, "sample_weight", X)
    weights = check_array(weights, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1 or (weights < 0).any():
        raise ValueError("sample_weight must hold one non-negative number for each row.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row.")
    return weights


def _one_per_row(values: ArrayLike, name: str, X: Table) -> np.ndarray:
    array = np.asarray(values)
    if array.ndim == 0:
        raise ValueError(f"{name} must be a dense array with one entry for each row of X.")
    if len(array) != X.shape[0]:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {X.shape[0]} and {len(array)}."
        )
    if n_missing := pd.isna(array).sum():
        raise ValueError(f"Input {name} contains NaN: {n_missing} of its values are missing.")
    return array
