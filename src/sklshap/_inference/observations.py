"""The explained rows as the statistical tests see them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklshap._inference.calibration import Calibrated, calibrate
from sklshap._inference.held_out import HeldOut
from sklshap._inference.losses import Loss, make_loss
from sklshap._tables import Table, associations, numeric_view, take_columns
from sklshap._types import Objective

_BATCH_CELLS = 2**18
_ASSOCIATION_ROWS = 4000


@dataclass(frozen=True)
class Observations:
    """Everything that verdicts are drawn from. The first axis is that of the explained rows."""

    held_out: HeldOut
    loss_name: str
    loss_parameter: Any
    targets: np.ndarray
    mixing: np.ndarray
    """``values @ mixing`` is in the outputs that the loss takes."""
    offsets: np.ndarray
    """The part of those outputs that the model was given."""
    cells: np.ndarray
    """Standardized values of the columns, NaN where missing."""
    categorical: np.ndarray
    clusters: np.ndarray | None
    """A code, counted from zero, that is shared by rows which depend on each other."""
    reuse: float
    """The share of a fold's training rows that are themselves explained in some fold."""
    ordered: bool = False
    """Whether neighbouring rows of the training table are alike."""
    leaky: bool = False
    """Whether a fold was trained on rows that depend on those it holds out."""
    untested: tuple[int, ...] = ()
    """The columns whose values the folds hold out whole, so that no model can learn them."""
    frozen: bool = False
    """Whether one given model is judged as it is, rather than refits."""

    @property
    def weights(self) -> np.ndarray:
        return self.held_out.weights

    @property
    def n_columns(self) -> int:
        return len(self.categorical)

    @property
    def players(self) -> np.ndarray:
        """For each column of the table, its place here. Weak ones may share a place."""
        players = self.held_out.players
        return np.arange(self.n_columns) if players is None else players

    @cached_property
    def loss(self) -> Loss:
        return make_loss(Objective(self.loss_name, self.loss_parameter), self.targets, self.weights)

    @cached_property
    def used(self) -> np.ndarray:
        """Flag the columns whose values are more than rounding errors."""
        values = self.held_out.values[:, : self.n_columns]
        sizes = np.einsum("ijk,ijk->j", values, values)
        return sizes > 1e-18 * sizes.max()

    def batches(self, columns: np.ndarray) -> list[np.ndarray]:
        """Cut columns into batches, so that the effects of a wide table are never all copied."""
        return column_batches(columns, self.offsets.size)

    def effects(self, columns: np.ndarray) -> np.ndarray:
        """Return centered SHAP values, of shape ``(columns, rows, outputs)``."""
        return self.centered(self._mixed(self.held_out.values[:, columns].transpose(1, 0, 2)))

    def effect(self, column: int) -> np.ndarray:
        return self.effects(np.array([column]))[0]

    def total_effect(self, chosen: np.ndarray) -> np.ndarray:
        """Return the centered sum of the effects in a mask of columns, or in each of several."""
        values = self.held_out.values[:, : self.n_columns]
        if chosen.dtype != bool:  # Positions.
            chosen = np.isin(np.arange(self.n_columns), chosen)
        if values.shape[2] == 1:  # One large product is far quicker than one for each row.
            return self.centered(self._mixed((chosen @ values[:, :, 0].T)[..., None]))
        return self.centered(self._mixed(np.moveaxis(chosen @ values, 0, -2)))

    def predict(self, signal: np.ndarray) -> Calibrated:
        """Calibrate a sum of effects, each row's on top of its fold's base value."""
        if not self.loss.ignores_shifts:
            signal = signal + self._mixed(self.held_out.base)
        return calibrate(self.loss, signal, self.offsets, self._mixed(self.held_out.outputs))

    @cached_property
    def whole(self) -> Calibrated:
        """The prediction from all columns."""
        return self.predict(self.total_effect(self.used))

    def centered(self, values: np.ndarray) -> np.ndarray:
        return values - self.weighted_sum(values)[..., None, :] / len(self.weights)

    def weighted_sum(self, values: np.ndarray) -> np.ndarray:
        """Sum ``(..., rows, outputs)`` over the rows. One output takes a quicker product."""
        return (
            (values[..., 0] @ self.weights)[..., None]
            if values.shape[-1] == 1
            else self.weights @ values
        )

    def cluster_sums(self, terms: np.ndarray) -> np.ndarray:
        """Sum ``(tests, rows, outputs)`` over the rows of each cluster."""
        if self.clusters is None:
            return terms
        by_row = terms.transpose(1, 0, 2).reshape(terms.shape[1], -1)
        return (self._members @ by_row).reshape(-1, len(terms), terms.shape[2]).transpose(1, 0, 2)

    @cached_property
    def _members(self) -> sparse.csr_array:
        n_rows = len(self.weights)
        return sparse.csr_array((np.ones(n_rows), (self.clusters, np.arange(n_rows))))

    @cached_property
    def n_units(self) -> float:
        """Kish's effective number of independent observations."""
        masses = self.cluster_sums(self.weights[None, :, None])
        return masses.sum() ** 2 / np.square(masses).sum()

    def _mixed(self, values: np.ndarray) -> np.ndarray:
        if self.mixing.shape == (1, 1):
            return np.ascontiguousarray(values) * self.mixing[0, 0]
        return np.tensordot(values, self.mixing, axes=1)

    def closeness(self, columns: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the association of some columns with others, and 0 where chance could give it."""
        cells = self.cells[:: -(-len(self.cells) // _ASSOCIATION_ROWS)]
        others = np.arange(self.n_columns)[among]
        if not len(columns):
            return np.zeros((0, len(others)))
        found = associations(
            cells[:, among], self.categorical[among], pd.Index(others).get_indexer(columns)
        )
        return found * (found > min(4 / np.sqrt(len(cells)), 0.8))

    def thinned(self, n_rows: int) -> "Observations":
        """Keep about ``n_rows`` rows: whole clusters, or rows from all over the table."""
        if (step := -(-len(self.targets) // n_rows)) == 1:
            return self
        units = np.arange(len(self.targets))
        if self.clusters is not None and not self.ordered and self.clusters.max() >= 50 * step:
            units = self.clusters
        rows = np.flatnonzero(units % step == 0)
        return replace(
            self,
            held_out=self.held_out.take(rows),
            targets=self.targets[rows],
            offsets=self.offsets[rows],
            cells=self.cells[rows],
            clusters=None if self.clusters is None else pd.factorize(self.clusters[rows])[0],
        )


def column_batches(columns: np.ndarray, cells_per_column: int) -> list[np.ndarray]:
    size = max(1, _BATCH_CELLS // cells_per_column)
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def numeric_blocks(X: Table) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the positions and the cells of a few columns at a time."""
    for batch in column_batches(np.arange(X.shape[1]), X.shape[0]):
        yield batch, numeric_view(take_columns(X, batch))
