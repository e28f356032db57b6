"""Walk a deep tree with only the rows that still have a partner in the background.

Two rows are *partners* at a node while their fail sets are disjoint. Far down a tree few are,
and few rows share a fail set, so it pays to drop the others and not to look for equal sets.
"""

import numpy as np

from sklshap._explain.jit import helper, kernel
from sklshap._explain.trees.kernels.lanes import (
    LANES,
    WORD,
    add,
    count_bits,
    load,
    lowest_bit,
    multiply,
    spread,
    store,
    within,
)
from sklshap._explain.trees.kernels.layout import (
    DONOR_WORDS,
    Nodes,
    PartnerScratch,
    Rows,
    Totals,
)
from sklshap._explain.trees.kernels.unit import is_zero, position_of

_NODE, _VISITS, _N_ABOVE, _PLACE, _FIRST, _END, _FREE, _RIGHT_END = range(8)
_ABOVE, _LEFT, _RIGHT = range(3)
_AT_ONCE = 3
"""Partners are taken a few at a time, since a branch for each costs more than a spare one."""


@kernel
def explain_tree(
    nodes: Nodes,
    root: int,
    first_slot: int,
    rows: Rows,
    first_row: int,
    scratch: PartnerScratch,
    totals: Totals,
) -> None:
    """Add one tree's values for as many rows as the scratch holds, from ``first_row`` on.

    The ``rows`` have their shares spelled out, and spare bins for a whole turn of donors.
    """
    n_rows = min(len(scratch.sums), rows.n_explained - first_row)
    for first in range(0, len(rows.shares), DONOR_WORDS * WORD):
        end = 0
        for word in range(DONOR_WORDS):
            count = min(WORD, len(rows.shares) - first - word * WORD)
            for k in range(count):
                scratch.shares[word, k] = rows.shares[first + word * WORD + k]
            for row in range(n_rows * (count > 0)):
                scratch.keys[end], scratch.fails[end] = row * DONOR_WORDS + word, 0
                scratch.partners[end] = -1 if count == WORD else (1 << count) - 1
                end += 1
        _enter(scratch.frames[0], root, 0, 0, end, end)
        _walk(nodes, first_slot, rows, first_row, rows.n_explained + first, scratch, totals)


@helper
def _enter(frame: np.ndarray, node: int, n_above: int, first: int, end: int, free: int) -> None:
    frame[_NODE], frame[_VISITS], frame[_N_ABOVE] = node, 0, n_above
    frame[_FIRST], frame[_END], frame[_FREE] = first, end, free


@helper
def _walk(
    nodes: Nodes, first_slot: int, rows: Rows, first_row: int, first_donor: int,
    scratch: PartnerScratch, totals: Totals,
) -> None:  # fmt: skip
    """A split is visited three times: before each of its children, and after both."""
    depth = 0
    while depth >= 0:
        frame, passed = scratch.frames[depth], scratch.by_side[depth]
        node, n_above, first, end = frame[_NODE], frame[_N_ABOVE], frame[_FIRST], frame[_END]
        if nodes.left[node] < 0 or first == end:
            _add_leaf(nodes.value[node], n_above, first, end, scratch)
            depth -= 1
            continue
        visits, right, left = frame[_VISITS], frame[_FREE], frame[_FREE] + end - first
        frame[_VISITS] = visits + 1
        if visits == 0:
            frame[_PLACE] = place = position_of(nodes.player[node], scratch.path, n_above)
            for word in range(DONOR_WORDS):
                above = scratch.passed[place, word] if place < n_above else -1
                go_left = _go_left(nodes, node, rows, first_donor + word * WORD)
                passed[_ABOVE, word], passed[_LEFT, word] = above, above & go_left
                passed[_RIGHT, word] = above & ~go_left
            last = _divide(nodes, rows, first_row, frame, passed, scratch)
            child, side, start, free = nodes.left[node], _LEFT, left, last
        elif visits == 1:
            place, last = frame[_PLACE], frame[_RIGHT_END]
            child, side, start, free = nodes.right[node], _RIGHT, right, last
        else:
            _set_passed(frame[_PLACE], passed[_ABOVE], scratch)
            if frame[_PLACE] == n_above:
                slot = first_slot + nodes.player[node] * nodes.value.shape[1]
                _release(n_above, slot, first_row, scratch.keys[first:end], scratch, totals)
            depth -= 1
            continue
        _set_passed(place, passed[side], scratch)
        depth += 1
        _enter(scratch.frames[depth], child, max(n_above, place + 1), start, last, free)


@helper
def _go_left(nodes: Nodes, node: int, rows: Rows, first: int) -> int:
    """Return a bit for each of 64 rows."""
    bins, flags = rows.bins[nodes.column[node]], np.int64(0)
    if nodes.category_set[node] < 0:
        return within(bins, first, nodes.low[node], nodes.high[node])
    goes_left = rows.category_left[rows.category_start[nodes.category_set[node]] :]
    for k in range(WORD):
        flags |= np.int64(goes_left[bins[first + k]]) << k
    return flags  # type: ignore[return-value]


@helper
def _set_passed(place: int, passed: np.ndarray, scratch: PartnerScratch) -> None:
    for word in range(DONOR_WORDS):
        scratch.passed[place, word] = bits = passed[word]
        fails = scratch.donor_fails[word]
        for k in range(WORD):
            fails[k] = fails[k] & ~(1 << place) | (~bits >> k & 1) << place


@helper
def _divide(
    nodes: Nodes, rows: Rows, first_row: int, frame: np.ndarray, passed: np.ndarray,
    scratch: PartnerScratch,
) -> int:  # fmt: skip
    """List the entries that keep a partner on the right, then on the left; return the last end."""
    node, place, first, end = frame[_NODE], frame[_PLACE], frame[_FIRST], frame[_END]
    bins, right, left = rows.bins[nodes.column[node], first_row:], frame[_FREE], frame[_FREE]
    low, span = nodes.low[node], np.uint64(nodes.high[node] - nodes.low[node] + 1)
    is_set, left = nodes.category_set[node] >= 0, left + end - first
    start = rows.category_start[nodes.category_set[node]] if is_set else 0
    for entry in range(np.uint64(first), np.uint64(end)):
        key, fails, partners = scratch.keys[entry], scratch.fails[entry], scratch.partners[entry]
        cell, word = bins[key // np.uint32(DONOR_WORDS)], key % np.uint32(DONOR_WORDS)
        if is_set:
            goes_left = np.int64(rows.category_left[np.uint64(start + cell)])
        else:
            goes_left = np.int64(np.uint64(np.int64(cell) - low) < span)
        own = fails | goes_left << place
        right = _append(right, key, own, partners, passed[_RIGHT, word], place, scratch)
        own = fails | (goes_left ^ 1) << place
        left = _append(left, key, own, partners, passed[_LEFT, word], place, scratch)
    frame[_RIGHT_END] = right
    return left


@helper
def _append(
    end: int, key: int, fails: int, partners: int, passed: int, place: int, scratch: PartnerScratch
) -> int:
    """Write an entry, and count it if it has a partner. That takes no branch."""
    at, partners = np.uint64(end), partners & (passed | (fails >> place & 1) - 1)
    scratch.keys[at], scratch.fails[at], scratch.partners[at] = key, fails, partners
    return end + (partners != 0)


@helper
def _add_leaf(
    value: np.ndarray, n_players: int, first: int, end: int, scratch: PartnerScratch
) -> None:
    """Add each entry's values, on sixteen places at a time."""
    span, sums, weights = scratch.sums.shape[2], scratch.sums, scratch.weights
    for at in range(0, n_players * (not is_zero(value)), 2 * LANES):
        for entry in range(np.uint64(first), np.uint64(end)):
            key, losing = scratch.keys[entry], scratch.fails[entry]
            row, word = key // np.uint32(DONOR_WORDS), key % np.uint32(DONOR_WORDS)
            partners, a = scratch.partners[entry], count_bits(losing)
            loss, low, high = 0.0, spread(0, 0.0), spread(0, 0.0)
            while partners:
                for _ in range(_AT_ONCE):  # Past the last partner comes a donor with no share.
                    donor, partners = np.uint64(lowest_bit(partners)), partners & (partners - 1)
                    gaining, share = scratch.donor_fails[word, donor], scratch.shares[word, donor]
                    gain = share * weights[np.uint64(count_bits(gaining) * WORD + a)]
                    loss -= share * weights[np.uint64(a * WORD + count_bits(gaining))]
                    low = add(low, spread(gaining >> at, gain))
                    high = add(high, spread(gaining >> at >> LANES, gain))
            low = add(low, spread(losing >> at, loss))
            high = add(high, spread(losing >> at >> LANES, loss))
            for output in range(len(value)):
                start, size = (row * len(value) + output) * span + at, spread(-1, value[output])
                store(sums, start, add(load(sums, start), multiply(low, size)))
                store(sums, start + LANES, add(load(sums, start + LANES), multiply(high, size)))


@helper
def _release(
    place: int, slot: int, first_row: int, keys: np.ndarray, scratch: PartnerScratch, totals: Totals
) -> None:
    """Move the sums at a place to the totals, before another player takes it."""
    for output in range(scratch.sums.shape[1]):
        step = totals.steps[slot + output]
        target = totals.sums[totals.starts[slot + output] + first_row * step :]
        for key in keys:
            row = key // np.uint32(DONOR_WORDS)
            target[np.uint64(row * step)] += scratch.sums[row, output, np.uint64(place)]
            scratch.sums[row, output, np.uint64(place)] = 0.0
