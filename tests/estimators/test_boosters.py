"""A bare Booster is judged as its library's estimator would be."""

import pickle

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from estimators.toy_data import TINY_LIGHTGBM, informative, kept, numbers
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator

from sklshap import ImportanceReport, NoiseProbedEstimator, ShapImportanceTransformer
from sklshap.inspection import permutation_importance

(OLD, OLD_Y), (X, Y) = numbers(seed=1), numbers(seed=2)
TARGETS = {
    "number": lambda y: y,
    "flag": lambda y: (y > 0) * 1,
    "class": lambda y: np.digitize(y, [-1, 1]),
}
CATBOOST = {
    "iterations": 20,
    "depth": 3,
    "verbose": 0,
    "thread_count": 1,
    "allow_writing_files": False,
}


def fit_pair(library, task):
    """Return an estimator and the Booster that is the same model."""
    y, kind = TARGETS[task](OLD_Y), "Regressor" if task == "number" else "Classifier"
    if library == "lightgbm":
        model = getattr(lightgbm, f"LGBM{kind}")(**TINY_LIGHTGBM).fit(OLD, y)
        return model, model.booster_
    if library == "xgboost":
        model = getattr(xgboost, f"XGB{kind}")(n_estimators=10, max_depth=3, n_jobs=1).fit(OLD, y)
        return model, model.get_booster()
    loss = {"number": "RMSE", "flag": "Logloss", "class": "MultiClass"}[task]
    settings = {"loss_function": loss, "learning_rate": 0.3, **CATBOOST}
    model = getattr(catboost, f"CatBoost{kind}")(**settings).fit(OLD, y)
    return model, FrozenEstimator(catboost.CatBoost(settings).fit(OLD, y))


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_a_booster_gives_what_its_estimator_gives(library, task):
    (model, booster), y = fit_pair(library, task), TARGETS[task](Y)
    expected = NoiseProbedEstimator(FrozenEstimator(model), random_state=0).fit(X, y)
    unfitted = NoiseProbedEstimator(booster, random_state=0)
    assert is_classifier(unfitted) == hasattr(unfitted, "predict_proba") == (task != "number")
    stored = pickle.dumps(clone(unfitted).fit(X, y))
    assert b"sklshap._" not in stored
    fit = pickle.loads(stored)
    assert_frame_equal(fit.summary(), expected.summary(), atol=1e-5)
    assert_allclose(fit.predict(X), model.predict(X).ravel(), atol=1e-5)
    assert_allclose(fit.score(X, y), model.score(X, y), atol=1e-5)
    if task != "number":
        assert_array_equal(fit.classes_, model.classes_)
        assert_allclose(fit.predict_proba(X), model.predict_proba(X), atol=1e-5)


def test_a_booster_may_be_frozen_too_and_keeps_its_best_iteration():
    booster = fit_pair("lightgbm", "number")[1]
    booster.best_iteration = 3
    for model in (booster, FrozenEstimator(booster)):
        assert kept(ShapImportanceTransformer(model, random_state=0).fit(X, Y)) == {"a", "b"}
        fit = clone(NoiseProbedEstimator(model)).fit(X, Y)
        assert_allclose(fit.predict(X), booster.predict(X, num_iteration=3))


def test_a_logistic_booster_of_shares_is_a_regressor():
    rows = xgboost.DMatrix(OLD, 1 / (1 + np.exp(-OLD_Y)))
    booster = xgboost.train({"objective": "reg:logistic", "nthread": 1}, rows, 10)
    fit = NoiseProbedEstimator(booster, random_state=0).fit(X, 1 / (1 + np.exp(-Y)))
    assert informative(fit) == {"a", "b"}
    assert not is_classifier(fit)
    assert_allclose(fit.predict(X), booster.inplace_predict(X), atol=1e-6)


def test_labels_that_are_not_the_boosters_codes_are_refused():
    with pytest.raises(ValueError, match=r"does not know. Its own are \[0, 1\]"):
        NoiseProbedEstimator(fit_pair("lightgbm", "flag")[1]).fit(X, np.where(Y > 0, 2, 1))


def test_the_report_and_permutation_take_a_booster():
    (model, booster), y = fit_pair("xgboost", "flag"), TARGETS["flag"](Y)
    found, expected = (permutation_importance(m, X, y, random_state=0) for m in (booster, model))
    assert_allclose(found.difference, expected.difference, atol=1e-6)
    report = ImportanceReport(booster, X, y)
    assert report.conclusions == ImportanceReport(FrozenEstimator(model), X, y).conclusions
