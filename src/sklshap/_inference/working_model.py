"""Refit a linear model of given functions on the held-out rows, under the model's own loss."""

from functools import cached_property

import numpy as np
from scipy import linalg

from sklshap._inference.observations import Observations
from sklshap._inference.scores import ScoreTest

_MAX_STEPS = 15
_MAX_LEVERAGE = 0.9


def refit(seen: Observations, design: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Add ``(functions, rows)`` to ``start`` by Newton's method, under a ridge worth one row."""
    loss, weights = seen.loss, seen.weights[:, None]
    ridge = _floored(loss.curvature(start)).mean(axis=0)

    def objective(slopes: np.ndarray) -> float:
        penalty = np.square(slopes).sum(axis=0) @ ridge / 2
        return float(loss.mean(start + design.T @ slopes) * len(start) + penalty)

    slopes = np.zeros((len(design), start.shape[1]))
    value = objective(slopes)
    for _ in range(1 if loss.name in ("squared", "unknown") else _MAX_STEPS):
        eta = start + design.T @ slopes
        pull = design @ (weights * loss.residuals(eta)) - ridge * slopes
        change = np.zeros_like(slopes)
        for k, roots in enumerate(np.sqrt(weights * _floored(loss.curvature(eta))).T):
            scaled = design * roots
            gram = scaled @ scaled.T + ridge[k] * np.eye(len(design))
            change[:, k] = linalg.cho_solve(linalg.cho_factor(gram), pull[:, k])
        before = value
        for share in 0.5 ** np.arange(8):
            if (found := objective(slopes + share * change)) < value:
                slopes, value = slopes + share * change, found
                break
        if before - value < loss.size(eta):  # The step gained less than one row's loss.
            break
    return start + design.T @ slopes


def _floored(curvature: np.ndarray) -> np.ndarray:
    return np.maximum(curvature, 0.01 * curvature.mean(axis=0) + 1e-300)


class Span:
    """Least squares on the ``kept`` ones of functions shaped ``(outputs, functions, rows)``."""

    def __init__(self, design: np.ndarray, gram: np.ndarray, kept: np.ndarray) -> None:
        self._design, self._kept = design, kept[:, None]
        ridges = 1e-9 * np.einsum("kff->k", gram) / len(kept) + 1e-300
        self._factors = np.linalg.cholesky(
            gram * np.outer(kept, kept) + ridges[:, None, None] * np.eye(len(kept))
        )

    def residual(self, vectors: np.ndarray) -> np.ndarray:
        """Return what the functions leave of ``(outputs, count, rows)``; zero if only rounding."""
        sums = self._design @ vectors.mT * self._kept
        slopes = [
            linalg.cho_solve((factor, True), each, check_finite=False)
            for factor, each in zip(self._factors, sums, strict=True)
        ]
        left = vectors - np.array(slopes).mT @ self._design
        return left * (np.vecdot(left, left) > 1e-10 * np.vecdot(vectors, vectors))[:, :, None]

    def leverages(self) -> np.ndarray:
        """Return each row's weight in its own fitted value, shaped ``(outputs, rows)``."""
        found = []
        for factor, design in zip(self._factors, self._design, strict=True):
            basis = linalg.solve_triangular(factor, design * self._kept, lower=True)
            found.append(np.einsum("fn,fn->n", basis, basis))
        return np.array(found)


class WorkingModel:
    """The loss around the fit ``eta``, as a weighted least-squares problem for each output.

    What ``eta`` adds to ``base`` goes back into the outcome, to be explained afresh. Functions
    come in blocks, each with an owner.
    """

    def __init__(self, seen: Observations, eta: np.ndarray, base: np.ndarray) -> None:
        self._roots = np.sqrt(_floored(seen.loss.blind_curvature(eta)))
        self.scales = self._roots.T * np.sqrt(seen.weights)
        errors = seen.loss.residuals(eta) / self._roots
        self.test = ScoreTest(seen, errors)
        self.outcome = self.test.prepare(errors + self._roots * (eta - base)).T[:, None]
        self._design = np.zeros((eta.shape[1], 0, len(eta)))
        self._gram = np.zeros((eta.shape[1], 0, 0))
        self._owners = np.zeros(0, dtype=int)
        self._is_kept = np.zeros(0, dtype=bool)

    @property
    def width(self) -> int:
        return int(self._is_kept.sum())

    def prepare(self, functions: np.ndarray) -> np.ndarray:
        """Weigh ``(functions, rows, outputs)`` as the outcome is, and put the outputs first."""
        return np.ascontiguousarray(self.test.prepare(functions * self._roots).transpose(2, 0, 1))

    def add(self, functions: np.ndarray, owner: int) -> None:
        new = self.prepare(functions)
        across = self._design @ new.mT
        self._gram = np.block([[self._gram, across], [across.mT, new @ new.mT]])
        self._design = np.concatenate([self._design, new], axis=1)
        self._owners = np.r_[self._owners, np.full(len(functions), owner)]
        self._is_kept = np.r_[self._is_kept, np.ones(len(functions), dtype=bool)]

    def drop(self, owner: int) -> None:
        self._is_kept = self._is_kept & (self._owners != owner)

    def span(self, *without: int) -> Span:
        return Span(self._design, self._gram, self._is_kept & ~np.isin(self._owners, without))

    @cached_property
    def _room(self) -> np.ndarray:
        return 1 - self.span().leverages().clip(0, _MAX_LEVERAGE)[:, None]

    def left_out(self, errors: np.ndarray) -> np.ndarray:
        """Enlarge each row's error to what it would be if the row had been left out of the fit.

        The leverages are those of the first call, since a few more functions move them little.
        """
        return errors / self._room
