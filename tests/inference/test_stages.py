"""Each stage of the verdicts on arrays whose right answer is known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats

from sklshap._inference.evidence import best_of, measure_evidence
from sklshap._inference.guard import complete_with_columns, complete_with_effects
from sklshap._inference.redundancy import find_echoes
from sklshap._inference.scores import ScoreTest
from sklshap._inference.shortfall import Standard
from sklshap._inference.verdicts import judge


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def z_scores(seen, directions):
    test = ScoreTest(seen, seen.targets)
    residuals = test.residuals(seen.targets)[None]
    prepared = test.prepare(directions.T[:, :, None].copy())
    return test.z_scores(*test.moments(prepared, residuals, residuals, True))[:, 0]


def test_a_score_is_the_usual_test_of_a_correlation(observe):
    X = normal(5000, 3)
    y = 0.05 * X[:, 0] + np.random.default_rng(1).uniform(-1, 1, 5000)
    expected = np.corrcoef(X.T, y)[-1, :3] * np.sqrt(5000)
    assert_allclose(z_scores(observe(X, X, y), X), expected, rtol=0.03)


@pytest.mark.parametrize("rows", ["independent", "weighted", "clustered", "drifting", "walking"])
def test_null_scores_are_standard_or_narrower(rows, observe):
    found = []
    for seed in range(10):
        table, options = normal(1000, 201, seed=seed), {}
        if rows == "weighted":
            options = {"weights": np.exp(1.5 * table[:, 1])}
        elif rows == "clustered":
            options = {"clusters": np.arange(1000) % 40}
            table = table[options["clusters"]]
        elif rows != "independent":
            table = signal.lfilter([1], [1, -0.9 if rows == "drifting" else -1], table, axis=0)
            options = {"ordered": True, "clusters": np.arange(1000) // 16}
        X = table[:, 2:]
        found.extend(z_scores(observe(X, X, table[:, 0], **options), X))
    assert 0.75 < np.std(found) < 1.03
    assert np.mean(np.abs(found) > 2.576) < 0.015


def test_the_best_of_independent_tests_is_uniform():
    pvalues = np.random.default_rng(0).random((3, 5000))
    combined = np.exp(best_of(np.log(pvalues), np.array([[0.5], [0.25], [0.25]])))
    assert stats.kstest(combined, "uniform").pvalue > 0.01
    assert best_of(np.array([-900.0, 0]), np.array([0.5, 0.5])) == pytest.approx(np.log(2) - 900)


def test_evidence_and_loss_increase_of_known_effects(observe):
    X, slopes = normal(20_000, 4), np.array([1, 0.5, 0.01, 0])
    y = X[:, :2] @ slopes[:2] + normal(20_000, seed=1)
    evidence = measure_evidence(observe(X, X * slopes, y))
    assert_allclose(evidence.loss_increase, [1, 0.25, 0, 0], atol=0.03)
    assert (evidence.z[3], evidence.pvalues[3]) == (0, 1)
    assert_allclose(evidence.qvalues, stats.false_discovery_control(evidence.pvalues))
    assert (evidence.qvalues < 0.1).tolist() == [True, True, False, False]


def test_many_twins_do_not_lower_the_bar_for_other_columns(observe):
    X = normal(1000, 2)[:, [0] * 30 + [1]] + 0.01 * normal(1000, 31, seed=1)
    y = X[:, 0] + 0.1 * X[:, -1] + normal(1000, seed=2)
    evidence = measure_evidence(observe(X, X / 30, y))
    assert (evidence.qvalues[:30] < 1e-20).all()
    assert evidence.qvalues[-1] == pytest.approx(min(evidence.pvalues[-1] * 31 / 2, 1))


def test_useless_columns_that_cancel_each_other_have_no_evidence(observe):
    X = normal(2000, 3)
    X[:, 2] = 0.85 * X[:, 1] + 0.53 * X[:, 2]
    seen = observe(X, X * [1, 0.2, -0.2], X[:, 0] + normal(2000, seed=1))
    assert (measure_evidence(seen).qvalues < 0.1).tolist() == [True, False, False]


def test_columns_that_carry_one_weak_signal_do_not_hide_each_other(observe):
    """Each helps the whole model, whose other columns pull the wrong way, but not its fellows."""
    found = []
    for seed in range(10):
        shared, X = normal(3000, 1, seed=seed), normal(3000, 9, seed=seed + 10)
        X[:, 1:] = shared + 0.6 * X[:, 1:]
        y = X[:, 0] + 0.2 * shared[:, 0] + normal(3000, seed=seed + 20)
        slopes = np.r_[1, np.full(5, 0.1), np.full(3, -0.12)]
        found.append((measure_evidence(observe(X, X * slopes, y)).qvalues[1:6] < 0.1).sum())
    assert min(found) > 0


def test_a_sum_of_many_columns_is_their_echo(observe):
    X = normal(2000, 9)
    X[:, 8] = X[:, :8].sum(axis=1) / 4 + 0.1 * X[:, 8]
    slopes = np.array([3, -3] * 4 + [1])
    seen = observe(X, X * slopes, X[:, :8] @ (slopes[:8] + 0.25) + normal(2000, seed=1))
    assert list(find_echoes(seen, np.arange(9), 0.01, 0.001)) == [8]


def test_the_guard_adds_what_the_predictions_lack_and_no_more(observe):
    X = normal(2000, 5)
    seen = observe(X, X * [1, 0.3, 0.3, 0.01, 0.01], X @ [1, 0.3, 0.3, 0, 0] + normal(2000, seed=1))
    kept = complete_with_effects(seen, np.arange(5) == 0)
    assert kept.tolist() == [True, True, True, False, False]


@pytest.mark.parametrize("weak", [0, 0.12])
def test_much_signal_in_many_weak_columns_is_kept_without_evidence(weak, observe):
    """Their effects are fitted with so much noise that the loss is no worse without them."""
    X, slopes = normal(400, 21), np.r_[0.6, np.full(20, weak)]
    fitted = slopes + np.r_[0, [0.3, -0.3] * 10]
    seen = observe(X, X * fitted, X @ slopes + normal(400, seed=1))
    kept = complete_with_effects(seen, np.arange(21) == 0)
    assert kept.sum() > 3 if weak else kept.sum() == 1


def test_noise_in_a_dropped_effect_does_not_hide_its_signal(observe):
    X = normal(50_000, 3)
    values = np.c_[X[:, 0], 0.3 * (X[:, 1] + X[:, 2])]
    seen = observe(X[:, :2], values, X[:, 0] + 0.3 * X[:, 1] + normal(50_000, seed=1))
    found = Standard(seen, seen.whole.eta).shortfall(seen.effect(0))
    assert abs(found.extra_loss) < 0.02
    assert found.most_signal == pytest.approx(0.09, abs=0.015)


@pytest.mark.parametrize(("n_rows", "stays"), [(200, True), (50_000, False)])
def test_a_correlate_stays_until_the_rows_show_it_needless(n_rows, stays, observe):
    X = normal(n_rows, 3)
    X[:, 1] += X[:, 0]
    seen = observe(X, X * [0.8, 0.2, 0.2], X[:, 0] + normal(n_rows, seed=1))
    kept = complete_with_effects(seen, np.arange(3) == 0)
    assert kept.tolist() == [True, stays, False]


@pytest.mark.parametrize(("contrast", "n_needed"), [(0, 1), (20, 2)])
def test_a_short_list_keeps_a_twin_only_for_what_both_carry(contrast, n_needed, observe):
    X = normal(500, 1) + 0.03 * normal(500, 2, seed=1)
    values = X * [0.5 + contrast, 0.5 - contrast]
    seen = observe(X, values, values.sum(axis=1) + 0.3 * normal(500, seed=2))
    assert complete_with_columns(seen, np.array([True, False]), np.ones(2, bool)).sum() == n_needed


def test_a_real_but_tiny_effect_is_negligible(observe):
    X, slopes = normal(100_000, 2), [1, 0.02]
    seen = observe(X, X * slopes, X @ slopes + normal(100_000, seed=1))
    evidence = measure_evidence(seen)
    usual, lenient = (judge(seen, evidence, 0.1, least) for least in (0.001, 0.0001))
    assert (list(usual.verdicts), list(usual.guarded)) == (["informative", "negligible"], [1, 0])
    assert (list(lenient.verdicts), list(lenient.guarded)) == (["informative"] * 2, [1, 1])
