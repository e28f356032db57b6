"""The table of one unit: a subtree whose rows are told apart by one short code.

A row's code holds its fail set on the players above the unit, then one bit for each
distinct split inside it. Rows with one code have the same values, so each is worked out once.
A symmetric tree has few distinct splits and so is a single unit.
"""

import numpy as np

from sklshap._explain.jit import helper
from sklshap._explain.trees.kernels.layout import (
    MAX_KEY_BITS,
    LeafScratch,
    Nodes,
    PairScratch,
    UnitScratch,
)
from sklshap._explain.trees.kernels.leaf import add_leaf
from sklshap._explain.trees.kernels.pair_leaf import add_leaf_pairs


@helper
def position_of(item: int, items: np.ndarray, count: int) -> int:
    """Find ``item`` among the first ``count`` items, or put it after them."""
    items[count] = item
    position = 0
    while items[position] != item:
        position += 1
    return position


@helper
def _split_position(nodes: Nodes, node: int, splits: np.ndarray, count: int) -> int:
    for position in range(count):
        other = splits[position]
        if (
            nodes.high[other] == nodes.high[node]
            and nodes.column[other] == nodes.column[node]
            and nodes.low[other] == nodes.low[node]
            and nodes.category_set[other] == nodes.category_set[node]
        ):
            return position
    return count


@helper
def collect_splits(nodes: Nodes, top: int, limit: int, unit: UnitScratch) -> int:
    """List the distinct splits under ``top``. Returns -1 if they are more than ``limit``."""
    stack = unit.pending
    stack[0, 0] = top
    height, count = 1, 0
    while height:
        height -= 1
        node = stack[height, 0]
        if nodes.left[node] < 0:
            continue
        if _split_position(nodes, node, unit.splits, count) == count:
            unit.splits[count] = node
            count += 1
        if count > limit or height + 2 > len(stack):
            return -1
        stack[height, 0] = nodes.right[node]
        stack[height + 1, 0] = nodes.left[node]
        height += 2
    return count


@helper
def is_addressable(n_bits: int, n_rows: int) -> bool:
    """Tell whether a sweep over all codes of ``n_bits`` is cheap beside one over the rows."""
    return n_bits <= MAX_KEY_BITS and (1 << n_bits) <= 4 * n_rows


@helper
def find_distinct(
    codes: np.ndarray,
    n_bits: int,
    start: int,
    counted: bool,
    weights: np.ndarray,
    unit: UnitScratch,
) -> int:
    """Write the distinct codes from ``start`` on; return where they end.

    Fills ``unit.shares`` if ``counted``, and ``unit.entry`` if not. Rows count alike unless
    there are ``weights``.
    """
    buckets, distinct, shares, entry = unit.buckets, unit.codes, unit.shares, unit.entry
    share = 1.0 / len(codes)
    end = start
    if is_addressable(n_bits, len(codes)) and not len(weights):
        for code in range(1 << n_bits):
            buckets[code] = 0
        if counted:
            for row in range(len(codes)):
                buckets[codes[row]] += 1
        else:
            for row in range(len(codes)):
                buckets[codes[row]] = 1
        for code in range(1 << n_bits):
            # Written for every code and kept for those that occur, to avoid a branch.
            distinct[np.uint64(end)] = code
            shares[np.uint64(end)] = buckets[code] * share
            if not counted:
                entry[code] = end
            end += buckets[code] > 0
        return end

    n_bucket_bits = 1
    while (1 << n_bucket_bits) < 4 * len(codes):
        n_bucket_bits += 1
    for empty in range(1 << n_bucket_bits):
        buckets[empty] = -1
    for row in range(len(codes)):
        wide = np.int64(codes[row])
        # Fibonacci hashing. A collision only repeats a code, so none is resolved.
        bucket = np.uint64(wide * 0x61C8864680B583EB) >> np.uint64(64 - n_bucket_bits)
        distinct[np.uint64(end)] = wide
        shares[np.uint64(end)] = 0.0
        found = buckets[bucket]
        found = end if found < 0 else found
        found = found if distinct[np.uint64(found)] == wide else end
        buckets[bucket] = found
        shares[np.uint64(found)] += weights[row] if len(weights) else share
        if not counted:
            entry[row] = found
        end += found == end
    return end


@helper
def list_players(
    nodes: Nodes, path: np.ndarray, n_above: int, n_splits: int, unit: UnitScratch
) -> int:
    """List the players above the unit, then its own. Returns how many there are."""
    for place in range(n_above):
        unit.players[place] = path[place]
    count = n_above
    for split in unit.splits[:n_splits]:
        count += position_of(nodes.player[split], unit.players, count) == count
    return count


@helper
def is_zero(value: np.ndarray) -> bool:
    n_zeros = 0
    for part in value:
        n_zeros += part == 0.0
    return n_zeros == len(value)


@helper
def fill_table(
    nodes: Nodes,
    top: int,
    n_above: int,
    n_splits: int,
    n_places: int,
    span: int,
    n_explained: int,
    n_codes: int,
    n_expected: int,
    base: np.ndarray,
    unit: UnitScratch,
    leaf: LeafScratch,
    pairs: PairScratch | None,
) -> None:
    """Give each distinct explained code ``span`` values for each output: of players, or pairs."""
    for at in range(n_explained * nodes.value.shape[1] * span):
        unit.table[at] = 0.0
    codes, masks, stack = unit.codes, unit.masks, unit.pending
    for i in range(n_codes):
        masks[0, i] = codes[i] & ((1 << n_above) - 1)
    for place in range(n_above):
        leaf.places[place] = place

    stack[0, 0], stack[0, 1] = top, n_above
    height = 1
    while height:
        height -= 1
        node, n_players = stack[height, 0], stack[height, 1]
        here = masks[height]
        if nodes.left[node] < 0:
            value = nodes.value[node]
            if is_zero(value):  # As about half the leaves of a classifier's forest are.
                continue
            own, others = here[:n_explained], here[n_explained:n_codes]
            shares, table = unit.shares[n_explained:n_codes], unit.table
            if pairs is None:
                reached = add_leaf(
                    own, others, shares, n_players, value, table, span, n_expected, leaf
                )
                for output in range(len(value)):
                    base[output] += reached * value[output]
            else:
                add_leaf_pairs(own, others, shares, n_players, value, table, span, leaf, pairs)
            continue
        place = position_of(nodes.player[node], unit.players, n_places)
        bit = position_of(place, leaf.places, n_players)
        decision = n_above + _split_position(nodes, node, unit.splits, n_splits)
        following = masks[height + 1]
        for i in range(n_codes):
            goes_left = codes[i] >> decision & 1
            following[i] = here[i] | (goes_left ^ 1) << bit
            here[i] |= goes_left << bit
        stack[height, 0], stack[height + 1, 0] = nodes.right[node], nodes.left[node]
        stack[height, 1] = stack[height + 1, 1] = max(n_players, bit + 1)
        height += 2
