"""Turn evidence into verdicts at a false discovery rate."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from sklshap._inference.guard import guard_accuracy
from sklshap._inference.observations import Observations
from sklshap._inference.redundancy import find_echoes

INFORMATIVE, REDUNDANT, NO_EVIDENCE = "informative", "redundant", "no evidence"

# Benjamini-Hochberg errs at both ends: on pure noise it finds something in a share `fdr` of all
# runs, and among many strong columns it waves doubtful ones through. So nothing passes unless
# something would at this fraction of the rate, and no p-value passes that is above it.
_STRICT = 0.2
# The least that a column must add to its partners, as a z-score, to be more than their echo.
_MIN_ADDED = 2.5


@dataclass(frozen=True)
class Judgement:
    """What one false discovery rate makes of each column and probe.

    Attributes
    ----------
    verdicts : ndarray of str
    echoes : dict
        For the position of each redundant column, that of the column which it echoes.
    guarded : ndarray of bool
        The real columns that pass, and those that held-out accuracy needs besides.
    """

    verdicts: np.ndarray
    echoes: dict[int, int]
    guarded: np.ndarray


def judge(seen: Observations, evidence: np.ndarray, fdr: float) -> Judgement:
    """Give each column and probe its verdict."""
    n_real = seen.n_real
    pvalues = special.ndtr(-evidence)
    cutoff = min(_benjamini_hochberg(pvalues[:n_real], fdr), _STRICT * fdr)
    if _benjamini_hochberg(pvalues[:n_real], _STRICT * fdr) < 0:
        cutoff = -1.0
    passes = (pvalues <= cutoff) & (
        evidence > evidence[n_real:][[s is None for s in seen.sources]].max(initial=0)
    )
    threshold = max(_MIN_ADDED, -special.ndtri(cutoff)) if passes.any() else np.inf
    echoes = find_echoes(seen, evidence, passes, threshold)
    verdicts = np.where(passes, INFORMATIVE, NO_EVIDENCE).astype(object)
    verdicts[list(echoes)] = REDUNDANT
    return Judgement(verdicts, echoes, guard_accuracy(seen, evidence[:n_real], passes[:n_real]))


def _benjamini_hochberg(pvalues: np.ndarray, fdr: float) -> float:
    """Return the p-value up to which columns pass, or -1 if none does."""
    n_passing = (stats.false_discovery_control(pvalues) <= fdr).sum()
    return fdr * n_passing / len(pvalues) if n_passing else -1
