"""Put names and numbers into sentences."""

from collections.abc import Sequence


def listing(names: Sequence[str], at_most: int = 8) -> str:
    """Join names as "a, b and c", or as "a, b and 12 more"."""
    shown = list(names)
    if len(shown) > at_most + 1:
        shown = [*shown[:at_most], f"{len(shown) - at_most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]])) if shown else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score_text(score: float) -> str:
    return f"{score:z.3f}"
