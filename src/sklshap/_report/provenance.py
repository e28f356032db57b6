"""What a report is about: the model and its settings, the units, and what made the figures."""

import inspect
import platform
import re
import reprlib
import sys
from collections.abc import Hashable
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.results import thresholds_of
from sklshap._explain.checked import spaced_rows
from sklshap._models.boosters import BoosterModel
from sklshap._models.cloning import fold_model
from sklshap._models.frozen import is_fitted, is_frozen
from sklshap._models.responses import in_training_order, output_labels, raw_output, response
from sklshap._models.training import Training
from sklshap._models.wrappers import inner_model, is_model, unwrap
from sklshap._report.wording import counted
from sklshap._tables import feature_names, take_rows
from sklshap._types import Model

_PACKAGES = ("sklshap", "scikit-learn", "numpy", "pandas", "scipy")
_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxother, _SHORT.maxlist, _SHORT.maxdict = 80, 400, 12, 12


def already_fitted(estimator: Model) -> Model | None:
    """Return the fitted model that was passed without being frozen, if there is one."""
    model = inner_model(estimator) if isinstance(estimator, ProbedBase) else estimator
    return model if not is_frozen(model) and is_model(model) and is_fitted(model) else None


def output_classes(model: Model, n_outputs: int) -> list[Hashable]:
    """List the classes that the outputs stand for. A Booster's are known only to its wrapper."""
    if isinstance(model, BoosterModel) and model.classes is not None:
        return model.classes.tolist()[-n_outputs:]
    return output_labels(model, n_outputs) or []


def units_of(fit: ProbedBase, data: Training, target: object) -> str:
    """Name the scale of the raw output, by setting it against the model's predictions."""
    model = fit.estimator_
    X = in_training_order(model, take_rows(data.X, spaced_rows(data.X)))
    raw = raw_output(model, X)

    def gives(method: str, candidate: np.ndarray) -> bool:
        if not hasattr(model, method):
            return False
        found = response(model, X, method)[:, -raw.shape[1] :]
        return found.shape == raw.shape and np.allclose(found, candidate, rtol=1e-4, atol=1e-6)

    # A Series that was computed from a column keeps that column's name.
    is_named = target not in (None, "") and str(target) not in feature_names(data.X)
    name = str(target) if is_named else "the target"
    if fit.loss_ in ("ranking", "cox"):  # Such a prediction is not on the target's scale.
        return "log hazard ratio" if gives("predict", np.exp(raw.clip(max=80))) else "the raw score"
    if not is_classifier(model):
        with np.errstate(over="ignore"):
            scales = {
                f"units of {name}": raw,
                f"the logarithm of the prediction of {name}": np.exp(raw),
                f"log-odds of {name}": expit(raw),
            }
        return next((key for key in scales if gives("predict", scales[key])), "the raw score")
    labels = output_classes(model, raw.shape[1])
    which = "each class"
    if len(labels) in (1, 2):
        which = f"{name} = {labels[-1]}" if is_named else f"class {labels[-1]}"
    scales = {"probability": raw, "log-odds": expit(raw), "log-odds score": softmax(raw, axis=1)}
    scale = next((key for key in scales if gives("predict_proba", scales[key])), "the raw score")
    return f"{scale} of {which}"


def settings_of(fit: ProbedBase, n_seeds: int, data: Training, passed: list[str]) -> pd.Series:
    """List what it takes to make the same report again."""
    frozen = is_frozen(fit.estimator)
    # The refits' settings: a search's best, and without the seeds that each fit draws.
    steps, final = unwrap(fit.estimator_ if frozen else fold_model(fit.estimator, fit.estimator_))
    entries = {"model": _model_text(final)}
    if steps:
        entries["preprocessing"] = ", then ".join(map(_model_text, steps))
    entries["data"] = f"{counted(data.X.shape[0], 'row')}, {counted(data.X.shape[1], 'column')}"
    if passed:
        entries["data"] += f"; with {', '.join(passed)}"
    entries["refits"] = "none: the model is frozen"
    if not frozen:
        splitter = f" of {_plain(fit.cv)}" if hasattr(fit.cv, "split") else ""
        entries["refits"] = (
            f"{counted(len(fit.fold_importances_), 'fold')}{splitter}, for each of {n_seeds} "
            f"seeds; {counted(fit.n_noise, 'noise probe')} and "
            + counted(fit.n_copies, "copy probe")
        )
    entries["SHAP values"] = (
        f"interventional, by the {fit.algorithm_} algorithm, of {counted(fit.n_explained_, 'row')} "
        f"against a background of {fit.background_size_:,}"
    )
    fdr, least = thresholds_of(fit)
    entries["verdicts"] = (
        f"in {fit.loss_} loss, at a false discovery rate of {fdr:g}; negligible below a rise of "
        f"{100 * least:g}% in the loss"
    )
    seed = fit.random_state if isinstance(fit.random_state, int | np.integer) else "a generator"
    entries["seed"] = f"random_state={seed}"
    versions = {"Python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    for package in dict.fromkeys(type(m).__module__.partition(".")[0] for m in (*steps, final)):
        if package != "sklearn" and hasattr(sys.modules.get(package), "__version__"):
            versions[package] = sys.modules[package].__version__
    entries["versions"] = ", ".join(f"{name} {number}" for name, number in versions.items())
    return pd.Series(entries, name="setting")


def _model_text(model: Model) -> str:
    """Spell out the settings that are not defaults. A repr would cut them, or list every None."""
    # Of the bare Boosters, LightGBM's keeps what it was trained with.
    settings = model.get_params(deep=False) if is_model(model) else getattr(model, "params", {})
    defaults = {
        name: parameter.default
        for kind in reversed(type(model).__mro__)
        for name, parameter in inspect.signature(kind.__init__).parameters.items()  # type: ignore[misc]
    }
    changed = {
        name: text
        for name, value in settings.items()
        if (text := _plain(value)) != _plain(defaults.get(name))
    }
    if not (settings or is_model(model)):
        return f"{type(model).__name__}, whose settings are not known"
    return f"{type(model).__name__}({', '.join(f'{k}={text}' for k, text in changed.items())})"


def _plain(value: Any) -> str:
    """Return a setting on one line, and without the addresses that differ from run to run."""
    if is_model(value):
        return _model_text(value)
    if isinstance(value, list | tuple) and any(isinstance(v, tuple) or is_model(v) for v in value):
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(map(_plain, value)))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(_SHORT.repr(value).split()))
