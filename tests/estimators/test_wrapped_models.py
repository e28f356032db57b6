"""The probes reach the final model, however it is wrapped."""

import numpy as np
import pytest
from estimators.toy_data import SpyRidge, informative, lightgbm, mixed, numbers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingRegressor,
    RandomForestClassifier,
    StackingRegressor,
    VotingRegressor,
)
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor, RegressorChain
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR

from sklshap import NoiseProbedEstimator

CHEAP = {"cv": 2, "n_noise": 1, "background_size": 8, "random_state": 0}


def encoded(model, encoder=None):
    columns = make_column_transformer(
        (encoder or OneHotEncoder(), ["city", "colour"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["idle", "size"]),
    )
    return Pipeline([("encode", columns), ("model", model)])


ON_MIXED_TABLES = {
    "one-hot and trees": (encoded(lightgbm()), "tree"),
    "ordinal and trees": (encoded(lightgbm(), OrdinalEncoder()), "tree"),
    "target encoding": (encoded(Ridge(), TargetEncoder()), "linear"),
    "nested pipelines": (
        encoded(make_pipeline(StandardScaler(), "passthrough", Ridge())),
        "linear",
    ),
    "mixing step": (encoded(make_pipeline(PCA(5), Ridge())), None),
    "search outside": (GridSearchCV(encoded(Ridge()), {"model__alpha": [1, 1e6]}, cv=2), "linear"),
    "search inside": (encoded(GridSearchCV(Ridge(), {"alpha": [1, 1e6]}, cv=2)), "linear"),
    "target transform": (
        TransformedTargetRegressor(encoded(Ridge()), transformer=StandardScaler()),
        None,
    ),
    "voting": (
        VotingRegressor([("a", encoded(Ridge())), ("b", "drop"), ("c", encoded(Ridge(9)))]),
        None,
    ),
    "stacking": (
        StackingRegressor(
            [("a", encoded(Ridge()))], make_pipeline(StandardScaler(), Ridge()), cv=2
        ),
        None,
    ),
    "calibration": (CalibratedClassifierCV(encoded(RidgeClassifier()), cv=2), None),
}


@pytest.mark.parametrize("name", ON_MIXED_TABLES)
def test_probes_pass_a_column_transformer(name):
    model, algorithm = ON_MIXED_TABLES[name]
    X, y = mixed()
    X.loc[7, "city"] = "Lima" if name.endswith("trees") else X.loc[7, "city"]
    fitted = NoiseProbedEstimator(model, **CHEAP).fit(X, y > 0 if name == "calibration" else y)
    assert informative(fitted) == {"city", "size"}
    assert fitted.copy_sources_["copy_0"] == "city"
    assert fitted.probe_importances_["noise_0"] > 0
    assert fitted.additivity_violations_ == 0
    assert algorithm in (None, fitted.algorithm_)


def test_a_copy_is_encoded_as_its_source_and_noise_has_the_encoded_scale(calls):
    X, y = mixed(1000)
    NoiseProbedEstimator(encoded(SpyRidge()), **CHEAP).fit(X.assign(idle=1e6 * X["idle"]), y)
    seen = calls[-1]["X"]
    city, noise, copy = seen[:, :3], seen[:, 7], seen[:, 8:]
    assert_array_equal(copy.sum(axis=1), 1)
    assert (copy == city).all(axis=1).mean() == pytest.approx(0.9 + 0.1 / 3, abs=0.03)
    assert 0.3 < noise.std() < 1.2


def test_preprocessing_is_fitted_within_each_fold(calls):
    X, y = numbers()
    NoiseProbedEstimator(make_pipeline(StandardScaler(), SpyRidge()), **CHEAP).fit(X, y)
    assert [len(call["X"]) for call in calls] == [300, 150, 150, 150]
    assert_allclose([call["X"][:, :4].mean(axis=0) for call in calls], 0, atol=1e-12)


def test_a_selection_step_cannot_drop_the_probes():
    model = make_pipeline(SelectKBest(f_regression, k=2), Ridge())
    fitted = NoiseProbedEstimator(model, **CHEAP).fit(*numbers())
    assert_array_equal(fitted.feature_importances_[2:], 0)
    assert (fitted.probe_importances_ > 0).all()


def test_a_search_runs_once(calls):
    search = GridSearchCV(SpyRidge(), {"alpha": [1e6, 1]}, cv=3)
    fitted = NoiseProbedEstimator(search, **CHEAP).fit(*numbers())
    assert len(calls) == 2 * 3 + 1 + 2 + 1
    assert fitted.feature_importances_[0] > 1


class EveryOtherRow(BaseEstimator):
    def fit_resample(self, X, y):
        return X[::2], y[::2]


class ResamplingPipeline(Pipeline):
    """The protocol of imbalanced-learn, for one resampler between a transformer and a model."""

    def fit(self, X, y):
        (_, first), (_, resampler), (_, final) = self.steps
        final.fit(*resampler.fit_resample(first.fit_transform(X), y))
        return self

    def predict(self, X):
        return self.steps[-1][1].predict(self.steps[0][1].transform(X))


def test_a_pipeline_may_resample(calls):
    steps = [("scale", StandardScaler()), ("thin", EveryOtherRow()), ("model", SpyRidge())]
    fitted = NoiseProbedEstimator(ResamplingPipeline(steps), **CHEAP).fit(*numbers())
    assert [call["X"].shape for call in calls] == [(150, 4), (75, 4), (75, 4), (75, 6)]
    assert informative(fitted) == {"a", "b"}


SCALED_RIDGE = make_pipeline(StandardScaler(), Ridge())


def three_classes(y):
    return np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])]


def four_classes(y):
    return np.digitize(y, [-1.5, 0, 1.5])


def two_outputs(y):
    return np.c_[y, -1e6 * y]


def two_labels(y):
    return np.c_[y > -1, y > 1].astype(int)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SVR(), None),
        (KNeighborsRegressor(), None),
        (MLPRegressor(hidden_layer_sizes=(8,), solver="lbfgs", alpha=1, max_iter=40), None),
        (BaggingRegressor(SCALED_RIDGE, 3), None),
        (BaggingRegressor(SCALED_RIDGE, 6, max_features=0.8), None),
        (lightgbm(objective="poisson"), lambda y: np.exp(y / 2)),
        (lightgbm(boosting_type="rf", subsample=0.5, subsample_freq=1, num_leaves=16), None),
        (Ridge(), two_outputs),
        (MultiOutputRegressor(SCALED_RIDGE), two_outputs),
        (RegressorChain(SCALED_RIDGE), two_outputs),
        (LogisticRegression(class_weight={"low": 20}), three_classes),
        (lightgbm(classify=True, objective="multiclassova"), three_classes),
        (RandomForestClassifier(10, max_depth=4), three_classes),
        (RandomForestClassifier(10, max_depth=4), two_labels),
        (SVC(), lambda y: y > 0),
        (SVC(kernel="linear", decision_function_shape="ovo"), three_classes),
        (SVC(kernel="linear", decision_function_shape="ovo"), four_classes),
    ],
    ids=lambda value: getattr(value, "__name__", type(value).__name__),
)
def test_any_model_finds_the_signal(model, target):
    X, y = numbers(n_columns=3)
    y = target(y) if target else y
    model = clone(model).set_params(
        **{k: 0 for k in model.get_params() if k.endswith("random_state")}
    )
    fitted = NoiseProbedEstimator(model, **CHEAP).fit(X, y)
    assert informative(fitted) == {"a", "b"}
    assert_array_equal(fitted.predict(X), model.fit(X, y).predict(X))


@pytest.mark.parametrize(
    "model",
    [
        MultinomialNB(),
        BernoulliNB(),
        CategoricalNB(),
        make_pipeline(SimpleImputer(), MultinomialNB()),
    ],
)
def test_models_that_demand_counts_get_counts(model):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    X = rng.binomial(3, np.c_[0.2 + 0.6 * y, 0.8 - 0.6 * y, np.full(400, 0.5)])
    fitted = NoiseProbedEstimator(model, **CHEAP).fit(X, y)
    assert informative(fitted) == {"x0", "x1"}
    assert fitted.probe_importances_["noise_0"] > 0
