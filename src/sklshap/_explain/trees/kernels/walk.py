"""Walk each tree once for all rows, keeping every row's fail set as a bit mask."""

import numpy as np

from sklshap._explain.jit import helper, kernel
from sklshap._explain.trees.kernels.lanes import padded
from sklshap._explain.trees.kernels.layout import (
    LeafScratch,
    Nodes,
    PairScratch,
    Queue,
    Rows,
    Stage,
    Totals,
    UnitScratch,
)
from sklshap._explain.trees.kernels.pair_leaf import list_pairs
from sklshap._explain.trees.kernels.totals import flush, queue_table, release_place, stage_table
from sklshap._explain.trees.kernels.unit import (
    collect_splits,
    fill_table,
    find_distinct,
    is_addressable,
    list_players,
    position_of,
)


@kernel
def measure_trees(
    nodes: Nodes,
    roots: np.ndarray,
    stack: np.ndarray,
    path: np.ndarray,
    shapes: np.ndarray,
    member: np.ndarray | None,
    meetings: np.ndarray,
) -> None:
    """Write each tree's depth and the most players on one of its paths.

    Given each player's line in ``meetings``, also count its splits below each other player.
    """
    for tree in range(len(roots)):
        stack[0, 0], stack[0, 1], stack[0, 2] = roots[tree], 0, 0
        height = 1
        while height:
            height -= 1
            node, depth, n_players = stack[height, 0], stack[height, 1], stack[height, 2]
            if nodes.left[node] < 0:
                shapes[tree, 0] = max(shapes[tree, 0], depth)
                shapes[tree, 1] = max(shapes[tree, 1], n_players)
                continue
            if member is not None:
                for above in path[:n_players]:
                    meetings[member[nodes.player[node]], member[above]] += 1
            n_players += position_of(nodes.player[node], path, n_players) == n_players
            stack[height, 0], stack[height + 1, 0] = nodes.right[node], nodes.left[node]
            stack[height, 1] = stack[height + 1, 1] = depth + 1
            stack[height, 2] = stack[height + 1, 2] = n_players
            height += 2


@helper
def _mark(
    nodes: Nodes, node: int, rows: Rows, if_left: int, if_right: int, before: np.ndarray,
    after: np.ndarray,
) -> None:  # fmt: skip
    """Copy ``before`` to ``after``, setting one bit or another by each row's direction."""
    bins = rows.bins[nodes.column[node]]
    as_bin, as_mask = bins.dtype.type, after.dtype.type
    left_bit, right_bit = as_mask(if_left), as_mask(if_right)
    if nodes.category_set[node] >= 0:
        goes_left = rows.category_left[rows.category_start[nodes.category_set[node]] :]
        for row in range(len(bins)):
            after[row] = before[row] | (left_bit if goes_left[bins[row]] else right_bit)
        return
    # The subtraction wraps a missing cell round to the top when it is to go right.
    low, span = as_bin(nodes.low[node]), as_bin(nodes.high[node] - nodes.low[node] + 1)
    for row in range(len(bins)):
        after[row] = before[row] | (left_bit if as_bin(bins[row] - low) < span else right_bit)


@kernel
def explain_trees(
    nodes: Nodes,
    roots: np.ndarray,
    first_slots: np.ndarray,
    rows: Rows,
    key_bits: int,
    masks: np.ndarray,
    stack: np.ndarray,
    path: np.ndarray,
    totals: Totals,
    bases: np.ndarray,
    leaf: LeafScratch,
    unit: UnitScratch,
    queue: Queue,
    stage: Stage,
    pairs: PairScratch | None,
) -> None:
    """Add the trees' values to ``totals``, and their background means to ``bases``.

    A subtree becomes a unit once its code fits in ``key_bits``, or it has a single split.
    With ``pairs``, the values are theirs and there are no means. Each case compiles on its own.
    """
    n_explained, width = rows.n_explained, nodes.value.shape[1]
    for tree in range(len(roots)):
        for row in range(masks.shape[1]):
            masks[0, row] = 0
        # Each pending node has its own row of masks; the last row in the stack is spare.
        for level in range(len(stack)):
            stack[level, 2] = level
        stack[0, 0], stack[0, 1] = roots[tree], 0
        height = 1
        while height:
            height -= 1
            node, n_above = stack[height, 0], stack[height, 1]
            own, spare, other = stack[height, 2], stack[height + 1, 2], stack[height + 2, 2]
            n_splits = collect_splits(nodes, node, max(key_bits - n_above, 1), unit)
            if n_splits < 0:
                place = position_of(nodes.player[node], path, n_above)
                _mark(nodes, node, rows, 1 << place, 0, masks[own], masks[spare])
                _mark(nodes, node, rows, 0, 1 << place, masks[own], masks[other])
                stack[height, 0], stack[height + 1, 0] = nodes.right[node], nodes.left[node]
                stack[height, 1] = stack[height + 1, 1] = max(n_above, place + 1)
                stack[height, 2], stack[height + 1, 2], stack[height + 2, 2] = spare, other, own
                height += 2
                continue

            for k in range(n_splits):
                _mark(nodes, unit.splits[k], rows, 1 << (n_above + k), 0, masks[own], masks[spare])
                own, spare = spare, own
            n_places = list_players(nodes, path, n_above, n_splits, unit)
            if pairs is None:
                owners = unit.players[:n_places]
            else:
                owners = pairs.ranks[: list_pairs(unit.players, n_places, pairs)]
                if not len(owners):
                    continue
            n_bits, codes = n_above + n_splits, masks[own]
            top, bottom, shares = codes[:n_explained], codes[n_explained:], rows.shares
            n_entries = find_distinct(top, n_bits, np.int64(0), np.bool_(0), shares[:0], unit)
            n_codes = find_distinct(bottom, n_bits, n_entries, np.bool_(1), shares, unit)
            fill_table(
                nodes, node, n_above, n_splits, n_places, padded(len(owners)), n_entries, n_codes,
                n_entries, bases[tree], unit, leaf, pairs,
            )  # fmt: skip
            addressed = is_addressable(n_bits, n_explained)
            n_keys, slot = 1 << n_bits if addressed else n_entries, first_slots[tree]
            codes = codes[:n_explained]
            if not queue_table(
                codes, addressed, n_keys, n_entries, owners, width, slot, totals, unit, queue
            ):
                stage_table(codes, addressed, owners, slot, totals, unit, stage)
    flush(totals, queue)
    for place in range(len(stage.slots)):
        release_place(place, n_explained, totals, stage)
