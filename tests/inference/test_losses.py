"""Each loss against an outside formula, and its derivatives against its own values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics

from sklshap._inference.calibration import calibrate
from sklshap._inference.losses import make_loss
from sklshap._types import Objective

rng = np.random.default_rng(0)
N = 40
Y, ETA, WEIGHTS = rng.gamma(2, size=(N, 1)), rng.normal(size=(N, 3)), rng.uniform(0.5, 2, N)
CLASSES, EVENTS = rng.integers(3, size=N), rng.random(N) < 0.7
SURVIVAL, RANKED = np.c_[Y.round(1), EVENTS], np.c_[CLASSES, np.arange(N) % 4]


def poisson(y, eta):
    return np.exp(eta) - y, np.exp(eta)


def squared_score(eta, y, weights):
    return [(wanted - given, -1) for given, wanted in zip(eta, y, strict=True)]


def squares(eta):
    return metrics.mean_squared_error(Y, eta) / 2


def partial_likelihood(eta):
    at_risk = SURVIVAL[:, 0] >= SURVIVAL[:, :1]
    return np.mean(EVENTS * (np.log(at_risk @ np.exp(eta[:, 0])) - eta[:, 0]))


def pairwise(eta):
    better = (CLASSES[:, None] > CLASSES) & (RANKED[:, 1:] == RANKED[:, 1])
    return np.logaddexp(0, eta.T - eta)[better].sum() / N


def gaussian(eta):
    return -stats.norm(eta[:, 0], np.exp(eta[:, 1])).logpdf(Y[:, 0]).mean() - np.log(2 * np.pi) / 2


def deviance(power):
    return lambda eta: metrics.mean_tweedie_deviance(Y, np.exp(eta), power=power) / 2


CASES = {
    Objective("squared"): (Y, 1, squares),
    Objective("quantile", (0.8,)): (Y, 1, lambda eta: metrics.mean_pinball_loss(Y, eta, alpha=0.8)),
    Objective("expectile", (0.8,)): (
        Y,
        1,
        lambda eta: np.mean(np.where(eta < Y, 0.8, 0.2) * (Y - eta) ** 2),
    ),
    Objective("huber", (1.5,)): (Y, 1, lambda eta: special.huber(1.5, Y - eta).mean()),
    Objective("pseudo-huber", (1.5,)): (
        Y,
        1,
        lambda eta: special.pseudo_huber(1.5, Y - eta).mean(),
    ),
    Objective("fair", (1.0,)): (Y, 1, lambda eta: np.mean(abs(Y - eta) - np.log1p(abs(Y - eta)))),
    **{Objective("tweedie", (power,)): (Y, 1, deviance(power)) for power in (1, 1.5, 2)},
    Objective("logistic"): (
        1.0 * EVENTS[:, None],
        1,
        lambda eta: metrics.log_loss(EVENTS, special.expit(eta)),
    ),
    Objective("softmax"): (
        np.eye(3)[CLASSES],
        3,
        lambda eta: metrics.log_loss(CLASSES, special.softmax(eta, axis=1)),
    ),
    Objective("gaussian"): (Y, 2, gaussian),
    Objective("cox"): (SURVIVAL, 1, partial_likelihood),
    Objective("ranking"): (RANKED, 1, pairwise),
    Objective("custom", (poisson, None)): (np.c_[Y, ETA[:, 1] / 2], 1, deviance(1)),
    Objective("custom score", squared_score): (np.c_[Y, ETA[:, 1]], 1, squares),
}
EVERY_LOSS = pytest.mark.parametrize("objective", CASES, ids=lambda objective: objective.name)


@EVERY_LOSS
def test_values(objective):
    targets, n_outputs, expected = CASES[objective]
    loss, eta = make_loss(objective, targets, np.ones(N)), ETA[:, :n_outputs]
    integrated = objective.name.startswith("custom")
    assert loss.mean(eta) == pytest.approx(expected(eta), rel=0.02 if integrated else 1e-9)
    assert_allclose(loss.mean(np.stack([eta, -eta])), [loss.mean(eta), loss.mean(-eta)])


@EVERY_LOSS
def test_residuals_are_the_negative_gradient(objective):
    targets, n_outputs, _ = CASES[objective]
    weights = np.ones(N) if objective.name == "ranking" else WEIGHTS
    loss, eta = make_loss(objective, targets, weights), ETA[:, :n_outputs]
    step = 1e-6 * ETA[::-1, :n_outputs]
    fall = (loss.mean(eta - step) - loss.mean(eta + step)) * weights.sum() / 2
    assert weights @ (loss.residuals(eta) * step).sum(axis=1) == pytest.approx(fall, rel=1e-3)
    assert (loss.curvature(eta) >= 0).all() and loss.curvature(eta).any()


@pytest.mark.parametrize(
    ("objective", "mean"),
    [
        (Objective("squared"), lambda eta: eta),
        (Objective("huber", (1.0,)), lambda eta: eta),
        (Objective("tweedie", (1.0,)), np.exp),
        (Objective("logistic"), special.expit),
        (Objective("softmax"), lambda eta: special.softmax(eta, axis=1)),
    ],
)
def test_calibration_recovers_the_gain(objective, mean):
    signal, offsets = np.random.default_rng(0).normal(size=(2, 200, 3))
    output = offsets + np.array([0.3, -1, 0]) + 0.7 * signal
    loss = make_loss(objective, mean(output), np.linspace(0.1, 1, 200))
    gain, eta = calibrate(loss, signal, offsets, signal)
    assert gain == pytest.approx(0.7, rel=1e-3)
    assert_allclose(mean(eta), mean(output), rtol=1e-2, atol=1e-3)
