"""Check, copy and configure the user's model without changing it."""

import copy
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import check_scalar, get_tags

from sklshap._explain.outputs import library_of

_MEMBER_SETTINGS = ("estimator", "regressor", "estimators")


def draw_seed(random_state: Any) -> int:
    """Turn any ``random_state`` into an integer without touching NumPy's global generator."""
    if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        check_scalar(random_state, "random_state", Integral, min_val=0)
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def is_model(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def all_parts(model: Any) -> list[Any]:
    """List a model and every estimator inside it."""
    return [model, *filter(is_model, model.get_params().values())]


def input_tags(model: Any) -> list[Any]:
    """List what each part of a model says about its input; a Pipeline passes little of it on."""
    parts = all_parts(model)
    return [get_tags(part).input_tags for part in parts if hasattr(part, "__sklearn_tags__")]


def map_members(model: Any, change: Callable[[Any], Any]) -> Any:
    """Apply ``change`` to each model that a meta-estimator shows its columns to, in place."""
    for name, value in model.get_params(deep=False).items():
        if name in _MEMBER_SETTINGS and is_model(value):
            model.set_params(**{name: change(value)})
        elif name in _MEMBER_SETTINGS and isinstance(value, list):
            named = [(key, change(member) if is_model(member) else member) for key, member in value]
            model.set_params(**{name: named})
    return model


def check_model(model: Any) -> None:
    """Refuse a model that cannot be refitted with more columns."""
    _check_refittable(clone_model(model) if is_model(model) else model)
    if get_tags(model).input_tags.pairwise:
        raise ValueError("A model on a precomputed kernel or distance has no columns to probe.")


def _check_refittable(model: Any) -> Any:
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


def clone_model(model: Any) -> Any:
    """Clone a model, even a CatBoost one with a list among its settings, which `clone` refuses."""
    if isinstance(model, Pipeline):
        model = copy.copy(model)
        model.steps = [(name, clone_model(step)) for name, step in model.steps]
        return model
    if library_of(model) == "catboost" and is_model(model):
        return type(model)(**model.get_params())
    return clone(model, safe=False)


def seed_model(model: Any, seed: int) -> Any:
    """Return a clone in which nothing is left to NumPy's global generator."""
    model = clone_model(model)
    changes = {}
    for key, value in model.get_params().items():
        name = key.rpartition("__")[2]
        if name == "random_state" and value is None:
            changes[key] = seed
        elif name == "cv" and hasattr(value, "split"):
            changes[key] = seed_splitter(value, seed)
    return model.set_params(**changes) if changes else model


def seed_splitter(splitter: Any, seed: int) -> Any:
    """Return a copy of a splitter, seeded if it was not."""
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = seed
    return splitter


def fold_model(unfitted: Any, fitted: Any) -> Any:
    """Return the model that each fold fits.

    It has the settings that a search found, and its encoders accept a label that occurs only
    in held-out rows.
    """
    model = _with_best_settings(clone_model(unfitted), fitted)
    settings = model.get_params()
    changes: dict[str, Any] = {}
    for prefix, part in [("", model), *((f"{key}__", part) for key, part in settings.items())]:
        if settings.get(f"{prefix}handle_unknown") == "error":
            if isinstance(part, OneHotEncoder):
                changes[f"{prefix}handle_unknown"] = "ignore"
            elif isinstance(part, OrdinalEncoder):
                changes[f"{prefix}handle_unknown"] = "use_encoded_value"
                changes[f"{prefix}unknown_value"] = -1
    return model.set_params(**changes) if changes else model


def _with_best_settings(model: Any, fitted: Any) -> Any:
    if isinstance(model, Pipeline):
        name, final = model.steps[-1]
        model.steps[-1] = (name, _with_best_settings(final, fitted.steps[-1][1]))
    elif hasattr(fitted, "best_estimator_") and hasattr(fitted, "best_params_"):
        best = model.estimator.set_params(**clone(fitted.best_params_, safe=False))
        return _with_best_settings(best, fitted.best_estimator_)
    return model
