"""Turn the explained rows into the arrays that the statistics take."""

import numpy as np
import pandas as pd

from sklshap._inference.held_out import HeldOut
from sklshap._inference.observations import Observations
from sklshap._inference.row_structure import RowStructure
from sklshap._models.targets import Target
from sklshap._probing.cells import player_cells
from sklshap._tables import (
    Players,
    Table,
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
    groups: Players | None = None,
) -> Observations:
    """Gather what belongs to the explained rows. ``target`` is already cut to them.

    A frozen model has no ``splits``.
    """
    rows, n_rows = held_out.rows, X.shape[0]
    cells, categorical = player_cells(take_rows(X, rows), groups, held_out.players)
    n_pools = held_out.values.shape[1] - len(categorical)  # They come last.
    labels = structure.run_labels if splits and not leaky else ()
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
        cells=np.pad(cells, ((0, 0), (0, n_pools))) if n_pools else cells,
        categorical=np.pad(categorical, (0, n_pools)),
        clusters=_clusters(rows, structure, n_rows),
        reuse=float(np.mean([explained[train].mean() for train, _ in splits])) if splits else 0.0,
        ordered=bool(structure.serial_columns) and structure.strata is None,
        leaky=leaky,
        untested=labels if groups is None else tuple(groups.of_column[list(labels)].tolist()),
        frozen=not splits,
    )


def _clusters(rows: np.ndarray, structure: RowStructure, n_rows: int) -> np.ndarray | None:
    units = structure.clusters(n_rows)
    codes = pd.factorize(rows if units is None else units[rows])[0]
    return codes if codes.max() + 1 < len(rows) else None
