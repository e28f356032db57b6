"""Extend the settings that are tied to columns, so that they cover the probes too.

A copy gets what its source has. Noise is numeric, unconstrained and of typical weight.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from statistics import median_low
from typing import Any

import numpy as np

from sklshap._probing.probes import Probes


@dataclass(frozen=True)
class _Columns:
    """The probes of a table, and the labels of all its columns if it has any."""

    probes: Probes
    labels: list[Any] | None

    def position(self, key: Any) -> int | None:
        if isinstance(key, Integral):
            return int(key)
        return self.labels.index(key) if self.labels and key in self.labels else None

    def key(self, position: int, like: Any) -> Any:
        """Refer to a column as ``like`` does: by label or by position."""
        return self.labels[position] if isinstance(like, str) and self.labels else position

    def copies_of(self, keys: Any) -> list[tuple[Any, Any]]:
        """Pair each key that names a source with the key of its copy."""
        return [
            (key, self.key(j, like=key))
            for key in keys
            for j, source in self.probes.copies.items()
            if self.position(key) == source
        ]


def _same_kind(values: list[Any], like: Any) -> Any:
    return (
        np.asarray(values)
        if hasattr(like, "shape")
        else (tuple if isinstance(like, tuple) else list)(values)
    )


def _per_column(fill: Callable[[list[Any]], Any]) -> Callable[[Any, _Columns], Any]:
    """Extend a setting with one entry for each column; ``fill`` gives the entry of noise."""

    def extend(value: Any, columns: _Columns) -> Any:
        if isinstance(value, Mapping):
            return {**value, **{new: value[old] for old, new in columns.copies_of(value)}}
        if isinstance(value, str):
            if ":" in value or "," not in value:
                return value
            opening, closing = (value[0], value[-1]) if value[0] in "([" else ("", "")
            entries = [entry for entry in value.strip("()[]").split(",") if entry.strip()]
            return opening + ",".join(map(str, extend(entries, columns))) + closing
        if np.ndim(value) != 1 or len(value) != columns.probes.n_real:
            return value
        own = list(value)
        added = [fill(own) if s is None else own[s] for s in columns.probes.sources]
        return _same_kind(own + added, like=value)

    return extend


def _is_mask(value: Any) -> bool:
    return all(isinstance(entry, bool | np.bool_) for entry in value)


def _subset(value: Any, columns: _Columns) -> Any:
    """Extend a list of columns, or a mask of them."""
    if isinstance(value, str):
        if not value.replace(",", "").isdigit():
            return value
        return ",".join(map(str, _subset([int(entry) for entry in value.split(",")], columns)))
    if _is_mask(value):
        return _per_column(lambda _: False)(value, columns)
    return _same_kind([*value, *(new for _, new in columns.copies_of(value))], like=value)


def _interactions(value: Any, columns: _Columns) -> Any:
    """Give each noise probe a group of its own, as LightGBM never uses a column without one."""
    if isinstance(value, str):
        if "[" not in value:
            return value
        nested = value.replace(" ", "").startswith("[[")
        groups = _interactions(json.loads(value if nested else f"[{value}]"), columns)
        text = json.dumps(groups, separators=(",", ":"))
        return text if nested else text[1:-1]
    groups = [_subset(list(group), columns) for group in value]
    if not any(groups):
        return value
    example = next(filter(None, groups))[0]
    return groups + [[columns.key(j, like=example)] for j in columns.probes.noise]


def _names(value: Any, columns: _Columns) -> Any:
    if isinstance(value, str):
        return value
    return [*value, *(f"sklshap_probe_{i}" for i in range(len(columns.probes.sources)))]


_CATEGORICAL = (
    "cat_features",
    "categorical_features",
    "categorical_feature",
    "categorical_column",
    "cat_feature",
    "cat_column",
)
_MONOTONE = ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc")
_WEIGHTS = (
    "feature_weights",
    "feature_contri",
    "feature_contrib",
    "feature_penalty",
    "cegb_penalty_feature_lazy",
    "cegb_penalty_feature_coupled",
    "first_feature_use_penalties",
    "per_object_feature_penalties",
    "max_bin_by_feature",
    "min_categories",
    "length_scale",
)
COLUMN_SETTINGS: dict[str, Callable[[Any, _Columns], Any]] = {
    **dict.fromkeys((*_CATEGORICAL, "text_features", "embedding_features"), _subset),
    **dict.fromkeys(_MONOTONE, _per_column(lambda _: 0)),
    **dict.fromkeys(_WEIGHTS, _per_column(median_low)),
    **dict.fromkeys(("interaction_constraints", "interaction_cst"), _interactions),
    "feature_types": _per_column(lambda _: "q"),
    "feature_name": _names,
}


def _given(settings: Mapping[str, Any]) -> list[tuple[str, str, Any]]:
    named = ((key, key.rpartition("__")[2], value) for key, value in settings.items())
    return [entry for entry in named if entry[1] in COLUMN_SETTINGS and entry[2] is not None]


def extend_settings(
    settings: Mapping[str, Any], probes: Probes, labels: list[Any] | None
) -> dict[str, Any]:
    """Return new values for those ``settings`` that are tied to columns."""
    columns = _Columns(probes, labels)
    return {key: COLUMN_SETTINGS[name](value, columns) for key, name, value in _given(settings)}


def declared_categories(
    settings: Mapping[str, Any], probes: Probes, labels: list[Any] | None
) -> frozenset[int]:
    """Return the positions of the columns that ``settings`` declare to be categorical."""
    found: set[int | None] = set()
    for _, name, value in _given(settings):
        if name == "feature_types":
            value = [kind == "c" for kind in value]
        elif name not in _CATEGORICAL or isinstance(value, str):
            continue
        keys = np.flatnonzero(value) if _is_mask(value) else value
        found.update(map(_Columns(probes, labels).position, keys))
    return frozenset(j for j in found if j is not None)
