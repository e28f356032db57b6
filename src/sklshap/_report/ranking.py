"""Tell whether a ranking holds when something else changes."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

CLEAR_FACTOR, CLEAR_STEP = 1.5, 0.15
"""Features of like or of small importance swap by chance. A swap is clear if their ratio changes
by the factor, and their difference by the step times the largest importance."""
MAX_MOVED, MAX_MOVED_OF_LEADING = 0.1, 1 / 3
"""Where importance is spread over many columns, the leading ones have no tenth of it to lose."""


@dataclass(frozen=True)
class Shift:
    """How one set of importances differs from a reference."""

    moved: float
    """The share of the total importance that enters or leaves the leading features."""
    swaps: list[tuple[str, str]]
    """Each is a feature, and the leading feature that it clearly overtakes."""
    limit: float = MAX_MOVED

    @property
    def holds(self) -> bool:
        return self.moved <= self.limit and not self.swaps

    def __str__(self) -> str:
        if self.swaps:
            return "{} overtakes {}".format(*self.swaps[0])
        return f"{self.moved:.0%} of the importance moves"


def shift(reference: pd.Series, other: pd.Series, leading: Sequence[str]) -> Shift:
    """Compare two sets of importances with the same index."""
    if reference.any() != other.any():
        return Shift(1.0, [])
    before, after = shares(reference), shares(other)
    gains, swaps = after - before, []
    for name in leading:
        overtakes = (
            (before < before[name])
            & (after > after[name])
            & (after * before[name] > CLEAR_FACTOR * before * after[name])
            & (gains - gains[name] > CLEAR_STEP * before.max())
        )
        if overtakes.any():
            swaps.append((after[overtakes].idxmax(), name))
    gains = gains[list(leading)]
    limit = min(MAX_MOVED, MAX_MOVED_OF_LEADING * before[list(leading)].sum())
    return Shift(float(gains.abs().sum() + abs(gains.sum())) / 2, swaps, limit)


def shares(importances: pd.Series) -> pd.Series:
    return importances / (importances.sum() or 1)
