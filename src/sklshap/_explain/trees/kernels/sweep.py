"""Predict every row with some of its cells taken from each of a list of points."""

import numpy as np

from sklshap._explain.jit import helper, kernel
from sklshap._explain.trees.kernels.layout import Nodes, Rows
from sklshap._explain.trees.kernels.rowwise import child


@kernel
def sweep(
    nodes: Nodes,
    roots: np.ndarray,
    outputs: np.ndarray,
    rows: Rows,
    is_swept: np.ndarray,
    is_walked: np.ndarray,
    order: np.ndarray,
    stack: np.ndarray,
    edges: np.ndarray,
    jumps: np.ndarray,
) -> None:
    """Write the sum of the trees to ``jumps[point, output, row]``, by adding up its changes.

    Point 0 leaves the rows as they are, and the others are the background of ``rows``. A split on
    a swept column divides the points and any other divides the rows, so one walk serves them all.
    The rows at a node are a stretch of ``order``. Its points are runs, whose starts and ends
    follow their count in a line of ``edges``. A subtree that all points reach together is left
    out unless it ``is_walked``.
    """
    n_rows, spare = rows.n_explained, len(edges) - 1
    for tree in range(len(roots)):
        for row in range(n_rows * is_walked[roots[tree]]):
            order[row] = row
        edges[0, 0], edges[0, 1], edges[0, 2] = 2, 0, len(jumps)
        stack[0, 0], stack[0, 1], stack[0, 2] = roots[tree], 0, n_rows
        height = 1
        while height:
            height -= 1
            node, start, end = stack[height, 0], stack[height, 1], stack[height, 2]
            here = edges[height]
            is_whole = here[0] == 2 and here[2] - here[1] == len(jumps)
            if start == end or not here[0] or (is_whole and not is_walked[node]):
                continue
            if nodes.left[node] < 0:
                _add_leaf(nodes.value[node], outputs[tree], order[start:end], here, jumps)
                continue
            divides_points = is_swept[nodes.column[node]] and here[2] > 1
            if divides_points and here[1] == 0:  # Point 0 goes on by itself.
                here[1], stack[height + 1, 0] = 1, node
                edges[height + 1, 0], edges[height + 1, 1], edges[height + 1, 2] = 2, 0, 1
                stack[height + 1, 1], stack[height + 1, 2] = start, end
                height += 2
                continue
            if divides_points:
                _copy(here, edges[spare])
                _keep_points(nodes, node, nodes.left[node], rows, edges[spare], edges[height + 1])
                _keep_points(nodes, node, nodes.right[node], rows, edges[spare], here)
                stack[height + 1, 2] = end
            else:
                _copy(here, edges[height + 1])
                middle = start + _divide(nodes, node, rows, order[start:end], order[n_rows:])
                stack[height, 1] = stack[height + 1, 2] = middle
            stack[height, 0], stack[height + 1, 0] = nodes.right[node], nodes.left[node]
            stack[height + 1, 1] = start
            height += 2
    for point in range(1, len(jumps)):
        for output in range(jumps.shape[1]):
            for row in range(n_rows):
                jumps[point, output, row] += jumps[point - 1, output, row]


@helper
def _copy(edges: np.ndarray, target: np.ndarray) -> None:
    for k in range(edges[0] + 1):
        target[k] = edges[k]


@helper
def _add_leaf(
    value: np.ndarray, first_output: int, order: np.ndarray, edges: np.ndarray, jumps: np.ndarray
) -> None:
    for k in range(1, edges[0] + 1):
        if edges[k] == len(jumps):  # The end of the last point.
            break
        for output in range(len(value)):
            line = jumps[edges[k], first_output + output]
            jump = value[output] if k & 1 else -value[output]
            for row in order:
                line[row] += jump


@helper
def _keep_points(
    nodes: Nodes, node: int, side: int, rows: Rows, edges: np.ndarray, kept: np.ndarray
) -> None:
    count = 0
    for k in range(1, edges[0], 2):
        for point in range(edges[k], edges[k + 1] + 1):
            is_in = point < edges[k + 1]
            is_in = is_in and child(nodes, node, rows, rows.n_explained + point - 1) == side
            if is_in != count & 1:
                count += 1
                kept[count] = point
    kept[0] = count


@helper
def _divide(nodes: Nodes, node: int, rows: Rows, order: np.ndarray, others: np.ndarray) -> int:
    """Put first the rows that go left, without a branch on each, and return their number."""
    bins, n_left = rows.bins[nodes.column[node]], np.uint64(0)
    low, span = nodes.low[node], np.uint64(nodes.high[node] - nodes.low[node] + 1)
    is_set = nodes.category_set[node] >= 0
    start = rows.category_start[nodes.category_set[node]] if is_set else 0
    for k in range(len(order)):
        row = order[k]
        order[n_left] = others[np.uint64(k) - n_left] = row
        if is_set:
            n_left += np.uint64(rows.category_left[start + bins[row]])
        else:
            n_left += np.uint64(np.uint64(np.int64(bins[row]) - low) < span)
    right = order[np.int64(n_left) :]
    for k in range(len(right)):
        right[k] = others[k]
    return len(order) - len(right)
