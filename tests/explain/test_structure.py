"""Models that are functions of exact ones, and the compiled game that plays them."""

import numpy as np
import pytest
from explain.zoo import CASES
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import brute_force
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from sklshap import Explainer
from sklshap._explain.agnostic.black_box import BlackBoxGame
from sklshap._explain.structure import Structure

LINKED = [
    *("transformed_target", "poisson_regression", "calibrated", "isolation_forest", "soft_voting"),
    *("calibrated_forest", "calibrated_booster_multiclass", "stacking"),
    *("cat_ctr_combinations", "cat_combinations_multiclass"),
]
EXACT = [
    *("xgb_vector_leaf", "xgb_sparse", "xgb_no_splits", "lgb_many_categories", "cat_ctr"),
    *("rf_nan", "tree_40k_nodes", "pipeline_one_hot", "pipeline_linear", "voting_with_weights"),
]


@pytest.mark.parametrize("name", LINKED + EXACT)
def test_the_compiled_sampler_matches_brute_force(name):
    model, X, background, raw, _ = CASES[name]()
    expected, base = brute_force(raw, X, background)
    found = Explainer(model, background, "compiled", random_state=0, n_orders=2000)(X)
    assert (np.abs(found.values - expected) <= 5 * found.error_std + 1e-5).all()
    assert np.sqrt(np.mean(found.error_std**2)) <= 0.02 * expected.std()
    np.testing.assert_allclose(found.values.sum(axis=1) + base, raw(X), atol=1e-5)


def test_only_the_black_box_of_a_sum_is_asked_for_mixes(monkeypatch):
    X, y = make_friedman1(200, 8, random_state=0)
    members = [("trees", GradientBoostingRegressor(n_estimators=10)), ("svm", SVR())]
    model = VotingRegressor(members).fit(X, y)
    expected, _ = brute_force(model.predict, X[:5], X[10:30])
    sizes, predict = [], GradientBoostingRegressor.predict
    monkeypatch.setattr(
        GradientBoostingRegressor, "predict", lambda m, X: sizes.append(len(X)) or predict(m, X)
    )
    explainer = Explainer(model, X[10:30], random_state=0)
    found = explainer(X[:5])
    assert explainer.algorithm_ == "compiled" and max(sizes) <= 20
    assert np.abs(found.values - expected).max() < 0.03 * expected.std()


@pytest.mark.filterwarnings("error")
def test_a_sum_follows_a_refit_of_its_model():
    X, y = make_friedman1(200, 5, random_state=0)
    members = [("trees", GradientBoostingRegressor(n_estimators=5)), ("ridge", Ridge())]
    explainer = Explainer(model := VotingRegressor(members).fit(X, y), X[10:30])
    model.fit(X, X[:, 0] * X[:, 4])
    expected, _ = brute_force(model.predict, X[:5], X[10:30])
    np.testing.assert_allclose(explainer(X[:5]).values, expected, atol=1e-9)
    assert explainer.algorithm_ == "tree"


def test_a_black_box_is_not_compiled():
    X, y = make_friedman1(50, 5, random_state=0)
    with pytest.raises(ValueError, match='"compiled" cannot explain this model, because SVR is no'):
        Explainer(SVR().fit(X, y), X, "compiled")


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    n_columns=st.sampled_from([1, 4, 300]),
    n_outputs=st.integers(1, 3),
    n_walks=st.sampled_from([1, 32, 70]),
)
def test_the_compiled_game_is_the_models_own(seed, n_columns, n_outputs, n_walks):
    """300 columns take steps, and deep trees bins, that do not fit in a byte."""
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((400, n_columns)) < 0.1, np.nan, rng.normal(size=(400, n_columns)))
    model = RandomForestRegressor(3, max_features=1, random_state=seed)
    model.fit(X, rng.normal(size=(400, n_outputs)).squeeze())
    players = np.minimum(np.arange(n_columns), max(n_columns - 2, 0))
    tables = X[:5], X[5:12], players, None
    compiled = Structure([], model, X, None).source(is_whole=True).make_game(*tables)
    own, donor = rng.integers(5, size=n_walks), rng.integers(5, 12, size=n_walks)
    keep = rng.random((n_walks, compiled.n_players)) < 0.5
    asked = BlackBoxGame([], model, *tables)
    np.testing.assert_allclose(
        compiled.evaluate(own, donor, keep), asked.evaluate(own, donor, keep), atol=1e-9
    )
    gains = compiled.walk(own, donor, rng, n_turns=2)
    whole = asked.worth(own, own) - asked.worth(own, donor)
    np.testing.assert_allclose(gains.sum(axis=1), whole, atol=1e-9)
    assert not gains[~asked.active_players(own, donor)].any()
