"""The accuracy guard: check a selection as a whole, and add what its predictions lack."""

from functools import cache

import numpy as np

from sklshap._inference.observations import Observations
from sklshap._inference.redundancy import MAX_CELLS, MAX_ROWS
from sklshap._inference.scores import ScoreTest
from sklshap._inference.shapes import is_straight, model_basis

_TOLERANCE = 0.005
"""The share of the model's gain over a constant that a selection may give up."""
_START, _START_FROM_NOTHING, _STOP = 2.0, 4.0, 1.0
"""The z-scores of a shortfall at which columns are first added, and at which adding stops."""


class _Standard:
    """The held-out predictions that a selection is to match."""

    def __init__(self, seen: Observations, signal: np.ndarray) -> None:
        self._seen, self._eta = seen, seen.predict(signal).eta
        loss, constant = seen.loss.mean(self._eta), seen.loss.mean(seen.predict(0 * signal).eta)
        self._allowed = loss + _TOLERANCE * max(constant - loss, 0) + 1e-12 * abs(constant)

    def is_missed_by(self, signal: np.ndarray, bar: float) -> bool:
        """Tell whether a signal predicts worse, and what it lacks has a z-score above ``bar``."""
        eta, loss = self._seen.predict(signal).eta, self._seen.loss
        if loss.mean(eta) <= self._allowed:
            return False
        test = ScoreTest(self._seen, residuals := loss.residuals(eta))
        lacking, residuals = test.prepare((self._eta - eta)[None]), test.prepare(residuals[None])
        errors = test.prepare(loss.residuals(self._eta)[None])
        return test.z_scores(*test.moments(lacking, residuals, errors, True)).item() > bar


def complete_with_effects(seen: Observations, kept: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Add columns, the best supported first, until their effects predict as well as all do."""
    rest = np.flatnonzero(seen.used & ~kept)
    if not len(rest):
        return kept
    standard = _Standard(seen, seen.total_effect(seen.used))
    rest, kept = rest[np.argsort(-z[rest], kind="stable")], kept.copy()
    bar = _START if kept.any() else _START_FROM_NOTHING
    while len(rest) and standard.is_missed_by(seen.total_effect(kept), bar):
        step = 1 + kept.sum() // 10  # So that a wide table takes few steps.
        kept[rest[:step]], rest, bar = True, rest[step:], _STOP
    return kept


def complete_with_columns(seen: Observations, kept: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Add columns of ``whole`` until the kept ones can reproduce its held-out predictions.

    A refit would move the credit of the dropped columns to the kept ones. A regression of the
    predictions on the kept columns does the same; each row is left out of its own.
    """
    if not (whole & ~kept).any():
        return kept
    seen, kept = seen.thinned(MAX_ROWS), kept.copy()
    target = seen.total_effect(whole)
    standard = _Standard(seen, target)
    if not standard.is_missed_by(seen.total_effect(kept), _START):
        return kept
    span, new, bar = _Span(seen), np.flatnonzero(kept), _START
    while (rest := np.flatnonzero(whole & ~kept)).size and span.extend(new):
        missing, own = span.remainder(target), span.remainder(seen.total_effect(kept))
        missing -= own * np.vdot(own, missing) / (np.vdot(own, own) or 1)
        if not standard.is_missed_by(target - missing, bar):
            return kept
        new = rest[np.argsort(-span.gains(rest, missing), kind="stable")[: 1 + kept.sum() // 10]]
        kept[new], bar = True, _STOP
    return whole


class _Span:
    """An orthonormal basis of what the model could make of some columns."""

    def __init__(self, seen: Observations) -> None:
        self._seen, n_rows = seen, len(seen.targets)
        self._basis = np.full((n_rows, 1), n_rows**-0.5)
        self._is_straight = cache(lambda j: is_straight(seen, j, seen.effects(np.array([j]))[0]))

    def _outside(self, values: np.ndarray) -> np.ndarray:
        return values - self._basis @ (self._basis.T @ values)

    def extend(self, columns: np.ndarray) -> bool:
        """Add columns, and tell whether the rows still suffice for a regression."""
        n_rows = len(self._basis)
        for j in columns:
            functions = self._outside(model_basis(self._seen, j, self._is_straight(j)).T)
            axes, sizes, _ = np.linalg.svd(self._outside(functions), full_matrices=False)
            self._basis = np.hstack([self._basis, axes[:, sizes > 1e-6 * np.sqrt(n_rows)]])
            if self._basis.shape[1] > min(n_rows // 2, MAX_CELLS // n_rows):
                return False
        return True

    def remainder(self, values: np.ndarray) -> np.ndarray:
        """Return the leave-one-out residuals of a regression."""
        return self._outside(values) / (1 - np.square(self._basis).sum(axis=1)).clip(0.01)[:, None]

    def gains(self, columns: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Estimate how much of ``missing`` each column would explain."""
        gains = []
        for j in columns:
            own = self._seen.effects(np.array([j]))[0]
            own = self._outside(model_basis(self._seen, j, True).T if self._is_straight(j) else own)
            gains.append(np.square(own.T @ missing).sum() / (np.vdot(own, own) + 1e-300))
        return np.array(gains)
