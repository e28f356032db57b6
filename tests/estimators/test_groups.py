"""A group of columns is explained, judged and selected as one."""

import pickle

import numpy as np
import pandas as pd
import pytest
from estimators.toy_data import informative, kept, lightgbm, table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

TOWNS = ["town_0", "town_1", "town_2", "town_3"]
GROUPS = {"pair": ["c0", "c3"], "idle": ["c2", "c4"], "town": TOWNS}


def data(seed=0):
    X, rng = table(500, 6, seed)
    town = rng.integers(4, size=len(X))
    X = X.join(pd.get_dummies(town, prefix="town", dtype=float))
    return X, 3 * X.c0 + X.c1 + np.array([2, -2, 0, 0])[town] + rng.normal(size=len(X))


X, y = data()


@pytest.fixture(scope="module")
def selector():
    return ShapImportanceTransformer(Ridge(), feature_groups=GROUPS, random_state=0).fit(X, y)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("model", [Ridge(), lightgbm()])
def test_each_group_has_one_row_and_its_columns_share_it(model, frozen):
    model = FrozenEstimator(clone(model).fit(*data(1))) if frozen else model
    fit = NoiseProbedEstimator(model, feature_groups=GROUPS, random_state=0).fit(X, y)
    summary = fit.summary().query("kind == 'feature'")
    assert summary["rank"][:3].to_dict() == {"pair": 1, "town": 2, "c1": 3}
    assert informative(fit) == {"pair", "town", "c1"}
    rows = summary.loc[["pair", "c1", "idle", "pair", "idle", "c5", *["town"] * 4]]
    assert_array_equal(fit.feature_importances_, rows["importance"])
    assert_array_equal(fit.qvalues_, rows["qvalue"])
    assert_array_equal(fit.verdicts_, rows["verdict"])
    assert fit.explain(X[:3]).feature_names == ["pair", "c1", "idle", "c5", "town"]
    assert pickle.loads(pickle.dumps(fit)).summary().equals(fit.summary())


def test_a_linear_groups_importance_is_the_size_of_its_sum():
    model, turned = Ridge().fit(*data(1)), X.iloc[:, ::-1]
    fit = NoiseProbedEstimator(FrozenEstimator(model), feature_groups=GROUPS).fit(turned, y)
    expected = ((X - X.mean()) * model.coef_)[TOWNS].sum(axis=1).abs().mean()
    assert_allclose(fit.summary().loc["town", "importance"], expected)


def test_a_group_is_kept_or_dropped_whole(selector):
    selector = pickle.loads(pickle.dumps(selector))
    assert kept(selector) == {"c0", "c1", "c3", *TOWNS}
    assert selector.summary().query("selected").index.tolist() == ["pair", "town", "c1"]
    assert kept(selector.set_params(max_features=5)) == {"c0", "c3", "c1"}
    for name in ("idle", ["c4"], [2]):
        assert kept(selector.set_params(always_keep=name)) == {"c2", "c4", "c0", "c3", "c1"}
    with pytest.raises(ValueError, match="names 4 columns, but max_features=3"):
        selector.set_params(always_keep="town", max_features=3).get_support()


def test_the_copy_probe_echoes_the_leading_group(selector):
    assert selector.copy_sources_.tolist() == ["c0"]
    assert selector.summary().loc["copy_0", "echoes"] == "pair"


def test_a_sparse_table_gives_the_same_figures(selector):
    groups = {name: X.columns.get_indexer(columns) for name, columns in GROUPS.items()}
    fit = clone(selector).set_params(feature_groups=groups).fit(sparse.csr_array(X), y)
    assert_allclose(fit.feature_importances_, selector.feature_importances_, atol=0.01)
    assert_array_equal(fit.get_support(), selector.get_support())


def test_a_group_that_copies_another_is_redundant():
    X, rng = table(800, 5)
    X["c1"] += X.c0
    X[["c2", "c3"]] = X[["c0", "c1"]] + 0.5 * rng.normal(size=(800, 2))
    groups = {"source": ["c0", "c1"], "copy": ["c2", "c3"]}
    fit = NoiseProbedEstimator(Ridge(500), feature_groups=groups, random_state=0)
    fit.fit(X, X.c0 + X.c1 + rng.normal(size=800))
    assert fit.echoes_.tolist() == [None, None, "source", "source", None]
