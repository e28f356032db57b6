"""Refit the bare model on the estimator's folds, with fewer rows or without a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from sklshap._estimators.base import ProbedBase
from sklshap._models.cloning import fold_model, seed_model
from sklshap._models.fit_params import route
from sklshap._models.refits import Refit, run_refits
from sklshap._models.removal import hold_constant, without_columns
from sklshap._models.splits import make_splits
from sklshap._models.training import Training
from sklshap._probing.cross_fitting import explain_fold
from sklshap._report.bench import Bench
from sklshap._tables import Table, take_rows
from sklshap._types import Model, Params, Split

ENOUGH_HELD_OUT, ENOUGH_EVIDENCE = 1000, 10
MAX_EXPLAINED = 2000


class Change(NamedTuple):
    """What a refit lacks."""

    span: tuple[float, float] = (0, 1)
    """The part of the shuffled training rows to keep."""
    without: tuple[int, ...] = ()
    """The numbers of the features to leave out."""


@dataclass(frozen=True)
class Variant:
    """The outcome of one change, over the folds."""

    n_training_rows: int
    predictions: np.ndarray
    score: float
    importances: pd.Series


class _Fold(NamedTuple):
    n_training_rows: int
    predictions: np.ndarray
    importances: np.ndarray


class Refitter(Bench):
    """Refits that share their held-out rows, so that they differ only by the change."""

    def __init__(
        self,
        fitted: ProbedBase,
        data: Training,
        metric: Callable[..., float] | None,
        params: Params,
    ) -> None:
        self.params, self.n_jobs = params, fitted.n_jobs
        super().__init__(fitted, data, metric)
        n_explained = np.clip(self.plan.explain_size // 5, 200, MAX_EXPLAINED)
        share = min(1, n_explained / len(self.rows))
        self._explained = [
            self._rng.choice(test, int(np.ceil(share * len(test))), replace=False)
            for _, test in self.splits
        ]
        self._place = self._shuffle(self._rng)

    def _model(self) -> Model:
        return fold_model(seed_model(self.fitted.estimator, self.seed), self.fitted.estimator_)

    def _split(self) -> list[Split]:
        data, cv = self.data, self.fitted.cv
        splits = make_splits(self.model, data.X, data.y, data.groups, cv, self.seed, data.structure)
        return _enough_folds(splits, self.fitted.evidence_.max())

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.intact.predictions

    @cached_property
    def intact(self) -> Variant:
        """The model with all of its training rows and columns."""
        (outcome,) = self.run([Change()], tolerate=False)
        assert isinstance(outcome, Variant)
        return outcome

    def run(self, changes: Sequence[Change], tolerate: bool = True) -> list[Variant | Exception]:
        """Fit, score and explain the model after each change, or give its refusal to fit."""
        params, refits = route(self.model, self.params), []
        possible = [change for change in changes if len(change.without) < len(self.names)]
        for change in possible:
            X, kept = self.data.X, np.arange(self.data.X.shape[1])
            absent = np.flatnonzero(np.isin(self.players.of_column, change.without)).tolist()
            if change.without and self.params.keys() - {"sample_weight", "groups"}:
                X = hold_constant(X, absent)  # Such as an eval_set, with every column.
            elif change.without:
                X, kept = without_columns(self.model, X, absent)
            for (train, test), explained in zip(self.splits, self._explained, strict=True):
                train = self._training_rows(train, change.span)
                use = partial(self._measure, X, kept, (train, explained), test)
                refits.append(Refit(self.model, X, self.data.y, params, train, use))
        folds = run_refits(refits, self.n_jobs, tolerate)
        found = {change: [next(folds) for _ in self.splits] for change in possible}
        return [self._combine(found.get(change) or self._constant_folds()) for change in changes]

    def _constant_folds(self) -> list[_Fold]:
        """Return the folds of a model without columns."""
        nothing = np.zeros(len(self.names))
        return [
            _Fold(len(train), constant, nothing)
            for (train, _), constant in zip(self.splits, self.constants(), strict=True)
        ]

    def predictions_of(self, other: Model, X: Table, y: np.ndarray, max_rows: int) -> np.ndarray:
        """Return the held-out predictions of another model that takes ``sample_weight``."""
        params, refits = {"sample_weight": self.data.weights}, []
        for train, test in self.splits:
            train = self._training_rows(train, (0, min(1, max_rows / len(train))))
            use = partial(self.scorer.predict, X=take_rows(X, test))
            refits.append(Refit(other, X, y, params, train, use))
        return np.concatenate(list(run_refits(refits, self.n_jobs)))

    def _shuffle(self, rng: np.random.Generator) -> np.ndarray:
        """Give each row a place in [0, 1): a group stays together, else classes spread evenly."""
        if self.data.structure.units is not None:
            group = pd.factorize(self.data.structure.units)[0]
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

    def _measure(
        self, X: Table, kept: np.ndarray, explained: Split, test: np.ndarray, model: Model
    ) -> _Fold:
        players, present = self.players.take(kept)
        pool = np.zeros(len(players), dtype=int)  # No values are kept.
        plan = self.plan._replace(players=pool, groups=players)
        fold = explain_fold(model, X, self.data.weights, plan, explained, self.seed)
        importances = np.zeros(len(self.names))
        importances[present] = fold.importances
        return _Fold(len(explained[0]), self.scorer.predict(model, take_rows(X, test)), importances)

    def _combine(self, folds: list[Any]) -> Variant | Exception:
        if errors := [fold for fold in folds if isinstance(fold, Exception)]:
            return errors[0]
        sizes, parts, importances = zip(*folds, strict=True)
        predictions = np.concatenate(parts)
        mean = np.average(importances, axis=0, weights=list(map(len, self._explained)))
        return Variant(
            round(np.mean(sizes)),
            predictions,
            self.score(predictions),
            pd.Series(mean, self.names),
        )


def _enough_folds(splits: list[Split], evidence: float) -> list[Split]:
    """Leave out the folds that a strong signal does not need.

    Evidence grows with the root of the rows. Folds are taken from the end, where those of a
    time series have the most training rows.
    """
    held_out = np.cumsum([len(test) for _, test in splits[::-1]])
    share = (ENOUGH_EVIDENCE / max(evidence, ENOUGH_EVIDENCE)) ** 2
    return splits[::-1][: np.searchsorted(held_out, max(ENOUGH_HELD_OUT, share * held_out[-1])) + 1]
