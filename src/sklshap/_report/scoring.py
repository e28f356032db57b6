"""Score held-out predictions, and tell whether one model's lead over another is real."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import r2_score, roc_auc_score

from sklshap._probing.training import Training
from sklshap._tables import Table

N_BLOCKS = 20


class Scorer:
    """R², ROC AUC or the user's metric, on the held-out rows of all folds together."""

    def __init__(
        self,
        classifies: bool,
        data: Training,
        rows: np.ndarray,
        metric: Any,
        rng: np.random.Generator,
    ) -> None:
        self.ranks_classes = classifies and metric is None
        self._data, self._dummy = data, DummyClassifier if classifies else DummyRegressor
        self._metric = metric or (_mean_auc if classifies else r2_score)
        default = "ROC AUC" if classifies else "R²"
        self.name = default if metric is None else getattr(metric, "__name__", "score")
        self._weights = None if data.weights is None else data.weights[rows]
        self._truth = data.y[rows]
        if self.ranks_classes:
            self._classes = [np.unique(labels) for labels in _columns(data.y)]
            self._truth = self._indicators(self._truth)
        unit = pd.factorize(rows if data.groups is None else data.groups[rows])[0]
        self._block = rng.permutation(unit.max() + 1)[unit] % N_BLOCKS

    def predict(self, model: Any, X: Table) -> np.ndarray:
        """Return what `score` takes: predictions, or for ROC AUC a column for each class."""
        if not self.ranks_classes:
            return np.asarray(model.predict(X)).reshape(-1, *self._truth.shape[1:])
        for method in ("predict_proba", "decision_function"):
            if hasattr(model, method):
                scores = getattr(model, method)(X)
                scores = np.hstack(scores) if isinstance(scores, list) else np.asarray(scores)
                scores = scores.reshape(X.shape[0], -1)
                if 2 * scores.shape[1] == self._truth.shape[1]:  # The positive classes alone.
                    return np.stack([-scores, scores], axis=2).reshape(X.shape[0], -1)
                if scores.shape[1] == self._truth.shape[1]:
                    return scores
        return self._indicators(np.asarray(model.predict(X))).astype(float)

    def constant(self, train: np.ndarray, n_rows: int) -> np.ndarray:
        """Return what a model without columns predicts after training on the rows ``train``."""
        if self.ranks_classes:  # Each fold's own class shares would rank the folds.
            return np.zeros((n_rows, self._truth.shape[1]))
        weights = None if self._data.weights is None else self._data.weights[train]
        model = self._dummy().fit(np.zeros((len(train), 1)), self._data.y[train], weights)
        return self.predict(model, np.zeros((n_rows, 1)))

    def score(self, predictions: np.ndarray, rows: Any = slice(None)) -> float:
        """Return the score; higher is better and 1 is perfect."""
        weights = {} if self._weights is None else {"sample_weight": self._weights[rows]}
        return float(self._metric(self._truth[rows], predictions[rows], **weights))

    def standard_error(self, one: np.ndarray, other: np.ndarray) -> float:
        """Estimate that of the difference of two scores, by leaving out blocks of rows in turn."""
        rests = [self._block != block for block in np.unique(self._block)]
        if len(rests) < 2:  # One held-out group: its rows are all that can vary.
            rests = [np.arange(len(one)) % N_BLOCKS != block for block in range(N_BLOCKS)]
        leads = [self.score(one, rest) - self.score(other, rest) for rest in rests]
        return float(np.sqrt((len(leads) - 1) * np.var(leads)))

    def _indicators(self, y: np.ndarray) -> np.ndarray:
        pairs = zip(_columns(y), self._classes, strict=True)
        return np.hstack([labels[:, None] == classes for labels, classes in pairs])


def _columns(y: np.ndarray) -> np.ndarray:
    return y.reshape(len(y), -1).T


def _mean_auc(truth: np.ndarray, scores: np.ndarray, sample_weight: Any = None) -> float:
    """Average each class against the rest, over the classes that these rows can test."""
    testable = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))
    areas = [
        roc_auc_score(truth[:, k], scores[:, k], sample_weight=sample_weight) for k in testable
    ]
    return float(np.mean(areas)) if areas else 0.5
