"""Ablation: refit without a column, a group of columns or a Pipeline step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import check_scalar

from sklshap._models.cloning import draw_seed
from sklshap._models.refits import run_refits
from sklshap._models.removal import without_columns, without_step
from sklshap._models.scoring import error_scorer
from sklshap._models.training import check_training
from sklshap._tables import Table, take_rows
from sklshap._types import Columns, CrossValidator, Model, Scoring, Seed
from sklshap.inspection._inputs import bare_model, limit_rows
from sklshap.inspection._results import ErrorIncrease
from sklshap.inspection._trials import (
    Trials,
    held_out_splits,
    model_to_refit,
    read_features,
)


def ablation_importance(
    estimator: Model,
    X: Table,
    y: ArrayLike,
    features: Columns = None,
    *,
    steps: str | Sequence[str] | None = None,
    scoring: Scoring = None,
    cv: CrossValidator = 5,
    groups: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    max_rows: int | None = 10_000,
    max_fits: int = 1000,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ErrorIncrease:
    """Measure how much the held-out error grows when the model is refitted without something.

    A column is dropped, or held constant if the model may address columns by name or position
    (a ``ColumnTransformer``, constraints, a class of your own).

    Parameters
    ----------
    estimator : estimator
        Clones of it are fitted. A fitted search keeps the settings that it found.
    X, y, features, scoring, groups, sample_weight, n_jobs, random_state
        As in `permutation_importance`.
    steps : str or list of str, optional
        Pipeline steps to skip in turn, named as in ``set_params``. With ``steps`` alone, no
        column is left out.
    cv : int, splitter or list of splits, default=5
        An integer gives folds as in :class:`sklshap.NoiseProbedEstimator`.
    max_rows : int or None, default=10_000
        Most rows in one fit, and most held-out rows over all folds.
    max_fits : int, default=1000
        A job that needs more fits is refused before it starts.

    Returns
    -------
    ErrorIncrease
    """
    seed = draw_seed(random_state)
    model = model_to_refit(bare_model(estimator), seed)
    data = check_training(model, X, y, sample_weight, groups)
    steps = [steps] if isinstance(steps, str) else list(steps or ())
    members = {} if steps and features is None else read_features(data.X, features)
    trials = Trials(
        data, held_out_splits(model, data, cv, max_rows, seed), error_scorer(model, data.y, scoring)
    )
    n_fits = len(trials.splits) * (1 + len(members) + len(steps))
    if n_fits > check_scalar(max_fits, "max_fits", Integral, min_val=1):
        raise ValueError(
            f"This ablation needs {n_fits} fits, and max_fits is {max_fits}. "
            "Choose fewer features, group them, use fewer folds, or raise max_fits."
        )
    return refit_without(
        model, limit_training(model, trials, max_rows, seed), members, steps, n_jobs
    )


def limit_training(model: Model, trials: Trials, max_rows: int | None, seed: int) -> Trials:
    """Keep about ``max_rows`` training rows in each split, and one of every class."""
    rng = np.random.default_rng([seed, 2])
    splits = []
    for train, test in trials.splits:
        kept = limit_rows(train, max_rows, rng)
        if is_classifier(model) and len(kept) < len(train):
            labels = trials.data.y[train].reshape(len(train), -1)[:, 0]
            kept = np.union1d(kept, train[np.unique(labels, return_index=True)[1]])
        splits.append((kept, test))
    return replace(trials, splits=splits)


def refit_without(
    model: Model,
    trials: Trials,
    members: dict[str, list[int]],
    steps: list[str],
    n_jobs: int | None,
) -> ErrorIncrease:
    """Cross-validate the intact model, and one without each group and each step."""
    variants = {name: (model, columns) for name, columns in members.items()}
    variants |= {f"step {name}": (without_step(model, name), []) for name in steps}
    # One variant at a time, so that only one version of the table is held.
    baseline, *errors = (
        _cross_validate(variant, trials, columns, name, n_jobs)
        for name, (variant, columns) in [(None, (model, [])), *variants.items()]
    )
    members = {name: columns for name, (_, columns) in variants.items()}
    return trials.result("ablation", baseline, np.transpose(errors), members)


def _cross_validate(
    model: Model, trials: Trials, columns: list[int], name: str | None, n_jobs: int | None
) -> np.ndarray:
    X = trials.data.X
    if len(set(columns)) == X.shape[1]:
        model = DummyClassifier() if is_classifier(model) else DummyRegressor()
    elif columns:
        X, _ = without_columns(model, X, columns)
    note = "" if name is None else f", in the ablation without {name}"
    refits = [
        refit._replace(use=partial(trials.errors, versions=take_rows(X, test), rows=test))
        for refit, (_, test) in zip(trials.refits(model, X, note), trials.splits, strict=True)
    ]
    return np.ravel(list(run_refits(refits, n_jobs)))
