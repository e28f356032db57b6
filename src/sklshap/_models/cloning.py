"""Copy and configure the user's model without changing it."""

import copy
from numbers import Integral

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import check_scalar

from sklshap._libraries import library_of
from sklshap._models.wrappers import inner_model, named_parts
from sklshap._types import Model, Params, Seed


def draw_seed(random_state: Seed) -> int:
    """Turn any ``random_state`` into an integer without touching NumPy's global generator."""
    if not isinstance(random_state, np.random.Generator | np.random.RandomState | None):
        check_scalar(random_state, "random_state", Integral, min_val=0)
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def clone_model(model: Model) -> Model:
    """Clone a model in the way that its library needs."""
    if isinstance(model, Pipeline):
        model = copy.copy(model)
        model.steps = [(name, clone_model(step)) for name, step in model.steps]
        return model
    return library_of(model).clone(model)


def seed_model(model: Model, seed: int) -> Model:
    """Return a clone in which nothing is left to NumPy's global generator."""
    model = clone_model(model)
    changes = {}
    for key, value in model.get_params().items():
        name = key.rpartition("__")[2]
        if name == "random_state" and value is None:
            changes[key] = seed
        elif name == "cv" and hasattr(value, "split"):
            changes[key] = seed_splitter(value, seed)
    for prefix, part in named_parts(model).items():
        # From scikit-learn 1.9 on, it shuffles its folds and takes no seed but a splitter's.
        is_unseeded = isinstance(part, TargetEncoder) and part.random_state == "deprecated"
        if is_unseeded and isinstance(part.cv, Integral) and part.shuffle:
            splitter = StratifiedKFold if is_classifier(model) else KFold
            changes[f"{prefix}cv"] = splitter(part.cv, shuffle=True, random_state=seed)
    return model.set_params(**changes) if changes else model


def seed_splitter(splitter: BaseCrossValidator, seed: int) -> BaseCrossValidator:
    """Return a copy of a splitter, seeded if it was not."""
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = seed
    return splitter


def fold_model(unfitted: Model, fitted: Model) -> Model:
    """Return the model that each fold fits.

    It has the settings that a search found, and its encoders accept a label that occurs only
    in held-out rows.
    """
    model = _with_best_settings(clone_model(unfitted), fitted)
    changes: Params = {}
    for prefix, part in named_parts(model).items():
        if getattr(part, "handle_unknown", None) == "error":
            if isinstance(part, OneHotEncoder):
                changes[f"{prefix}handle_unknown"] = "ignore"
            elif isinstance(part, OrdinalEncoder):
                changes[f"{prefix}handle_unknown"] = "use_encoded_value"
                changes[f"{prefix}unknown_value"] = -1
    return model.set_params(**changes) if changes else model


def _with_best_settings(model: Model, fitted: Model) -> Model:
    if isinstance(model, Pipeline):
        name, final = model.steps[-1]
        model.steps[-1] = (name, _with_best_settings(final, fitted.steps[-1][1]))
    elif hasattr(fitted, "best_params_") and (inner := inner_model(fitted)) is not None:
        best = model.estimator.set_params(**clone(fitted.best_params_, safe=False))
        return _with_best_settings(best, inner)
    return model
