"""Extend the settings that are tied to columns, so that they cover the probes too.

A copy gets what its source has. Noise is numeric, unconstrained and of typical weight.
"""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from sklshap._libraries import Role, role_of
from sklshap._probing.columns import Probes
from sklshap._types import Params


@dataclass(frozen=True)
class _Columns:
    """The probes of a table, and the names of all its columns if it has any."""

    probes: Probes
    names: list[Hashable] | None

    def position(self, key: Hashable) -> int | None:
        if isinstance(key, Integral):
            return int(key)
        if self.names and key in self.names:
            return self.names.index(key)
        return int(key) if isinstance(key, str) and key.isdigit() else None

    def key(self, position: int, like: Any) -> Any:
        """Refer to a column as ``like`` does: by label or by position."""
        if not isinstance(like, str):
            return position
        return self.names[position] if self.names and like in self.names else str(position)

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


def _per_column(
    fill: Callable[[list[Any]], Any], unlisted: Any = None
) -> Callable[[Any, _Columns], Any]:
    """Extend a setting with one entry for each column.

    ``fill`` gives the entry of noise, and ``unlisted`` that of the columns past a short list's end.
    """

    def extend(value: Any, columns: _Columns) -> Any:
        if isinstance(value, Mapping):
            return {**value, **{new: value[old] for old, new in columns.copies_of(value)}}
        if isinstance(value, str):
            opening, closing = (value[0], value[-1]) if value.startswith(("(", "[")) else ("", "")
            entries = [entry for entry in value.strip("()[]").split(",") if entry.strip()]
            if ":" in value:
                pairs = extend(dict(entry.rsplit(":", 1) for entry in entries), columns)
                return opening + ",".join(f"{key}:{pairs[key]}" for key in pairs) + closing
            return opening + ",".join(map(str, extend(entries, columns))) + closing
        if np.ndim(value) != 1 or not 0 < len(value) <= columns.probes.n_real:
            return value
        n_unlisted = columns.probes.n_real - len(value)
        if n_unlisted and unlisted is None:
            return value
        own = [*value, *[unlisted] * n_unlisted]
        added = [fill(own) if s is None else own[s] for s in columns.probes.sources]
        return _same_kind(own + added, like=value)

    return extend


def _median(entries: list[Any]) -> Any:
    """Return the middle one of numbers, which may be written as text."""
    return sorted(entries, key=float)[(len(entries) - 1) // 2]


def _metric(value: Params, columns: _Columns) -> Params:
    """Extend a distance's weights, variances or matrix; in a matrix each probe stands alone."""
    extend, n_real = _per_column(_median), columns.probes.n_real
    extended = dict(value)
    for name, entry in value.items():
        if np.shape(entry) == (n_real, n_real):
            extended[name] = block_diag(entry, *extend(np.diag(entry), columns)[n_real:])
        elif np.ndim(entry) == 1:
            extended[name] = extend(entry, columns)
    return extended


def _is_mask(value: Any) -> bool:
    return all(isinstance(entry, bool | np.bool_) for entry in value)


def _subset(value: Any, columns: _Columns) -> Any:
    """Extend a list of columns, or a mask of them."""
    if isinstance(value, str):
        prefix = "name:" if value.startswith("name:") else ""
        if not prefix and not value.replace(",", "").isdigit():
            return value
        return prefix + ",".join(_subset(value.removeprefix(prefix).split(","), columns))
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


_EXTENDERS: dict[Role | None, Callable[[Any, _Columns], Any]] = {
    Role.CATEGORICAL: _subset,
    Role.COLUMN_LIST: _subset,
    Role.MONOTONE: _per_column(lambda _: 0, unlisted=0),
    Role.COLUMN_FACTORS: _per_column(_median, unlisted=1),
    Role.COLUMN_PENALTIES: _per_column(_median, unlisted=0),
    Role.COLUMN_WEIGHTS: _per_column(_median),
    Role.METRIC: _metric,
    Role.INTERACTIONS: _interactions,
    Role.COLUMN_TYPES: _per_column(lambda _: "q"),
    Role.COLUMN_NAMES: _names,
}


def _given(settings: Mapping[str, Any]) -> list[tuple[str, Role | None, Any]]:
    named = ((key, role_of(key), value) for key, value in settings.items() if value is not None)
    return [entry for entry in named if entry[1] in _EXTENDERS]


def _columns(settings: Mapping[str, Any], probes: Probes, names: list[Hashable] | None) -> _Columns:
    """Names that the settings give to the columns take the place of the table's own."""
    for _, role, value in _given(settings):
        if role is Role.COLUMN_NAMES and not isinstance(value, str):
            names = _names(value, _Columns(probes, names))
    return _Columns(probes, names)


def extend_settings(
    settings: Mapping[str, Any], probes: Probes, names: list[Hashable] | None
) -> dict[str, Any]:
    """Return new values for those ``settings`` that are tied to columns."""
    columns = _columns(settings, probes, names)
    return {key: _EXTENDERS[role](value, columns) for key, role, value in _given(settings)}


def declared_categories(
    settings: Mapping[str, Any], probes: Probes, names: list[Hashable] | None
) -> frozenset[int]:
    """Return the positions of the columns that ``settings`` declare to be categorical."""
    found: set[int | None] = set()
    for _, role, value in _given(settings):
        if role is Role.COLUMN_TYPES:
            value = [kind == "c" for kind in value]
        elif role is not Role.CATEGORICAL or isinstance(value, str):
            continue
        keys = np.flatnonzero(value) if _is_mask(value) else value
        found.update(map(_columns(settings, probes, names).position, keys))
    return frozenset(j for j in found if j is not None)
