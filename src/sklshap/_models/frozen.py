"""Models that are judged as they are, without a fit."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from sklshap._libraries import Role, library_of, role_of
from sklshap._models.boosters import wrap_booster
from sklshap._models.wrappers import check_takes_tables, model_tags
from sklshap._tables import Table
from sklshap._types import Model, Params

_ABOUT_ROWS = (Role.OFFSETS, Role.OFFSETS_BY_OUTPUT, Role.QUERY_IDS, Role.QUERY_SIZES)


def is_frozen(model: Model) -> bool:
    """Tell whether a model is to be judged as it is."""
    # A Booster cannot be refitted, so it needs no FrozenEstimator. CatBoost's bare class can.
    is_booster = library_of(model).is_booster(model) and not hasattr(model, "fit")
    return is_booster or isinstance(model, FrozenEstimator)


def is_fitted(model: Model) -> bool:
    """Tell whether an estimator has been fitted, frozen or not."""
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def as_estimator(model: Model, X: Table = None, y: ArrayLike | None = None) -> Model:
    """Wrap a frozen Booster as the estimator that suits ``y``, and pass any other model on."""
    inside = model.estimator if type(model) is FrozenEstimator else model
    is_booster = is_frozen(model) and library_of(inside).is_booster(inside)
    return wrap_booster(inside, X, y) if is_booster else model


def check_frozen(model: Model, params: Params) -> None:
    """Refuse what is no fitted predictor, and arguments that only a fit could use."""
    if not hasattr(model := as_estimator(model), "predict"):
        raise TypeError(f"estimator must be a regressor or classifier, got {model!r}.")
    check_is_fitted(model)
    check_takes_tables(model)
    if model_tags(model).input_tags.pairwise:
        raise ValueError("A model on a precomputed kernel or distance has no columns to judge.")
    idle = [k for k, v in params.items() if v is not None and role_of(k) not in _ABOUT_ROWS]
    if idle:
        raise TypeError(f"A frozen model is not fitted again, so it has no use for {idle[0]}.")


def check_labels(model: Model, y: np.ndarray) -> None:
    """Refuse classes that a fitted classifier cannot predict."""
    known = getattr(model, "classes_", None)
    if not (is_classifier(model) and isinstance(known, np.ndarray) and y.size == len(y)):
        return
    if unknown := set(pd.unique(y.ravel()).tolist()) - set(known.tolist()):
        raise ValueError(
            f"y has the classes {sorted(unknown, key=str)[:10]}, which the model does not "
            f"know. Its own are {known.tolist()[:10]}."
        )
