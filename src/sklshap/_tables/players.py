"""Turn a user's groups of columns into the players that SHAP values are shared among."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sklshap._tables.finder import ColumnFinder
from sklshap._tables.kinds import Table
from sklshap._types import Columns


@dataclass(frozen=True, eq=False)
class Players:
    """Each column's player. They are numbered in the order of their first columns."""

    of_column: np.ndarray
    names: list[str]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        """How many columns each player has."""
        return np.bincount(self.of_column)

    @property
    def first_columns(self) -> np.ndarray:
        return np.unique(self.of_column, return_index=True)[1]

    def members(self) -> list[np.ndarray]:
        """List the columns of each player."""
        return np.split(np.argsort(self.of_column, kind="stable"), self.sizes.cumsum()[:-1])

    def take(self, columns: np.ndarray) -> tuple["Players", np.ndarray]:
        """Return the players of a table of these columns, and the number that each had before."""
        of_column, before = pd.factorize(self.of_column[columns])
        return Players(of_column, [self.names[k] for k in before]), before

    def renamed(self, old: Sequence[str], new: Sequence[str]) -> "Players":
        """Follow a change of the columns' names in the players that are named after them."""
        names = [
            _joined(new, columns) if name == _joined(old, columns) else name
            for name, columns in zip(self.names, self.members(), strict=True)
        ]
        return Players(self.of_column, names)

    def extended(self, names: Sequence[str]) -> "Players":
        """Return the players of a table with more columns on the right, each one alone."""
        added = len(self) + np.arange(len(names))
        return Players(np.r_[self.of_column, added], [*self.names, *names])


def find_players(feature_groups: Columns | Players | None, X: Table) -> Players:
    """Make a player of each group, and of each column of ``X`` that is in none.

    ``feature_groups`` is a dict from a name to columns, or a list of lists of columns. A column
    is given by its label, or else by its position.
    """
    if isinstance(feature_groups, Players):
        return feature_groups
    finder = ColumnFinder(X)
    labels, leader = list(finder.names), np.arange(X.shape[1])
    if feature_groups is None:
        return Players(leader, labels)
    holder: dict[int, str] = {}
    for name, columns in _named_groups(feature_groups, finder):
        for j in columns:
            if j in holder:
                raise ValueError(
                    f"Column {finder.names[j]!r} is listed twice in feature_groups: in "
                    f"{holder[j]!r} and in {name!r}. A column can belong to one group only."
                )
            holder[j] = name
        leader[columns], labels[min(columns)] = min(columns), name
    leaders, of_column = np.unique(leader, return_inverse=True)
    names = [labels[j] for j in leaders]
    counts = Counter(names)
    if repeated := [name for name in holder.values() if counts[name] > 1]:
        raise ValueError(
            f"feature_groups has a group named {repeated[0]!r}, which is also the name of another "
            "group or of a column outside it."
        )
    return Players(of_column, names)


def _named_groups(feature_groups: Columns, finder: ColumnFinder) -> list[tuple[str, list[int]]]:
    entries: list[tuple[str | None, Columns]]
    if isinstance(feature_groups, Mapping):
        entries = [(str(name), columns) for name, columns in feature_groups.items()]
    else:
        groups = list(feature_groups) if _is_collection(feature_groups) else None  # type: ignore[arg-type]
        if groups is None or (groups and not any(map(_is_collection, groups))):
            raise TypeError(
                "feature_groups must be a dict from a name to columns, or a list of lists of "
                f"columns; got {feature_groups!r}."
            )
        entries = [(None, columns) for columns in groups]
    named = []
    for number, (name, keys) in enumerate(entries):
        where = f"Group {number if name is None else name!r} of feature_groups"
        try:
            columns = finder.many(keys)
        except ValueError as error:
            raise ValueError(f"{where} lists an unknown column. {error}") from None
        if not columns:
            raise ValueError(f"{where} is empty.")
        named.append((_joined(finder.names, columns) if name is None else name, columns))
    return named


def _joined(names: Sequence[str], columns: Iterable[int]) -> str:
    return " + ".join(names[j] for j in sorted(columns))


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
