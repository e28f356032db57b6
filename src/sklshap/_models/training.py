"""Validate what ``fit`` is given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from sklshap._inference.row_structure import RowStructure, find_structure
from sklshap._models.cloning import clone_model
from sklshap._models.fit_params import find_weights, row_queries
from sklshap._models.frozen import as_estimator
from sklshap._models.wrappers import is_model, map_members, model_tags
from sklshap._tables import Table, as_table, numeric_view
from sklshap._types import Model, Params


@dataclass(frozen=True)
class Training:
    """A table, its target, and the weights and groups of its rows."""

    X: Table
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    queries: np.ndarray | None = None

    @cached_property
    def structure(self) -> RowStructure:
        return find_structure(self.X, target_numbers(self.y), self.groups)

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows]


def target_numbers(y: np.ndarray) -> np.ndarray:
    """Return a target as a matrix: classes as codes, and survival records as time and event."""
    if y.dtype.names:
        return np.column_stack([y[name] for name in y.dtype.names[::-1]]).astype(float)
    return numeric_view(y.reshape(len(y), -1))


def read_training(
    model: Model, X: Table, y: ArrayLike, metadata: Params
) -> tuple[Training, Params]:
    """Check the arguments of ``fit``. Return the data, and the metadata to pass on."""
    X = as_table(X)
    model = as_estimator(model, X, y)
    weights, queries = find_weights(model, metadata), row_queries(metadata, X.shape[0])
    by_query = queries is not None and np.asarray(weights).shape == (queries.max() + 1,)
    weights = np.asarray(weights)[queries] if by_query else weights
    data = check_training(model, X, y, weights, metadata["groups"])
    metadata = metadata | {"groups": data.groups}
    if metadata["sample_weight"] is not None and not by_query:
        metadata["sample_weight"] = check_weights(metadata["sample_weight"], X)
    if queries is not None:
        queries = _one_per_row(queries, "the queries", X)
        data = replace(
            data, queries=queries, groups=queries if data.groups is None else data.groups
        )
    return data, metadata


def check_model(model: Model) -> None:
    """Refuse a model that cannot be refitted with more columns."""
    _check_refittable(clone_model(model) if is_model(model) else model)
    if model_tags(model).input_tags.pairwise:
        raise ValueError("A model on a precomputed kernel or distance has no columns to probe.")


def _check_refittable(model: Model) -> Model:
    if isinstance(model, Pipeline):
        return _check_refittable(model.steps[-1][1])
    if not is_model(model) or not (hasattr(type(model), "predict") or hasattr(model, "predict")):
        raise TypeError(
            f"estimator must be a scikit-learn regressor or classifier instance, got {model!r}. "
            "To explain any fitted model or function, use sklshap.Explainer."
        )
    settings = model.get_params(deep=False)
    if isinstance(model, FrozenEstimator) or str(settings.get("cv")) == "prefit":
        raise TypeError(
            "A frozen or prefit model ignores fit, so it cannot be refitted. To judge a fitted "
            "model as it is, put the whole of it in one FrozenEstimator."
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
    elif target.dtype.names:
        if [target.dtype[name].kind == "b" for name in target.dtype.names] != [True, False]:
            raise ValueError("A survival target needs two fields: the event flag, then the time.")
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
    if n_missing := pd.isna(pd.DataFrame(array).to_numpy() if array.dtype.names else array).sum():
        raise ValueError(f"Input {name} contains NaN: {n_missing} of its values are missing.")
    return array
