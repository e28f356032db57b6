"""Put names and numbers into sentences."""

from collections.abc import Sequence

import pandas as pd


def abridged(names: Sequence[str], at_most: int) -> list[str]:
    """Replace the end of a long list by its count."""
    if len(names) <= at_most + 1:
        return list(names)
    return [*names[:at_most], f"{len(names) - at_most:,} more"]


def listing(names: Sequence[str], at_most: int = 8) -> str:
    """Join names as "a, b and c", or as "a, b and 12 more"."""
    *others, last = abridged(names, at_most)
    return f"{', '.join(others)} and {last}" if others else last


def group_titles(groups: pd.Series) -> dict[str, str]:
    """Spell out each group as "a + b", given the group of each feature."""
    members: dict[str, list[str]] = {}
    for name, group in groups.dropna().items():
        members.setdefault(group, []).append(name)
    return {group: " + ".join(abridged(names, 3)) for group, names in members.items()}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score_text(score: float) -> str:
    return f"{score:z.3f}"


def figure_text(value: float) -> str:
    """Give about three digits of a number in the model's or a column's units, of any scale."""
    return f"{value:z,.0f}" if value == 0 or 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"


def span_text(low: float, high: float, joint: str = " to ") -> str:
    """Give an interval of ranks."""
    return joint.join(dict.fromkeys(f"{end:,.0f}" for end in (low, high)))
