"""Reports on models that are already fitted: frozen, or not."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklshap import ImportanceReport, NoiseProbedEstimator


def sample(seed, slopes=(3, 2, 0)):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    return X, X @ slopes + rng.normal(size=400)


def run(model, X, y, **options):
    return ImportanceReport(NoiseProbedEstimator(model, cv=2), X, y, n_seeds=2, **options)


def test_a_model_gone_stale_fails():
    model, (X, y) = Ridge().fit(*sample(0, (3, 0, 0))), sample(1, (0, 3, 0))
    report = ImportanceReport(model, X, y, n_seeds=2)
    check = report.checks["performance"]
    assert check.status == "fail" and "FrozenEstimator" in check.message
    assert check.table.loc["model as passed", "R²"] == pytest.approx(model.score(X, y))
    assert check.table.loc["model as passed", "R²"] < -0.5 < 0.8 < check.table["R²"].iloc[0]
    assert "describes refits" in str(report).splitlines()[0]
    assert set(report.features["report"]) == {"no"}
    assert ImportanceReport(FrozenEstimator(model), X, y).checks["performance"].status == "fail"


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), Ridge()),
        CatBoostRegressor(20, 0.3, 3, verbose=0, allow_writing_files=False, thread_count=1),
        xgboost.XGBRegressor(n_estimators=15, max_depth=2, n_jobs=1),
    ],
)
def test_only_a_fitted_model_draws_the_first_line(model):
    assert "refits" not in run(model, *sample(1)).conclusions[0]
    report = run(model.fit(*sample(0)), *sample(1))
    assert "describes refits" in report.conclusions[0]
    assert report.checks["performance"].status == "pass"


def test_a_fitted_model_that_cannot_score_these_rows_is_named():
    X, y = sample(0)
    check = run(Ridge().fit(X[["a", "b"]], y), X, y).checks["performance"]
    assert check.status == "warn" and "cannot be scored" in check.message
    check = run(LogisticRegression().fit(X, y > 0), X, np.where(y > 0, "up", "down"))
    assert "does not know" in check.checks["performance"].message


def test_a_frozen_model_is_judged_as_it_is(monkeypatch):
    model, (X, y) = Ridge().fit(*sample(0, (3, 0, 0))), sample(1)
    monkeypatch.setattr(Ridge, "fit", lambda *_: pytest.fail("fitted"))
    report = ImportanceReport(FrozenEstimator(model), X[["c", "a", "b"]], y)
    assert report.features["report"][["a", "b"]].tolist() == ["yes", "no"]
    expected = np.abs(model.coef_ * (X - X.mean())).mean()
    np.testing.assert_allclose(report.features["importance"][X.columns], expected)
    assert report.checks["performance"].table["R²"].iloc[0] == pytest.approx(model.score(X, y))
    skipped = report.summary().query("status == 'not run'")
    assert skipped.index.tolist() == ["training_size", "noise"]
    assert skipped["message"].str.contains("not run").all()
    assert report.conclusions[-1].startswith("Not run")
    assert report.to_html().count("This check was not run") == 2
    with pytest.raises(ValueError, match="must be one of"):
        report.plot("noise")


@pytest.mark.parametrize("library", [lightgbm, xgboost])
def test_bare_boosters(library):
    (X, y), (X_new, y_new) = sample(0), sample(1)
    if library is lightgbm:
        settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
        booster = lightgbm.train(settings, lightgbm.Dataset(X, y > 0), 10)
        scores = booster.predict(X_new)
    else:
        settings = {"objective": "binary:logistic", "nthread": 1}
        booster = xgboost.train(settings, xgboost.DMatrix(X, y > 0), 10)
        scores = booster.predict(xgboost.DMatrix(X_new))
    report = ImportanceReport(FrozenEstimator(booster), X_new, (y_new > 0).astype(int))
    score = report.checks["performance"].table.loc["this model", "ROC AUC"]
    assert score == pytest.approx(roc_auc_score(y_new > 0, scores))
    assert report.features["direction"][["a", "b"]].tolist() == ["rises", "rises"]
    assert report.units == "log-odds of class 1"
    assert f"{library.__name__} {library.__version__}" in report.settings["versions"]
    assert ("objective='binary'" if library is lightgbm else "not known") in report.settings[
        "model"
    ]
    assert (
        ImportanceReport(booster, X_new, y_new > 0)
        .features["report"]
        .equals(report.features["report"])
    )


@pytest.mark.parametrize("freeze", [True, False])
def test_a_group_of_columns_is_one_feature(freeze):
    X, y = sample(1)
    X = X.assign(twin=X["a"] + 0.1 * X["c"] ** 2, idle=np.random.default_rng(2).normal(size=400))
    model = FrozenEstimator(Ridge().fit(X, y)) if freeze else Ridge()
    report = run(model, X, y, feature_groups={"size": ["a", "idle"]})
    assert set(report.features.index) == {"size", "b", "c", "twin"}
    pair = report.checks["partners"].table.iloc[0]
    assert set(pair.name) == {"size", "twin"} and pair["share credit"]
    assert freeze or pair["partner alone"] > 0.85 > 0.4 > pair["neither"]
    assert pd.isna(report.features.loc["size", "effect"])
    assert report.features.loc["b", "direction"] == "rises"
    assert "size" in report.to_html()


@pytest.mark.parametrize(("sign", "decision"), [(-1, "yes"), (1, "in a group")])
def test_close_columns_whose_difference_counts_do_not_stand_in_for_each_other(sign, decision):
    X, _ = sample(0)
    X["b"] = 0.8 * X["a"] + 0.6 * X["b"]
    y = X["a"] + sign * X["b"] + np.random.default_rng(1).normal(size=400) / 4
    report = ImportanceReport(FrozenEstimator(Ridge().fit(X[:100], y[:100])), X[100:], y[100:])
    assert set(report.features["report"][["a", "b"]]) == {decision}
