"""The rules by which the selector keeps columns."""

import numpy as np

from sklshap._inference.verdicts import INFORMATIVE, Judgement

RULES = ("evidence", "minimal", "probe_rank")


def apply_rule(
    rule: str, judgement: Judgement, importances: np.ndarray, noise_importances: np.ndarray
) -> np.ndarray:
    """Return the mask of the real columns that a rule keeps."""
    if rule == "probe_rank":
        return importances > noise_importances.max()
    if rule == "minimal":
        return judgement.verdicts[: len(importances)] == INFORMATIVE
    return judgement.guarded.copy()


def limit_count(
    kept: np.ndarray, evidence: np.ndarray, min_features: int, max_features: int | None
) -> np.ndarray:
    """Fill or cut a selection, in order of evidence."""
    count = np.clip(kept.sum(), min_features, max_features)
    limited = np.zeros_like(kept)
    limited[np.lexsort((-evidence, ~kept))[:count]] = True
    return limited
