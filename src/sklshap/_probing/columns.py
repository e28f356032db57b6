"""Make the probe columns: pure noise, and imperfect copies of real columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse

from sklshap._libraries import library_of
from sklshap._models.wrappers import all_parts, input_tags
from sklshap._tables import (
    Table,
    append_columns,
    as_numbers,
    column_moments,
    column_names,
    dtype_kinds,
    get_column,
    is_categorical,
    numeric_view,
    take_columns,
    take_rows,
)
from sklshap._types import Model

_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class NoiseScale:
    """Where noise must lie to look like one of a table's numeric columns."""

    center: float
    spread: float
    non_negative: bool
    whole: bool

    def place(self, draws: np.ndarray) -> pd.Series:
        """Move standard normal draws to this scale."""
        if self.whole:
            draws = draws.clip(-1.5, 1.5)  # So that no level is too rare to be seen in training.
        values = self.center + self.spread * draws
        if self.non_negative:
            values = np.maximum(values, 0)
        return pd.Series(values.round().astype(np.int64) if self.whole else values)


@dataclass(frozen=True)
class Probes:
    """The columns that follow the ``n_real`` real ones in a table.

    ``sources`` has, for each, the position of the column that it imitates, or None for noise.
    """

    n_real: int
    sources: tuple[int | None, ...]
    correlation: float
    scale: NoiseScale
    seed: int

    @property
    def width(self) -> int:
        return self.n_real + len(self.sources)

    @property
    def copies(self) -> dict[int, int]:
        """Map the position of each copy to that of its source."""
        return {j: s for j, s in enumerate(self.sources, self.n_real) if s is not None}

    @property
    def noise(self) -> list[int]:
        return [j for j, source in enumerate(self.sources, self.n_real) if source is None]

    @property
    def names(self) -> list[str]:
        return [f"noise_{i}" for i in range(len(self.noise))] + [
            f"copy_{i}" for i in range(len(self.copies))
        ]


def sample_rows(X: Table, at_least: int = _SAMPLE_ROWS) -> Table:
    """Return evenly spaced rows, by default enough to describe the columns."""
    return take_rows(X, slice(None, None, max(1, X.shape[0] // at_least)))


def noise_scale(X: Table, model: Model) -> NoiseScale:
    """Measure a typical numeric column of ``X``, and what ``model`` demands of a column."""
    cells = _numeric_cells(sample_rows(X))
    means, spreads = column_moments(cells)
    varying = spreads > 0
    center, spread = 0.0, 1.0
    if varying.any():
        center, spread = np.median(means[varying]), np.median(spreads[varying])
    parts, tags = all_parts(model), input_tags(model)
    counts_only = any(tag.positive_only and tag.categorical for tag in tags)
    integers = isinstance(X, np.ndarray) and X.dtype.kind in "iub"
    whole = counts_only or (
        integers and any(library_of(part).keeps_integer_arrays for part in parts)
    )
    non_negative = not (cells < 0).sum() or any(tag.positive_only for tag in tags)
    return NoiseScale(center, max(spread, 1.0) if whole else spread, non_negative, whole)


def _numeric_cells(X: Table) -> Table:
    numeric = [j for j, kind in enumerate(dtype_kinds(X)) if kind in "iuf"]
    if sparse.issparse(X):
        return X
    return numeric_view(take_columns(X, numeric)) if numeric else np.zeros((1, 1))


def add_probes(X: Table, probes: Probes, categorical: frozenset[int] = frozenset()) -> Table:
    """Return ``X`` with its probes. ``categorical`` lists numeric columns that code categories."""
    rng = np.random.default_rng(probes.seed)
    columns = []
    for source in probes.sources:
        if source is None:
            columns.append(probes.scale.place(rng.standard_normal(X.shape[0])))
        else:
            column = get_column(X, source)
            shuffle = _redraw if is_categorical(column) or source in categorical else _blur
            donors = shuffle(as_numbers(column), probes.correlation, rng)
            columns.append(column.take(donors).reset_index(drop=True))
    return append_probe_columns(X, columns, probes.sources)


def append_probe_columns(
    X: Table, columns: list[pd.Series], sources: tuple[int | None, ...]
) -> Table:
    """Append columns under labels that ``X`` does not use, in the dtypes of their sources."""
    labels = _unused_names(X, len(columns))
    like = {label: s for label, s in zip(labels, sources, strict=True) if s is not None}
    return append_columns(X, dict(zip(labels, columns, strict=True)), like=like)


def _unused_names(X: Table, count: int) -> list[Any]:
    names = column_names(X) or []
    if not any(isinstance(name, str) for name in names):
        # scikit-learn refuses a frame whose labels are strings only in part.
        taken = set(names)
        return [j for j in range(X.shape[1], 2 * X.shape[1] + count) if j not in taken][:count]
    prefix = "probe_"
    while any(str(name).startswith(prefix) for name in names):
        prefix += "_"
    return [f"{prefix}{i}" for i in range(count)]


# A copy holds its source's own values in another order, so it has the same dtype, range, labels
# and sparsity, and suits any model or encoder that the source suits. Both functions below return
# the row that each cell is taken from. Missing cells stay where they are.


def _redraw(codes: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Shuffle the labels of a share ``1 - correlation`` of the rows."""
    donors = np.arange(len(codes))
    redrawn = np.flatnonzero(~np.isnan(codes) & (rng.random(len(codes)) >= correlation))
    donors[redrawn] = rng.permutation(redrawn)
    return donors


def _blur(values: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Reorder values by their rank after adding as much noise as gives the correlation."""
    donors = np.arange(len(values))
    noise = rng.standard_normal(len(values))
    present = np.flatnonzero(np.isfinite(values))
    values, noise = values[present], noise[present]
    if len(present) == 0 or values.min() == values.max():
        return donors
    values = (values - values.mean()) / values.std()
    sample = slice(None, None, max(1, len(values) // (10 * _SAMPLE_ROWS)))
    angle = _noise_angle(values[sample], noise[sample], correlation)
    blurred = np.cos(angle) * values + np.sin(angle) * noise
    donors[present[blurred.argsort()]] = present[values.argsort(kind="stable")]
    return donors


def _noise_angle(values: np.ndarray, noise: np.ndarray, correlation: float) -> float:
    """Find the mix of values and noise; for a normal column it is ``arccos(correlation)``."""
    values = values - values.mean()
    ordered = np.sort(values)

    def excess(angle: float) -> float:
        ranks = (np.cos(angle) * values + np.sin(angle) * noise).argsort()
        return values[ranks] @ ordered - correlation * (ordered @ ordered)

    if excess(0) * excess(np.pi / 2) >= 0:
        return 0.0 if excess(0) <= 0 else np.pi / 2
    return optimize.brentq(excess, 0, np.pi / 2, xtol=1e-3)
