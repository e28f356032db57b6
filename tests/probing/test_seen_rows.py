"""A frozen model's own training rows draw a warning, and new rows do not."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from sklshap import ImportanceReport, NoiseProbedEstimator
from sklshap.inspection import interaction_importance

pytestmark = pytest.mark.filterwarnings("error:These rows fill")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(1200, 4)), columns=list("abcd"))
y = np.digitize(X["a"] + X["b"] + rng.normal(size=1200), [-1, 1])
OLD, NEW = slice(900), slice(900, None)
CATBOOST = {"iterations": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}


def judge(model, rows, order=slice(None)):
    NoiseProbedEstimator(model, background_size=8, random_state=0).fit(
        X[rows].iloc[:, order], y[rows]
    )


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1),
        XGBRegressor(n_estimators=3, n_jobs=1),
        CatBoostRegressor(**CATBOOST),
        HistGradientBoostingClassifier(max_iter=2),
        GradientBoostingRegressor(n_estimators=3, max_depth=6, random_state=0),
        RandomForestRegressor(3, random_state=0),
        make_pipeline(StandardScaler(), DecisionTreeRegressor()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_training_rows_are_noticed_also_among_new_ones(model):
    model = FrozenEstimator(model.fit(X[OLD], y[OLD]))
    judge(model, NEW)
    for rows in (OLD, slice(1000)):
        with pytest.warns(UserWarning, match="as its training rows did"):
            judge(model, rows)


def test_leaves_that_hold_curvatures_in_place_of_counts():
    model = XGBClassifier(n_estimators=3, n_jobs=1).fit(X[OLD], y[OLD] > 0)
    probed = NoiseProbedEstimator(FrozenEstimator(model), random_state=0)
    probed.fit(X[NEW], y[NEW] > 0)
    with pytest.warns(UserWarning, match="as its training rows did"):
        probed.fit(X[OLD], y[OLD] > 0)


def test_a_bare_booster_on_columns_in_another_order():
    model = lightgbm.train({"verbose": -1, "n_jobs": 1}, lightgbm.Dataset(X[OLD], y[OLD]), 3)
    with pytest.warns(UserWarning, match="as its training rows did"):
        judge(model, OLD, [3, 1, 0, 2])


@pytest.mark.parametrize(
    "model",
    [
        CatBoostClassifier(**CATBOOST),
        XGBClassifier(n_estimators=2, n_jobs=1, multi_strategy="multi_output_tree"),
        DecisionTreeRegressor(max_depth=1),
        lightgbm.LGBMRegressor(min_child_samples=900, verbose=-1),
    ],
)
def test_models_whose_leaves_tell_little_are_judged_on_new_rows_as_before(model):
    judge(FrozenEstimator(model.fit(X[OLD], y[OLD])), NEW)


def test_the_pairs_warn_and_the_report_opens_with_a_caution():
    model = DecisionTreeRegressor(min_samples_leaf=10).fit(X[OLD], y[OLD])
    with pytest.warns(UserWarning, match="as its training rows did"):
        interaction_importance(model, X[OLD], y[OLD], random_state=0)
    interaction_importance(model, X[OLD], y[OLD], cv=2, random_state=0)
    with pytest.warns(UserWarning, match="as its training rows did"):
        report = ImportanceReport(FrozenEstimator(model), X[OLD], y[OLD])
    assert report.checks["performance"].status == "warn"
    assert any("as its training rows did" in sentence for sentence in report.conclusions)
