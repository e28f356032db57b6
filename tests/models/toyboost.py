"""A model library that sklshap has never heard of: boosted stumps with a setting per column."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

__version__ = "2.0"


class Stumps(RegressorMixin, BaseEstimator):
    """Predicts ``exp`` of its margin. ``allowed`` has one entry for each column."""

    def __init__(self, allowed=None):
        self.allowed = allowed

    def fit(self, X, y):
        X, residual = np.asarray(X), np.log(y)
        cuts = np.median(X, axis=0)
        signs = np.where(cuts >= X, -1.0, 1.0)
        self.stumps_ = []
        for _ in range(30):
            steps = residual @ signs / len(X) * self.allowed
            j = np.abs(steps).argmax()
            self.stumps_.append((j, cuts[j], steps[j]))
            residual = residual - steps[j] * signs[:, j]
        return self

    def margin(self, X):
        X = np.asarray(X)
        return sum(np.where(X[:, j] <= cut, -step, step) for j, cut, step in self.stumps_)

    def predict(self, X):
        return np.exp(self.margin(X))
