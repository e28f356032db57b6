"""The margins at every step of many walks, from one descent of each tree.

A walk starts at its donor and takes over its own row's cells, each player at the step of its
*cut*. So the steps that reach a node are an interval, which a split narrows where the two rows
part. A leaf adds its value at its interval's start, and takes it away at the end.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from sklshap._explain.compiled.intervals import narrow
from sklshap._explain.jit import helper, kernel
from sklshap._explain.trees.kernels.lanes import WORD, lowest_bit, within
from sklshap._explain.trees.kernels.layout import Nodes, Rows

SPAN = 2 * WORD


class Scratch(NamedTuple):
    """For 64 walks and one tree. The children of each split that they reach get a *slot*."""

    cells: np.ndarray
    """For each column, the bins of the donors and then of the own rows."""
    cuts: np.ndarray
    """For each column, the step at which it changes from one to the other."""
    spans: np.ndarray
    """For each slot, the first steps and then the ends."""
    nodes: np.ndarray
    live: np.ndarray
    """For each slot, a bit for each walk that has steps there."""
    splits: np.ndarray
    """The slots of splits, and of leaves."""
    leaves: np.ndarray


def allocate(n_columns: int, n_nodes: int, bin_type: DTypeLike, step_type: DTypeLike) -> Scratch:
    """Size the scratch memory for trees of up to ``n_nodes``. The kernels check no bounds."""
    return Scratch(
        _aligned(n_columns * SPAN, bin_type),
        _aligned(n_columns * WORD, step_type),
        _aligned(n_nodes * SPAN, step_type),
        np.empty(n_nodes + 1, dtype=np.uint32),
        np.empty(n_nodes + 1, dtype=np.int64),
        *np.empty((2, n_nodes + 1), dtype=np.uint32),
    )


def _aligned(size: int, dtype: DTypeLike) -> np.ndarray:
    """Start on a cache line, since a vector that straddles two is slow to store and load again."""
    memory = np.empty(size + WORD, dtype=dtype)
    return memory[-memory.ctypes.data % 64 // memory.itemsize :][:size]


@kernel
def add_trees(
    nodes: Nodes,
    roots: np.ndarray,
    outputs: np.ndarray,
    rows: Rows,
    by_row: np.ndarray,
    owners: np.ndarray,
    own: np.ndarray,
    donor: np.ndarray,
    cuts: np.ndarray,
    scratch: Scratch,
    changes: np.ndarray,
) -> None:
    """Add to ``changes``, shaped ``(margins, walks, steps + 1)``, how each step moves the sum.

    ``by_row`` is the transpose of ``rows.bins``, and ``owners`` has its columns' players.
    """
    for start in range(0, len(own), WORD):
        count = min(WORD, len(own) - start)
        for lane in range(WORD):
            scratch.spans[lane] = 0
            scratch.spans[WORD + lane] = changes.shape[2] - 1 if lane < count else 0
        scratch.live[0] = -1 if count == WORD else (1 << count) - 1
        for lane in range(count):
            walk = start + lane
            for column in range(len(owners)):
                scratch.cells[column * SPAN + lane] = by_row[donor[walk], column]
                scratch.cells[column * SPAN + WORD + lane] = by_row[own[walk], column]
                scratch.cuts[column * WORD + lane] = cuts[walk, np.uint64(owners[column])]
        for tree in range(len(roots)):
            for leaf in range(_descend(nodes, roots[tree], rows, scratch)):
                _add_leaf(nodes.value, outputs[tree], scratch, scratch.leaves[leaf], start, changes)


@helper
def _descend(nodes: Nodes, root: int, rows: Rows, scratch: Scratch) -> int:
    """Fill the slots breadth first, and return the number of leaves that are reached.

    Every child is written to both lists and counted in one at most. That takes no branch, which
    the processor could not predict. It is counted if its parent is reached, which is known by then.
    """
    scratch.nodes[0], scratch.splits[0], scratch.leaves[0] = root, 0, 0
    n_splits = np.int64(nodes.left[root] >= 0)
    n_leaves, n_slots, n_done = 1 - n_splits, 1, 0
    while n_done < n_splits:
        slot = scratch.splits[np.uint64(n_done)]
        node, n_done = scratch.nodes[slot], n_done + 1
        before, after = _go_left(nodes, node, rows, scratch.cells, scratch.live[slot])
        is_reached = np.int64(scratch.live[slot] != 0)
        for side in range(2):
            child = np.uint32(nodes.right[node] if side else nodes.left[node])
            live = narrow(
                scratch.spans, slot * SPAN, n_slots * SPAN, scratch.cuts,
                nodes.column[node] * WORD, before ^ -side, after ^ -side,
            )  # fmt: skip
            scratch.nodes[np.uint64(n_slots)], scratch.live[np.uint64(n_slots)] = child, live
            scratch.splits[np.uint64(n_splits)] = scratch.leaves[np.uint64(n_leaves)] = n_slots
            is_split = np.int64(nodes.left[child] >= 0)
            n_splits += is_reached & is_split
            n_leaves += is_reached & ~is_split
            n_slots += 1
    return n_leaves  # type: ignore[return-value]


@helper
def _go_left(nodes: Nodes, node: int, rows: Rows, cells: np.ndarray, live: int) -> tuple[int, int]:
    """Flag the walks whose donor goes left, and those whose own row does."""
    at = nodes.column[node] * SPAN
    if nodes.category_set[node] < 0:
        low, high = nodes.low[node], nodes.high[node]
        return within(cells, at, low, high), within(cells, at + WORD, low, high)
    table, before, after = rows.category_start[nodes.category_set[node]], 0, 0
    while live:
        lane = lowest_bit(live)
        before |= (
            np.int64(rows.category_left[np.uint64(table + cells[np.uint64(at + lane)])]) << lane
        )
        after |= (
            np.int64(rows.category_left[np.uint64(table + cells[np.uint64(at + WORD + lane)])])
            << lane
        )
        live &= live - 1
    return before, after


@helper
def _add_leaf(
    values: np.ndarray, output: int, scratch: Scratch, slot: int, start: int, changes: np.ndarray
) -> None:
    spans, at = scratch.spans, np.int64(slot) * SPAN
    for k in range(values.shape[1]):
        value, lanes = values[scratch.nodes[slot], k], scratch.live[slot]
        margin = np.uint64(output + k)
        while lanes and value:
            lane = lowest_bit(lanes)  # Unsigned positions spare the test for negative ones.
            walk = np.uint64(start + lane)
            changes[margin, walk, spans[np.uint64(at + lane)]] += value
            changes[margin, walk, spans[np.uint64(at + WORD + lane)]] -= value
            lanes &= lanes - 1


@kernel
def shuffle(uniform: np.ndarray, cuts: np.ndarray) -> None:
    """Deal the steps from 1 on to the players, into ``cuts`` of shape ``(draws, walks, players)``.

    A draw's walks are evenly spaced rotations of one order, each followed by its reverse.
    """
    n_draws, n_walks, n_players = cuts.shape
    for draw in range(n_draws):
        order = cuts[draw, 0]
        for player in range(n_players):
            other = np.uint64(uniform[draw, player] * (player + 1))
            order[player] = order[other]
            order[other] = player + 1
        for walk in range(0, n_walks, 2):
            shift = walk * n_players // n_walks
            for player in range(n_players):
                cut = order[player] + shift
                cut -= n_players if cut > n_players else 0
                cuts[draw, walk, player], cuts[draw, walk + 1, player] = cut, n_players + 1 - cut


@kernel
def accumulate(changes: np.ndarray, intercepts: np.ndarray, margins: np.ndarray) -> None:
    """Turn changes into the ``margins`` at each step."""
    for k in range(len(margins)):
        for walk in range(margins.shape[1]):
            total = intercepts[k]
            for step in range(margins.shape[2]):
                total += changes[k, walk, step]
                margins[k, walk, step] = total


@kernel
def mean_gains(worth: np.ndarray, cuts: np.ndarray, players: np.ndarray, out: np.ndarray) -> None:
    """Average each player's gains in a draw. ``worth`` is ``(outputs, draws, walks, steps)``."""
    n_draws, n_walks, n_players = cuts.shape
    for k in range(len(worth)):
        for draw in range(n_draws):
            for walk in range(0, n_walks, 2):
                ahead, back = worth[k, draw, walk], worth[k, draw, walk + 1]
                for j in range(n_players):
                    one, other = cuts[draw, walk, j], cuts[draw, walk + 1, j]
                    gain = ahead[one] - ahead[np.uint64(one - 1)]
                    gain += back[other] - back[np.uint64(other - 1)]
                    out[draw, np.uint64(players[j]), k] += gain / n_walks
