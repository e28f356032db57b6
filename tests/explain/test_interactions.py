"""Interaction values against their definition."""

import math
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from explain.test_engine import MODELS
from explain.zoo import CASES
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import brute_force
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    VotingRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from sklshap import Explainer
from sklshap._explain.trees import engine
from sklshap._explain.trees.kernels import layout


def by_definition(raw, X, background, players=None):
    """Return interaction values in shap's convention, from the worth of every coalition."""
    asked = []
    values, _ = brute_force(
        lambda mixes: asked.append(raw(mixes)) or asked[0], X, background, players
    )
    n, d = values.shape[:2]
    worth = np.asarray(asked[0], float).reshape(2**d, n, -1, *values.shape[2:]).mean(axis=2)
    matrix = np.zeros((n, d, *values.shape[1:]))
    for i, j in combinations(range(d), 2):
        a, b = 1 << i, 1 << j
        for others in (s for s in range(2**d) if not s & (a | b)):
            change = worth[others | a | b] - worth[others | a] - worth[others | b] + worth[others]
            matrix[:, i, j] += change / (2 * (d - 1) * math.comb(d - 2, others.bit_count()))
        matrix[:, j, i] = matrix[:, i, j]
    matrix[:, range(d), range(d)] = values - matrix.sum(axis=2)
    return matrix


def as_groups(players):
    return [np.flatnonzero(players == k).tolist() for k in range(players.max() + 1)]


def tangle(X):
    """Five of its six columns interact at once, so no draw is exact."""
    X = np.asarray(X)
    return np.tanh(X[:, :5].sum(axis=1)) * X[:, 0] + X[:, 5]


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(600, 6)), columns=list("abcdef"))


@pytest.mark.filterwarnings("error:algorithm=")
@pytest.mark.filterwarnings("ignore:.*booster=dart")
@pytest.mark.parametrize("name", CASES)
def test_the_zoo_matches_the_definition_with_and_without_groups(name):
    model, X, background, raw, _ = CASES[name]()
    tolerance = 2e-5 if "xgb" in name or "float32" in name else 1e-9
    alone = np.arange(X.shape[1])
    for players in (alone, np.r_[alone[:-1], 0]):
        explainer = Explainer(model, background, random_state=0, feature_groups=as_groups(players))
        found, expected = explainer.interactions(X), by_definition(raw, X, background, players)
        assert found.shape == expected.shape
        slack = 0 if found.error_std is None else 6 * found.error_std
        assert (np.abs(found.values - expected) <= tolerance + slack).all()
        assert (found.error_std is None) == (explainer.algorithm_ in ("tree", "linear", "exact"))


@settings(max_examples=60)
@given(
    name=st.sampled_from(list(MODELS)),
    seed=st.integers(0, 2**31),
    labels=st.lists(st.integers(0, 8), min_size=1, max_size=8),
    depth=st.integers(1, 12),
    n_rows=st.integers(1, 30),
    n_background=st.integers(1, 70),
    missing=st.sampled_from([0, 0.3]),
)
def test_trees_match_the_definition(name, seed, labels, depth, n_rows, n_background, missing):
    rng, players = np.random.default_rng(seed), pd.factorize(np.array(labels))[0]
    X = rng.normal(size=(200, len(players))).round(1)
    y = np.sin(X @ rng.normal(size=len(players))) + rng.normal(size=200)
    X[rng.random(X.shape) < missing] = np.nan
    model = MODELS[name](depth).fit(X[20:], y[20:])
    rows, background = X[:n_rows], X[-n_background:]
    found = Explainer(model, background, "tree", feature_groups=as_groups(players)).interactions(
        rows
    )
    expected = by_definition(model.predict, rows, background, players)
    assert_allclose(found.values, expected, atol=1e-5 if name == "xgboost" else 1e-9, rtol=0)


@settings(max_examples=15)
@given(
    seed=st.integers(0, 2**31),
    n_columns=st.integers(6, 30),
    n_outputs=st.integers(1, 3),
    depth=st.sampled_from([3, 7, 12, None]),
    n_rows=st.sampled_from([3, 150, 2000]),
    n_background=st.sampled_from([1, 65, 700]),
)
def test_masks_agree_with_walking_each_pair(
    seed, n_columns, n_outputs, depth, n_rows, n_background
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, n_columns))
    model = RandomForestRegressor(2, max_depth=depth, random_state=0)
    model.fit(X[:400], np.squeeze(X[:400, :1] + rng.normal(size=(400, n_outputs))))
    weights = rng.random(n_background) if seed % 2 else None
    explainer = Explainer(model, X[-n_background:], background_weights=weights)
    interplay, some = explainer.interplay(X[:n_rows]), rng.choice(n_rows, 3, replace=False)
    matrix = interplay.matrix("auto").values
    pairs = np.array([rng.choice(n_columns, 2, replace=False) for _ in range(9)]).T
    assert_allclose(interplay.values(pairs, np.arange(n_rows), 0), matrix[:, *pairs], atol=1e-10)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layout, "MAX_PLAYERS", -1)
        expected = explainer.interplay(X[some]).matrix("auto").values
    assert_allclose(matrix[some], expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize("n_columns", [12, 17, 62, 63, 70])
def test_long_paths(n_columns):
    """The tree computes an AND. Two of the b absent players have the index 1 / (b - 1)."""
    X = np.vstack([1 - np.eye(n_columns), np.ones(n_columns)])
    model = DecisionTreeRegressor(random_state=0).fit(X, X.all(axis=1))
    absent = np.arange(n_columns) % 3 > 0
    explainer = Explainer(model, np.tile(1.0 - absent, (20, 1)))
    found = explainer.interactions(np.ones((20, n_columns))).values[0]
    expected, apart = (
        np.outer(absent, absent) / (2 * absent.sum() - 2),
        ~np.eye(n_columns, dtype=bool),
    )
    assert_allclose(found[apart], expected[apart], atol=1e-12)


def test_blocks_and_threads_change_nothing(table, monkeypatch):
    model = RandomForestRegressor(4, random_state=0).fit(table, tangle(table))
    whole = Explainer(model, table[:50]).interactions(table).values
    monkeypatch.setattr(engine, "_BLOCK_ROWS", 200)
    blocks = Explainer(model, table[:50]).interactions(table).values
    assert_allclose(blocks, whole, atol=1e-12)
    assert_array_equal(Explainer(model, table[:50], n_jobs=2).interactions(table).values, blocks)


@pytest.mark.parametrize("algorithm", ["tree", "exact", "sampling"])
def test_weights_count_as_repeats_and_columns_go_by_name(table, algorithm):
    model = RandomForestRegressor(5, max_depth=3, random_state=0).fit(table, tangle(table))
    counts, order = np.arange(1, 6), [3, 0, 5, 1, 4, 2]
    explainer = Explainer(model, table[:5], algorithm, random_state=0, background_weights=counts)
    found = explainer.interactions(table.iloc[10:14, order])
    expected = by_definition(model.predict, table[10:14], table.iloc[np.arange(5).repeat(counts)])
    assert found.feature_names == list("dafbec")
    # Three players to a path leave the sampler nothing to get wrong off the diagonal.
    apart = ~np.eye(6, dtype=bool)
    assert_allclose(found.values[:, apart], expected[:, order][:, :, order][:, apart], atol=1e-12)
    assert_allclose(
        found.values.sum(axis=2), explainer(table.iloc[10:14, order]).values, atol=1e-12
    )


@pytest.mark.parametrize("n_background", [4, 300])
def test_sampled_errors_are_the_size_of_the_errors(table, n_background):
    X, background = table.to_numpy()[-40:], table.to_numpy()[:n_background]
    explainer = Explainer(tangle, background, "sampling", random_state=0, n_orders=200)
    found = explainer.interactions(X)
    gaps = (found.values - by_definition(tangle, X, background))[:, :5, :5]
    z, apart = gaps / found.error_std[:, :5, :5], ~np.eye(5, dtype=bool)
    assert 0.85 < z[:, apart].std() < 1.2 and abs(z[:, apart].mean()) < 0.15
    assert 0.7 < z[:, ~apart].std() < 1.3
    assert_allclose(found.values[:, 5, :5], 0, atol=1e-12)
    explainer = Explainer(tangle, background, "sampling", 2, random_state=0, n_orders=200)
    assert_array_equal(explainer.interactions(X).values, found.values)


def test_a_sum_of_trees_and_lines_is_exact(table):
    members = [("trees", RandomForestRegressor(3, random_state=0)), ("line", LinearRegression())]
    model = VotingRegressor(members, weights=[2, 1]).fit(table, tangle(table))
    explainer = Explainer(model, table[:20])
    found = explainer.interactions(table[30:35])
    assert explainer.algorithm_ == "tree"
    assert_allclose(found.values, by_definition(model.predict, table[30:35], table[:20]), atol=1e-9)


@pytest.mark.parametrize("n_columns", [4, 6])
def test_probabilities_of_a_booster(table, n_columns):
    X = table.iloc[:, :n_columns]
    model = HistGradientBoostingClassifier(max_iter=20).fit(X, tangle(table) > 0)
    found = Explainer(model, X[:20], output="probability", random_state=0).interactions(X[30:35])
    expected = by_definition(lambda rows: model.predict_proba(rows)[:, 1], X[30:35], X[:20])
    slack = 0 if found.error_std is None else 5 * found.error_std
    assert (np.abs(found.values - expected) <= 1e-9 + slack).all()
    assert np.linalg.norm(found.values - expected) < 0.1 * np.linalg.norm(expected)


def test_too_large_a_result_is_refused_before_any_row_is_explained():
    X, n_rows = np.zeros((1000, 1000)), []
    explainer = Explainer(lambda rows: n_rows.append(len(rows)) or rows[:, 0], X[:2])
    n_rows.clear()
    with pytest.raises(ValueError, match=r"7\.5 GiB.*interaction_importance"):
        explainer.interactions(X)
    assert not n_rows


def test_the_outputs_count_towards_the_size():
    X = np.random.default_rng(0).normal(size=(400, 500))
    explainer = Explainer(LinearRegression().fit(X[:9], X[:9, :10]), X[:5])
    with pytest.raises(ValueError, match="GiB"):
        explainer.interactions(X)


def test_too_many_predictions_are_refused():
    X = np.random.default_rng(0).normal(size=(1000, 300))
    explainer = Explainer(lambda rows: rows[:, 0], X[:1], "sampling", n_orders=2)
    interplay = explainer.interplay(X)
    with pytest.raises(ValueError, match=r"predictions.*interaction_importance"):
        interplay.matrix("auto")


def test_the_plots_of_shap_take_the_result(table):
    model = RandomForestClassifier(3, max_depth=4, random_state=0).fit(table, table.a // 2)
    found = Explainer(model, table[:20]).interactions(table[:40])
    assert found.shape == (40, 6, 6, len(model.classes_))
    one = found[:, :, :, 1]
    shap.plots.scatter(one[:, 0, 1], show=False)
    drawn = plt.gcf().axes[0].collections[0].get_offsets()
    assert_allclose(np.sort(drawn[:, 1]), np.sort(found.values[:, 0, 1, 1]))
    plt.close("all")
    shap.summary_plot(one, max_display=2, show=False, rng=np.random.default_rng(0))
    assert plt.gcf().axes[0].get_title() == "a"
    plt.close("all")
