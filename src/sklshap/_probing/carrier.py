"""Carry the probes past preprocessing that would drop them or choke on them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from sklshap._explain.encoding import column_owners
from sklshap._libraries.transformers import Names, trace_columns
from sklshap._models.cloning import clone_model
from sklshap._models.wrappers import transform
from sklshap._probing.columns import (
    NoiseScale,
    Probes,
    append_probe_columns,
    noise_scale,
    sample_rows,
)
from sklshap._tables import (
    Table,
    as_numbers,
    as_table,
    get_column,
    is_categorical,
    set_columns,
    take_columns,
)
from sklshap._types import Model

# A source with more encoded columns, such as a bag of words, gets a one-column copy.
_MAX_ENCODED_COPY = 256


class ProbeCarrier(BaseEstimator):
    """Preprocess the real columns as the user's steps do, and append the probes afterwards.

    A copy is encoded as its source is, by a second fit of the steps in which it takes the
    source's place. Noise, and a copy whose source is dropped or mixed with other columns, is
    appended as numbers on the scale of the encoded columns.

    Parameters
    ----------
    preprocessing : Pipeline
        The user's steps.
    probes : Probes
        The probes among the input columns.
    model : estimator
        What receives the output.

    Attributes
    ----------
    probes_ : Probes
        The probes among the output columns.
    """

    def __init__(self, preprocessing: Model, probes: Probes, model: Model) -> None:
        self.preprocessing = preprocessing
        self.probes = probes
        self.model = model

    def fit(self, X: Table, y: ArrayLike | None = None, **params: Any) -> "ProbeCarrier":
        self.fit_transform(X, y, **params)
        return self

    def fit_transform(self, X: Table, y: ArrayLike | None = None, **params: Any) -> Table:
        real = self._real(X)
        self.real_steps_ = clone_model(self.preprocessing)
        encoded = as_table(self.real_steps_.fit_transform(real, y, **params))

        self.copy_columns_: dict[int, np.ndarray] = {}
        encoded_copies = None
        twins = self._encoded_sources(self.real_steps_, real)
        if twins:
            swapped = self._swapped(X)
            self.copy_steps_ = clone_model(self.preprocessing)
            encoded_copies = as_table(self.copy_steps_.fit_transform(swapped, y, **params))
            found = self._encoded_sources(self.copy_steps_, swapped)
            self.copy_columns_ = {j: found[j] for j in twins if j in found}

        sources: list[int | None] = []
        self.codings_ = {}
        for j in range(self.probes.n_real, self.probes.width):
            if j in self.copy_columns_:
                sources += np.resize(twins[j], len(self.copy_columns_[j])).tolist()
            else:
                sources.append(None)
                self.codings_[j] = _Coding(get_column(X, j))
        scale = noise_scale(encoded, self.model)
        self.probes_ = replace(
            self.probes, n_real=encoded.shape[1], sources=tuple(sources), scale=scale
        )
        return self._join(X, encoded, encoded_copies)

    def transform(self, X: Table) -> Table:
        encoded = as_table(transform(list(self.real_steps_), self._real(X)))
        if not self.copy_columns_:
            return self._join(X, encoded, None)
        return self._join(X, encoded, as_table(transform(list(self.copy_steps_), self._swapped(X))))

    def trace_columns(self, owners: np.ndarray, names: Names) -> np.ndarray | None:
        """Follow `trace_columns` through the user's steps, and add the probes' columns."""
        real, added = owners[: self.probes.n_real], []
        traced = trace_columns([self.real_steps_], real, None)
        swapped = real.copy()
        swapped[list(self._stand_ins())] = owners[list(self._stand_ins().values())]
        copied = trace_columns([self.copy_steps_], swapped, None) if self.copy_columns_ else real
        if traced is None or copied is None:
            return None
        for j in range(self.probes.n_real, self.probes.width):
            columns = self.copy_columns_.get(j)
            if columns is None:
                added.append(owners[[j]])
            else:
                added.append(copied[columns] if copied.ndim else copied.repeat(len(columns)))
        return np.concatenate(
            [traced if traced.ndim else traced.repeat(self.probes_.n_real), *added]
        )

    def _real(self, X: Table) -> Table:
        return take_columns(X, np.arange(self.probes.n_real))

    def _stand_ins(self) -> dict[int, int]:
        """Map each source to the copy that takes its place; there is room for only one."""
        return {source: j for j, source in self.probes.copies.items()}

    def _swapped(self, X: Table) -> Table:
        copies = {source: get_column(X, j) for source, j in self._stand_ins().items()}
        return set_columns(self._real(X), copies)

    def _encoded_sources(self, steps: Model, X: Table) -> dict[int, np.ndarray]:
        """Map each copy to the encoded columns that come from its source's position alone."""
        owners = column_owners([steps], sample_rows(X)) if self.probes.copies else None
        if owners is None:
            return {}
        owned = {j: np.flatnonzero(owners == source) for source, j in self._stand_ins().items()}
        return {j: found for j, found in owned.items() if 0 < len(found) <= _MAX_ENCODED_COPY}

    def _join(self, X: Table, encoded: Table, encoded_copies: Table) -> Table:
        columns = []
        for j in range(self.probes.n_real, self.probes.width):
            if j in self.copy_columns_:
                block = take_columns(encoded_copies, self.copy_columns_[j])
                columns += [get_column(block, i) for i in range(block.shape[1])]
            else:
                columns.append(self.codings_[j].encode(get_column(X, j), self.probes_.scale))
        return append_probe_columns(encoded, columns, self.probes_.sources)


class _Coding:
    """Turns a column of any kind into complete numbers, the same way at every call."""

    def __init__(self, column: pd.Series) -> None:
        categorical = is_categorical(column)
        self.labels = pd.Index(column.dropna().astype(object).unique()) if categorical else None
        values = self._numbers(column)
        values = values[np.isfinite(values)]
        values = values if len(values) else np.zeros(1)
        self.mean, self.spread = values.mean(), values.std() or 1.0
        self.lowest = (values.min() - self.mean) / self.spread

    def _numbers(self, column: pd.Series) -> np.ndarray:
        if self.labels is None:
            return as_numbers(column)
        codes = self.labels.get_indexer(column.astype(object))
        return np.where(codes < 0, np.nan, codes)

    def encode(self, column: pd.Series, scale: NoiseScale) -> pd.Series:
        scores = (self._numbers(column) - self.mean) / self.spread
        if scale.non_negative:
            # Cutting at zero would break a copy's likeness to its source, so lift it clear.
            scale = replace(scale, center=max(scale.center, -self.lowest * scale.spread))
        return scale.place(np.where(np.isfinite(scores), scores, 0))
