"""Set SHAP, permutation, ablation and built-in importance side by side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.reuse import as_probed, with_probes
from sklshap._models.refits import run_refits
from sklshap._models.scoring import error_scorer
from sklshap._models.training import check_model, check_training
from sklshap._tables import Table, feature_names, take_rows
from sklshap._types import CrossValidator, Model, Scoring, Seed
from sklshap.inspection._ablation import limit_training, refit_without
from sklshap.inspection._builtin import builtin_importance
from sklshap.inspection._permutation import N_REPEATS, shuffle_columns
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
    estimator: Model,
    X: Table,
    y: ArrayLike,
    *,
    methods: Sequence[str] = tuple(QUESTIONS),
    scoring: Scoring = None,
    cv: CrossValidator = None,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    max_rows: int | None = 10_000,
    n_jobs: int | None = None,
    random_state: Seed = None,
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
    probed = as_probed(estimator, cv=cv, n_jobs=n_jobs, random_state=random_state)
    check_model(probed.estimator)
    data = check_training(probed.estimator, X, y, sample_weight, groups)
    metric = error_scorer(probed.estimator, data.y, scoring)
    probed.fit(data.X, data.y, sample_weight=data.weights, groups=data.groups)

    seed, n_jobs, table = probed.seed_, probed.n_jobs, probed.summary()
    model, X_probed = with_probes(probed, data.X)
    splits = held_out_splits(model, data, probed.cv, max_rows, seed)
    trials = Trials(replace(data, X=X_probed), splits, metric)
    players, names = (
        probed.players_.extended(probed.probe_rank_.index),
        probed.fold_importances_.columns,
    )
    members = {name: each.tolist() for name, each in zip(names, players.members(), strict=True)}
    rise = f"rise in {metric.name}"

    found = {"shap": (table["importance"], "mean absolute SHAP value")}
    needs_fits = {"permutation", "builtin"} & set(methods)
    fits = list(run_refits(trials.refits(model, X_probed), n_jobs)) if needs_fits else []
    if "permutation" in methods:
        shuffled = shuffle_columns(fits, trials, members, N_REPEATS, n_jobs, seed)
        found["permutation"] = (shuffled.difference, rise)
    if "ablation" in methods:
        fewer_rows = limit_training(model, trials, max_rows, seed)
        refitted = refit_without(model, fewer_rows, _to_ablate(probed, table, members), [], n_jobs)
        found["ablation"] = (refitted.difference, rise)
    if "builtin" in methods:
        own = [
            builtin_importance(fitted, take_rows(X_probed, train))
            for fitted, (train, _) in zip(fits, splits, strict=True)
        ]
        if reported := [result for result in own if result is not None]:
            values, units = zip(*reported, strict=True)
            sums = np.bincount(players.of_column, np.mean(values, axis=0))
            found["builtin"] = (pd.Series(sums, list(members)), units[0])
        elif set(methods) == {"builtin"}:
            raise ValueError("The model reports no importance for its input columns.")

    shown = [method for method in dict.fromkeys(methods) if method in found]
    questions = [(QUESTIONS[method][0], found[method][1], QUESTIONS[method][1]) for method in shown]
    return ImportanceComparison(
        importances=pd.DataFrame({method: found[method][0] for method in shown}, index=table.index),
        kinds=table["kind"],
        questions=pd.DataFrame(questions, index=shown, columns=["question", "unit", "trap"]),
    )


def _to_ablate(
    probed: ProbedBase, table: pd.DataFrame, members: dict[str, list[int]]
) -> dict[str, list[int]]:
    is_feature = table["kind"] == "feature"
    chosen = table.index[~is_feature | (is_feature.cumsum() <= MAX_ABLATED)]
    copies = [name for name in members if table["kind"][name] == "copy"]
    sources = dict(
        zip(copies, map(feature_names(probed.background_).index, probed.copy_sources_), strict=True)
    )
    return {
        name: members[name]
        + [members[c][0] for c, source in sources.items() if source in members[name]]
        for name in chosen
    }
