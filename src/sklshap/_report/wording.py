"""Put names and numbers into sentences."""

from collections.abc import Sequence


def abridged(names: Sequence[str], at_most: int) -> list[str]:
    """Replace the end of a long list by its count."""
    if len(names) <= at_most + 1:
        return list(names)
    return [*names[:at_most], f"{len(names) - at_most:,} more"]


def listing(names: Sequence[str], at_most: int = 8) -> str:
    """Join names as "a, b and c", or as "a, b and 12 more"."""
    *others, last = abridged(names, at_most)
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score_text(score: float) -> str:
    return f"{score:z.3f}"
