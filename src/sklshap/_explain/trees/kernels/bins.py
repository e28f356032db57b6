"""Replace cells by their rank among a column's thresholds."""

import numpy as np

from sklshap._explain.jit import kernel

_ROWS_IN_CACHE = 1024


@kernel
def find_bins(cells: np.ndarray, edges: np.ndarray, starts: np.ndarray, bins: np.ndarray) -> None:
    """Write 0 for NaN, and otherwise 1 + the number of the column's edges below the cell.

    ``cells`` and ``bins`` are shaped ``(columns, rows)``. Each column's edges end with infinity.
    """
    for column in range(len(cells)):
        own = edges[starts[column] : starts[column + 1]]
        for first in range(0, cells.shape[1], _ROWS_IN_CACHE):
            values = cells[column, first : first + _ROWS_IN_CACHE]
            found = bins[column, first : first + _ROWS_IN_CACHE]
            for row in range(len(found)):
                found[row] = 0
            # A binary search, one step at a time for many rows, so that none waits or branches.
            remaining = len(own)
            while remaining > 1:
                half = remaining >> 1
                middles = own[half - 1 :]
                for row in range(len(found)):
                    found[row] += half * (middles[found[row]] < values[row])
                remaining -= half
            for row in range(len(found)):
                found[row] += values[row] == values[row]
