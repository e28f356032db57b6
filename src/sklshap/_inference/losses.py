"""The losses that held-out predictions are judged by.

Each is a function of the raw output ``eta``, of shape ``(..., rows, outputs)``.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse, special, stats

from sklshap._types import Objective

_MAX_EXPONENT = 30
_PAIRS_PER_ROW = 16


class Loss(ABC):
    """A loss, bound to the targets and weights of some rows."""

    is_bounded = False
    """Whether residuals have a bound, so that none is an outlier."""
    ignores_shifts = False
    """Whether only differences between rows count."""

    def __init__(self, objective: Objective, targets: np.ndarray, weights: np.ndarray) -> None:
        self.name, self.parameter = objective
        self.targets, self.weights = targets, weights

    @abstractmethod
    def values(self, eta: np.ndarray) -> np.ndarray:
        """Return the loss of each row."""

    @abstractmethod
    def residuals(self, eta: np.ndarray) -> np.ndarray:
        """Return the negative gradient."""

    @abstractmethod
    def curvature(self, eta: np.ndarray) -> np.ndarray:
        """Return how fast each residual is expected to fall as its own output rises."""

    def blind_curvature(self, eta: np.ndarray) -> np.ndarray:
        """Return a curvature that owes nothing to a row's own target, so a test may weigh by it."""
        curvature = self.curvature(eta)
        if self.name in ("cox", "ranking", "custom", "custom score"):
            return np.broadcast_to(curvature.mean(axis=0), eta.shape)
        return curvature

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.values(eta) @ self.weights / self.weights.sum()

    def size(self, eta: np.ndarray) -> float:
        """Return the loss that a change of the mean is a share of."""
        return float(self.mean(eta))

    def increase(self, eta: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Express the change from the mean loss at ``eta`` to ``after`` as a share."""
        return (after - self.mean(eta)) / np.maximum(self.size(eta), 1e-12 * abs(after) + 1e-300)

    def start(self, level: np.ndarray) -> np.ndarray:
        """Guess the best constant output, given the model's mean output."""
        return level

    def rough_outputs(self) -> np.ndarray:
        """Return outputs of about the right level and spread, without a model."""
        return np.zeros((len(self.targets), 1)) if self.ignores_shifts else self.targets

    def skill(self, constant: np.ndarray, model: np.ndarray) -> float:
        """Express the mean loss of a model from 0, that of a constant, to 1."""
        return float(1 - model / constant) if constant else 0.0


class Location(Loss):
    """A loss of the error ``y - eta``: squared, quantile, expectile or a robust one."""

    @cached_property
    def _blur(self) -> np.ndarray:
        """The width over which the pinball's corner is rounded: none without ties in the target.

        At a tied value, the least wiggle of a prediction would flip the residual of many rows.
        """
        ties = (stats.mode(self.targets).count - 1) / len(self.targets)
        spread = np.abs(self.targets - np.median(self.targets, axis=0)).mean(axis=0)
        return np.where(spread > 0, spread, 1) * np.clip(1.5 * ties, 1e-12, 0.3)

    def size(self, eta: np.ndarray) -> float:
        values = self.values(eta)
        if self.name in ("quantile", "huber", "pseudo-huber", "fair"):
            # To these, a gross outlier only adds a constant.
            values = np.minimum(values, 10 * np.quantile(values, 0.9) or np.inf)
        return float(np.average(values, weights=self.weights))

    def values(self, eta: np.ndarray) -> np.ndarray:
        error, setting = self.targets - eta, np.asarray(self.parameter)
        match self.name:
            case "quantile":
                values = setting * error + self._blur * np.logaddexp(0, -error / self._blur)
            case "huber":
                clipped = self.residuals(eta)
                values = clipped * (error - clipped / 2)
            case "pseudo-huber":
                values = setting * (np.hypot(setting, error) - setting)
            case "fair":
                values = setting * (np.abs(error) - setting * np.log1p(np.abs(error) / setting))
            case _:
                values = error * self.residuals(eta) / 2
        return values.sum(axis=-1)

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        error, setting = self.targets - eta, np.asarray(self.parameter)
        match self.name:
            case "quantile":
                return setting - special.expit(-error / self._blur)
            case "expectile":
                return 2 * np.abs(setting - (error < 0)) * error
            case "huber":
                return np.clip(error, -setting, setting)
            case "pseudo-huber":
                return error * setting / np.hypot(setting, error)
            case "fair":
                return error * setting / (np.abs(error) + setting)
        return error

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        # A mean over the rows, across a bandwidth: the pinball has no second derivative.
        step = np.quantile(np.abs(self.targets - eta), 0.2, axis=0) + self._blur
        fall = (self.residuals(eta - step) - self.residuals(eta + step)) / (2 * step)
        return np.broadcast_to(fall.mean(axis=0), eta.shape)


class Tweedie(Loss):
    """Half the deviance of a mean ``exp(eta)``. Power 1 is Poisson's, and 2 the gamma's."""

    def _powers(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        eta, (power,) = eta.clip(-_MAX_EXPONENT, _MAX_EXPONENT), self.parameter
        return self.targets * np.exp((1 - power) * eta), np.exp((2 - power) * eta)

    def values(self, eta: np.ndarray) -> np.ndarray:
        (power,), (observed, expected) = self.parameter, self._powers(eta)
        if power == 1:
            values = special.kl_div(observed, expected)
        elif power == 2:
            values = observed - 1 - np.log(np.maximum(observed, 1e-300))
        else:
            least = self.targets ** (2 - power) / ((1 - power) * (2 - power))
            values = least - observed / (1 - power) + expected / (2 - power)
        return values.sum(axis=-1)

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        return np.subtract(*self._powers(eta))

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return self._powers(eta)[1]

    def start(self, level: np.ndarray) -> np.ndarray:
        return np.zeros_like(level)  # The targets are scaled to a mean of one.


class CrossEntropy(Loss):
    """The log loss of a ``"logistic"`` for each output, or of one ``"softmax"`` over them."""

    is_bounded = True

    def _shares(self, eta: np.ndarray) -> np.ndarray:
        return special.softmax(eta, axis=-1) if self.name == "softmax" else special.expit(eta)

    def values(self, eta: np.ndarray) -> np.ndarray:
        if self.name == "softmax":
            top = eta.max(axis=-1, keepdims=True)
            total = top + np.log(np.exp(eta - top).sum(axis=-1, keepdims=True))
            return (self.targets * (total - eta)).sum(axis=-1)
        least = special.entr(self.targets) + special.entr(1 - self.targets)
        return (np.logaddexp(0, eta) - self.targets * eta - least).sum(axis=-1)

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        return self.targets - self._shares(eta)

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        shares = self._shares(eta)
        return shares * (1 - shares)

    def start(self, level: np.ndarray) -> np.ndarray:
        shares = np.average(self.targets, axis=0, weights=self.weights).clip(1e-6, 1 - 1e-6)
        return np.log(shares) if self.name == "softmax" else special.logit(shares)


class Gaussian(Loss):
    """The negative log likelihood of a mean and a log standard deviation."""

    def _parts(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = np.exp(-eta[..., 1].clip(-2 * _MAX_EXPONENT, 2 * _MAX_EXPONENT))
        return (self.targets[:, 0] - eta[..., 0]) * precision, precision

    def values(self, eta: np.ndarray) -> np.ndarray:
        return eta[..., 1] + self._parts(eta)[0] ** 2 / 2

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        z, precision = self._parts(eta)
        return np.stack([z * precision, z**2 - 1], axis=-1)

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return np.column_stack([self._parts(eta)[1] ** 2, np.full(len(eta), 2)])

    def size(self, eta: np.ndarray) -> float:
        return 0.5  # A likelihood has no zero. To first order, this gives the share in squares.

    def rough_outputs(self) -> np.ndarray:
        y = self.targets[:, 0]
        return np.column_stack([y, np.full(len(y), np.log(y.std() or 1))])

    def skill(self, constant: np.ndarray, model: np.ndarray) -> float:
        return float(-np.expm1(2 * (model - constant)))  # Cox and Snell's R².


class Cox(Loss):
    """Breslow's negative log partial likelihood. The targets are the time and the event flag."""

    ignores_shifts = True

    def _hazards(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's log share of its risk set, and its expected number of events."""
        time, event = self.targets.T
        order = time.argsort()
        first, last = (np.searchsorted(time[order], time, side) for side in ("left", "right"))
        eta = (eta[..., 0] - eta.max(axis=-2)).clip(-2 * _MAX_EXPONENT)
        risks = np.exp(eta)
        at_risk = np.cumsum((self.weights * risks)[..., order[::-1]], axis=-1)[..., -1 - first]
        baseline = np.cumsum((self.weights * event / at_risk)[..., order], axis=-1)[..., last - 1]
        return eta - np.log(at_risk), risks * baseline

    def values(self, eta: np.ndarray) -> np.ndarray:
        return -self.targets[:, 1] * self._hazards(eta)[0]

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        return (self.targets[:, 1] - self._hazards(eta)[1])[..., None]

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return self._hazards(eta)[1][:, None]

    def skill(self, constant: np.ndarray, model: np.ndarray) -> float:
        return float(-np.expm1((model - constant) / self.size(self.targets)))

    def size(self, eta: np.ndarray) -> float:
        return float(np.average(self.targets[:, 1], weights=self.weights) or 1) / 2  # As above.


class Ranking(Loss):
    """The logistic loss of pairs within a query. The targets are the relevance and the query."""

    is_bounded = ignores_shifts = True

    @cached_property
    def _pairs(self) -> sparse.csr_array:
        """Return a line for each pair, with 1 at its better row and -1 at its worse one."""
        relevance, query = self.targets.T
        # In a long query, each row meets its neighbours in a random order.
        order = np.lexsort((np.random.default_rng(0).random(len(query)), query))
        steps = range(1, _PAIRS_PER_ROW + 1)
        pairs = np.concatenate([np.c_[order[:-step], order[step:]] for step in steps])
        lead = np.sign(-np.diff(relevance[pairs])) * (np.diff(query[pairs]) == 0)
        pairs, lead = pairs[lead[:, 0] != 0], lead[lead[:, 0] != 0]
        entries = (lead * [1, -1]).ravel(), (np.arange(len(pairs)).repeat(2), pairs.ravel())
        return sparse.csr_array(entries, shape=(len(pairs), len(query)))

    def _by_row(self, eta: np.ndarray, of_margin: Callable, signed: bool) -> np.ndarray:
        margins = self._pairs @ eta.reshape(-1, eta.shape[-2]).T
        sums = (self._pairs if signed else abs(self._pairs)).T @ of_margin(margins)
        return sums.T.reshape(eta.shape)

    def values(self, eta: np.ndarray) -> np.ndarray:
        return self._by_row(eta, lambda margin: np.logaddexp(0, -margin) / 2, False)[..., 0]

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        return self._by_row(eta, lambda margin: special.expit(-margin), True)

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return self._by_row(eta, stats.logistic.pdf, False)


class Custom(Loss):
    """A user's objective, of which only the derivatives are known. The loss is their integral.

    The targets hold ``y`` and then an output near which the loss is wanted, such as the model's.
    A ``"custom"`` one is a function from ``y, eta`` to gradient and Hessian, with the name of
    its argument for weights, if any. A ``"custom score"`` maps
    ``eta, y, weights`` to the two derivatives of a score, row by row.
    """

    def _derivatives(self, eta: np.ndarray) -> np.ndarray:
        y, given = np.hsplit(self.targets, 2)[0].squeeze().copy(), eta.squeeze().copy()
        if self.name == "custom score":
            found = -np.transpose(self.parameter(given.tolist(), y.tolist(), None))
        else:
            function, weights = self.parameter
            found = function(y, given, **({} if weights is None else {weights: np.ones(len(y))}))
        return np.reshape(np.broadcast_arrays(*found), (2, *eta.shape)).astype(float)

    @cached_property
    def _anchor_loss(self) -> np.ndarray:
        """Walk downhill from the anchor in growing steps, and add up what the loss falls by."""
        anchor = np.hsplit(self.targets, 2)[1]
        gradient, hessian = self._derivatives(anchor)
        unit = np.abs(gradient).mean() / (np.abs(hessian).mean() or 1)
        distances = np.r_[0, unit * np.geomspace(1e-3, 1e5, 90)]
        with np.errstate(all="ignore"):  # A log link overflows long after the lowest point.
            ahead = [self._derivatives(anchor - np.sign(gradient) * d)[0] for d in distances]
        slopes = np.sign(gradient) * np.array(ahead)
        slopes = np.where(np.logical_and.accumulate(slopes > 0), slopes, 0)
        return np.trapezoid(slopes, distances, axis=0)

    def values(self, eta: np.ndarray) -> np.ndarray:
        anchor, (nodes, shares) = np.hsplit(self.targets, 2)[1], special.roots_sh_legendre(3)
        slopes = [-self.residuals(anchor + node * (eta - anchor)) for node in nodes]
        return (self._anchor_loss + np.tensordot(shares, slopes, 1) * (eta - anchor)).sum(axis=-1)

    def residuals(self, eta: np.ndarray) -> np.ndarray:
        each = eta.reshape(-1, *eta.shape[-2:])
        return -np.reshape([self._derivatives(one)[0] for one in each], eta.shape)

    def curvature(self, eta: np.ndarray) -> np.ndarray:
        return self._derivatives(eta)[1].clip(0)

    def rough_outputs(self) -> np.ndarray:
        return np.hsplit(self.targets, 2)[1]


_LOSSES: dict[str, type[Loss]] = {
    **dict.fromkeys(("squared", "quantile", "expectile", "huber", "pseudo-huber"), Location),
    **dict.fromkeys(("fair", "unknown"), Location),
    **dict.fromkeys(("logistic", "softmax"), CrossEntropy),
    **dict.fromkeys(("custom", "custom score"), Custom),
    "tweedie": Tweedie,
    "gaussian": Gaussian,
    "cox": Cox,
    "ranking": Ranking,
}


def make_loss(objective: Objective, targets: np.ndarray, weights: np.ndarray) -> Loss:
    """Return the named loss. An unknown one is tested as squared error."""
    return _LOSSES[objective.name](objective, targets, weights)
