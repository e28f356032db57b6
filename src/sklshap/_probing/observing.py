"""Turn the explained rows into the arrays that the statistics take."""

import numpy as np
import pandas as pd
from scipy import sparse

from sklshap._inference.held_out import HeldOut
from sklshap._inference.observations import Observations, column_batches
from sklshap._inference.row_structure import RowStructure
from sklshap._models.targets import Target
from sklshap._tables import (
    Table,
    categorical_mask,
    column_moments,
    numeric_view,
    take_columns,
    take_rows,
)
from sklshap._types import Split


def observe(
    held_out: HeldOut,
    X: Table,
    target: Target,
    structure: RowStructure,
    splits: list[Split],
    offsets: np.ndarray | None,
    leaky: bool,
) -> Observations:
    """Gather what belongs to the explained rows. ``target`` is already cut to them.

    A frozen model has no ``splits``.
    """
    rows, n_rows = held_out.rows, X.shape[0]
    X = take_rows(X, rows)
    if held_out.players is not None:  # The columns that are players of their own come first.
        X = take_columns(X, np.flatnonzero(np.bincount(held_out.players)[held_out.players] == 1))
    X = X.tocsc() if sparse.issparse(X) else X
    cells = np.zeros(held_out.values.shape[:2], dtype=np.float32)
    for batch in column_batches(np.arange(X.shape[1]), len(rows)):
        cells[:, batch] = _standardize(numeric_view(take_columns(X, batch)))
    offsets = np.zeros_like(held_out.outputs) if offsets is None else offsets[rows]
    if offsets.shape != held_out.outputs.shape:
        raise ValueError(
            f"The offsets have {offsets.shape[1]} values for each row, but the model has "
            f"{held_out.outputs.shape[1]} outputs."
        )
    explained = np.bincount(rows, minlength=n_rows) > 0
    return Observations(
        held_out,
        *target.objective,
        targets=target.targets,
        mixing=target.mixing,
        offsets=offsets @ target.mixing,
        cells=cells,
        categorical=np.pad(categorical_mask(X), (0, cells.shape[1] - X.shape[1])),
        clusters=_clusters(rows, structure, n_rows),
        reuse=float(np.mean([explained[train].mean() for train, _ in splits])) if splits else 0.0,
        ordered=bool(structure.serial_columns) and structure.strata is None,
        leaky=leaky,
        untested=structure.run_labels if splits and not leaky else (),
        frozen=not splits,
    )


def _standardize(cells: np.ndarray) -> np.ndarray:
    means, spreads = column_moments(cells)
    return np.where(np.isfinite(cells), (cells - means) / np.where(spreads > 0, spreads, 1), np.nan)


def _clusters(rows: np.ndarray, structure: RowStructure, n_rows: int) -> np.ndarray | None:
    units = structure.clusters(n_rows)
    codes = pd.factorize(rows if units is None else units[rows])[0]
    return codes if codes.max() + 1 < len(rows) else None
