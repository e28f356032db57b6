"""Replace cells by their rank among a column's thresholds."""

import numpy as np

from sklshap._explain.jit import kernel
from sklshap._explain.trees.kernels.lanes import LANES, count_below, load

EDGE_GROUP = LANES * LANES


@kernel
def find_bins(
    cells: np.ndarray, edges: np.ndarray, eighths: np.ndarray, starts: np.ndarray, bins: np.ndarray
) -> None:
    """Write 0 for NaN, and otherwise 1 + the number of the column's edges below the cell.

    ``cells`` and ``bins`` are shaped ``(columns, rows)``. Each column's edges are padded with
    infinity to a multiple of ``EDGE_GROUP``, and ``eighths`` holds every eighth edge.
    Counting eight at a time beats a binary search, whose branches cannot be predicted.
    """
    for column in range(len(cells)):
        first, last = starts[column], starts[column + 1]
        for row in range(cells.shape[1]):
            cell, below = cells[column, row], 0
            for at in range(first // LANES, last // LANES, LANES):
                below += LANES * count_below(load(eighths, at), cell)
            below += count_below(load(edges, first + below), cell)
            bins[column, row] = below + (cell == cell)
