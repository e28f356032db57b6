"""Greedily pick rows whose marginal distributions match the table's.

Most of the error from a small background comes from its marginals being off. Each pick
lowers the energy distance to the table, summed over columns, as far as it can. Numbers are
compared by rank; two different labels, or a missing and a present cell, are 1 apart.
"""

import numpy as np

from sklshap._explain.jit import kernel


def herd(cells: np.ndarray, is_label: np.ndarray, n_candidates: int, size: int) -> np.ndarray:
    """Pick ``size`` of the first ``n_candidates`` rows to resemble all of ``cells``."""
    columns = np.ascontiguousarray(cells.T, dtype=float)
    places = np.empty((len(columns), n_candidates), dtype=np.float32)
    typical = np.zeros(n_candidates, dtype=np.float32)
    order = np.argsort(columns, axis=1)
    _place(columns, order, np.asarray(is_label, dtype=bool), places, typical)
    picks = np.empty(size, dtype=np.int64)
    _pick(places, typical, np.zeros_like(typical), picks)
    return picks


@kernel
def _place(
    columns: np.ndarray,
    order: np.ndarray,
    is_label: np.ndarray,
    places: np.ndarray,
    typical: np.ndarray,
) -> None:
    """Place each candidate's cells on a line, and sum their mean distances to all rows."""
    n_rows = columns.shape[1]
    for j in range(len(columns)):
        cells, rows = columns[j], order[j]
        n_present = 0
        for cell in cells:
            n_present += cell == cell
        present, start = n_present / n_rows, 0
        while start < n_rows:
            end = start + 1 if start < n_present else n_rows
            while end < n_present and cells[rows[end]] == cells[rows[start]]:
                end += 1
            share, middle = (end - start) / n_rows, (start + end) / (2 * n_rows)
            if is_label[j] or start >= n_present:
                place, distance = start + 2.0, 1 - share
            else:
                spread = (middle**2 + (present - middle) ** 2) / 2 - share**2 / 4
                place, distance = middle, spread + 1 - present
            for row in rows[start:end]:
                if row < len(typical):
                    places[j, row] = place
                    typical[row] += distance
            start = end


@kernel
def _pick(places: np.ndarray, typical: np.ndarray, cost: np.ndarray, picks: np.ndarray) -> None:
    """Take the row that is near the table and far from those already taken."""
    for turn in range(len(picks)):
        best, lowest = 0, np.float32(np.inf)
        for row in range(len(cost)):
            cost[row] += typical[row]
            if cost[row] < lowest:
                best, lowest = row, cost[row]
        picks[turn] = best
        cost[best] = np.inf
        for j in range(len(places)):
            line = places[j]
            taken = line[best]
            for row in range(len(cost)):
                cost[row] -= min(abs(line[row] - taken), np.float32(1))
