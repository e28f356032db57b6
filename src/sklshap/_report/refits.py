"""Refit the bare model on the estimator's folds, with fewer rows or without a column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.parallel import Parallel, delayed

from sklshap._estimators.base import ProbedBase
from sklshap._explain.background import choose_background
from sklshap._explain.budget import Plan, plan_fit
from sklshap._explain.explainer import Explainer
from sklshap._explain.route import mean_sizes
from sklshap._probing.fit_params import Params, fit_on_rows
from sklshap._probing.models import fold_model, seed_model
from sklshap._probing.splits import Split, limit_explained, make_splits
from sklshap._probing.training import Training
from sklshap._report.scoring import Scorer
from sklshap._tables import Table, feature_labels, take_rows
from sklshap.inspection._removal import hold_constant, without_columns

ENOUGH_HELD_OUT, ENOUGH_EVIDENCE = 1000, 10
MAX_SCORED, MAX_EXPLAINED = 50_000, 2000


class Change(NamedTuple):
    """What a refit lacks."""

    span: tuple[float, float] = (0, 1)
    """The part of the shuffled training rows to keep."""
    without: tuple[int, ...] = ()
    """The positions of the columns to leave out."""


@dataclass(frozen=True)
class Refit:
    """The outcome of one change, over the folds."""

    n_training_rows: int
    predictions: np.ndarray
    score: float
    importances: pd.Series


class Refitter:
    """Refits that share their held-out rows, so that they differ only by the change."""

    def __init__(self, fitted: ProbedBase, data: Training, params: Params, metric: Any) -> None:
        self.data, self.params, self.n_jobs = data, params, fitted.n_jobs
        self.seed = fitted._study.seed
        self.labels = feature_labels(data.X)
        model = seed_model(fitted.estimator, self.seed)
        self.model = fold_model(model, fitted.estimator_)
        rng = np.random.default_rng(self.seed)
        # Not the user's sizes: a poor background is for its own check to find.
        automatic = dict.fromkeys(("algorithm", "background_size", "explain_size"), "auto")
        self.plan, _ = plan_fit(fitted.estimator_, data.X, data.weights, 0, rng, **automatic)

        splits = make_splits(self.model, data.X, data.y, data.groups, fitted.cv, self.seed)
        splits = _enough_folds(splits, fitted.evidence_.max())
        self.splits = limit_explained(splits, MAX_SCORED, data.weights, rng)
        rows = np.concatenate([test for _, test in self.splits])
        self.scorer = Scorer(is_classifier(self.model), data, rows, metric, rng)
        n_explained = np.clip(self.plan.explain_size // 5, 200, MAX_EXPLAINED)
        share = min(1, n_explained / len(rows))
        self._explained = [
            rng.choice(test, int(np.ceil(share * len(test))), replace=False)
            for _, test in self.splits
        ]
        self._place = self._shuffle(rng)

    @cached_property
    def intact(self) -> Refit:
        """The model with all of its training rows and columns."""
        (outcome,) = self.run([Change()])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def run(self, changes: Sequence[Change]) -> list[Refit | Exception]:
        """Fit, score and explain the model after each change, or give the error of its fit."""
        tasks = []
        for change in changes:
            X, kept = self.data.X, np.arange(len(self.labels))
            if len(change.without) == len(kept):
                kept = kept[:0]
            elif change.without and self.params.keys() - {"sample_weight", "groups"}:
                X = hold_constant(X, change.without)  # Such as an eval_set, with every column.
            elif change.without:
                X, kept = without_columns(self.model, X, change.without)
            for (train, test), explained in zip(self.splits, self._explained, strict=True):
                split = self._training_rows(train, change.span), test
                tasks.append(delayed(self._run_fold)(X, kept, split, explained))
        folds = Parallel(self.n_jobs, prefer="processes")(tasks)
        step = len(self.splits)
        return [self._combine(folds[i : i + step]) for i in range(0, len(folds), step)]

    def predictions_of(self, other: Any, X: Table, max_rows: int) -> np.ndarray:
        """Return the held-out predictions of another model that takes ``sample_weight``."""
        parts = []
        for train, test in self.splits:
            train = self._training_rows(train, (0, min(1, max_rows / len(train))))
            other.fit(take_rows(X, train), self.data.y[train], sample_weight=self.weights(train))
            parts.append(self.scorer.predict(other, take_rows(X, test)))
        return np.concatenate(parts)

    def weights(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.data.weights is None else self.data.weights[rows]

    def _shuffle(self, rng: np.random.Generator) -> np.ndarray:
        """Give each row a place in [0, 1): a group stays together, else classes spread evenly."""
        if self.data.groups is not None:
            group = pd.factorize(self.data.groups)[0]
            return rng.permutation(group.max() + 1)[group] / (group.max() + 1)
        by_class = pd.Series(rng.random(len(self.data.y))).groupby(self._classes()[:, 0])
        return ((by_class.rank() - 0.5) / by_class.transform("size")).to_numpy()

    def _classes(self) -> np.ndarray:
        y = self.data.y.reshape(len(self.data.y), -1)
        return y if is_classifier(self.model) else np.zeros((len(y), 1))

    def _training_rows(self, train: np.ndarray, span: tuple[float, float]) -> np.ndarray:
        kept = (span[0] <= self._place[train]) & (self._place[train] < span[1])
        for labels in self._classes()[train].T:  # Every fit must have the same outputs.
            kept |= ~np.isin(labels, labels[kept]) & ~pd.Series(labels).duplicated().to_numpy()
        return train[kept]

    def _run_fold(
        self, X: Table, kept: np.ndarray, split: Split, explained: np.ndarray
    ) -> tuple[int, np.ndarray, np.ndarray] | Exception:
        train, test = split
        importances = np.zeros(len(self.labels))
        if not len(kept):
            return len(train), self.scorer.constant(train, len(test)), importances
        try:
            model = fit_on_rows(self.model, X, self.data.y, train, self.params)
            predictions = self.scorer.predict(model, take_rows(X, test))
        except Exception as error:  # Too few rows or columns, in each library's own error class.
            return error
        background = draw_background(take_rows(X, train), self.plan, self.weights(train), self.seed)
        explainer = Explainer(
            model, background, self.plan.algorithm, None, self.seed, self.plan.n_orders
        )
        values = explainer.attribute(take_rows(X, explained)).values
        importances[kept] = mean_sizes(values, self.weights(explained))
        return len(train), predictions, importances

    def _combine(self, folds: list[Any]) -> Refit | Exception:
        if errors := [fold for fold in folds if isinstance(fold, Exception)]:
            return errors[0]
        sizes, parts, importances = zip(*folds, strict=True)
        predictions = np.concatenate(parts)
        mean = np.average(importances, axis=0, weights=list(map(len, self._explained)))
        return Refit(
            round(np.mean(sizes)),
            predictions,
            self.scorer.score(predictions),
            pd.Series(mean, self.labels),
        )


def _enough_folds(splits: list[Split], evidence: float) -> list[Split]:
    """Leave out the folds that a strong signal does not need.

    Evidence grows with the root of the rows. Folds are taken from the end, where those of a
    time series have the most training rows.
    """
    held_out = np.cumsum([len(test) for _, test in splits[::-1]])
    share = (ENOUGH_EVIDENCE / max(evidence, ENOUGH_EVIDENCE)) ** 2
    return splits[::-1][: np.searchsorted(held_out, max(ENOUGH_HELD_OUT, share * held_out[-1])) + 1]


def draw_background(X: Table, plan: Plan, weights: np.ndarray | None, seed: int) -> Table:
    """Choose a background as the estimators do."""
    rng = np.random.default_rng(seed)
    return take_rows(X, choose_background(X, plan.background_size, weights, rng))
