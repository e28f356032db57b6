"""The explained rows as the statistical tests see them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklshap._probing.crossfit import HeldOut
from sklshap._probing.links import Link, Response
from sklshap._probing.probes import Probes
from sklshap._probing.splits import Split
from sklshap._probing.training import Training
from sklshap._tables import label_columns, numeric_view, take_columns, take_rows

_BATCH_CELLS = 2**19


@dataclass(frozen=True)
class Sample:
    """Everything that verdicts are drawn from. Its first axis is that of the explained rows.

    Attributes
    ----------
    held_out : HeldOut
        The SHAP values.
    probes : Probes
        Which columns are probes.
    link, targets, mixing
        As in `Response`.
    offsets : ndarray
        The part of the output that the model was given.
    cells : ndarray
        Standardized values of the columns and probes, NaN where missing.
    labelled : ndarray of bool
        Which columns hold labels rather than quantities.
    clusters : ndarray or None
        A code shared by rows that are not independent of each other.
    reuse : float
        Share of a fold's training rows that are themselves explained in some fold.
    """

    held_out: HeldOut
    probes: Probes
    link: Link
    targets: np.ndarray
    mixing: np.ndarray
    offsets: np.ndarray
    cells: np.ndarray
    labelled: np.ndarray
    clusters: np.ndarray | None
    reuse: float

    @property
    def weights(self) -> np.ndarray:
        return self.held_out.weights

    @property
    def n_units(self) -> int:
        """The number of independent observations."""
        return len(self.targets) if self.clusters is None else int(self.clusters.max()) + 1

    def batches(self, columns: np.ndarray) -> list[np.ndarray]:
        """Cut columns into batches, so that the effects of a wide table are never all copied."""
        return _batches(columns, self.targets.size)

    def own_effects(self, columns: np.ndarray) -> np.ndarray:
        """Return centered SHAP values, with one output for each column of ``targets``."""
        return self._mixed(self.held_out.values[:, columns])

    def effects(self, columns: np.ndarray) -> np.ndarray:
        """Return the same after giving each source back the credit that its copy took."""
        values = self.held_out.values[:, columns]
        for copy, source in self.probes.copies.items():
            values[:, columns == source] += self.held_out.values[:, [copy]]
        return self._mixed(values)

    def total_effect(self, chosen: np.ndarray) -> np.ndarray:
        """Return the sum of the effects of the real columns in a mask."""
        with_copies = np.r_[chosen, [s is not None and chosen[s] for s in self.probes.sources]]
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


def collect_sample(
    held_out: HeldOut,
    data: Training,
    probes: Probes,
    response: Response,
    splits: list[Split],
    offsets: Any,
) -> Sample:
    """Gather what belongs to the explained rows. ``data.X`` ends in the probes."""
    rows = held_out.rows
    X = take_rows(data.X, rows)
    cells = np.empty(X.shape, dtype=np.float32)
    for batch in _batches(np.arange(X.shape[1]), len(rows)):
        cells[:, batch] = _standardize(numeric_view(take_columns(X, batch)))
    explained = np.zeros(len(data.y), dtype=bool)
    explained[rows] = True
    targets = response.targets[rows]
    if offsets is None or offsets.shape[1] != len(response.mixing):
        offsets = np.zeros((len(data.y), len(response.mixing)))
    offsets = offsets[rows] @ response.mixing
    return Sample(
        held_out=held_out,
        probes=probes,
        link=response.link,
        targets=targets,
        mixing=response.mixing,
        offsets=offsets - offsets.mean(axis=0),
        cells=cells,
        labelled=label_columns(X),
        clusters=_clusters(rows, data.groups, splits),
        reuse=float(np.mean([explained[train].mean() for train, _ in splits])),
    )


def _batches(columns: np.ndarray, cells_per_column: int) -> list[np.ndarray]:
    size = max(1, _BATCH_CELLS // cells_per_column)
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def _standardize(cells: np.ndarray) -> np.ndarray:
    cells = np.ascontiguousarray(cells)
    finite = np.isfinite(cells)
    counts = np.maximum(finite.sum(axis=0), 1)
    cells = np.where(finite, cells, 0)
    cells -= cells.sum(axis=0) / counts
    cells *= finite
    spreads = np.sqrt(np.einsum("ij,ij->j", cells, cells) / counts)
    cells /= np.where(spreads > 0, spreads, 1)
    cells[~finite] = np.nan
    return cells


def _clusters(rows: np.ndarray, groups: np.ndarray | None, splits: list[Split]) -> Any:
    if groups is not None:
        units = groups[rows]
    elif all(np.ptp(test) == len(test) - 1 > 0 for _, test in splits):
        # A splitter that holds out whole stretches says that neighbouring rows are alike.
        units = rows // max(1, round(np.sqrt(np.ptp(rows))))
    else:
        units = rows
    codes = pd.factorize(units)[0]
    return codes if codes.max() + 1 < len(rows) else None
