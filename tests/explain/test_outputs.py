"""What is explained, and what it is called."""

import pickle
import tracemalloc

import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostRegressor
from reference import brute_force
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier, HistGradientBoostingRegressor, VotingClassifier
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklshap import Explainer
from sklshap._models.responses import class_mixing
from sklshap.inspection._what_if import WhatIf

X, y = load_iris(return_X_y=True)
ROWS, BACKGROUND = X[::40], X[::15]
LIGHT = {"n_estimators": 5, "n_jobs": 1, "verbose": -1}
OVO = SVC(decision_function_shape="ovo")
PAIRS, CLASSES = ["a vs b", "a vs c", "b vs c"], ["a", "b", "c"]


def assert_explains(explainer, predict, background=BACKGROUND, rows=ROWS):
    values, base = brute_force(predict, rows, background)
    found = explainer(rows)
    np.testing.assert_allclose(found.values, values, atol=1e-5)
    np.testing.assert_allclose(found.base_values[0], base, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (OVO, PAIRS),
        (make_pipeline(StandardScaler(), OVO), PAIRS),
        (SVC(), CLASSES),
        (OneVsRestClassifier(OVO), CLASSES),
        (OneVsOneClassifier(OVO), CLASSES),
        (BaggingClassifier(OVO, 2, random_state=0), PAIRS),
    ],
)
def test_margins_are_named_for_what_they_compare(model, names):
    model.fit(X, np.array(CLASSES)[y])
    for explained in (model, model.decision_function):
        assert list(Explainer(explained, BACKGROUND)(X[:2]).output_names) == names
    assert list(WhatIf(model, X, "decision_function", None).labels(3)) == names
    margins = model.decision_function(X)
    scores = margins @ class_mixing(model, margins, model.classes_)
    assert (scores.argmax(axis=1) == y).mean() > 0.6


def test_many_classes_need_no_matrix_of_pairs():
    cells, labels = np.eye(300), np.arange(300)
    model = RidgeClassifier().fit(cells, labels)
    tracemalloc.start()
    mixing = class_mixing(model, model.decision_function(cells), labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(mixing, cells)
    assert peak < 10 * cells.nbytes


def voters():
    return VotingClassifier([("ridge", RidgeClassifier()), ("bayes", GaussianNB())])


@pytest.mark.parametrize(
    "make",
    [
        lambda: voters().fit(X, y),
        lambda: GaussianNB().fit(X, y).predict,
        lambda: make_pipeline(StandardScaler(), GaussianNB()).fit(X, y).predict,
        lambda: KMeans(3, random_state=0).fit(X),
        lambda: make_pipeline(StandardScaler(), KMeans(3, random_state=0)).fit(X),
        lambda: GaussianMixture(3, random_state=0).fit(X).predict,
    ],
)
def test_class_and_cluster_numbers_are_not_quantities(make):
    with pytest.raises(ValueError, match=r"not quantities.*predict_proba"):
        Explainer(make(), BACKGROUND)


@pytest.mark.parametrize("labels", [[0, 1], [-3, 50], ["no", "yes"]])
def test_two_classes_are_a_flag_for_the_second(labels):
    model = voters().fit(X, np.array(labels)[(y == 2) * 1])
    assert_explains(Explainer(model, BACKGROUND), lambda rows: model.predict(rows) == labels[1])


@pytest.mark.parametrize(
    ("base", "settings"),
    [
        (xgboost.XGBRegressor, {"n_estimators": 5, "n_jobs": 1}),
        (lightgbm.LGBMRegressor, LIGHT),
        (CatBoostRegressor, {"iterations": 5, "verbose": 0, "allow_writing_files": False}),
        (HistGradientBoostingRegressor, {"max_iter": 5}),
        (Ridge, {}),
        (Pipeline, {"steps": [("ridge", Ridge())]}),
    ],
)
@pytest.mark.parametrize("algorithm", ["auto", "shap"])
def test_a_subclass_is_explained_by_its_own_predict(base, settings, algorithm):
    class Squared(base):
        def predict(self, X):
            return super().predict(X) ** 2

    model = Squared(**settings).fit(X, y)
    assert_explains(Explainer(model, BACKGROUND, algorithm), model.predict)


@pytest.mark.parametrize(
    ("base", "settings"),
    [(xgboost.XGBClassifier, {"n_estimators": 5, "n_jobs": 1}), (lightgbm.LGBMClassifier, LIGHT)],
)
def test_a_classifier_with_its_own_threshold_keeps_its_margin(base, settings):
    class Cautious(base):
        def predict(self, X):
            return self.predict_proba(X)[:, 1] > 0.9

    found = Explainer(Cautious(**settings).fit(X, y == 1), BACKGROUND, "tree")(ROWS)
    expected = Explainer(base(**settings).fit(X, y == 1), BACKGROUND)(ROWS)
    np.testing.assert_array_equal(found.values, expected.values)


def test_a_bare_linear_booster():
    booster = xgboost.train({"booster": "gblinear", "nthread": 1}, xgboost.DMatrix(X, y), 9)
    assert_explains(Explainer(booster, BACKGROUND), lambda T: booster.predict(xgboost.DMatrix(T)))


@pytest.mark.parametrize("algorithm", ["tree", "exact", "shap"])
def test_a_boosters_sentinel(algorithm):
    cells = np.where(np.quantile(X, 0.7, axis=0) < X, -999, X)
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(cells, y, missing=-999), 5)
    explainer = Explainer(booster, cells[::15], algorithm, missing=-999)

    def predict(rows):
        return booster.predict(xgboost.DMatrix(rows, missing=-999))

    assert (predict(cells) != booster.inplace_predict(cells)).any()
    for each in (explainer, pickle.loads(pickle.dumps(explainer))):
        assert_explains(each, predict, cells[::15], cells[::40])
    assert not hasattr(booster, "missing")
    with pytest.raises(TypeError, match="missing is for XGBoost"):
        Explainer(Ridge().fit(X, y), X, missing=-999)


@pytest.mark.parametrize("algorithm", ["tree", "exact"])
def test_a_base_margin_replaces_the_intercept(algorithm):
    model = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(X, y + 9, base_margin=X[:, 0])
    for explained in (model, model.get_booster()):
        found = Explainer(explained, BACKGROUND, algorithm, base_margin=0)(ROWS)
        totals = found.values.sum(axis=1) + found.base_values + ROWS[:, 0]
        np.testing.assert_allclose(totals, model.predict(ROWS, base_margin=ROWS[:, 0]), atol=1e-5)
    assert_explains(Explainer(model, BACKGROUND, algorithm), model.predict)


def test_a_cvbooster_is_refused():
    settings = {"verbose": -1, "num_threads": 1}
    folds = lightgbm.cv(settings, lightgbm.Dataset(X, y), 2, nfold=2, return_cvbooster=True)
    with pytest.raises(TypeError, match="CVBooster holds one model for each fold"):
        Explainer(folds["cvbooster"], X)
