"""Models that are functions of exact ones, and the compiled game that plays them."""

import numpy as np
import pytest
from explain.zoo import CASES
from reference import brute_force
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from sklshap import Explainer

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
