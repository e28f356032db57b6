"""Settings and tables that are tied to all rows or to the real columns work in the folds."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Lasso, LassoCV, Ridge, RidgeClassifier, SGDRegressor
from sklearn.model_selection import KFold, PredefinedSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBRegressor

from sklshap import NoiseProbedEstimator
from sklshap._libraries import library_of
from sklshap._models.fit_params import take_params
from sklshap._models.refits import check_refits

LIGHT = {"n_estimators": 8, "n_jobs": 1, "verbose": -1}
QUIET = {"iterations": 8, "verbose": 0, "thread_count": 1}
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(150, 3)), columns=list("abc"))
y = 3 * X["a"] + rng.normal(size=150)
CLASSES, SPLITS = np.digitize(y, [-1, 1]), list(KFold(3).split(X))
CENTRED = (X - X.mean()).to_numpy()


def fit(model, X=X, y=y, **params):
    sizes = {"cv": 2, "background_size": 6, "explain_size": 40, "n_noise": 1}
    return NoiseProbedEstimator(model, random_state=0, **sizes).fit(X, y, **params)


def neighbours(metric, **params):
    return KNeighborsRegressor(algorithm="brute", metric=metric, metric_params=params)


@pytest.mark.parametrize(
    ("model", "target", "params"),
    [
        (LassoCV(cv=SPLITS), y, {}),
        (make_pipeline("passthrough", LassoCV(cv=PredefinedSplit(np.arange(150) % 3))), y, {}),
        (CalibratedClassifierCV(RidgeClassifier(), cv=SPLITS), y > 0, {}),
        (Lasso(0.1, precompute=CENTRED.T @ CENTRED), y, {}),
        (GaussianProcessRegressor(alpha=np.ones(150)), y, {}),
        (LGBMRegressor(fc=[1, 1, 0.5], **LIGHT), y, {}),
        (LGBMRegressor(fp="1,1,0.5", **LIGHT), y, {}),
        (LGBMClassifier(**LIGHT), CLASSES, {"init_score": np.zeros(450)}),
        (neighbours("minkowski", w=[2, 1, 1]), y, {}),
        (neighbours("seuclidean", V=X.var().to_numpy()), y, {}),
        (neighbours("mahalanobis", VI=np.linalg.inv(X.cov())), y, {}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_it_fits_and_finds_the_column(model, target, params):
    before = repr(model)
    assert fit(model, X, target, **params).feature_importances_.argmax() == 0
    assert repr(model) == before


def test_a_models_own_splits_keep_their_rows():
    model, rows = LassoCV(cv=SPLITS), np.arange(149, 49, -2)
    restated = library_of(model).refit_settings(model, rows, 150)["cv"]
    for own, (train, test) in zip(SPLITS[1:], restated, strict=True):
        assert (set(rows[train]), set(rows[test])) == tuple(set(side) & set(rows) for side in own)


@pytest.mark.parametrize(("name", "order"), [("init_score", "F"), ("base_margin", "C")])
def test_flat_offsets_stay_with_their_rows(name, order):
    offsets, rows = np.arange(12.0).reshape(4, 3), np.array([3, 1])
    taken = take_params({name: offsets.ravel(order)}, rows, 4)
    np.testing.assert_array_equal(taken[name], offsets[rows])


def test_held_out_outputs_leave_room_for_the_base_margin():
    margin = 50 + X["b"].to_numpy()
    held_out = fit(
        XGBRegressor(n_estimators=20, n_jobs=1), X, y + margin, base_margin=margin
    ).held_out_
    totals = (held_out.values.sum(axis=1) + held_out.base)[:, 0]
    assert abs((totals - y[held_out.rows]).mean()) < 1


@pytest.mark.parametrize(
    ("model", "short"),
    [
        (XGBRegressor(n_estimators=8, n_jobs=1), (-1,)),
        (CatBoostRegressor(allow_writing_files=False, **QUIET), "0:-1"),
    ],
)
def test_a_copy_has_its_sources_constraint_however_that_is_written(model, short):
    target = y - 6 * X["a"] + np.sin(4 * X["a"])
    found = fit(model.set_params(monotone_constraints=short), X, target)
    expected = fit(model.set_params(monotone_constraints="(-1,0,0)"), X, target)
    assert found.copy_sources_.tolist() == ["a"]
    np.testing.assert_array_equal(found.probe_importances_, expected.probe_importances_)


@pytest.mark.parametrize("in_fit", [False, True])
def test_folds_leave_catboosts_files_alone(in_fit, tmp_path, monkeypatch):
    logs = []
    for name, run in {"alone": CatBoostRegressor.fit, "wrapped": fit}.items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        model = CatBoostRegressor(random_state=0, save_snapshot=None if in_fit else True, **QUIET)
        run(model, X, y, **({"save_snapshot": True} if in_fit else {}))
        logs.append((tmp_path / name / "catboost_info" / "learn_error.tsv").read_text())
    assert logs[0] == logs[1]


def test_catboost_embeddings():
    table = X.assign(a=list(np.c_[X["a"], X["a"] + X["b"]]))
    model = CatBoostClassifier(embedding_features=["a"], allow_writing_files=False, **QUIET)
    fitted = fit(model, table, y > 0)
    assert fitted.feature_importances_.argmax() == 0
    assert fitted.explain(table[:2]).shape == (2, 3)


@pytest.mark.parametrize("columns", [["kind"], [3], "auto"])
def test_a_resampler_is_told_of_a_copied_category(columns):
    imblearn = pytest.importorskip("imblearn")
    table = X.assign(kind=pd.Categorical(np.where(X["b"] > 0.5, "high", "low")))
    model = imblearn.pipeline.make_pipeline(
        imblearn.over_sampling.SMOTENC(columns),
        make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough"),
        RidgeClassifier(),
    )
    fitted = fit(model, table, X["b"] > 0.5)
    assert fitted.copy_sources_.tolist() == ["kind"]
    assert fitted.algorithm_ == "linear"


def test_what_cannot_be_refitted_is_refused_at_once():
    with pytest.raises(ValueError, match="coef_init continues a model"):
        fit(SGDRegressor(), coef_init=np.zeros(3))
    with pytest.raises(ValueError, match="lassocv__cv can be used only once"):
        check_refits(make_pipeline(LassoCV(cv=KFold().split(X))))
    with pytest.raises(TypeError, match="raw text"):
        check_refits(make_pipeline(CountVectorizer(), Ridge()))
    with pytest.raises(TypeError, match=r"several values in a cell: \{'pair': Struct"):
        fit(Ridge(), pl.from_pandas(X).with_columns(pair=pl.struct("a", "b")))


def as_numbers(X):
    return X.with_columns(pl.col("top").to_physical().cast(pl.Float64).fill_null(strategy="mean"))


@pytest.mark.parametrize("has_gap", [False, True])
@pytest.mark.parametrize(
    "cell",
    [
        lambda k: datetime.date(2020, 1, 1) + datetime.timedelta(k),
        lambda k: datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(k),
        datetime.timedelta,
        lambda k: datetime.time(k // 60, k % 60),
        decimal.Decimal,
    ],
)
def test_any_polars_column_can_be_the_top_one(cell, has_gap):
    cells = [None if has_gap and k == 75 else cell(k) for k in range(150)]
    table = pl.DataFrame({"top": cells, "a": X["a"].to_numpy()})
    model = make_pipeline(FunctionTransformer(as_numbers), LGBMRegressor(**LIGHT))
    fitted = fit(model, table, np.arange(150.0))
    assert fitted.copy_sources_.tolist() == ["top"]
    assert fitted.explain(table[:2]).shape == (2, 2)
