import numpy as np
import pandas as pd
import polars as pl
import pytest
from explain.zoo import CASES
from reference import brute_force
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

from sklshap import Explainer

PLAYERS = [0, 1, 0, 2, 1]
GROUPS = {"ac": ["c", "a"], "be": ["b", "e"]}


@pytest.fixture(scope="module")
def fitted():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 5)), columns=list("abcde"))
    y = X.a * X.b * X.c + X.d * X.e + X.a
    return HistGradientBoostingRegressor(max_iter=20).fit(X, y), X, y


@pytest.mark.filterwarnings("ignore:.*booster=dart")
@pytest.mark.parametrize("name", list(CASES)[::4])
def test_groups_match_brute_force_in_the_zoo(name):
    model, X, background, raw, _ = CASES[name]()
    last = X.shape[1] - 1
    group = list(X.columns[[0, last]]) if hasattr(X, "columns") else [0, last]
    expected, _ = brute_force(raw, X, background, [*range(last), 0])
    found = Explainer(model, background, feature_groups=[group])(X).values
    np.testing.assert_allclose(found, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("algorithm", ["tree", "linear", "exact", "sampling", "shap", "kernel"])
def test_every_algorithm_takes_groups(algorithm, fitted):
    model, X, y = fitted
    model = Ridge().fit(X, y) if algorithm == "linear" else model
    expected, _ = brute_force(model.predict, X[:4], X[10:16], PLAYERS)
    found = Explainer(model, X[10:16], algorithm, random_state=0, feature_groups=GROUPS)(X[:4])
    assert found.feature_names == ["ac", "be", "d"]
    slack = 1e-9 + (0 if found.error_std is None else 4 * found.error_std)
    assert (np.abs(found.values - expected) <= slack).all()
    np.testing.assert_array_equal(found.data[:, 2], X.d[:4])
    assert np.isnan(found.data[:, :2]).all()


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_players_follow_the_columns_of_any_table(fitted):
    model, X, _ = fitted
    expected, _ = brute_force(model.predict, X[:4], X[10:16], PLAYERS)
    shuffled = X[list("dbeca")]
    for background, groups in [
        (shuffled[10:16], [[3, 4], [1, 2]]),
        (X[10:16].to_numpy(), GROUPS),
        (pl.from_pandas(X[10:16]), [["a", "c"], ["e", "b"]]),
    ]:
        explainer = Explainer(model, background, feature_groups=groups)
        np.testing.assert_allclose(explainer(X[:4]).values, expected, atol=1e-9)
        found = explainer(shuffled[:4])
        np.testing.assert_allclose(found.values, expected[:, ::-1], atol=1e-9)
        assert found.feature_names[:2] == ["d", "be" if groups is GROUPS else "b + e"]


@pytest.mark.parametrize(
    ("groups", "error", "message"),
    [
        ([["a", "b"], ["b", "c"]], ValueError, "'b' is listed twice"),
        ({"g": ["a", "z"]}, ValueError, "Group 'g' .* no column 'z'"),
        ([["a"], [7]], ValueError, "Group 1 .* no column 7"),
        ({"g": []}, ValueError, "Group 'g' of feature_groups is empty"),
        ({"d": ["a", "b"]}, ValueError, "also the name of another"),
        (["a", "b"], TypeError, "list of lists"),
        ("ab", TypeError, "list of lists"),
    ],
)
def test_bad_groups_are_refused(groups, error, message, fitted):
    with pytest.raises(error, match=message):
        Explainer(*fitted[:2], feature_groups=groups)
