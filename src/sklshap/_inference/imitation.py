"""Foresee what a refit on fewer columns would predict, without making it.

A refit moves the credit of the dropped columns to the kept ones. A regression of the held-out
predictions on the kept columns does the same, if it has the model's freedom and no more.
"""

import numpy as np

from sklshap._inference.observations import Observations
from sklshap._inference.redundancy import MAX_CELLS
from sklshap._inference.shapes import is_straight, model_basis


class ImitatedRefit:
    """Regresses the summed effects of ``whole`` on a growing part of those columns."""

    def __init__(self, seen: Observations, whole: np.ndarray) -> None:
        self._seen, self._n_rows = seen, len(seen.targets)
        self._target = seen.total_effect(whole)
        straight = [j for j in whole if is_straight(seen, j)]
        # A ridge penalty is one more row for each column.
        self._penalty_rows = {j: self._n_rows + i for i, j in enumerate(straight)}
        self._penalty, noise = _as_ridge(seen, straight, self._target) if straight else (0.0, 0.0)
        self.noise_share = noise if len(straight) == len(whole) else np.inf
        """The share of the predictions' variance that is fitted noise, where that is known."""
        self._basis = self._padded(np.full((self._n_rows, 1), self._n_rows**-0.5))
        self._curved_effects = np.zeros_like(self._target)

    def _padded(self, values: np.ndarray) -> np.ndarray:
        return np.pad(values, ((0, len(self._penalty_rows)), (0, 0)))

    def _outside(self, values: np.ndarray) -> np.ndarray:
        return values - self._basis @ (self._basis.T @ values)

    def _functions(self, column: int) -> np.ndarray:
        straight = column in self._penalty_rows
        functions = self._padded(model_basis(self._seen, column, straight).T)
        if straight:
            functions[self._penalty_rows[column]] = np.sqrt(self._penalty)
        return functions

    def extend(self, columns: np.ndarray) -> bool:
        """Add columns, and tell whether the rows still suffice for a regression."""
        for j in columns:
            functions = self._outside(self._outside(self._functions(j)))
            axes, sizes, _ = np.linalg.svd(functions, full_matrices=False)
            self._basis = np.hstack([self._basis, axes[:, sizes > 1e-6 * np.sqrt(self._n_rows)]])
            if j not in self._penalty_rows:
                self._curved_effects += self._seen.effect(j)
            if self._basis.shape[1] > min(self._n_rows // 2, MAX_CELLS // len(self._basis)):
                return False
        return True

    def _missing(self) -> np.ndarray:
        # The kept columns' own values bring the interactions among them.
        left, own = (self._outside(self._padded(a)) for a in (self._target, self._curved_effects))
        return left - own * np.vdot(own, left) / (np.vdot(own, own) or 1)

    def signal(self) -> np.ndarray:
        """Return each row's prediction, from a regression that leaves the row out."""
        leverage = np.square(self._basis[: self._n_rows]).sum(axis=1, keepdims=True)
        return self._target - self._missing()[: self._n_rows] / (1 - leverage).clip(0.01)

    def most_wanted(self, columns: np.ndarray, count: int) -> np.ndarray:
        """Return the columns that would explain most of what is missing."""
        gains, missing = [], self._missing()
        for j in columns:
            is_line = j in self._penalty_rows
            own = self._functions(j) if is_line else self._padded(self._seen.effect(j))
            own = self._outside(own)
            gains.append(np.square(own.T @ missing).sum() / (np.vdot(own, own) + 1e-300))
        return columns[np.argsort(np.negative(gains), kind="stable")[:count]]


def _as_ridge(seen: Observations, columns: list[int], signal: np.ndarray) -> tuple[float, float]:
    """Find the ridge regression that is most like the model: its penalty, and its share of noise.

    A penalized model can set many near-equal columns against each other, but not a few.
    """
    gain, eta = seen.predict(signal)
    errors = seen.loss.residuals(eta) / (seen.loss.curvature(eta).mean(axis=0) + 1e-300)
    cells = np.nan_to_num(seen.cells[:, columns]).astype(float)
    axes, sizes, _ = np.linalg.svd(cells, full_matrices=False)
    penalties = len(signal) * np.geomspace(1e-9, 100, 45)
    shrinkage = sizes**2 / (sizes**2 + penalties[:, None])
    fits = shrinkage[:, :, None] * (axes.T @ (gain * signal + errors))
    norms = np.linalg.norm(fits, axis=(1, 2)) + 1e-150
    best = ((fits * (axes.T @ signal)).sum(axis=(1, 2)) / norms).argmax()
    # Noise is what the fit took from the errors, or if more the standard error of the loss, and
    # what differs between the folds.
    terms = max(np.square(shrinkage[best]).sum(), np.sqrt(2 * len(signal)))
    fitted = terms * errors.var(axis=0).sum() / norms[best] ** 2
    outside = 1 - np.square(axes.T @ signal).sum() / (np.vdot(signal, signal) + 1e-300)
    return penalties[best], fitted + outside * len(signal) / max(len(signal) - len(sizes), 1)
