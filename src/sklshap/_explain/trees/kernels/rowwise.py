"""Follow single rows down a tree: to predict, and to explain paths too long for a mask."""

import numpy as np

from sklshap._explain.jit import helper, kernel
from sklshap._explain.trees.kernels.layout import Nodes, PairScratch, Rows, Totals

_UNDECIDED, _EXPLAINED, _BACKGROUND = 0, 1, 2


@helper
def child(nodes: Nodes, node: int, rows: Rows, row: int) -> int:
    """Return the node that a row goes to next."""
    cell = rows.bins[nodes.column[node], row]
    if nodes.category_set[node] >= 0:
        goes_left = rows.category_left[rows.category_start[nodes.category_set[node]] + cell]
    else:
        goes_left = nodes.low[node] <= cell <= nodes.high[node]
    return nodes.left[node] if goes_left else nodes.right[node]


@kernel
def predict(
    nodes: Nodes, roots: np.ndarray, outputs: np.ndarray, rows: Rows, out: np.ndarray
) -> None:
    """Add each row's leaves to ``out``."""
    for tree in range(len(roots)):
        for row in range(len(out)):
            node = roots[tree]
            while nodes.left[node] >= 0:
                node = child(nodes, node, rows, row)
            for k in range(nodes.value.shape[1]):
                out[row, outputs[tree] + k] += nodes.value[node, k]


@helper
def _add(
    nodes: Nodes, leaf: int, share: float, first_slot: int, owner: int, row: int, totals: Totals
) -> None:
    width = nodes.value.shape[1]
    for k in range(width):
        slot = first_slot + owner * width + k
        totals.sums[totals.starts[slot] + row * totals.steps[slot]] += share * nodes.value[leaf, k]


@kernel
def explain_pairs(
    nodes: Nodes,
    root: int,
    first_slot: int,
    rows: Rows,
    explained: int,
    stack: np.ndarray,
    path: np.ndarray,
    sides: np.ndarray,
    weights: np.ndarray,
    totals: Totals,
    pairs: PairScratch | None,
) -> None:
    """Add one tree's values for one row, pairing it with each background row in turn.

    Where the two part ways on a new player, both branches are followed: one with the
    player's cell from the explained row, one with the background's. With ``pairs``, the values
    are theirs.
    """
    n_rows = rows.bins.shape[1]
    weights[0] = 1.0 / (n_rows - rows.n_explained)
    for donor in range(rows.n_explained, n_rows):
        if len(rows.shares):
            weights[0] = rows.shares[donor - rows.n_explained]
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = root, 0, _UNDECIDED, 0
        height, length = 1, 0
        while height:
            height -= 1
            node, n_decided, side = stack[height, 0], stack[height, 1], stack[height, 2]
            n_own = stack[height, 3]
            for k in range(n_decided, length):
                sides[path[k]] = _UNDECIDED
            length = n_decided
            if length:
                sides[path[length - 1]] = side
                same_side = n_own if side == _EXPLAINED else length - n_own
                weights[length] = weights[length - 1] * same_side / length
            while nodes.left[node] >= 0:
                own, other = child(nodes, node, rows, explained), child(nodes, node, rows, donor)
                side = sides[nodes.player[node]]
                if own != other and side == _UNDECIDED:
                    break
                node = other if side == _BACKGROUND else own
            if nodes.left[node] >= 0:
                path[length] = nodes.player[node]
                stack[height, 0], stack[height + 1, 0] = own, other
                stack[height, 1] = stack[height + 1, 1] = length + 1
                stack[height, 2], stack[height + 1, 2] = _EXPLAINED, _BACKGROUND
                stack[height, 3], stack[height + 1, 3] = n_own + 1, n_own
                height += 2
                continue
            for place in range(length):
                player = path[place]
                count = n_own if sides[player] == _EXPLAINED else n_own - length
                share = weights[length] / count
                if pairs is None:
                    _add(nodes, node, share, first_slot, player, explained, totals)
                else:
                    for partner in path[:place]:
                        rank = pairs.rank[pairs.member[player], pairs.member[partner]]
                        rest = n_own if sides[partner] == _EXPLAINED else n_own - length
                        rest -= np.sign(rest) * (sides[partner] == sides[player])
                        if rank >= 0:
                            half = share * length / (2 * rest)
                            _add(nodes, node, half, first_slot, rank, explained, totals)
        for k in range(length):
            sides[path[k]] = _UNDECIDED
