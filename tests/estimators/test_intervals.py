"""The intervals say how far a figure would move on a fresh sample."""

import numpy as np
import pytest
from estimators.toy_data import numbers
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, RepeatedKFold, ShuffleSplit
from sklearn.tree import DecisionTreeRegressor

from sklshap import NoiseProbedEstimator
from sklshap._inference.intervals import jackknife_factor, rank_intervals
from sklshap._probing import pooling

SLOPES = np.array([1, 0.5, 2, 0.3])


def draw(seed, group_size=1):
    rng, groups = np.random.default_rng(seed), np.arange(300) // group_size
    X, noise = rng.normal(size=(300, 4))[groups], rng.normal(size=300)[groups]
    X[:, 2] = X[:, 2] > 1.2  # A rare flag, whose importance rests on the background too.
    return X, X @ SLOPES + X[:, 0] * X[:, 3] + noise, groups


def tree():
    return FrozenEstimator(DecisionTreeRegressor(max_depth=7, random_state=0).fit(*draw(99)[:2]))


@pytest.mark.parametrize(
    ("model", "group_size", "settings"),
    [(Ridge(), 1, {}), (Ridge(), 4, {}), (tree(), 4, {}), (tree(), 1, {"background_size": 18})],
)
def test_coverage_and_width(model, group_size, settings):
    found = []
    for seed in range(30):
        fit = NoiseProbedEstimator(model, n_noise=0, n_copies=0, random_state=seed, **settings)
        X, y, groups = draw(seed, group_size)
        summary = fit.fit(X, y, groups=groups).summary().sort_index()
        found.append(summary[["importance", "importance_low", "importance_high"]])
    importance, low, high = np.transpose(found, (2, 0, 1))
    truth, ideal = importance.mean(axis=0), 3.92 * importance.std(axis=0, ddof=1)
    assert np.mean((low < truth) & (truth < high)) >= 0.9
    assert np.mean((high - low) / ideal) < 2


def test_the_ranks_of_null_columns_are_all_open_and_those_of_clear_ones_are_not():
    summary = NoiseProbedEstimator(Ridge(), random_state=0).fit(*numbers(n_columns=12)).summary()
    ranks = summary.query("kind == 'feature'")[["rank_low", "rank_high"]]
    assert_array_equal(ranks[:2], [[1, 1], [2, 2]])
    assert_array_equal(ranks[2:].median(), [3, 12])


def test_ranks_follow_from_the_overlaps():
    low, high = np.array([[5, 6], [2, 4], [1, 3], [0, 1.5], [0, 0], [0, 0]]).T
    assert_array_equal(rank_intervals(low, high), [[1, 2, 2, 3, 4, 4], [1, 3, 4, 4, 5, 5]])


@pytest.mark.parametrize(
    ("cv", "expected"),
    [(KFold(5), 3.2), (LeaveOneOut(), 99**2 / 100), (RepeatedKFold(n_repeats=10), 3.92)],
)
def test_the_jackknife_suits_the_splits(cv, expected):
    assert_allclose(jackknife_factor(list(cv.split(np.zeros(100)))), expected)


def test_one_split_cannot_show_how_a_refit_would_differ():
    summary = NoiseProbedEstimator(Ridge(), cv=ShuffleSplit(1)).fit(*numbers()).summary()
    assert summary.filter(regex="_low|_high").isna().all(axis=None)


@pytest.mark.parametrize("frozen", [False, True])
def test_pooled_columns_have_intervals_too(frozen, monkeypatch):
    monkeypatch.setattr(pooling, "MAX_VALUES", 1000)
    monkeypatch.setattr(pooling, "_POOLED_VALUES", 1000)
    monkeypatch.setattr(pooling, "_FEWEST_SINGLE", 3)
    X, y = numbers(n_columns=12)
    model = FrozenEstimator(Ridge().fit(*numbers(n_columns=12, seed=1))) if frozen else Ridge()
    fit = NoiseProbedEstimator(model, feature_groups=[["c", "d"]], random_state=0).fit(X, y)
    summary = fit.summary().query("kind == 'feature'")
    assert summary.eval("importance_low < importance < importance_high").all()
    assert summary.eval("rank_low <= rank <= rank_high").all()
    found = fit.explain_held_out(X)
    assert found.shape[1] < len(summary) and found.feature_names[-1].endswith("more")
    assert_allclose(found.values.sum(axis=1)[fit.held_out_.rows], fit.held_out_.values.sum((1, 2)))


def test_a_column_that_no_fold_uses_might_be_used_on_a_fresh_sample():
    summary = NoiseProbedEstimator(Lasso(0.2), random_state=0).fit(*numbers()).summary()
    assert summary.loc["c", "importance"] == 0 < summary.loc["c", "importance_high"] < 0.1


def test_a_frozen_booster_has_the_intervals_of_the_function_that_it_computes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=500)
    model = FrozenEstimator(
        LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1).fit(X[:300], y[:300])
    )
    by_trees, by_enumeration = (
        NoiseProbedEstimator(model, algorithm=name, background_size=60, random_state=0)
        .fit(X[300:], y[300:])
        .summary()["importance_high"]
        for name in ("tree", "exact")
    )
    np.testing.assert_allclose(by_trees, by_enumeration, rtol=1e-6)
