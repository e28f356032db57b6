"""Score a model's predictions on held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, r2_score
from sklearn.utils import assert_all_finite

from sklshap._models.responses import (
    class_indicators,
    class_order,
    class_scores,
    in_training_order,
    raw_output,
    response,
)
from sklshap._models.targets import (
    MEAN_LOSSES,
    Target,
    find_target,
    is_foreign,
    objective_of,
    on_rows,
)
from sklshap._models.training import Training
from sklshap._tables import Table, take_rows
from sklshap._tables.association import average_ranks
from sklshap._types import Model, Params, Scoring, Weights

_WITHOUT_BEST_SCORE = ("mutual_info_score", "positive_likelihood_ratio")


@dataclass(frozen=True)
class Scorer:
    """A measure of predictions. Higher is better, and ``best`` is perfect where that is known."""

    name: str
    metric: Callable[..., float]
    """Of the truth and the predictions; or, if ``takes_model``, a scikit-learn scorer."""
    best: float | None = 1
    classes: list[np.ndarray] | None = None
    """Set where the metric takes a score for each class, rather than what ``predict`` gives."""
    takes_model: bool = False
    target: Target | None = None
    """Set where the metric takes these targets, and the raw output."""

    def predict(self, model: Model, X: Table) -> np.ndarray:
        """Return what `score` takes."""
        if self.classes is not None:
            return class_scores(model, X, self.classes)
        return response(model, X, "predict" if self.target is None else "raw")

    def score(self, y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> float:
        truth = y if self.classes is None else class_indicators(y, self.classes)
        predictions = predictions if self.target else predictions.reshape(truth.shape)
        return float(self.metric(truth, predictions, **_weighted(weights)))

    def errors(self, model: Model, X: Table, data: Training, parts: list[np.ndarray]) -> list:
        """Return the shortfall from ``best`` on each of some parts of the data's rows.

        ``X`` stacks a version of each part.
        """
        X, ends = in_training_order(model, X), np.cumsum([len(rows) for rows in parts])
        places = np.split(np.arange(X.shape[0]), ends[:-1])
        trials = [
            (place, data.y[rows], data.weights_of(rows))
            for place, rows in zip(places, parts, strict=True)
        ]
        if self.takes_model:
            return [self.error(model, take_rows(X, at), y, weights) for at, y, weights in trials]
        predictions = self.predict(model, X)
        return [
            self._shortfall(self.score(y, predictions[place], weights), y)
            for place, y, weights in trials
        ]

    def error(self, model: Model, X: Table, y: np.ndarray, weights: Weights) -> float:
        """Return the shortfall of a scikit-learn scorer, on rows as the model takes them."""
        # With routing on, a scorer would refuse weights that it has not asked for.
        with config_context(enable_metadata_routing=False):
            return self._shortfall(self.metric(model, X, y, **_weighted(weights)), y)

    def _shortfall(self, score: float, y: np.ndarray) -> float:
        if not np.isfinite(score):
            raise ValueError(f"The score is undefined on {len(y)} held-out rows. Use fewer folds.")
        return (self.best or 0) - score


def _weighted(weights: Weights) -> Params:
    return {} if weights is None else {"sample_weight": weights}


def error_scorer(model: Model, y: np.ndarray, scoring: Scoring) -> Scorer:
    """Return the scorer for ``scoring=``, named after its shortfall."""
    if scoring is not None:
        if not callable(metric := get_scorer(scoring)):
            raise TypeError(f"scoring must be one scorer or its name, not {scoring!r}.")
        if not isinstance(scoring, str) or scoring in _WITHOUT_BEST_SCORE:
            return Scorer("negated score", metric, None, takes_model=True)
        if scoring.startswith("neg_"):
            return Scorer(scoring.removeprefix("neg_"), metric, 0, takes_model=True)
        return Scorer(f"1 - {scoring}", metric, takes_model=True)
    if not is_classifier(model):
        return Scorer("mean squared error", _negated_squares, 0)
    if y.size > len(y):
        raise ValueError("A classifier with several targets needs an explicit scoring.")
    known = np.asarray(getattr(model, "classes_", y)).ravel()
    if set(known).isdisjoint(pd.unique(y.ravel())):
        raise ValueError(f"y has none of the model's classes, which are {known.tolist()}.")
    if not hasattr(model, "predict_proba"):
        return Scorer("error rate", _negated_misses, 0)
    return Scorer("Brier score", _negated_brier, 0, class_order(model, known))


def skill_scorer(model: Model, y: np.ndarray, metric: Callable[..., float] | None) -> Scorer:
    """Return the scorer for ``metric=``, where 1 is perfect."""
    if metric is not None:
        return Scorer(getattr(metric, "__name__", "score"), metric)
    if is_classifier(model):
        return Scorer("ROC AUC", _mean_auc, classes=class_order(model, y))
    return Scorer("R²", r2_score)


def loss_scorer(fitted: Model, data: Training) -> Scorer | None:
    """Return D² in a fitted model's own loss; None for a classifier or a model of the mean."""
    if is_classifier(fitted):
        return None
    if objective_of(fitted, data).name in MEAN_LOSSES and not is_foreign(fitted):
        return None
    target, rows = find_target(fitted, data.X, data), np.arange(len(data.y))
    target = on_rows(target, fitted, data, rows, raw_output(fitted, data.X))
    if (name := target.objective.name) in MEAN_LOSSES:
        return None
    name = "calibrated R²" if name == "unknown" else f"{name} D²"
    return Scorer(name, partial(_loss_removed, target), target=target)


def _loss_removed(
    target: Target, targets: np.ndarray, raw: np.ndarray, sample_weight: Weights = None
) -> float:
    if not raw.any():
        return 0
    target, eta = replace(target, targets=targets), raw @ target.mixing
    loss = target.loss(sample_weight)
    if loss.ignores_shifts or loss.name == "unknown":  # Such outputs have no level or scale.
        eta = target.fitted(eta, sample_weight)
    return loss.skill(loss.mean(target.fitted(0 * eta, sample_weight)), loss.mean(eta))


# scikit-learn's own metrics spend longer on validation than a small model does on predicting.


def _negated_squares(y: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    return -np.average((predicted - y.astype(float)) ** 2, axis=0, weights=sample_weight).mean()


def _negated_brier(flags: np.ndarray, shares: np.ndarray, sample_weight: Weights = None) -> float:
    n_classes = flags.shape[1]
    return _negated_squares(flags, shares, sample_weight) * (1 if n_classes == 2 else n_classes)


def _negated_misses(y: np.ndarray, predicted: np.ndarray, sample_weight: Weights = None) -> float:
    return -np.average(np.ravel(y != predicted), weights=sample_weight)


def _mean_auc(flags: np.ndarray, scores: np.ndarray, sample_weight: Weights = None) -> float:
    """Average each class against the rest, over the classes that these rows can test."""
    tested = np.flatnonzero(flags.any(axis=0) & ~flags.all(axis=0))
    if not len(tested):
        return 0.5
    assert_all_finite(scores, input_name="the model's output")
    if sample_weight is not None:  # Ranks count from one, beside which tiny weights would be lost.
        sample_weight = sample_weight / sample_weight.mean()
    weights = np.ones(len(flags)) if sample_weight is None else sample_weight
    own = flags.T[tested] * weights
    inside = own.sum(axis=1)
    # Mann and Whitney's statistic: the rank sum, less what the class owes to its own rows.
    wins = (own * average_ranks(scores.T[tested], sample_weight)).sum(axis=1)
    wins -= inside * (inside + 1) / 2
    return float(np.mean(wins / (inside * (weights.sum() - inside))))
