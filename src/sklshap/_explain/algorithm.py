"""What every way of computing SHAP values has in common."""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import beta

from sklshap._tables import Table
from sklshap._types import Weights

FEW_ROWS = 1024
"""Up to here, it pays to keep all work that does not depend on the explained rows."""
SHAPLEY_WEIGHTS = np.vstack([np.zeros(64), beta(np.arange(1, 64)[:, None], np.arange(1, 65))])
"""``w(s, t) = (s - 1)! t! / (s + t)!`` at ``[s, t]``, and zero for ``s = 0``."""


class Attribution(NamedTuple):
    """SHAP values as plain arrays."""

    values: np.ndarray
    """Shape ``(rows, players, outputs)``."""
    base: np.ndarray
    """The background's mean raw output, shape ``(outputs,)``. Of a loss, ``(rows, 1)``."""
    errors: np.ndarray | None = None
    """Standard errors of ``values``, where they were sampled."""


def mean_absolute(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Turn SHAP values of shape (rows, columns, outputs) into importances."""
    weights = np.ones(len(values)) if weights is None else weights
    return np.tensordot(weights / weights.sum(), np.abs(values), axes=1).mean(axis=1)


class Solver(Protocol):
    """One algorithm, bound to a model."""

    def attribute(
        self, X: Table, background: Table, shares: Weights, players: np.ndarray
    ) -> Attribution:
        """Explain rows against a background of their kind and column order.

        ``shares`` are the background's weights, which add up to one; None if all are equal.
        ``players`` has the number of each column's player.
        """
