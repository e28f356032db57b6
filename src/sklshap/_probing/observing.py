"""Turn the explained rows into the arrays that the statistics take."""

import numpy as np
import pandas as pd

from sklshap._inference.held_out import HeldOut
from sklshap._inference.links import Link
from sklshap._inference.observations import Observations, column_batches
from sklshap._models.targets import Target
from sklshap._models.training import Training
from sklshap._probing.columns import Probes
from sklshap._tables import categorical_mask, column_moments, numeric_view, take_columns, take_rows
from sklshap._types import Split


def observe(
    held_out: HeldOut,
    data: Training,
    probes: Probes,
    target: Target,
    splits: list[Split],
    offsets: np.ndarray | None,
) -> Observations:
    """Gather what belongs to the explained rows. ``data.X`` ends in the probes."""
    rows = held_out.rows
    X = take_rows(data.X, rows)
    cells = np.empty(X.shape, dtype=np.float32)
    for batch in column_batches(np.arange(X.shape[1]), len(rows)):
        cells[:, batch] = _standardize(numeric_view(take_columns(X, batch)))
    explained = np.zeros(len(data.y), dtype=bool)
    explained[rows] = True
    targets = target.targets[rows]
    offsets = np.zeros((len(data.y), len(target.mixing))) if offsets is None else offsets
    if offsets.shape[1] != len(target.mixing):
        raise ValueError(
            f"The offsets have {offsets.shape[1]} values for each row, but the model has "
            f"{len(target.mixing)} outputs."
        )
    offsets = offsets[rows] @ target.mixing
    return Observations(
        held_out=held_out,
        sources=probes.sources,
        link=Link(target.link),
        targets=targets,
        mixing=target.mixing,
        offsets=offsets - offsets.mean(axis=0),
        cells=cells,
        categorical=categorical_mask(X),
        clusters=_clusters(rows, data.groups, splits),
        reuse=float(np.mean([explained[train].mean() for train, _ in splits])),
    )


def _standardize(cells: np.ndarray) -> np.ndarray:
    means, spreads = column_moments(cells)
    return np.where(np.isfinite(cells), (cells - means) / np.where(spreads > 0, spreads, 1), np.nan)


def _clusters(
    rows: np.ndarray, groups: np.ndarray | None, splits: list[Split]
) -> np.ndarray | None:
    if groups is not None:
        units = groups[rows]
    elif all(np.ptp(test) == len(test) - 1 > 0 for _, test in splits):
        # A splitter that holds out whole stretches says that neighbouring rows are alike.
        units = rows // max(1, round(np.sqrt(np.ptp(rows))))
    else:
        units = rows
    codes = pd.factorize(units)[0]
    return codes if codes.max() + 1 < len(rows) else None
