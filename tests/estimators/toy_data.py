"""Small tables with a known answer, and a model that records what it is fitted on."""

from typing import ClassVar

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import Ridge

from sklshap import ShapImportanceTransformer

TINY_LIGHTGBM = {
    "n_estimators": 15,
    "learning_rate": 0.3,
    "num_leaves": 6,
    "n_jobs": 1,
    "verbose": -1,
}


def lightgbm(classify=False, **settings):
    return (LGBMClassifier if classify else LGBMRegressor)(**{**TINY_LIGHTGBM, **settings})


def numbers(n_rows=300, n_columns=4, seed=0):
    """Columns ``a`` and ``b`` matter, in this order."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_columns)), columns=list("abcdefghijkl")[:n_columns])
    return X, (2 * X["a"] - X["b"] + 0.5 * rng.normal(size=n_rows)).to_numpy()


def mixed(n_rows=300, seed=0):
    """Columns ``city`` and ``size`` matter, in this order; ``size`` has gaps."""
    rng = np.random.default_rng(seed)
    city, size = rng.integers(3, size=n_rows), rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "idle": rng.normal(size=n_rows),
            "city": np.array(["Oslo", "Köln", "東京"])[city],
            "size": np.where(rng.random(n_rows) < 0.05, np.nan, size),
            "colour": rng.choice(["red", "green"], n_rows),
        }
    )
    # Among four columns a null may pass at p = 0.07, so the noise is made to owe nothing to one.
    noise, idle = 0.5 * rng.normal(size=n_rows), X["idle"].to_numpy()
    return X, np.array([-3, 3, 0])[city] + size + noise - idle * (idle @ noise) / (idle @ idle)


def informative(fitted):
    summary = fitted.summary()
    return set(summary.index[summary["verdict"] == "informative"])


class SpyRidge(Ridge):
    """Appends the arguments of every fit to ``calls``, for a test to read."""

    calls: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None, tag=None):
        self.calls.append({"X": X, "y": y, "sample_weight": sample_weight, "tag": tag})
        return super().fit(X, y, sample_weight)


LIGHT = {"n_estimators": 60, "num_leaves": 8, "max_bin": 63, "verbose": -1, "n_jobs": 1}


def table(n_rows, n_columns, seed=0):
    """Independent columns ``c0``, ``c1``, ... and the generator that drew them."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns))).add_prefix("c"), rng


def select(model, X, y, seed=0, cv=5, **params):
    return ShapImportanceTransformer(model, cv=cv, random_state=seed).fit(X, y, **params)


def kept(selector):
    return set(selector.get_feature_names_out())


def passed(fitted):
    return np.isin(fitted.verdicts_, ["informative", "redundant"])
