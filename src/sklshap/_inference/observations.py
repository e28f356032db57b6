"""The explained rows as the statistical tests see them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sklshap._inference.held_out import HeldOut
from sklshap._inference.links import Link

_BATCH_CELLS = 2**19


@dataclass(frozen=True)
class Observations:
    """Everything that verdicts are drawn from. Its first axis is that of the explained rows.

    Attributes
    ----------
    held_out : HeldOut
        The SHAP values.
    sources : tuple
        For each probe, the column that it copies, or None for noise.
    link, targets, mixing
        The target, in the form that ``values @ mixing`` predicts.
    offsets : ndarray
        The part of the output that the model was given.
    cells : ndarray
        Standardized values of the columns and probes, NaN where missing.
    categorical : ndarray of bool
        Which columns hold labels rather than quantities.
    clusters : ndarray or None
        A code shared by rows that are not independent of each other.
    reuse : float
        Share of a fold's training rows that are themselves explained in some fold.
    """

    held_out: HeldOut
    sources: tuple[int | None, ...]
    link: Link
    targets: np.ndarray
    mixing: np.ndarray
    offsets: np.ndarray
    cells: np.ndarray
    categorical: np.ndarray
    clusters: np.ndarray | None
    reuse: float

    @property
    def n_real(self) -> int:
        return len(self.categorical) - len(self.sources)

    @property
    def copies(self) -> dict[int, int]:
        return {j: s for j, s in enumerate(self.sources, self.n_real) if s is not None}

    @property
    def weights(self) -> np.ndarray:
        return self.held_out.weights

    @property
    def n_units(self) -> int:
        """The number of independent observations."""
        return len(self.targets) if self.clusters is None else int(self.clusters.max()) + 1

    def batches(self, columns: np.ndarray) -> list[np.ndarray]:
        """Cut columns into batches, so that the effects of a wide table are never all copied."""
        return column_batches(columns, self.targets.size)

    def own_effects(self, columns: np.ndarray) -> np.ndarray:
        """Return centered SHAP values, with one output for each column of ``targets``."""
        return self._mixed(self.held_out.values[:, columns])

    def effects(self, columns: np.ndarray) -> np.ndarray:
        """Return the same after giving each source back the credit that its copy took."""
        values = self.held_out.values[:, columns]
        for copy, source in self.copies.items():
            values[:, columns == source] += self.held_out.values[:, [copy]]
        return self._mixed(values)

    def total_effect(self, chosen: np.ndarray) -> np.ndarray:
        """Return the sum of the effects of the real columns in a mask."""
        with_copies = np.r_[chosen, [s is not None and chosen[s] for s in self.sources]]
        return self._mixed(np.einsum("ijk,j->ik", self.held_out.values, with_copies.astype(float)))

    def _mixed(self, values: np.ndarray) -> np.ndarray:
        effects = np.tensordot(values, self.mixing, axes=1)
        return effects - np.tensordot(self.weights, effects, axes=1) / len(effects)

    def calibrate(self, signal: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the gain that suits a sum of effects, and the calibrated output of each row."""
        gain, intercept = self.link.calibrate(signal, self.targets, self.weights, self.offsets)
        return gain, self.offsets + intercept + gain * signal

    def cluster_sums(self, terms: np.ndarray) -> np.ndarray:
        """Add up the rows of a matrix within each cluster."""
        if self.clusters is None:
            return terms
        rows = np.arange(len(terms))
        return sparse.csr_array((np.ones(len(terms)), (self.clusters, rows))) @ terms


def column_batches(columns: np.ndarray, cells_per_column: int) -> list[np.ndarray]:
    size = max(1, _BATCH_CELLS // cells_per_column)
    return [columns[start : start + size] for start in range(0, len(columns), size)]
