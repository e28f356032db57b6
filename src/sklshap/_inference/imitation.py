"""Foresee what a refit on fewer columns would predict, without making it.

A refit moves the credit of the dropped columns to the kept ones. A regression of the held-out
predictions on the kept columns does the same, if it has the model's freedom and no more.
"""

import numpy as np

from sklshap._inference.observations import Observations
from sklshap._inference.redundancy import MAX_CELLS
from sklshap._inference.shapes import is_straight, model_basis

_ADDED_AT_ONCE = 16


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
        self._inside, self._n_counted = np.zeros(seen.n_columns), 0
        """How much of each candidate's squared size lies in the first so many of the basis."""

    def _padded(self, values: np.ndarray) -> np.ndarray:
        return np.vstack([values, np.zeros((len(self._penalty_rows), values.shape[1]))])

    def _functions(self, column: int) -> np.ndarray:
        straight = column in self._penalty_rows
        functions = self._padded(model_basis(self._seen, column, straight).T)
        if straight:
            functions[self._penalty_rows[column]] = np.sqrt(self._penalty)
        return functions

    def extend(self, columns: np.ndarray) -> bool:
        """Add columns, and tell whether the rows still suffice for a regression."""
        for batch in np.split(columns, range(_ADDED_AT_ONCE, len(columns), _ADDED_AT_ONCE)):
            blocks, added = [self._functions(j) for j in batch], self._basis[:, :0]
            outside = _outside(_outside(np.hstack([added, *blocks]), self._basis), self._basis)
            ends = np.cumsum([block.shape[1] for block in blocks], dtype=int)
            for j, functions in zip(batch, np.hsplit(outside, ends), strict=False):
                functions = _outside(_outside(functions, added), added)
                axes, sizes, _ = np.linalg.svd(functions, full_matrices=False)
                added = np.hstack([added, axes[:, sizes > 1e-6 * np.sqrt(self._n_rows)]])
                if j not in self._penalty_rows:
                    self._curved_effects += self._seen.effect(j)
            self._basis = np.hstack([self._basis, added])
            if self._basis.shape[1] > min(self._n_rows // 2, MAX_CELLS // len(self._basis)):
                return False
        return True

    def _missing(self) -> np.ndarray:
        # The kept columns' own values bring the interactions among them.
        parts = self._target, self._curved_effects
        left, own = (_outside(self._padded(part), self._basis) for part in parts)
        return left - own * np.vdot(own, left) / (np.vdot(own, own) or 1)

    def signal(self) -> np.ndarray:
        """Return each row's prediction, from a regression that leaves the row out."""
        leverage = np.square(self._basis[: self._n_rows]).sum(axis=1, keepdims=True)
        return self._target - self._missing()[: self._n_rows] / (1 - leverage).clip(0.01)

    def most_wanted(self, columns: np.ndarray, count: int) -> np.ndarray:
        """Return the columns that would explain most of what is missing.

        ``columns`` must be among those of the call before: each meets only the basis added since.
        """
        missing, gains = self._missing(), np.zeros(len(columns))
        others = np.hstack([missing, self._basis[:, self._n_counted :]])
        self._n_counted = self._basis.shape[1]
        is_line = np.isin(columns, list(self._penalty_rows))
        for places in (np.flatnonzero(is_line), np.flatnonzero(~is_line)):
            for batch in self._seen.batches(places):
                sizes, squares = self._squared_products(columns[batch], others)
                explained, inside = np.hsplit(squares, [missing.shape[1]])
                self._inside[columns[batch]] += inside.sum(axis=1)
                left = np.maximum(sizes - self._inside[columns[batch]], 1e-12 * sizes + 1e-300)
                gains[batch] = explained.sum(axis=1) / left
        return columns[np.argsort(-gains, kind="stable")[:count]]

    def _squared_products(
        self, columns: np.ndarray, others: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return those of some lines, or of some effects, with themselves and with ``others``."""
        if columns[0] in self._penalty_rows:
            lines = np.nan_to_num(self._seen.cells[:, columns].T).astype(float)
            penalized = np.sqrt(self._penalty) * others[[self._penalty_rows[j] for j in columns]]
            products = lines @ others[: self._n_rows] + penalized
            return np.square(lines).sum(axis=1) + self._penalty, products**2
        effects = self._seen.effects(columns)
        products = np.tensordot(effects, others[: self._n_rows], (1, 0))
        return np.square(effects).sum(axis=(1, 2)), np.square(products).sum(axis=1)


def _outside(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)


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
