"""Fit the model on each fold, and explain the rows that it has not seen."""

from functools import partial

import numpy as np
from joblib import effective_n_jobs
from tqdm.auto import tqdm

from sklshap._explain.background import draw_background
from sklshap._explain.explainer import Explainer
from sklshap._inference.held_out import HeldOut
from sklshap._models.refits import Refit, run_refits
from sklshap._models.responses import raw_output
from sklshap._models.threads import usable_jobs
from sklshap._probing.budget import Plan
from sklshap._tables import Table, take_rows
from sklshap._types import Model, Split, Weights


def cross_fit(
    refit: Refit,
    weights: Weights,
    plan: Plan,
    splits: list[Split],
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: bool,
) -> tuple[HeldOut, list[str]]:
    """Make ``refit`` on each split. Return the explanations, and the algorithm of each fold."""
    seeds = rng.integers(2**31 - 1, size=len(splits)).tolist()
    spare_jobs = max(1, effective_n_jobs(usable_jobs(n_jobs)) // len(splits))
    explain = partial(explain_fold, X=refit.X, weights=weights, plan=plan, n_jobs=spare_jobs)
    refits = [
        refit._replace(rows=split[0], use=partial(explain, split=split, seed=seed))
        for split, seed in zip(splits, seeds, strict=True)
    ]
    folds = tqdm(run_refits(refits, n_jobs), total=len(splits), desc="Folds", disable=not verbose)
    values, bases, outputs, algorithms = zip(*folds, strict=True)

    rows = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    weights = np.ones(len(rows)) if weights is None else weights[rows]
    held_out = HeldOut(
        rows=rows,
        fold=fold,
        values=np.concatenate(values),
        base=np.array(bases)[fold],
        outputs=np.concatenate(outputs),
        weights=weights / weights.mean(),
    )
    return held_out, list(algorithms)


def explain_fold(
    model: Model, X: Table, weights: Weights, plan: Plan, split: Split, seed: int, n_jobs: int = 1
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    """Return the values, base value and raw outputs of the held-out rows, and the algorithm."""
    train, test = split
    weights = None if weights is None else weights[train]
    background = draw_background(take_rows(X, train), plan.background_size, weights, seed)
    explainer = Explainer(model, background, plan.algorithm, n_jobs, seed, plan.n_orders)
    values, base, _ = explainer.attribute(rows := take_rows(X, test))
    return values, base, raw_output(model, rows), explainer.algorithm_
