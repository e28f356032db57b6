import numpy as np
import pytest
from reference import brute_force

from sklshap import Explainer
from sklshap._explain.agnostic import game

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
    monkeypatch.setattr(game, "BATCH_CELLS", 4000)
    sizes = []
    Explainer(lambda rows: sizes.append(rows.size) or network(rows), BACKGROUND, algorithm)(X)
    assert max(sizes) == 4000


def test_endless_work_is_refused():
    wide = rng.normal(size=(5000, 40))
    with pytest.raises(ValueError, match=r'at most 20 columns.*"sampling"'):
        Explainer(lambda rows: rows[:, 0], wide, algorithm="exact")
    with pytest.raises(ValueError, match="smaller background"):
        Explainer(lambda rows: rows[:, 0], wide[:, :20], algorithm="exact")(wide[:, :20])
