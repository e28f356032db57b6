"""Fill or cut a selection."""

import numpy as np


def limit_count(
    kept: np.ndarray,
    forced: np.ndarray,
    priority: np.ndarray,
    z: np.ndarray,
    sizes: np.ndarray,
    limits: tuple[int, int | None],
) -> np.ndarray:
    """Cut by the size of the effect, and fill by the evidence. ``forced`` players come first.

    The ``limits`` count columns, of which each player has ``sizes``. A group that does not fit
    is passed over.
    """
    kept, (least, most) = kept | forced, limits
    limited, count = np.zeros_like(kept), 0
    for k in np.lexsort((-z, -np.where(kept, priority, 0), ~kept, ~forced)).tolist():
        if not kept[k] and count >= least:
            break
        if most is None or count + sizes[k] <= most:
            limited[k], count = True, count + sizes[k]
    return limited
