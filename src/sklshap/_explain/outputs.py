"""Find the model inside its wrappers, and ask it for its raw output."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from sklshap._tables import Table, column_names, take_columns

_BOOSTING_LIBRARIES = ("xgboost", "lightgbm", "catboost")


def library_of(model: Any) -> str:
    """Name the library whose conventions the model follows, without importing any."""
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    return next((name for name in _BOOSTING_LIBRARIES if name in packages), "sklearn")


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that rows pass through, and the model at their end."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Pipeline):
        *before, last = (step for _, step in model.steps)
        inner, final = unwrap(last)
        # Resamplers act in fit only, and "passthrough" does nothing.
        steps = [s for s in before if hasattr(s, "transform") and not hasattr(s, "fit_resample")]
        return steps + inner, final
    if hasattr(model, "_explained_model"):
        return unwrap(model._explained_model())
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    return [], model


def transform(steps: list[Any], X: Table) -> Table:
    """Pass rows through fitted transformers."""
    for step in steps:
        X = step.transform(X)
    return X


def raw_output(model: Any, X: Table) -> np.ndarray:
    """Return the output that SHAP values add up to, shaped ``(rows, outputs)``."""
    steps, final = unwrap(model)
    output = _ask(final, transform(steps, X))
    if isinstance(output, list) and np.ndim(output[0]) == 2:  # One table per target.
        output = np.hstack(output)
    try:
        return np.asarray(output, dtype=float).reshape(X.shape[0], -1)
    except ValueError as error:
        raise ValueError(
            f"{type(final).__name__} does not predict numbers for each row. A classifier needs "
            "decision_function or predict_proba to be explained."
        ) from error


def _ask(model: Any, X: Table) -> Any:
    match library_of(model):
        case "xgboost" if hasattr(model, "inplace_predict"):
            return model.inplace_predict(X, predict_type="margin")
        case "xgboost":
            return model.predict(X, output_margin=True)
        case "lightgbm":
            return model.predict(X, raw_score=True)
        case "catboost":
            from catboost import CatBoost

            threads = model.get_params().get("thread_count", -1)
            return CatBoost.predict(model, X, prediction_type="RawFormulaVal", thread_count=threads)
    if isinstance(model, HistGradientBoostingRegressor):
        check_is_fitted(model)
        return model._raw_predict(X)  # It has no public way to its margin.
    for method in ("decision_function", "predict_proba", "predict", "__call__"):
        if hasattr(model, method):
            return getattr(model, method)(X)
    raise TypeError(f"{type(model).__name__} is not a model: it has no predict method.")


def in_training_order(model: Any, X: Table) -> Table:
    """Order a frame's columns as in training, since LightGBM goes by position without a word."""
    names = column_names(X)
    trained = _training_names(model) if names else None
    if names is None or trained is None:
        return X

    def spelling(name: Any) -> str:
        return str(name).replace(" ", "_")  # As LightGBM stores it.

    positions = {spelling(name): j for j, name in enumerate(names)}
    order = [positions.get(spelling(name), -1) for name in trained]
    is_shuffled = order != sorted(order) == list(range(len(names)))
    return take_columns(X, order) if is_shuffled else X


def _training_names(model: Any) -> list[str] | None:
    """Return the column names that the model was fitted on, if it kept them."""
    steps, final = unwrap(model)
    first = steps[0] if steps else final
    if library_of(first) == "lightgbm":
        return first.feature_name_ if hasattr(first, "fit") else first.feature_name()
    for attribute in ("feature_names_in_", "feature_names_", "feature_names"):
        if (names := getattr(first, attribute, None)) is not None:
            return list(names)
    return None
