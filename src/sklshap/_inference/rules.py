"""Fill or cut a selection."""

import numpy as np


def limit_count(
    kept: np.ndarray,
    forced: np.ndarray,
    priority: np.ndarray,
    z: np.ndarray,
    min_features: int,
    max_features: int | None,
) -> np.ndarray:
    """Cut by the size of the effect, and fill by the evidence. ``forced`` columns come first."""
    kept = kept | forced
    order = np.lexsort((-z, -np.where(kept, priority, 0), ~kept, ~forced))
    limited = np.zeros_like(kept)
    limited[order[: np.clip(kept.sum(), min_features, max_features)]] = True
    return limited
