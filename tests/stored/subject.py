"""The model, data and results behind the stored files. These must not change."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin


class LeastSquares(RegressorMixin, BaseEstimator):
    """Our own model, so that no other library's pickle format is under test."""

    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(np.asarray(X), y)[0]
        return self

    def predict(self, X):
        return np.asarray(X) @ self.coef_


def data():
    x = np.sin(np.arange(60)[:, None] * [1.0, 2.3, 3.7, 5.1, 7.9])
    X = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "twin": x[:, 0] + x[:, 2] / 4, "null": x[:, 3]})
    return X, 3 * x[:, 0] + 2 * x[:, 1] + x[:, 4] / 2


def results(fit):
    X = data()[0][:3]
    summary = fit.summary()
    output = fit.predict(X) if hasattr(fit, "predict") else fit.transform(X)
    numbers = [
        summary[["importance", "importance_std", "rank", "evidence", "pvalue"]],
        fit.probe_rank_,
        fit.additivity_violations_,
        fit.masker_.data.mean(axis=0),
        fit.explain(X).values,
        output,
    ]
    return {
        "words": [*summary.index, *summary["verdict"], *map(str, fit.echoes_), *fit.copy_sources_],
        "numbers": np.concatenate([np.ravel(part) for part in numbers]).tolist(),
    }


def intervals(fit):
    """Stored from 0.3.0 on."""
    return fit.summary().filter(regex="_low$|_high$").to_numpy().tolist()
