"""Decide whether two settings differ, from their scores on the same seeds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

MIN_SEEDS = 10
STANDARD_ERRORS = 2


@dataclass(frozen=True)
class PairedComparison:
    """The outcome of `compare_paired`.

    Attributes
    ----------
    difference : float
        Mean of first minus second.
    standard_error : float
        Standard error of that mean.
    n_seeds : int
        Number of pairs.
    verdict : {"confirmed", "not confirmed", "no verdict"}
        "not confirmed" does not mean that there is no difference.
    """

    difference: float
    standard_error: float
    n_seeds: int
    verdict: str


def compare_paired(first: ArrayLike, second: ArrayLike) -> PairedComparison:
    """Compare two settings by one score that each got on the same seeds.

    A difference is confirmed when its mean lies more than two standard errors from zero.
    Fewer than ten seeds give no verdict.

    Parameters
    ----------
    first, second : array-like of shape (n_seeds,)
        A score for each seed. Two Series are paired by their index, anything else by position.

    Returns
    -------
    PairedComparison
    """
    if isinstance(first, pd.Series) and isinstance(second, pd.Series):
        second = _in_order_of(first, second)
    a, b = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    if a.ndim != 1 or a.shape != b.shape or not a.size:
        raise ValueError(f"Give one score per seed on both sides, not {a.shape} and {b.shape}.")
    if not np.isfinite([a, b]).all():
        raise ValueError("The scores have missing or infinite values.")
    differences = pd.Series(a - b)
    mean, error = float(differences.mean()), float(differences.sem())
    rounding = 8 * np.finfo(float).eps * np.abs([a, b]).max()
    if len(a) < MIN_SEEDS:
        verdict = "no verdict"
    elif abs(mean) > max(STANDARD_ERRORS * error, rounding):
        verdict = "confirmed"
    else:
        verdict = "not confirmed"
    return PairedComparison(mean, error, len(a), verdict)


def _in_order_of(first: pd.Series, second: pd.Series) -> pd.Series:
    if first.index.equals(second.index):
        return second
    if set(first.index) != set(second.index) or not first.index.is_unique:
        raise ValueError(
            "The two Series are not indexed by the same seeds. "
            "Index both by seed, or pass arrays to pair the scores by position."
        )
    return second.loc[first.index]
