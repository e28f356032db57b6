"""Validate what ``fit`` is given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from sklshap._tables import Table, as_table


@dataclass(frozen=True)
class Training:
    """A table, its target, and the weights and groups of its rows."""

    X: Table
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None


def check_training(model: Any, X: Any, y: Any, weights: Any, groups: Any) -> Training:
    """Return the training data as arrays, or say what is wrong with it."""
    X = as_table(X)
    if y is None:
        raise ValueError("Probing requires y to be passed, but the target y is None.")
    y = _one_per_row(y, "y", X)
    if is_classifier(model):
        check_classification_targets(y)
        if len(pd.unique(y.ravel())) < 2:
            raise ValueError(f"y has only one class, {y.flat[0]}, so there is nothing to explain.")
    else:
        y = check_array(y, ensure_2d=False, input_name="y")
    if groups is not None:
        groups = _one_per_row(groups, "groups", X)
        if groups.size != len(groups):
            raise ValueError(f"groups must hold one label for each row, got shape {groups.shape}.")
        groups = groups.ravel()
    return Training(X, y, check_weights(weights, X), groups)


def check_weights(weights: Any, X: Table) -> np.ndarray | None:
    """Return sample weights as floats, or say what is wrong with them."""
    if weights is None:
        return None
    weights = _one_per_row(weights, "sample_weight", X)
    weights = check_array(weights, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.ndim != 1 or (weights < 0).any():
        raise ValueError("sample_weight must hold one non-negative number for each row.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row.")
    return weights


def _one_per_row(values: Any, name: str, X: Table) -> np.ndarray:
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
