"""Fill or cut a selection."""

import numpy as np

from sklshap._inference.evidence import Evidence


def limit_count(
    kept: np.ndarray,
    forced: np.ndarray,
    evidence: Evidence,
    min_features: int,
    max_features: int | None,
) -> np.ndarray:
    """Cut by the size of the effect, and fill by the evidence. ``forced`` columns come first."""
    kept = kept | forced
    order = np.lexsort((-evidence.z, -np.where(kept, evidence.priority, 0), ~kept, ~forced))
    limited = np.zeros_like(kept)
    limited[order[: np.clip(kept.sum(), min_features, max_features)]] = True
    return limited
