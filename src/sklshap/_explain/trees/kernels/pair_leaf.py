"""The interaction values of one leaf, with fail sets ``A`` and ``B`` as in `leaf`.

With ``a = |A|`` and ``b = |B|``, the Shapley interaction index of two players is ``w(b - 1, a)``
if both are in ``B``, ``w(b + 1, a - 2)`` if both are in ``A``, and ``-w(b, a - 1)`` across. All
three are second differences of one sum, which `POTENTIALS` weighs.
"""

import numpy as np

from sklshap._explain.jit import helper
from sklshap._explain.trees.kernels.lanes import (
    LANES,
    WORD,
    add,
    count_bits,
    disjoint,
    load,
    lowest_bit,
    multiply,
    padded,
    spread,
    store,
)
from sklshap._explain.trees.kernels.layout import LeafScratch, PairScratch
from sklshap._explain.trees.kernels.leaf import subset_sum, subsets_are_cheaper, sum_subsets


@helper
def list_pairs(players: np.ndarray, n_places: int, pairs: PairScratch) -> int:
    """Give each wanted pair of a unit's players a place in its table. Returns their number."""
    count = 0
    for high in range(n_places):
        ranks = pairs.rank[pairs.member[players[high]]]
        for low in range(high):
            pairs.ranks[count] = rank = ranks[pairs.member[players[low]]]
            pairs.place[high, low] = pairs.place[low, high] = count if rank >= 0 else -1
            count += rank >= 0
    return count


@helper
def add_leaf_pairs(
    explained: np.ndarray,
    background: np.ndarray,
    shares: np.ndarray,
    n_players: int,
    value: np.ndarray,
    table: np.ndarray,
    span: int,
    leaf: LeafScratch,
    pairs: PairScratch,
) -> None:
    """Add half of each pair's index to ``table``, which is laid out as for `add_leaf`."""
    count = 0
    for high in range(n_players):
        for low in range(high):
            place = pairs.place[leaf.places[high], leaf.places[low]]
            pairs.on_path[count, 0], pairs.on_path[count, 1] = high, low
            pairs.on_path[count, 2] = place
            count += place >= 0
    if not count:
        return
    on_path = pairs.on_path[:count]
    # A partner costs about twice as much here as for single players.
    if subsets_are_cheaper(len(explained), 2 * len(background), n_players):
        sum_subsets(background, shares, n_players, pairs.potentials, n_players + 1, leaf)
        _add_from_subsets(explained, n_players, on_path, value, table, span, leaf)
    else:
        _add_from_partners(
            explained, background, shares, n_players, on_path, value, table, span, leaf, pairs
        )


@helper
def _potential(fails: int, removed: int, n_players: int, leaf: LeafScratch) -> float:
    """Sum over the background that is disjoint from ``fails``, in a game without ``removed``."""
    allowed = ~(fails | removed) & ((1 << n_players) - 1)
    return subset_sum(allowed, count_bits(fails & ~removed), n_players, leaf)


@helper
def _add_from_subsets(
    explained: np.ndarray,
    n_players: int,
    on_path: np.ndarray,
    value: np.ndarray,
    table: np.ndarray,
    span: int,
    leaf: LeafScratch,
) -> None:
    halves, width = leaf.gains, len(value)
    for i in range(len(explained)):
        whole = _potential(explained[i], 0, n_players, leaf) / 2
        for player in range(n_players):
            without = _potential(explained[i], 1 << player, n_players, leaf)
            halves[np.uint64(i * n_players + player)] = whole - without
    for k in range(len(on_path)):
        high, low, place = on_path[k, 0], on_path[k, 1], on_path[k, 2]
        for output in range(width):
            half = value[output] / 2
            for i in range(len(explained)):
                index = _potential(explained[i], 1 << high | 1 << low, n_players, leaf)
                index += halves[np.uint64(i * n_players + high)]
                index += halves[np.uint64(i * n_players + low)]
                table[np.uint64((i * width + output) * span + place)] += index * half


@helper
def _add_from_partners(
    explained: np.ndarray,
    background: np.ndarray,
    shares: np.ndarray,
    n_players: int,
    on_path: np.ndarray,
    value: np.ndarray,
    table: np.ndarray,
    span: int,
    leaf: LeafScratch,
    pairs: PairScratch,
) -> None:
    """Find each explained fail set's disjoint partners, 64 at a time, and sum over them."""
    # A row for each player's pairs with later ones. The last row holds the weights across.
    sums, stride, weights = pairs.sums, padded(n_players), leaf.weights
    across = n_players * stride
    for k in range(len(background)):
        pairs.low_bits[k] = background[k]
    for i in range(len(explained)):
        fails, within, found = explained[i], 0.0, False
        a = count_bits(fails)
        for start in range(0, len(background), WORD):
            hits = disjoint(pairs.low_bits, start, fails)
            if len(background) - start < WORD:
                hits &= (1 << (len(background) - start)) - 1
            while hits:
                k = start + lowest_bit(hits)
                hits &= hits - 1
                other, share = background[np.uint64(k)], shares[np.uint64(k)]
                if other & fails:
                    continue
                found, b = True, count_bits(other)
                within += share * weights[np.uint64((b + 1) * WORD + max(a - 2, 0))]
                weight = -share * weights[np.uint64(b * WORD + max(a - 1, 0))]
                _add_to_row(sums, across, stride, other, weight)
                weight = share * weights[np.uint64(max(b - 1, 0) * WORD + a)]
                while other & (other - 1):
                    player = lowest_bit(other)
                    other &= other - 1
                    _add_to_row(sums, player * stride, stride, other, weight)
        if not found:
            continue
        for first in range(0, stride, LANES):
            for_failed = add(load(sums, across + first), spread(fails >> first, within))
            for player in range(n_players):
                at, has_failed = player * stride + first, fails >> player & 1
                row = add(load(sums, at), spread(fails >> first, sums[np.uint64(across + player)]))
                store(sums, at, add(row, multiply(for_failed, spread(-has_failed, 1.0))))
        for output in range(len(value)):
            line, half = table[(i * len(value) + output) * span :], value[output] / 2
            for k in range(len(on_path)):
                index = sums[np.uint64(on_path[k, 1] * stride + on_path[k, 0])]
                line[np.uint64(on_path[k, 2])] += index * half
        for at in range(0, across + stride, LANES):
            store(sums, at, spread(0, 0.0))


@helper
def _add_to_row(sums: np.ndarray, start: int, stride: int, players: int, weight: float) -> None:
    for first in range(0, stride, LANES):
        store(sums, start + first, add(load(sums, start + first), spread(players >> first, weight)))
