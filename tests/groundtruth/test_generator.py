from itertools import product
from math import factorial

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermegauss
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from sklshap.groundtruth import make_ground_truth


def enumerate_shapley(worth, n):
    """Shapley values from the worth of all 2**n coalitions."""
    worths = {mask: worth(np.array(mask)) for mask in product([False, True], repeat=n)}
    values = np.zeros((len(worths[(False,) * n]), n))
    for mask, without in worths.items():
        for j in np.flatnonzero(~np.array(mask)):
            weight = factorial(sum(mask)) * factorial(n - sum(mask) - 1) / factorial(n)
            values[:, j] += weight * (worths[(*mask[:j], True, *mask[j + 1 :])] - without)
    return values


def gaussian_nodes(covariance):
    """Points whose plain mean integrates the function exactly: it is odd or at most quadratic."""
    eigenvalues, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(len(covariance) * eigenvalues.clip(0))).T
    return np.vstack([root, -root])


def mean_function(data, rows):
    return data.function(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape[:2]).mean(axis=1)


def covariance_of(data):
    covariance = np.eye(len(data.coefficients))
    if data.correlation:
        twin = data.X_test.columns.get_loc(data.twin)
        covariance[0, twin] = covariance[twin, 0] = data.correlation
    return covariance


SETTINGS = [
    {"correlation": 0.9},
    {"spacing": "close", "n_features": 8, "n_informative": 7, "correlation": -0.5},
    {"n_features": 4, "n_informative": 3, "correlation": 0.99},
    {"n_features": 2},
]


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("population", [True, False])
def test_interventional_values_equal_enumeration(settings, population):
    data = make_ground_truth(7, n_test=4, random_state=0, **settings)
    x = data.X_test.to_numpy()
    rows = gaussian_nodes(covariance_of(data)) if population else data.X_train.to_numpy()
    expected = enumerate_shapley(
        lambda mask: mean_function(data, np.where(mask, x[:, None], rows)), x.shape[1]
    )
    values = data.interventional_values(data.X_test, None if population else data.X_train)
    assert_allclose(values, expected, atol=1e-12)
    assert (values.loc[:, ~data.active] == 0).all(axis=None)


@pytest.mark.parametrize("settings", SETTINGS)
def test_conditional_values_equal_enumeration(settings):
    data = make_ground_truth(1, n_test=4, random_state=1, **settings)
    x, covariance = data.X_test.to_numpy(), covariance_of(data)

    def worth(mask):
        gain = covariance[:, mask] @ np.linalg.inv(covariance[np.ix_(mask, mask)])
        spread = gaussian_nodes(covariance - gain @ covariance[mask]) * ~mask
        return mean_function(data, (x[:, mask] @ gain.T)[:, None] + spread)

    assert_allclose(data.conditional_values(x), enumerate_shapley(worth, x.shape[1]), atol=1e-10)


def test_the_saturating_term_has_mean_zero():
    data = make_ground_truth(1, n_features=3, random_state=0)
    nodes, weights = hermegauss(40)
    along_x2 = data.function(np.outer(nodes, [0, 0, 1]))
    assert weights @ along_x2 == pytest.approx(0, abs=1e-12)
    assert along_x2.max() == pytest.approx(data.coefficients[2])


def test_the_data_have_the_stated_distribution():
    data = make_ground_truth(40_000, correlation=0.9, noise=2, random_state=0)
    assert_allclose(data.X_train.cov(), covariance_of(data), atol=0.03)
    assert (data.y_train - data.function(data.X_train)).std() == pytest.approx(2, abs=0.03)


def test_the_default_fits_the_published_hints():
    data = make_ground_truth(n_test=100_000, random_state=0)
    ridge = Ridge().fit(data.X_train, data.y_train)
    assert ridge.score(data.X_test, data.function(data.X_test)) == pytest.approx(0.856, abs=0.005)
    importance = data.interventional_values(data.X_test).abs().mean()
    assert_allclose(importance[["x4", "x5"]], [0.22, 0.13], atol=0.005)
    assert importance.is_monotonic_decreasing


def test_close_importances_are_close_and_in_order():
    data = make_ground_truth(1, n_test=100_000, spacing="close", random_state=0)
    importance = data.interventional_values(data.X_test).abs().mean()[data.active]
    assert_allclose(importance, [0.80, 0.76, 0.72, 0.68, 0.64, 0.60], atol=0.01)


def test_settings_share_their_draws_and_samples_do_not():
    small = make_ground_truth(50, random_state=3)
    large = make_ground_truth(80, correlation=0.5, random_state=3)
    assert_array_equal(small.y_train, large.y_train[:50])
    assert_array_equal(small.X_test.drop(columns="x6"), large.X_test.drop(columns="x6"))
    seen = np.concatenate([small.X_train, small.X_test])
    assert not np.isin(small.sample(50, random_state=3), seen).any()


def test_columns_are_matched_by_name():
    data = make_ground_truth(5, random_state=0)
    backwards = data.X_train.iloc[::-1, ::-1]
    assert data.interventional_values(backwards).equals(
        data.interventional_values(data.X_train)[::-1]
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"correlation": 1}, "strictly between"),
        ({"correlation": np.nan}, "strictly between"),
        ({"correlation": 0.5, "n_features": 6}, "needs a null column"),
        ({"spacing": "wide"}, "spacing must be"),
        ({"n_informative": 11}, "n_informative"),
        ({"noise": -1}, "noise"),
        ({"n_samples": 0}, "n_samples"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        make_ground_truth(**settings)
