"""The engine against definitions, on inputs that reach each of its code paths."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import brute_force
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from sklshap import Explainer
from sklshap._explain.trees import engine, game, kept
from sklshap._explain.trees.kernels import layout

MODELS = {
    "forest": lambda depth: RandomForestRegressor(3, max_depth=depth, random_state=0),
    "histogram": lambda depth: HistGradientBoostingRegressor(
        max_iter=3, max_depth=depth, min_samples_leaf=2
    ),
    "lightgbm": lambda depth: lightgbm.LGBMRegressor(
        n_estimators=3, max_depth=depth, min_child_samples=2, n_jobs=1, verbose=-1
    ),
    "xgboost": lambda depth: xgboost.XGBRegressor(n_estimators=3, max_depth=depth, n_jobs=1),
}
KERNELS = ["kept", "masks", "partners"]


def force(kernel, patch):
    patch.setattr(engine, "FEW_ROWS", 1000 * (kernel == "kept"))
    patch.setattr(game, "visits_few_nodes", lambda sizes, *_: (sizes > 0) & (kernel == "partners"))


def tree_values(model, X, background, **options):
    return Explainer(model, background, algorithm="tree", **options).attribute(X).values


@settings(max_examples=100)
@given(
    name=st.sampled_from(list(MODELS)),
    seed=st.integers(0, 2**31),
    n_columns=st.integers(1, 7),
    depth=st.integers(1, 12),
    n_rows=st.integers(1, 40),
    n_background=st.integers(1, 70),
    decimals=st.integers(0, 3),
    missing=st.sampled_from([0, 0.3]),
    kernel=st.sampled_from(KERNELS),
)
def test_matches_brute_force(
    name, seed, n_columns, depth, n_rows, n_background, decimals, missing, kernel
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, n_columns)).round(decimals)
    y = np.sin(X @ rng.normal(size=n_columns)) + rng.normal(size=200)
    X[rng.random(X.shape) < missing] = np.nan
    model = MODELS[name](depth).fit(X[20:], y[20:])
    rows, background = X[:n_rows], X[-n_background:]

    expected, base = brute_force(model.predict, rows, background)
    with pytest.MonkeyPatch.context() as patch:
        force(kernel, patch)
        found = Explainer(model, background, algorithm="tree").attribute(rows)
    tolerance = 1e-5 if name == "xgboost" else 1e-9
    np.testing.assert_allclose(found.values[:, :, 0], expected, atol=tolerance, rtol=0)
    np.testing.assert_allclose(found.base, base, atol=tolerance, rtol=0)


@settings(max_examples=36)
@given(
    seed=st.integers(0, 2**31),
    n_columns=st.integers(6, 60),
    n_outputs=st.integers(1, 3),
    depth=st.sampled_from([3, 7, None]),
    n_rows=st.sampled_from([3, 150, 5000]),
    n_background=st.sampled_from([1, 64, 129, 700]),
    kernel=st.sampled_from(KERNELS),
)
def test_kernels_agree_with_walking_each_pair(
    seed, n_columns, n_outputs, depth, n_rows, n_background, kernel
):
    """Past the reach of brute force, two unrelated algorithms must give one answer."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, n_columns))
    model = RandomForestRegressor(2, max_depth=depth, random_state=0)
    model.fit(X[:400], np.squeeze(X[:400, :1] + rng.normal(size=(400, n_outputs))))
    rows, background = X[:n_rows], X[-n_background:]
    some = rng.choice(n_rows, 3, replace=False)
    with pytest.MonkeyPatch.context() as patch:
        force(kernel, patch)
        found = tree_values(model, rows, background)
        patch.setattr(engine, "FEW_ROWS", 0)
        patch.setattr(layout, "MAX_PLAYERS", -1)
        expected = tree_values(model, rows[some], background)
    np.testing.assert_allclose(found[some], expected, atol=1e-10, rtol=0)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**31),
    n_columns=st.integers(2, 40),
    n_outputs=st.integers(1, 3),
    depth=st.sampled_from([1, 5, 9, None]),
    n_background=st.sampled_from([1, 17, 300]),
    is_weighted=st.booleans(),
    table_bytes=st.sampled_from([0, 2**16, 2**24]),
)
def test_a_row_has_the_same_bits_alone_in_a_batch_and_from_tables(
    seed, n_columns, n_outputs, depth, n_background, is_weighted, table_bytes
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(700, n_columns))
    model = RandomForestRegressor(2, max_depth=depth, random_state=0)
    model.fit(X[:300], np.squeeze(X[:300, :1] + rng.normal(size=(300, n_outputs))))
    weights = rng.random(n_background) if is_weighted else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kept, "_TABLE_BYTES", table_bytes)
        explainer = Explainer(model, X[-n_background:], background_weights=weights)
        first = explainer.attribute(X[300:400]).values
        for rows in (slice(1), slice(1, 2), slice(5, 38), slice(None)):
            np.testing.assert_array_equal(explainer.attribute(X[300:400][rows]).values, first[rows])


@pytest.mark.parametrize("n_columns", [15, 16, 17, 30, 31, 32, 33, 62, 63, 64, 65, 150])
def test_long_paths(n_columns):
    """The tree is one chain that computes an AND, whose values are known in closed form."""
    X = np.vstack([1 - np.eye(n_columns), np.ones(n_columns)])
    model = DecisionTreeRegressor(random_state=0).fit(X, X.all(axis=1))
    assert model.get_depth() == n_columns
    background = (np.arange(n_columns) % 3 == 0)[None] * 1.0
    expected = (1 - background) / (1 - background).sum()
    values = tree_values(model, np.ones((1, n_columns)), background)[:, :, 0]
    np.testing.assert_allclose(values, expected, atol=1e-12)


def test_more_thresholds_on_a_column_than_fit_in_16_bits():
    x = np.arange(70_000.0)[:, None]
    model = DecisionTreeRegressor().fit(x, x[:, 0])
    values = tree_values(model, x[[3, 66_000, 69_999]], x[[10, 20]])
    np.testing.assert_allclose(values.ravel(), [3 - 15, 66_000 - 15, 69_999 - 15])


def test_blocks_and_threads_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 8))
    model = RandomForestRegressor(6, random_state=0).fit(X, X[:, 0] + rng.normal(size=3000))
    whole = tree_values(model, X, X[:50])
    np.testing.assert_array_equal(tree_values(model, X, X[:50], n_jobs=2), whole)

    monkeypatch.setattr(engine, "_BLOCK_ROWS", 700)
    blocks = tree_values(model, X, X[:50])
    np.testing.assert_allclose(blocks, whole, atol=1e-12)
    np.testing.assert_array_equal(tree_values(model, X, X[:50], n_jobs=2), blocks)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_partners_agree_with_masks_on_categories_weights_and_groups(n_classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 24))).add_prefix("x")
    X["town"] = pd.Categorical(rng.integers(12, size=900))
    y = pd.qcut(X["x0"] + X["town"].cat.codes % 3 + rng.normal(size=900), n_classes, labels=False)
    model = lightgbm.LGBMClassifier(
        n_estimators=2, num_leaves=200, min_child_samples=1, n_jobs=1, verbose=-1
    ).fit(X, y)
    options = {"background_weights": rng.random(150), "feature_groups": [["x0", "x5"]]}
    found = []
    for kernel in ("masks", "partners"):
        with pytest.MonkeyPatch.context() as patch:
            force(kernel, patch)
            found.append(tree_values(model, X[:300], X[-150:], **options))
    assert np.abs(found[0][:, -1]).mean() > 0.01
    np.testing.assert_allclose(*found, atol=1e-12, rtol=0)
