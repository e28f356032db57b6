"""Measure a model's error on held-out rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer

from sklshap._explain.outputs import in_training_order
from sklshap._tables import Table, take_rows

_WITHOUT_BEST_SCORE = ("mutual_info_score", "positive_likelihood_ratio")


class Metric:
    """An error: lower is better and, if ``has_ratio``, 0 is perfect."""

    def __init__(self, model: Any, scoring: Any) -> None:
        self.scorer = None if scoring is None else get_scorer(scoring)
        self.has_ratio, self.best_score = True, 0
        if scoring is None:
            self.name = "mean squared error"
            if is_classifier(model):
                self.name = "Brier score" if hasattr(model, "predict_proba") else "error rate"
        elif not callable(self.scorer):
            raise TypeError(f"scoring must be one scorer or its name, not {scoring!r}.")
        elif not isinstance(scoring, str) or scoring in _WITHOUT_BEST_SCORE:
            self.name, self.has_ratio = "negated score", False
        elif scoring.startswith("neg_"):
            self.name = scoring.removeprefix("neg_")
        else:
            self.name, self.best_score = f"1 - {scoring}", 1

    def __call__(self, model: Any, X: Table, y: np.ndarray, weights: Any) -> np.ndarray:
        """Return the error on each of the versions of ``len(y)`` rows that ``X`` stacks."""
        X = in_training_order(model, X)
        n_versions = X.shape[0] // len(y)
        if self.scorer is None:
            losses = self._losses(model, X, np.concatenate([y] * n_versions))
            return np.average(losses.reshape(n_versions, -1), axis=1, weights=weights)
        options = {} if weights is None else {"sample_weight": weights}
        versions = np.split(np.arange(X.shape[0]), n_versions)
        # With routing on, a scorer would refuse weights that it has not asked for.
        with config_context(enable_metadata_routing=False):
            scores = [self.scorer(model, take_rows(X, rows), y, **options) for rows in versions]
        if not np.isfinite(scores).all():
            raise ValueError(f"The score is undefined on {len(y)} held-out rows. Use fewer folds.")
        return self.best_score - np.array(scores, dtype=float)

    def _losses(self, model: Any, X: Table, y: np.ndarray) -> np.ndarray:
        y = y.reshape(len(y), -1)
        if self.name == "mean squared error":
            return ((np.reshape(model.predict(X), y.shape) - y.astype(float)) ** 2).mean(axis=1)
        if y.shape[1] > 1:
            raise ValueError("A classifier with several targets needs an explicit scoring.")
        classes = np.asarray(model.classes_)
        if set(classes).isdisjoint(pd.unique(y.ravel())):
            raise ValueError(f"y has none of the model's classes, which are {classes.tolist()}.")
        if self.name == "error rate":
            return np.ravel(model.predict(X)) != y.ravel()
        gaps = model.predict_proba(X) - (y == classes)
        return (gaps**2).sum(axis=1) / (2 if len(classes) == 2 else 1)
