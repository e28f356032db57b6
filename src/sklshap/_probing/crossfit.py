"""Fit the model with probes on each fold, and explain the rows that it has not seen."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from sklshap._explain.background import choose_background
from sklshap._explain.budget import Plan
from sklshap._explain.explainer import Explainer
from sklshap._explain.outputs import raw_output
from sklshap._probing.fit_params import Params, take_params
from sklshap._probing.models import clone_model
from sklshap._probing.splits import Split
from sklshap._probing.training import Training
from sklshap._tables import take_rows


@dataclass(frozen=True)
class HeldOut:
    """The out-of-fold explanations, one entry for each time that a row is explained.

    Attributes
    ----------
    rows : ndarray of shape (n_explained,)
        Position of the row in the training table.
    fold : ndarray of shape (n_explained,)
        The fold that held it out.
    values : ndarray of shape (n_explained, n_features + n_probes, n_outputs)
        SHAP values.
    base : ndarray of shape (n_explained, n_outputs)
        Base value of the fold's model.
    outputs : ndarray of shape (n_explained, n_outputs)
        Raw output of the fold's model.
    weights : ndarray of shape (n_explained,)
        Sample weights, scaled to a mean of one.
    """

    rows: np.ndarray
    fold: np.ndarray
    values: np.ndarray
    base: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray

    def importances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean absolute value of each column, over all rows and within each fold."""
        weights = np.bincount(self.fold, self.weights)
        sums = np.array(
            [self.weights[rows] @ np.abs(self.values[rows]).mean(axis=2) for rows in self.folds()]
        )
        return sums.sum(axis=0) / weights.sum(), sums / weights[:, None]

    def folds(self) -> list[slice]:
        """Return the entries of each fold."""
        return [slice(*ends) for ends in pairwise([0, *np.bincount(self.fold).cumsum()])]


@dataclass(frozen=True)
class FoldJob:
    """What all folds share. ``data.X`` ends in the probes, which the model and params expect."""

    model: Any
    data: Training
    params: Params
    plan: Plan


def cross_fit(
    job: FoldJob, splits: list[Split], rng: np.random.Generator, n_jobs: int | None, verbose: bool
) -> tuple[HeldOut, list[str]]:
    """Run the folds. Return their explanations, and the algorithm that each used."""
    seeds = rng.integers(2**31 - 1, size=len(splits)).tolist()
    spare_jobs = max(1, effective_n_jobs(n_jobs) // len(splits))
    tasks = (
        delayed(_run_fold)(job, split, seed, spare_jobs)
        for split, seed in zip(splits, seeds, strict=True)
    )
    parallel = Parallel(n_jobs if len(splits) > 1 else 1, prefer="processes", return_as="generator")
    folds = tqdm(parallel(tasks), total=len(splits), desc="Folds", disable=not verbose)
    values, bases, outputs, algorithms = zip(*folds, strict=True)

    rows = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    weights = np.ones(len(rows)) if job.data.weights is None else job.data.weights[rows]
    held_out = HeldOut(
        rows=rows,
        fold=fold,
        values=np.concatenate(values),
        base=np.array(bases)[fold],
        outputs=np.concatenate(outputs),
        weights=weights / weights.mean(),
    )
    return held_out, list(algorithms)


def _run_fold(
    job: FoldJob, split: Split, seed: int, n_jobs: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, str]:
    data, plan, (train, test) = job.data, job.plan, split
    X_train, X_test = take_rows(data.X, train), take_rows(data.X, test)
    model = clone_model(job.model)
    try:
        model.fit(X_train, data.y[train], **take_params(job.params, train, len(data.y)))
    except Exception as error:
        error.add_note(
            f"Raised while sklshap fitted a fold: {len(train)} of the {len(data.y)} rows, "
            "with probe columns appended."
        )
        raise
    weights = None if data.weights is None else data.weights[train]
    rng = np.random.default_rng(seed)
    background = take_rows(X_train, choose_background(X_train, plan.background_size, weights, rng))
    explainer = Explainer(
        model, background, plan.algorithm, n_jobs=n_jobs, random_state=seed, n_orders=plan.n_orders
    )
    attribution = explainer.attribute(X_test)
    return attribution.values, attribution.base, raw_output(model, X_test), explainer.algorithm_
