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
from sklshap._tables import label_columns, numeric_view, take_rows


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

    def effects(self) -> np.ndarray:
        """Return centered SHAP values, with one output for each column of ``targets``."""
        values = self.held_out.values
        effects = (values.reshape(-1, values.shape[2]) @ self.mixing).reshape(*values.shape[:2], -1)
        effects -= np.tensordot(self.weights, effects, axes=1) / len(effects)
        return effects

    def credited_effects(self) -> np.ndarray:
        """Return the effects after giving each source back the credit that its copy took."""
        effects = self.effects()
        for copy, source in self.probes.copies.items():
            effects[:, source] += effects[:, copy]
        return effects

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
        cells=_standardize(numeric_view(X)),
        labelled=label_columns(X),
        clusters=_clusters(rows, data.groups, splits),
        reuse=float(np.mean([explained[train].mean() for train, _ in splits])),
    )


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
    return cells.astype(np.float32)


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
