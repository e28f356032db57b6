"""Find columns by what a user calls them."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np

from sklshap._tables.kinds import Table, column_names, feature_names
from sklshap._types import Columns


class ColumnFinder:
    """Turn what a user calls a column, a label or else a position, into its position."""

    def __init__(self, X: Table) -> None:
        self.names = feature_names(X)
        self._known = {
            label: j
            for labels in (self.names, column_names(X) or ())
            for j, label in enumerate(labels)
        }

    def one(self, key: Hashable) -> int:
        if not isinstance(key, bool | np.bool_):
            if self._is_label(key):
                return self._known[key]
            if isinstance(key, Integral) and 0 <= int(key) < len(self.names):
                return int(key)
        shown = ", ".join(self.names[:10]) + (", ..." if len(self.names) > 10 else "")
        raise ValueError(f"X has no column {key!r}. Its {len(self.names)} columns are: {shown}.")

    def many(self, keys: Columns) -> list[int]:
        """Find one column, a sequence of them, or those that a boolean mask marks."""
        return [self.one(key) for key in self._entries(keys)]

    def groups(self, keys: Columns) -> list[list[int]]:
        """Like `many`, but an entry may itself be a sequence of columns."""
        return [self.many(key) for key in self._entries(keys)]

    def _entries(self, keys: Any) -> list[Any]:
        if self._is_label(keys) or isinstance(keys, str) or not isinstance(keys, Iterable):
            return [keys]
        keys = list(keys)
        if len(keys) == len(self.names) and all(isinstance(k, bool | np.bool_) for k in keys):
            return [self.names[j] for j in np.flatnonzero(keys)]
        return keys

    def _is_label(self, key: Hashable) -> bool:
        return isinstance(key, Hashable) and key in self._known
