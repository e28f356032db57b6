"""In `shared_fits`, equal fits are made once, and no others are taken for them."""

import pickle
import tempfile

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from estimators.toy_data import SpyRidge, lightgbm, mixed, numbers
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklshap import ShapImportanceTransformer
from sklshap._estimators import base, shared_fits

pytestmark = pytest.mark.filterwarnings("ignore:.*keeps 0 columns")
X, y = numbers(120, 5)
y = y + 0.12 * X["c"].to_numpy()
GRID = {
    "select__rule": ["evidence", "probe_rank"],
    "select__fdr": [0.001, 0.4],
    "select__max_features": [None, 1],
    "select__always_keep": [None, ["e"]],
}
MODEL_FITS = 4
"""In one fit with two folds: on all rows, on each fold, and with the probes."""


def selector(model=None, **settings):
    settings = {"cv": 2, "random_state": 0} | settings
    return ShapImportanceTransformer(SpyRidge() if model is None else model, **settings)


def search(select, grid=GRID, **settings):
    return GridSearchCV(Pipeline([("select", select), ("model", Ridge())]), grid, cv=2, **settings)


def scores(fitted):
    return pd.DataFrame(fitted.cv_results_).filter(like="test_score")


@pytest.fixture(scope="module")
def slow():
    return search(selector()).fit(X, y)


@pytest.fixture
def fits(monkeypatch):
    """The fits that were really made in this process."""
    made = []
    for name in ("fit_and_probe", "judge_frozen"):
        fit = getattr(base, name)
        monkeypatch.setattr(base, name, lambda *given, fit=fit: made.append(1) or fit(*given))
    return made


def test_a_search_costs_one_fit_for_each_fold(slow, calls):
    with shared_fits():
        fast = search(selector()).fit(X, y)
    assert len(calls) == (2 + 1) * MODEL_FITS
    assert scores(slow)["mean_test_score"].nunique() > 2
    assert_frame_equal(scores(fast), scores(slow), check_exact=True)
    summaries = (each.best_estimator_["select"].summary() for each in (fast, slow))
    assert_frame_equal(*summaries, check_exact=True)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_share_their_fits(backend, slow, tmp_path):
    class Noting(Ridge):
        def fit(self, X, y):
            with open(tmp_path / "fits", "a") as file:
                file.write("x")
            return super().fit(X, y)

    # More workers than folds, so that two ask for one fit at once. The selector is a grid value.
    grid = GRID | {"select": [selector(Noting())]}
    with shared_fits(), joblib.parallel_config(backend):
        fast = search("passthrough", grid, n_jobs=3, refit=False).fit(X, y)
    assert_frame_equal(scores(fast), scores(slow), check_exact=True)
    # Before 1.6, joblib has a cloudpickle of its own, and each worker a local class of its own.
    n_copies = 3 if hasattr(joblib.externals, "cloudpickle") and backend == "loky" else 1
    assert 2 * MODEL_FITS <= len((tmp_path / "fits").read_text()) <= 2 * MODEL_FITS * n_copies


@pytest.mark.parametrize(
    ("settings", "given"),
    [
        ({}, {"X": X.replace(X.iloc[7, 2], 0.0)}),
        ({}, {"X": X.rename(columns={"e": "z"})}),
        ({}, {"X": X.astype("float32")}),
        ({}, {"y": y[::-1]}),
        ({}, {"sample_weight": np.linspace(1, 2, 120)}),
        ({}, {"groups": np.arange(120) // 3}),
        ({}, {"tag": "other"}),
        ({"estimator__alpha": 50}, {}),
        ({"n_noise": 2}, {}),
        ({"n_copies": 2}, {}),
        ({"copy_correlation": 0.5}, {}),
        ({"cv": KFold(2)}, {}),
        ({"background_size": 10}, {}),
        ({"explain_size": 50}, {}),
        ({"algorithm": "exact"}, {}),
        ({"random_state": 1}, {}),
        ({"background": X[:9]}, {}),
        ({"feature_groups": [["a", "b"]]}, {}),
    ],
)
def test_whatever_matters_leads_to_another_fit(settings, given, fits):
    with shared_fits():
        selector().fit(X, y)
        selector().set_params(**settings).fit(**{"X": X, "y": y} | given)
    assert len(fits) == 2


def test_functions_of_one_name_and_the_configuration_are_told_apart(fits):
    def scaled(factor):
        return selector(make_pipeline(FunctionTransformer(lambda X: X * factor), Ridge()))

    with shared_fits():
        first, second, third = (scaled(factor).fit(X, y) for factor in (1, 0.01, 1))
        assert len(fits) == 2
        with sklearn.config_context(transform_output="pandas"):
            scaled(1).fit(X, y)
    assert len(fits) == 3
    assert second.feature_importances_[0] < first.feature_importances_[0]
    np.testing.assert_array_equal(third.explain(X).values, first.explain(X).values)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_mixed_tables_and_generated_splits_are_recognised(kind, fits):
    table, target = mixed(120)
    labels = dict.fromkeys(["city", "colour"], "category")
    table = kind(table.astype(labels) if kind is pd.DataFrame else table[["idle", "size"]])
    with shared_fits():
        first, second = (
            selector(lightgbm(), cv=KFold(2).split(target), **settings).fit(table[:], target)
            for settings in ({}, {"n_jobs": 1, "max_features": 4})
        )
    assert len(fits) == 1
    assert_frame_equal(first.summary(), second.summary(), check_exact=True)


def test_a_frozen_model_stays_itself_and_its_refit_is_seen(fits):
    frozen = FrozenEstimator(Ridge().fit(X, y))
    with shared_fits():
        selector(frozen).fit(X, y)
        assert selector(frozen, fdr=0.2).fit(X, y).estimator_ is frozen
        assert len(fits) == 1
        frozen.estimator.fit(X, 2 * y)
        selector(frozen).fit(X, y)
    assert len(fits) == 2


def test_a_generator_moves_on_as_without_sharing(fits):
    def seeds():
        one = selector(random_state=np.random.default_rng(0))
        return [each.fit(X, y).seed_ for each in (clone(one), one, one)]

    expected = seeds()
    with shared_fits():
        assert seeds() == expected
    assert len(fits) == 3 + 2


def test_an_unseeded_fit_is_drawn_once_in_each_block():
    seeds = []
    for _ in range(2):
        with shared_fits():
            seeds += [selector(random_state=None).fit(X, y).seed_ for _ in range(2)]
    assert seeds[0] == seeds[1] != seeds[2] == seeds[3]


def test_nothing_outlives_the_block(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with shared_fits():
        unfitted, fitted = pickle.dumps(selector()), pickle.dumps(selector().fit(X, y))
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())
    assert b"shared_fits" not in fitted
    assert vars(pickle.loads(unfitted)).keys() == vars(selector()).keys()
    pickle.loads(unfitted).fit(X, y)
    assert len(fits) == 2
