"""Replace cells by their rank among a column's thresholds."""

import numpy as np

from sklshap._explain.jit import kernel

_ROWS_IN_CACHE = 256


@kernel
def find_bins(cells: np.ndarray, edges: np.ndarray, starts: np.ndarray, bins: np.ndarray) -> None:
    """Write 0 for NaN, and otherwise 1 + the number of the column's edges below the cell.

    Each column's edges end with infinity.
    """
    for first in range(0, len(cells), _ROWS_IN_CACHE):
        for column in range(cells.shape[1]):
            own = edges[starts[column] : starts[column + 1]]
            values = cells[first : first + _ROWS_IN_CACHE, column]
            found = bins[column, first : first + _ROWS_IN_CACHE]
            for row in range(len(found)):
                found[row] = 0
            # A binary search, one step at a time for many rows, so that none waits or branches.
            remaining = len(own)
            while remaining > 1:
                half = remaining >> 1
                for row in range(len(found)):
                    found[row] += half * (own[np.uint64(found[row] + half - 1)] < values[row])
                remaining -= half
            for row in range(len(found)):
                found[row] += values[row] == values[row]
