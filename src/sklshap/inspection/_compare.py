"""Set SHAP, permutation, ablation and built-in importance side by side."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.probed import NoiseProbedEstimator
from sklshap._probing.training import check_training
from sklshap._tables import take_rows
from sklshap.inspection._ablation import limit_training, refit_without
from sklshap.inspection._builtin import builtin_importance
from sklshap.inspection._errors import Metric
from sklshap.inspection._permutation import N_REPEATS, fit_folds, shuffle_columns
from sklshap.inspection._results import ImportanceComparison
from sklshap.inspection._trials import Trials, held_out_splits

MAX_ABLATED = 20
QUESTIONS = {
    "shap": (
        "How far does this column move the model's output?",
        "An overfitted model moves with noise too.",
    ),
    "permutation": (
        "How much worse is the model with this column shuffled?",
        "Correlated columns share their credit, and shuffling makes impossible rows.",
    ),
    "ablation": (
        "How much worse is a model refitted without this column?",
        "Either of two twins looks useless.",
    ),
    "builtin": (
        "How much did the fit use this column?",
        "It is measured on training rows, and trees favour columns with many distinct values.",
    ),
}


def compare_importances(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    methods: Sequence[str] = tuple(QUESTIONS),
    scoring: Any = None,
    cv: Any = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    max_rows: int | None = 10_000,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> ImportanceComparison:
    """Measure several importances of the columns and of the probes, on the same folds.

    Parameters
    ----------
    estimator : estimator
        A regressor, a classifier or a Pipeline; or one of sklshap's estimators, whose settings
        then choose the probes and the folds. Clones of it are fitted.
    X, y, scoring, groups, sample_weight, max_rows
        As in `permutation_importance` and `ablation_importance`.
    methods : list of {"shap", "permutation", "ablation", "builtin"}, default=all
        Ablation covers the probes and the 20 columns with the largest SHAP importance; a
        column is left out together with its copy probe, which would stand in for it.
        "builtin" is skipped if the model reports no importance for its input columns.
    cv, n_jobs, random_state
        As in :class:`sklshap.NoiseProbedEstimator`. None keeps the estimator's own setting.

    Returns
    -------
    ImportanceComparison
    """
    methods = [methods] if isinstance(methods, str) else list(methods)
    if not methods or not set(methods) <= set(QUESTIONS):
        raise ValueError(f"methods must be some of {list(QUESTIONS)}, not {methods}.")
    probed = _as_probed(estimator, cv=cv, n_jobs=n_jobs, random_state=random_state)
    metric = Metric(probed.estimator, scoring)
    data = check_training(probed.estimator, X, y, sample_weight, groups)
    probed.fit(data.X, data.y, sample_weight=data.weights, groups=data.groups)

    seed, n_jobs, table = probed._study.seed, probed.n_jobs, probed.summary()
    model, with_probes = probed._with_probes(data.X)
    splits = held_out_splits(model, data, probed.cv, max_rows, seed)
    trials = Trials(replace(data, X=with_probes), splits, metric)
    members = {name: [j] for j, name in enumerate(probed.fold_importances_.columns)}
    rise = f"rise in {metric.name}"

    found = {"shap": (table["importance"], "mean absolute SHAP value")}
    fits = fit_folds(model, trials, n_jobs) if {"permutation", "builtin"} & set(methods) else []
    if "permutation" in methods:
        shuffled = shuffle_columns(fits, trials, members, N_REPEATS, n_jobs, seed)
        found["permutation"] = (shuffled.difference, rise)
    if "ablation" in methods:
        fewer_rows = limit_training(model, trials, max_rows, seed)
        refitted = refit_without(model, fewer_rows, _to_ablate(probed, table, members), [], n_jobs)
        found["ablation"] = (refitted.difference, rise)
    if "builtin" in methods:
        own = [
            builtin_importance(fitted, take_rows(with_probes, train))
            for fitted, (train, _) in zip(fits, splits, strict=True)
        ]
        if reported := [result for result in own if result is not None]:
            values, units = zip(*reported, strict=True)
            found["builtin"] = (pd.Series(np.mean(values, axis=0), list(members)), units[0])
        elif set(methods) == {"builtin"}:
            raise ValueError("The model reports no importance for its input columns.")

    shown = [method for method in dict.fromkeys(methods) if method in found]
    questions = [(QUESTIONS[method][0], found[method][1], QUESTIONS[method][1]) for method in shown]
    return ImportanceComparison(
        importances=pd.DataFrame({method: found[method][0] for method in shown}, index=table.index),
        kinds=table["kind"],
        questions=pd.DataFrame(questions, index=shown, columns=["question", "unit", "trap"]),
    )


def _as_probed(estimator: Any, **settings: Any) -> ProbedBase:
    """Return an unfitted probed estimator of its own, with the settings that are not None."""
    is_ours = isinstance(estimator, ProbedBase)
    estimator = copy.copy(estimator) if is_ours else NoiseProbedEstimator(estimator)
    estimator.set_params(**{name: value for name, value in settings.items() if value is not None})
    if isinstance(estimator.cv, Iterator):  # The splits are needed twice.
        estimator.cv = list(estimator.cv)
    return clone(estimator)


def _to_ablate(
    probed: ProbedBase, table: pd.DataFrame, members: dict[str, list[int]]
) -> dict[str, list[int]]:
    is_feature = table["kind"] == "feature"
    chosen = table.index[~is_feature | (is_feature.cumsum() <= MAX_ABLATED)]
    copies = probed._study.sample.probes.copies
    return {
        name: members[name] + [j for j, source in copies.items() if source in members[name]]
        for name in chosen
    }
