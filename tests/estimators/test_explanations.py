"""The estimators' Explanations: of the held-out rows, and of other outputs."""

import numpy as np
import pytest
from estimators.toy_data import lightgbm, mixed, numbers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_predict

from sklshap import NoiseProbedEstimator

X, y = numbers()


def test_each_row_adds_up_to_the_prediction_of_the_fold_that_held_it_out():
    cv = KFold(3, shuffle=True, random_state=0)
    fit = NoiseProbedEstimator(Ridge(), cv=cv, random_state=0).fit(X, y)
    found, expected = fit.explain_held_out(X), cross_val_predict(Ridge(), X, y, cv=cv)
    assert_allclose(found.values.sum(axis=1) + found.base_values, expected)
    assert_allclose(found[7].values.sum() + found[7].base_values, expected[7])
    assert_allclose(np.abs(found.values).mean(axis=0), fit.feature_importances_)
    assert_array_equal(found.data, X)


def test_rows_that_were_explained_twice_or_never():
    cv = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)
    fit = NoiseProbedEstimator(Ridge(), cv=cv, explain_size=300, random_state=0).fit(X, y)
    found, rows = fit.explain_held_out(X), fit.held_out_.rows
    assert_array_equal(found.data, X.iloc[np.unique(rows)])
    twice = np.bincount(rows).argmax()
    expected = fit.held_out_.values[rows == twice, :, 0].mean(axis=0)
    assert_allclose(found.values[np.unique(rows) == twice][0], expected)


def test_classes_and_groups_are_named():
    X, y = mixed()
    X, y = X.astype({"city": "category", "colour": "category"}), np.digitize(y, [-1, 1])
    groups = {"idle ones": ["idle", "colour"]}
    fit = NoiseProbedEstimator(lightgbm(True), feature_groups=groups, random_state=0).fit(X, y)
    found = fit.explain_held_out(X)
    assert (found.shape, found.base_values.shape) == ((300, 3, 3), (300, 3))
    assert found.feature_names == ["idle ones", "city", "size"]


@pytest.mark.parametrize("other", [X[:100], X[::-1], numbers(seed=1)[0]])
def test_another_table_is_refused(other):
    with pytest.raises(ValueError, match="not the table that was given to fit"):
        NoiseProbedEstimator(Ridge(), random_state=0).fit(X, y).explain_held_out(other)


@pytest.mark.parametrize("algorithm", ["auto", "tree"])
def test_explain_gives_other_outputs(algorithm):
    fit = NoiseProbedEstimator(lightgbm(True), algorithm=algorithm, background_size=16, cv=2)
    fit.set_params(feature_groups=[["c", "d"]], random_state=0).fit(X, y > 0)
    shares, losses = fit.predict_proba(X[:5]), fit.explain(X[:5], y[:5] > 0, output="loss")
    found = fit.explain(X[:5], output="probability")
    assert found.feature_names == ["a", "b", "c + d"]
    assert_allclose(found.values.sum(axis=1) + found.base_values, shares[:, 1])
    expected = -np.log(np.where(y[:5] > 0, shares[:, 1], shares[:, 0]))
    assert_allclose(losses.values.sum(axis=1) + losses.base_values, expected)
