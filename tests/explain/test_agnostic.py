from itertools import permutations

import numpy as np
import pytest
from reference import brute_force
from sklearn.exceptions import ConvergenceWarning

from sklshap import Explainer
from sklshap._explain.agnostic import black_box, designs

rng = np.random.default_rng(0)
X, BACKGROUND, MIXING = rng.normal(size=(12, 8)), rng.normal(size=(25, 8)), rng.normal(size=(8, 3))


def network(rows):
    return np.tanh(rows @ MIXING).prod(axis=1)


def test_standard_errors_are_calibrated_and_values_add_up():
    expected, _ = brute_force(network, X, BACKGROUND)
    found = Explainer(network, BACKGROUND, "sampling", random_state=0)(X)
    z = (found.values - expected) / found.error_std
    assert 0.8 < z.std() < 1.25
    assert abs(z.mean()) < 0.3
    np.testing.assert_allclose(found.values.sum(axis=1) + found.base_values, network(X))


def test_one_pair_of_orders_is_exact_for_pairwise_interactions():
    def pairwise(rows):
        return rows[:, 0] * rows[:, 1] + np.sin(rows[:, 2] - rows[:, 7])

    found = Explainer(pairwise, BACKGROUND.round(), "sampling", n_orders=1)(X.round())
    expected, _ = brute_force(pairwise, X.round(), BACKGROUND.round())
    np.testing.assert_allclose(found.values, expected, atol=1e-12)


def test_the_seed_decides_the_values_and_threads_do_not():
    def values(**options):
        return Explainer(network, BACKGROUND, "sampling", **options)(X).values

    np.testing.assert_array_equal(values(random_state=1), values(random_state=1, n_jobs=2))
    assert (values(random_state=1) != values(random_state=2)).any()


@pytest.mark.parametrize("algorithm", ["exact", "sampling"])
def test_a_row_equal_to_its_background_gets_zeros(algorithm):
    assert not Explainer(network, X[:1], algorithm)(X[:1]).values.any()


@pytest.mark.parametrize("algorithm", ["exact", "sampling"])
def test_batches_stay_under_the_cap(algorithm, monkeypatch):
    monkeypatch.setattr(black_box, "BATCH_CELLS", 4000)
    sizes = []
    Explainer(lambda rows: sizes.append(rows.size) or network(rows), BACKGROUND, algorithm)(X)
    assert max(sizes) == 4000


def test_endless_work_is_refused():
    wide = rng.normal(size=(5000, 40))
    with pytest.raises(ValueError, match=r'at most 20 columns.*"sampling"'):
        Explainer(lambda rows: rows[:, 0], wide, algorithm="exact")
    with pytest.raises(ValueError, match="smaller background"):
        Explainer(lambda rows: rows[:, 0], wide[:, :20], algorithm="exact")(wide[:, :20])


@pytest.mark.parametrize(("n_players", "per_size"), [(5, 3), (6, 3), (6, 7)])
def test_a_design_is_unbiased_over_all_ways_to_deal_it(n_players, per_size):
    worth = np.random.default_rng(1).normal(size=2**n_players)
    bits = 1 << np.arange(n_players)
    members, weights = designs.make_design(n_players, per_size)
    estimates = []
    for places in map(list, permutations(range(n_players))):
        coalitions = np.append(members[:, places] @ bits, bits.sum())
        estimates.append((weights @ (worth[coalitions] - worth[bits.sum() - coalitions]))[places])
    ones = np.ones((1, n_players), dtype=int)
    expected, _ = brute_force(lambda rows: worth[rows @ bits], ones, 0 * ones)
    np.testing.assert_allclose(np.mean(estimates, axis=0), expected[0], atol=1e-8)
    np.testing.assert_allclose(np.sum(estimates, axis=1), expected.sum())


def test_a_few_interactions_against_one_row_are_found():
    def sparse(rows):
        return rows[:, :3].prod(axis=1) + rows[:, 2:7].prod(axis=1) + rows.sum(axis=1)

    rows = np.random.default_rng(2).normal(size=(4, 14))
    expected, _ = brute_force(sparse, rows[1:], rows[:1])
    found = Explainer(sparse, rows[:1], "sampling", random_state=0, n_orders=400)(rows[1:])
    assert np.abs(found.values - expected).max() < 1e-3 * expected.std()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_large_background_costs_no_more_and_the_errors_cover(is_weighted):
    local = np.random.default_rng(3)
    rows, distinct, sizes = local.normal(size=(60, 5)), local.normal(size=(400, 5)), []
    counts = local.integers(0, 20, size=400)

    def model(cells):
        sizes.append(len(cells))
        return np.tanh(cells @ MIXING[:5]).sum(axis=1) + cells[:, 0] * cells[:, 1]

    background = distinct.repeat(counts, axis=0)
    given = (distinct, counts) if is_weighted else (background, None)
    expected = Explainer(model, distinct, "exact", background_weights=counts)(rows)
    sizes.clear()
    explainer = Explainer(
        model, given[0], random_state=0, n_orders=128, background_weights=given[1]
    )
    found = explainer(rows)
    assert sum(sizes) < len(rows) * 128 * 5 + len(background)
    np.testing.assert_allclose(found.base_values, expected.base_values)
    np.testing.assert_allclose(found.values.sum(axis=1), expected.values.sum(axis=1))
    z = (found.values - expected.values) / found.error_std
    assert 0.8 < z.std() < 1.25 and abs(z.mean()) < 0.2
    # The mean of 64 random donors alone would be off by an eighth of the spread.
    assert np.sqrt(np.mean((found.values - expected.values) ** 2)) < 0.08 * expected.values.std()


@pytest.mark.parametrize("tolerance", [0.1, 0.02])
def test_sampling_stops_at_a_tolerance(tolerance):
    expected, _ = brute_force(network, X, BACKGROUND)
    found = Explainer(network, BACKGROUND, "sampling", random_state=0, tolerance=tolerance)(X)
    assert np.sqrt(np.mean(found.error_std**2)) <= tolerance * found.values.std()
    assert np.sqrt(np.mean((found.values - expected) ** 2)) < 1.3 * tolerance * expected.std()


def test_a_tolerance_out_of_reach_is_reported():
    with pytest.warns(ConvergenceWarning, match="above the tolerance of 1e-06"):
        Explainer(network, BACKGROUND, "sampling", n_orders=200, tolerance=1e-6)(X)
    with pytest.raises(ValueError, match="tolerance must be above 0"):
        Explainer(network, BACKGROUND, tolerance=float("nan"))
