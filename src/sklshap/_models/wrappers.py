"""Find the model inside its wrappers, and the parts that it is made of."""

from collections.abc import Callable
from functools import partial
from inspect import ismethod

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import InputTags, Tags, get_tags

from sklshap._libraries import library_of
from sklshap._libraries.transformers import apply_step
from sklshap._tables import Table, copy_table
from sklshap._types import Model

_MEMBER_SETTINGS = ("estimator", "regressor", "estimators")


class Wrapper:
    """Marks sklshap's own estimators, which stand for the model that they are given."""

    estimator: Model


def inner_model(model: Model) -> Model | None:
    """Return the model that a wrapper stands for, fitted if the wrapper is; else None."""
    if isinstance(model, FrozenEstimator):
        return model.estimator
    if isinstance(model, Wrapper):
        return getattr(model, "estimator_", model.estimator)
    return getattr(model, "best_estimator_", None)


def unwrap(model: Model) -> tuple[list[Model], Model]:
    """Return the transformers that rows pass through, and the model at their end."""
    if isinstance(model, Pipeline) and not library_of(model).overridden(model):
        *before, last = (step for _, step in model.steps)
        inner, final = unwrap(last)
        # Resamplers act in fit only, and "passthrough" does nothing.
        steps = [s for s in before if hasattr(s, "transform") and not hasattr(s, "fit_resample")]
        return steps + inner, final
    return ([], model) if (inside := inner_model(model)) is None else unwrap(inside)


def owner_of(model: Model) -> Model:
    """Return the model that a method such as ``predict_proba`` is bound to; else ``model``."""
    function = model.func if isinstance(model, partial) else model
    return function.__self__ if ismethod(function) else model


def check_takes_tables(model: Model) -> None:
    """Refuse a model whose input has no columns, or that is not one model."""
    library_of(owner := owner_of(model)).check_model(owner)
    steps, final = unwrap(owner)
    first = (steps or [final])[0]
    tags = get_tags(first).input_tags if steps and isinstance(first, BaseEstimator) else InputTags()
    if not tags.two_d_array and (tags.string or tags.dict):
        raise TypeError(
            f"{type(first).__name__} takes raw text or dicts, which have no columns to explain. "
            "Vectorize them first and pass the rest of the Pipeline, or put them in a column of a "
            "frame and the vectorizer in a ColumnTransformer."
        )


def transform(steps: list[Model], X: Table) -> Table:
    """Pass rows through fitted transformers."""
    X = copy_table(X) if steps else X  # A step may work in place.
    for step in steps:
        X = apply_step(step, X)
    return X


def is_model(value: object) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def named_parts(model: Model) -> dict[str, Model]:
    """Return a model and every estimator inside it, by the prefix of its settings."""
    inside = {f"{key}__": part for key, part in model.get_params().items() if is_model(part)}
    return {"": model, **inside}


def all_parts(model: Model) -> list[Model]:
    return list(named_parts(model).values())


def model_tags(model: Model) -> Tags:
    """Return a model's tags. A library too old to have any is refused by name."""
    for part in all_parts(model) if is_model(model) else ():
        library_of(part)
    return get_tags(model)


def input_tags(model: Model) -> list[InputTags]:
    """List what each part of a model says about its input; a Pipeline passes little of it on."""
    parts = all_parts(model)
    return [get_tags(part).input_tags for part in parts if hasattr(part, "__sklearn_tags__")]


def map_members(model: Model, change: Callable[[Model], Model]) -> Model:
    """Apply ``change`` to each model that a meta-estimator shows its columns to, in place."""
    for name, value in model.get_params(deep=False).items():
        if name in _MEMBER_SETTINGS and is_model(value):
            model.set_params(**{name: change(value)})
        elif name in _MEMBER_SETTINGS and isinstance(value, list):
            named = [(key, change(member) if is_model(member) else member) for key, member in value]
            model.set_params(**{name: named})
    return model
