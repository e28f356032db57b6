"""Take from residuals the effects that are too fine for a regression's functions.

Residuals have the shape ``(outputs, rows)``, and are multiplied by ``scales``, the roots of the
rows' weights in the regression.
"""

from functools import reduce

import numpy as np
import pandas as pd

from sklshap._inference.scores import CLEAR

_MAX_LEVELLED = 6


class Patches:
    """Small sets of alike rows. Within a patch, the rows of a cluster count as one."""

    def __init__(self, codes: np.ndarray, clusters: np.ndarray | None) -> None:
        self._codes, self._units = codes, np.arange(len(codes))
        if clusters is not None:
            self._units = pd.factorize(codes * (clusters.max() + 1) + clusters)[0]
        self._patch_of = codes[np.unique(self._units, return_index=True)[1]]

    def level(self, left: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """Subtract each patch's weighted mean."""
        means = _sums(self._codes, scales * left) / _sums(self._codes, scales**2)
        return left - scales * means[:, self._codes]

    def lack_of_fit(self, left: np.ndarray, scales: np.ndarray) -> float:
        """Return the z-score of the products of residuals that share a patch."""
        terms = (
            _sums(self._units, scales * left)
            / np.sqrt(_sums(self._codes, scales**2))[:, self._patch_of]
        )
        first, second, fourth = (
            _sums(self._patch_of, p) for p in (terms, terms**2, (terms**2) ** 2)
        )
        variance = 2 * (second**2 - fourth).sum()
        return float((first**2 - second).sum() / np.sqrt(variance)) if variance > 0 else 0.0

    def chance_share(self, scales: np.ndarray) -> float:
        """Return the share that levelling takes from an effect unrelated to the patches."""
        masses = _sums(self._units, scales**2)
        taken = _sums(self._patch_of, masses**2) / _sums(self._patch_of, masses)
        return float(taken.sum() / masses.sum())


def levelled(
    left: np.ndarray, scales: np.ndarray, options: list[Patches]
) -> tuple[np.ndarray, np.ndarray]:
    """Level patches whose means are clearly not zero. Also return what that took beyond chance."""
    before, taken = left, list[Patches]()
    while len(taken) < _MAX_LEVELLED:
        z = np.array([patches.lack_of_fit(left, scales) for patches in options])
        options = [options[k] for k in np.argsort(-z, kind="stable")[: (z > CLEAR).sum()]]
        if not options:
            break
        taken.append(options.pop(0))
        left = taken[-1].level(left, scales)
    # Each has disturbed those before it.
    left = reduce(lambda left, patches: patches.level(left, scales), taken, left)
    return left, np.prod([1 - patches.chance_share(scales) for patches in taken]) * before - left


def _sums(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(codes, each) for each in values])
