"""The models and data that the speed benchmarks share."""

import time
from typing import Any, NamedTuple

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from datasets import load_adult
from sklearn import ensemble

_CATBOOST = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
_LIGHTGBM = {"n_jobs": 1, "verbose": -1}


def _either(regressor, classifier, **settings):
    return lambda classify: (classifier if classify else regressor)(random_state=0, **settings)


MODELS = {
    "XGBoost": _either(
        xgboost.XGBRegressor, xgboost.XGBClassifier, n_estimators=300, learning_rate=0.1, n_jobs=1
    ),
    "LightGBM": _either(
        lightgbm.LGBMRegressor, lightgbm.LGBMClassifier, n_estimators=300, **_LIGHTGBM
    ),
    "LightGBM 255": _either(
        lightgbm.LGBMRegressor,
        lightgbm.LGBMClassifier,
        num_leaves=255,
        min_child_samples=5,
        **_LIGHTGBM,
    ),
    "CatBoost": _either(
        catboost.CatBoostRegressor, catboost.CatBoostClassifier, iterations=300, **_CATBOOST
    ),
    "HistGradientBoosting": _either(
        ensemble.HistGradientBoostingRegressor,
        ensemble.HistGradientBoostingClassifier,
        max_iter=300,
        early_stopping=False,
    ),
    "Random forest": _either(
        ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, n_estimators=20
    ),
}


BOOSTERS = ("XGBoost", "LightGBM", "CatBoost")


class Problem(NamedTuple):
    X: Any
    y: Any
    rows: Any
    """Fresh rows, to explain and to serve as background."""
    is_classification: bool


def synthetic(n_rows, n_columns, seed=0):
    """Six columns act on the target: linearly, by a product, a wave and a square."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, n_columns))
    signal = 2 * x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + (x[:, 4] ** 2 + x[:, 5]) / 2
    X = pd.DataFrame(x, columns=[f"x{j}" for j in range(n_columns)], copy=False)
    return X, signal + rng.normal(size=n_rows)


def synthetic_problem(n_columns=20, n_classes=0, n_labelled=0):
    X, y = synthetic(114_000, n_columns)
    for name in X.columns[3 : 3 + n_labelled]:
        X[name] = pd.cut(X[name], 20, labels=False).astype("category")
    if n_classes:
        y = pd.qcut(y, n_classes, labels=False)
    return Problem(X[:4000], y[:4000], X[4000:], n_classes > 0)


def adult_problem(folder):
    """Labels become integer codes, which all the peers take. Rows repeat to reach 110,000."""
    X, y = load_adult(folder)
    X = X.apply(lambda column: pd.factorize(column)[0] if column.dtype.kind == "O" else column)
    X = X.astype(float)
    return Problem(X, y, X.sample(110_000, replace=True, random_state=0, ignore_index=True), True)


def cpu_seconds(work):
    """Return the CPU time and result of ``work``; quick work gets the best of three runs."""
    times = []
    while len(times) < 3 and sum(times) < 0.6:
        start = time.process_time()
        result = work()
        times.append(time.process_time() - start)
    return min(times), result


def path_dependent(model, X):
    """Return a booster's own SHAP values, which follow its trees' paths and take no background."""
    if isinstance(model, lightgbm.LGBMModel):
        return model.booster_.predict(X, pred_contrib=True, num_threads=1)
    if isinstance(model, xgboost.XGBModel):
        rows = xgboost.DMatrix(X, nthread=1, enable_categorical=True)
        return model.get_booster().predict(rows, pred_contribs=True, validate_features=False)
    rows = catboost.Pool(X, cat_features=model.get_cat_feature_indices(), thread_count=1)
    return model.get_feature_importance(rows, type="ShapValues", thread_count=1)
