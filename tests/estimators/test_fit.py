"""What a fit reports, and what it leaves alone."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from estimators.toy_data import informative, lightgbm, numbers
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RepeatedKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklshap import AdditivityWarning, Explainer, NoiseProbedEstimator, ShapImportanceTransformer


def test_importances_are_those_of_the_formula():
    X, _ = numbers(1000)
    y = 2 * X["a"] - X["b"]
    fitted = NoiseProbedEstimator(LinearRegression(), n_copies=0, random_state=0).fit(X, y)
    expected = np.array([2, 1, 0, 0]) * (X - X.mean()).abs().mean()
    assert_allclose(fitted.feature_importances_, expected, rtol=0.01, atol=1e-12)
    assert (fitted.algorithm_, fitted.n_explained_, fitted.additivity_violations_) == (
        "linear",
        1000,
        0,
    )


def test_summary_agrees_with_the_attributes():
    X, y = numbers()
    fitted = NoiseProbedEstimator(lightgbm(), n_noise=2, n_copies=2, random_state=0).fit(X, y)
    summary, probes = fitted.summary(), ["noise_0", "noise_1", "copy_0", "copy_1"]
    assert summary["importance"].is_monotonic_decreasing
    assert fitted.copy_sources_.to_dict() == {"copy_0": "a", "copy_1": "b"}
    assert summary.loc[probes, "kind"].tolist() == ["noise", "noise", "copy", "copy"]
    assert_array_equal(summary.loc[X.columns, "importance"], fitted.feature_importances_)
    assert_array_equal(summary.loc[X.columns, "verdict"], fitted.verdicts_)
    assert_array_equal(summary.loc[X.columns, "pvalue"], fitted.pvalues_)
    for probe in probes:
        above = (fitted.feature_importances_ > fitted.probe_importances_[probe]).sum()
        assert fitted.probe_rank_[probe] == summary.loc[probe, "rank"] == 1 + above


def test_predictions_and_explanations_are_the_bare_models():
    X, y = numbers()
    labels = np.where(y > 0, "yes", "no")
    model = lightgbm(classify=True, colsample_bytree=0.5, random_state=3)
    fitted = NoiseProbedEstimator(model, random_state=0).fit(X, labels)
    bare = clone(model).fit(X, labels)
    assert_array_equal(fitted.predict_proba(X), bare.predict_proba(X))
    assert_array_equal(fitted.predict(X), bare.predict(X))
    explanation = fitted.explain(X[:5])
    assert_allclose(explanation.values, Explainer(bare, fitted.masker_)(X[:5]).values)
    assert_allclose(explanation.values, Explainer(fitted, fitted.background_)(X[:5]).values)


def test_it_is_the_kind_of_model_that_it_wraps():
    regressor, classifier = map(NoiseProbedEstimator, (Ridge(), LogisticRegression()))
    assert is_regressor(regressor) and not hasattr(regressor, "predict_proba")
    assert is_classifier(classifier) and hasattr(classifier, "decision_function")


@pytest.mark.parametrize(
    ("asked", "background", "explained"), [(7, 7, 7), (150, 150, 150), (999, 300, 300)]
)
def test_integer_sizes_are_honoured(asked, background, explained):
    fitted = NoiseProbedEstimator(
        Ridge(), background_size=asked, explain_size=asked, random_state=0
    )
    fitted.fit(*numbers())
    assert fitted.background_size_ == len(fitted.masker_.data) == background
    assert fitted.n_explained_ == len(fitted.additivity_gaps_) == explained


def test_a_seed_decides_everything_and_the_global_generator_is_untouched():
    X, y = numbers(100)
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    model = RandomForestRegressor(3, max_depth=3)

    def summary(seed):
        return (
            NoiseProbedEstimator(model, cv=ShuffleSplit(2), random_state=seed).fit(X, y).summary()
        )

    assert_frame_equal(summary(0), summary(0))
    assert not summary(0).equals(summary(1))
    assert not summary(None).equals(summary(None))
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert model.random_state is None and not hasattr(model, "estimators_")


def test_workers_give_the_serial_result():
    X, y = numbers()
    serial, parallel = (
        NoiseProbedEstimator(
            make_pipeline(StandardScaler(), Ridge()), n_jobs=n_jobs, random_state=0
        ).fit(X, y)
        for n_jobs in (None, 2)
    )
    assert_frame_equal(serial.summary(), parallel.summary())


def test_repeating_the_splits_does_not_multiply_the_evidence():
    X, y = numbers()
    once, repeated = (
        NoiseProbedEstimator(Ridge(), cv=RepeatedKFold(n_repeats=n), random_state=0).fit(X, y)
        for n in (1, 4)
    )
    assert repeated.n_explained_ == 4 * len(X)
    assert_allclose(repeated.evidence_[:2], once.evidence_[:2], rtol=0.3)


def test_a_column_may_have_the_name_of_a_probe():
    X, y = numbers()
    # Both are relabelled: pandas 2 copies the cells in another order, which changes the rounding.
    X, renamed = (X.set_axis(c, axis=1) for c in (X.columns, ["noise_0", "probe_0", "copy_0", "d"]))
    plain, clashing = (
        NoiseProbedEstimator(Ridge(), random_state=0).fit(T, y) for T in (X, renamed)
    )
    assert_array_equal(plain.feature_importances_, clashing.feature_importances_)
    assert clashing.probe_rank_.equals(plain.probe_rank_)
    assert clashing.summary().loc["noise_0 (probe)", "kind"] == "noise"
    assert informative(clashing) == {"noise_0", "probe_0"}


def test_wrong_values_are_counted_and_warned_about(monkeypatch):
    attribute = Explainer.attribute

    def spoiled(self, X):
        attribution = attribute(self, X)
        attribution.values[0, 0] += 5
        return attribution

    monkeypatch.setattr(Explainer, "attribute", spoiled)
    with pytest.warns(AdditivityWarning, match="5 of 300 rows"):
        fitted = NoiseProbedEstimator(Ridge(), random_state=0).fit(*numbers())
    assert fitted.additivity_violations_ == 5
    assert fitted.additivity_gaps_.max() == pytest.approx(5)


@pytest.mark.usefixtures("shap_in_float32")
def test_rows_that_float32_thresholds_break_are_counted_for_shap_and_absent_by_default():
    rng = np.random.default_rng(0)
    # Neighbouring values are one number in float32, so shap cannot tell them apart.
    X = np.c_[2.07 + 1e-9 * rng.integers(2, size=200), rng.normal(size=200)]
    y = 5.0 * (X[:, 0] > 2.07)
    settings = {"n_copies": 0, "cv": 2, "random_state": 0}
    assert NoiseProbedEstimator(lightgbm(), **settings).fit(X, y).additivity_violations_ == 0
    with pytest.warns(AdditivityWarning):
        fitted = NoiseProbedEstimator(lightgbm(), algorithm="shap", **settings).fit(X, y)
    assert fitted.algorithm_ == "shap"
    assert fitted.additivity_violations_ > 0


def test_only_verbose_prints(capfd):
    NoiseProbedEstimator(lightgbm()).fit(*numbers())
    assert capfd.readouterr() == ("", "")
    NoiseProbedEstimator(lightgbm(), verbose=True).fit(*numbers())
    assert "5/5" in capfd.readouterr().err


def test_scikit_learn_tools_take_the_estimators():
    X, y = numbers()
    model = NoiseProbedEstimator(Ridge(), cv=2, random_state=0)
    for selector in (RFE(model, n_features_to_select=2), SelectFromModel(model)):
        assert selector.fit(X, y).get_feature_names_out().tolist() == ["a", "b"]
    search = GridSearchCV(model, {"estimator__alpha": [1e5, 1]}, cv=2).fit(X, y)
    assert search.best_params_ == {"estimator__alpha": 1}


def test_a_pickle_works_in_another_process_without_shap_or_numba(tmp_path):
    X, y = numbers()
    fitted = ShapImportanceTransformer(Ridge(), random_state=0).fit(X, y)
    fitted.explain(X[:2])
    (tmp_path / "fitted").write_bytes(pickle.dumps(fitted))
    script = (
        "import pickle, sys; fitted = pickle.load(open('fitted', 'rb'));"
        "fitted.set_params(fdr=0.3).summary().to_pickle('summary');"
        "assert not {'shap', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_frame_equal(pd.read_pickle(tmp_path / "summary"), fitted.set_params(fdr=0.3).summary())
