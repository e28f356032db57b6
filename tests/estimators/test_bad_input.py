"""Bad input gets an error that names the cause; odd input gets a right result."""

import numpy as np
import pandas as pd
import pytest
from estimators.toy_data import informative, lightgbm, numbers
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBClassifier

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

X, y = numbers()


@pytest.mark.parametrize(
    "setting",
    [
        {"n_noise": -1},
        {"n_copies": 1.5},
        {"copy_correlation": 1.1},
        {"copy_correlation": np.nan},
        {"cv": 1},
        {"cv": "five"},
        {"background_size": 0},
        {"explain_size": "all"},
        {"algorithm": "fast"},
        {"n_jobs": 0},
        {"random_state": "seed"},
        {"random_state": -1},
        {"rule": "best"},
        {"rule": "probe_rank", "n_noise": 0},
        {"fdr": 0},
        {"min_features": -1},
        {"max_features": 2, "min_features": 3},
    ],
    ids=str,
)
def test_invalid_parameter(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        ShapImportanceTransformer(Ridge(), **setting).fit(X, y)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": X[:0], "y": y[:0]}, "no rows"),
        ({"X": X[:3], "y": y[:3]}, "cv=5.*3 rows"),
        ({"y": y[1:]}, "inconsistent numbers"),
        ({"y": np.r_[np.nan, y[1:]]}, "y contains NaN"),
        ({"y": pd.array([None, *y[1:]], dtype="Float64")}, "y contains NaN"),
        ({"y": np.r_[np.inf, y[1:]]}, "y contains infinity"),
        ({"X": X.set_axis(list("aabc"), axis=1)}, "duplicate column names"),
        ({"sample_weight": -np.ones(300)}, "non-negative"),
        ({"sample_weight": np.ones(3)}, "sample_weight"),
        ({"groups": np.arange(300) % 2}, "2 groups"),
        ({"groups": [None] * 300}, "groups contains NaN"),
        ({"init_model": "model.txt"}, "init_model continues"),
        ({"eval_set": [(X.iloc[:, :2], y)]}, "eval_set has 2 columns"),
    ],
)
def test_bad_data(arguments, cause):
    model = lightgbm() if "init_model" in arguments else TakesEvalSet()
    with pytest.raises(ValueError, match=cause):
        NoiseProbedEstimator(model).fit(**{"X": X, "y": y, **arguments})


class TakesEvalSet(Ridge):
    def fit(self, X, y, sample_weight=None, eval_set=None):
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (FrozenEstimator(Ridge()), "not fitted"),
        (make_pipeline(StandardScaler(), FrozenEstimator(Ridge().fit(X, y))), "frozen"),
        (CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(X, y > 0))), "frozen"),
        (GridSearchCV(Ridge(), {"alpha": [1]}, refit=False), "refit=False"),
        (SVR(kernel="precomputed"), "precomputed"),
        (StandardScaler(), "regressor or classifier"),
        (Ridge, "regressor or classifier instance"),
        (None, "regressor or classifier"),
    ],
)
def test_models_that_cannot_be_probed(model, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        NoiseProbedEstimator(model).fit(X, y > 0)


def test_a_model_without_weights_refuses_them():
    with pytest.raises(ValueError, match=r"KNeighborsRegressor\.fit does not take it"):
        NoiseProbedEstimator(KNeighborsRegressor()).fit(X, y, sample_weight=np.ones(300))


def test_one_class():
    with pytest.raises(ValueError, match="only one class"):
        NoiseProbedEstimator(lightgbm(classify=True)).fit(X, np.zeros(300))
    with pytest.raises(ValueError, match="split hold only one class"):
        NoiseProbedEstimator(lightgbm(classify=True), cv=KFold(2)).fit(X, np.arange(300) < 100)


@pytest.mark.parametrize("labels", [list("abcd"), [10, 11, 12, 13]])
def test_other_columns_at_predict(labels):
    table = X.set_axis(labels, axis=1)
    fitted = NoiseProbedEstimator(lightgbm(), cv=2).fit(table, y)
    with pytest.raises(ValueError, match=str(labels[0])):
        fitted.predict(table.rename(columns={labels[0]: labels[0] * 2}))


def test_unfitted():
    model = NoiseProbedEstimator(Ridge())
    for use in (
        model.summary,
        lambda: model.explain(X),
        lambda: model.verdicts_,
        lambda: model.masker_,
    ):
        with pytest.raises(NotFittedError):
            use()


class FailsOnFolds(Ridge):
    def fit(self, X, y):
        if X.shape[1] == 7:
            raise RuntimeError("out of memory")
        return super().fit(X, y)


def test_a_failed_refit_leaves_the_earlier_results():
    fitted = NoiseProbedEstimator(FailsOnFolds(), random_state=0).fit(X, y)
    summary, predictions = fitted.summary(), fitted.predict(X)
    with pytest.raises(RuntimeError, match=r"out of memory[\s\S]*fitted a fold"):
        fitted.fit(X.iloc[:, :3], -y)
    assert_frame_equal(fitted.summary(), summary)
    assert_allclose(fitted.predict(X), predictions)


@pytest.mark.filterwarnings("error")
def test_degenerate_columns():
    odd = X.assign(constant=1.0, empty=np.nan, id=np.arange(300), twin=X["a"])
    odd.loc[:5, ["a", "twin", "c"]] = np.inf
    fitted = NoiseProbedEstimator(lightgbm(), random_state=0).fit(odd, y)
    assert informative(fitted) in ({"a", "b"}, {"twin", "b"})
    assert (fitted.summary().loc[["constant", "empty"], ["importance", "evidence"]] == 0).all(
        axis=None
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", [Ridge(), lightgbm()])
def test_a_constant_target_gives_no_evidence(model):
    fitted = NoiseProbedEstimator(model, random_state=0).fit(X, np.full(300, 0.1))
    assert_allclose(fitted.feature_importances_, 0, atol=1e-12)
    assert set(fitted.verdicts_) == {"no evidence"}


def test_a_target_without_noise_gives_no_evidence_for_rounding_errors():
    fitted = NoiseProbedEstimator(LinearRegression(), random_state=0).fit(X, X["a"] + X["b"])
    assert informative(fitted) == {"a", "b"}


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_evidence_does_not_depend_on_the_scale_of_the_target(scale):
    plain, scaled = (
        NoiseProbedEstimator(Ridge(), random_state=0).fit(X, s * y) for s in (1, scale)
    )
    assert_allclose(scaled.evidence_, plain.evidence_, rtol=1e-6)
    assert_allclose(scaled.feature_importances_, scale * plain.feature_importances_, rtol=1e-6)
    assert list(scaled.verdicts_) == list(plain.verdicts_)


@pytest.mark.filterwarnings("error")
def test_tiny_tables():
    one_column = NoiseProbedEstimator(Ridge(), n_copies=2, random_state=0).fit(X[["a"]], y)
    assert informative(one_column) == {"a"}
    assert one_column.copy_sources_.tolist() == ["a", "a"]
    for cv in (5, LeaveOneOut()):
        ten_rows = NoiseProbedEstimator(Ridge(), cv=cv, random_state=0).fit(X[:10], y[:10])
        assert np.isfinite(ten_rows.evidence_).all() and ten_rows.n_explained_ == 10


@pytest.mark.parametrize("model", [LogisticRegression(), XGBClassifier(n_estimators=5, n_jobs=1)])
def test_a_class_with_one_row(model):
    labels = np.r_[1, 2 * (y[1:] > 0)]
    fitted = NoiseProbedEstimator(model, random_state=0).fit(X, labels)
    assert fitted.held_out_.values.shape == (299, 4, 3)
    assert informative(fitted) == {"a", "b"}


def test_too_many_columns_to_enumerate_are_refused_before_any_fit():
    unfittable = Ridge(alpha=-1)
    with pytest.raises(ValueError, match="at most 20 columns"):
        NoiseProbedEstimator(unfittable, algorithm="exact").fit(np.eye(40), np.arange(40))
