"""Fit the model on each fold, and explain the rows that it has not seen."""

from collections.abc import Sequence
from functools import partial
from statistics import mode
from typing import NamedTuple

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.utils import gen_batches
from tqdm.auto import tqdm

from sklshap._explain.algorithm import Attribution, mean_absolute
from sklshap._explain.background import draw_background
from sklshap._explain.explainer import Explainer
from sklshap._inference.held_out import HeldOut
from sklshap._models.refits import Refit, run_refits
from sklshap._models.responses import raw_output
from sklshap._models.threads import usable_jobs
from sklshap._probing.budget import Plan
from sklshap._tables import Table, take_rows
from sklshap._types import Model, Split, Weights

_BATCH_VALUES = 2**23


class Fold(NamedTuple):
    """The explanation of one fold's held-out rows."""

    importances: np.ndarray
    attribution: Attribution
    outputs: np.ndarray
    algorithm: str


def cross_fit(
    refit: Refit,
    weights: Weights,
    plan: Plan,
    splits: list[Split],
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool,
) -> tuple[HeldOut, np.ndarray, str]:
    """Make ``refit`` on each split. Return the values, the folds' importances, the algorithm."""
    seeds = rng.integers(2**31 - 1, size=len(splits)).tolist()
    spare_jobs = max(1, effective_n_jobs(usable_jobs(n_jobs)) // len(splits))
    explain = partial(explain_fold, X=refit.X, weights=weights, plan=plan, n_jobs=spare_jobs)
    refits = [
        refit._replace(rows=split[0], use=partial(explain, split=split, seed=seed))
        for split, seed in zip(splits, seeds, strict=True)
    ]
    folds = tqdm(run_refits(refits, n_jobs), total=len(splits), desc="Folds", disable=not verbose)
    importances, attributions, outputs, algorithms = zip(*folds, strict=True)
    held_out = join_folds(splits, attributions, outputs, weights, plan.players)
    return held_out, np.array(importances), mode(algorithms)


def join_folds(
    splits: Sequence[Split],
    attributions: Sequence[Attribution],
    outputs: Sequence[np.ndarray],
    weights: Weights,
    players: np.ndarray | None = None,
) -> HeldOut:
    """Put the values and the outputs of each split's held-out rows under each other."""
    rows = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    return HeldOut(
        rows=rows,
        fold=fold,
        values=np.concatenate([each.values for each in attributions]),
        base=np.array([each.base for each in attributions])[fold],
        outputs=np.concatenate(outputs),
        weights=weights / weights.mean(),
        players=players,
    )


def explain_fold(
    model: Model, X: Table, weights: Weights, plan: Plan, split: Split, seed: int, n_jobs: int = 1
) -> Fold:
    """Explain the held-out rows against the plan's background, or else against training rows."""
    train, test = split
    background, shares = plan.background, plan.background_weights
    if background is None:
        own = None if weights is None else weights[train]
        background = draw_background(take_rows(X, train), plan.background_size, own, seed)
    explainer = Explainer(
        model,
        background,
        plan.algorithm,
        n_jobs,
        seed,
        plan.n_orders,
        feature_groups=plan.groups,
        background_weights=shares,
    )
    outputs = raw_output(model, rows := take_rows(X, test))
    own = None if weights is None else weights[test]
    found = explain_rows(explainer, rows, own, outputs.shape[1], plan.players)
    return Fold(*found, outputs, explainer.algorithm_)


def explain_rows(
    explainer: Explainer,
    X: Table,
    weights: Weights,
    n_outputs: int,
    players: np.ndarray | None = None,
) -> tuple[np.ndarray, Attribution]:
    """Return the importance of each column or group, and the values summed within ``players``."""
    n_rows, n_columns = X.shape[0], len(explainer.players(X))
    weights = np.ones(n_rows) if weights is None else weights
    importances, parts = np.zeros(n_columns), []
    for batch in gen_batches(n_rows, max(_BATCH_VALUES // (n_columns * n_outputs), 1)):
        values, base, _ = explainer.attribute(take_rows(X, batch))
        importances += weights[batch].sum() * mean_absolute(values, weights[batch])
        if players is not None:
            members = sparse.csr_array((np.ones(n_columns), (players, np.arange(n_columns))))
            values = np.array([members @ row for row in values])
        parts.append(values)
    return importances / weights.sum(), Attribution(np.concatenate(parts), base)
