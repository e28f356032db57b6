"""Make the probe columns: pure noise, and imperfect copies of real columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklshap._explain.outputs import library_of
from sklshap._probing.models import all_parts, input_tags
from sklshap._tables import (
    Table,
    append_columns,
    as_numbers,
    column_names,
    get_column,
    is_categorical,
    take_rows,
)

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


def noise_scale(X: Table, model: Any) -> NoiseScale:
    """Measure a typical numeric column of ``X``, and what ``model`` demands of a column."""
    means, spreads, lowest = _numeric_moments(sample_rows(X))
    varying = spreads > 0
    center, spread = 0.0, 1.0
    if varying.any():
        center, spread = np.median(means[varying]), np.median(spreads[varying])
    parts, tags = all_parts(model), input_tags(model)
    counts_only = any(tag.positive_only and tag.categorical for tag in tags)
    # CatBoost reads categories from an array only while the whole array holds integers.
    integers = isinstance(X, np.ndarray) and X.dtype.kind in "iub"
    whole = counts_only or (integers and any(library_of(part) == "catboost" for part in parts))
    non_negative = lowest >= 0 or any(tag.positive_only for tag in tags)
    return NoiseScale(center, max(spread, 1.0) if whole else spread, non_negative, whole)


def _numeric_moments(X: Table) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the mean and standard deviation of each numeric column, and the lowest value."""
    if sparse.issparse(X):
        X = X.astype(float)
        X.data[~np.isfinite(X.data)] = 0
        means, squares = (np.asarray(part.mean(axis=0)).ravel() for part in (X, X.power(2)))
        return means, np.sqrt(np.maximum(squares - means**2, 0)), X.min()
    if isinstance(X, np.ndarray) and X.dtype.kind in "iuf":
        cells = X.astype(float)
    elif isinstance(X, pd.DataFrame) and all(dtype.kind in "iuf" for dtype in set(X.dtypes)):
        cells = X.to_numpy(dtype=float, na_value=np.nan)
    else:
        columns = (get_column(X, j) for j in range(X.shape[1]))
        numbers = [as_numbers(column) for column in columns if column.dtype.kind in "iuf"]
        cells = np.reshape(numbers, (-1, X.shape[0])).T
    # One memory order gives the same sums, to the last bit, for every kind of table.
    cells = np.ascontiguousarray(cells)
    finite = np.isfinite(cells)
    cells, counts = np.where(finite, cells, 0), np.maximum(finite.sum(axis=0), 1)
    means = cells.sum(axis=0) / counts
    spreads = np.sqrt((np.where(finite, cells - means, 0) ** 2).sum(axis=0) / counts)
    return means, np.where(spreads > 1e-12 * np.abs(means), spreads, 0), cells.min(initial=0)


def add_probes(X: Table, probes: Probes, labelled: frozenset[int] = frozenset()) -> Table:
    """Return ``X`` with its probes. ``labelled`` lists numeric columns that code categories."""
    rng = np.random.default_rng(probes.seed)
    columns = []
    for source in probes.sources:
        if source is None:
            columns.append(probes.scale.place(rng.standard_normal(X.shape[0])))
        else:
            column = get_column(X, source)
            shuffle = _redraw if is_categorical(column) or source in labelled else _blur
            donors = shuffle(as_numbers(column), probes.correlation, rng)
            columns.append(column.take(donors).reset_index(drop=True))
    return append_probe_columns(X, columns, probes.sources)


def append_probe_columns(
    X: Table, columns: list[pd.Series], sources: tuple[int | None, ...]
) -> Table:
    """Append columns under labels that ``X`` does not use, in the dtypes of their sources."""
    labels = _unused_labels(X, len(columns))
    like = {label: s for label, s in zip(labels, sources, strict=True) if s is not None}
    return append_columns(X, dict(zip(labels, columns, strict=True)), like=like)


def _unused_labels(X: Table, count: int) -> list[Any]:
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
    """Bisect for the mix of values and noise; for a normal column it is ``arccos(correlation)``."""
    values = values - values.mean()
    ordered = np.sort(values)
    low, high = 0.0, np.pi / 2
    for _ in range(10):
        angle = (low + high) / 2
        ranks = (np.cos(angle) * values + np.sin(angle) * noise).argsort()
        too_alike = values[ranks] @ ordered > correlation * (values @ values)
        low, high = (angle, high) if too_alike else (low, angle)
    return low
