"""The Shapley values of one leaf.

A row's *fail set* is the set of players on which it leaves the leaf's path. An explained
row with fail set ``A`` and a background row with fail set ``B`` can reach the leaf together
only if the two are disjoint. Each player in ``B`` then gains ``w(|B|, |A|)``. The values add
up to "the row reaches the leaf" minus "the background does", which fixes the equal loss of
the players in ``A`` without a second sum.
"""

import numpy as np

from sklshap._explain.jit import helper, inlined
from sklshap._explain.trees.kernels.lanes import (
    LANES,
    WORD,
    add,
    count_bits,
    disjoint,
    load,
    lowest_bit,
    scale,
    spread,
    store,
)
from sklshap._explain.trees.kernels.layout import MAX_DENSE_PLAYERS, LeafScratch


@helper
def add_leaf(
    explained: np.ndarray,
    background: np.ndarray,
    shares: np.ndarray,
    n_players: int,
    value: np.ndarray,
    table: np.ndarray,
    stride: int,
    scratch: LeafScratch,
) -> float:
    """Add the leaf's values to one table row per explained fail set.

    Returns the share of the background that reaches the leaf.
    """
    reached = 0.0
    for k in range(len(background)):
        if background[k] == 0:
            reached += shares[k]

    dense = _dense_is_cheaper(len(explained), len(background), n_players)
    if dense:
        _sum_subsets(background, shares, n_players, scratch)
    else:
        for k in range(len(background)):
            scratch.low_bits[k] = background[k]

    gains, places, width = scratch.gains, scratch.places, len(value)
    for i in range(len(explained)):
        fails = explained[i]
        if dense:
            gained = _gains_from_sums(fails, n_players, scratch)
        else:
            gained = _gains_from_pairs(fails, background, shares, n_players, scratch)
        if gained == 0.0 and reached == 0.0:
            continue
        loss = (gained + reached) / max(count_bits(fails), 1)
        for player in range(n_players):
            phi = gains[player] - loss * (fails >> player & 1)
            start = np.uint64(i * stride + places[player] * width)
            if width == 1:
                table[start] += phi * value[0]
            else:
                for output in range(width):
                    table[start + np.uint64(output)] += phi * value[output]
    return reached


@inlined
def _dense_is_cheaper(n_explained: int, n_background: int, n_players: int) -> bool:
    """Compare rough cycle counts; about ``0.75 ** n_players`` of all pairs are disjoint."""
    if n_players > MAX_DENSE_PLAYERS:
        return False
    per_subset = (n_players // 2 + 1) * (1 if n_players <= LANES else 3)
    per_row = 20 + n_background * (0.25 + 4 * 0.75**n_players)
    return (per_subset << n_players) < n_explained * per_row


@helper
def _sum_subsets(
    background: np.ndarray, shares: np.ndarray, n_players: int, scratch: LeafScratch
) -> None:
    """For each set ``S`` and size ``t``, sum ``w(|B|, t)`` over the background within ``S``."""
    sums = scratch.subset_sums
    size = LANES << n_players
    for half in range(0, n_players, LANES):
        origin = (half // LANES) * size
        for at in range(origin, origin + size, LANES):
            store(sums, at, spread(0, 0.0))
        for k in range(len(background)):
            weights = load(scratch.weights, count_bits(background[k]) * WORD + half)
            at = origin + background[k] * LANES
            store(sums, at, add(load(sums, at), scale(weights, shares[k])))
        for player in range(n_players):
            step = LANES << player
            for pair in range(0, size >> 1, LANES):
                at = origin + pair + (pair & -step)
                store(sums, at + step, add(load(sums, at + step), load(sums, at)))


@inlined
def _gains_from_sums(fails: int, n_players: int, scratch: LeafScratch) -> float:
    """A player gains what the allowed background sums to with it, less without it."""
    sums = scratch.subset_sums
    allowed = ~fails & ((1 << n_players) - 1)
    size = count_bits(fails) if allowed else 0
    lane = (size >> 3 << n_players) * LANES + (size & 7)
    everything = sums[np.uint64(lane + allowed * LANES)]
    gained = 0.0
    for player in range(n_players):
        gain = everything - sums[np.uint64(lane + (allowed & ~(1 << player)) * LANES)]
        scratch.gains[player] = gain
        gained += gain
    return gained


@inlined
def _gains_from_pairs(
    fails: int, background: np.ndarray, shares: np.ndarray, n_players: int, scratch: LeafScratch
) -> float:
    """Visit the disjoint background sets, screened 64 at a time on their first 16 players."""
    size = count_bits(fails)
    gained = 0.0
    for first in range(0, n_players, 2 * LANES):
        lower = upper = spread(0, 0.0)
        gained = 0.0
        for start in range(0, len(background), WORD):
            hits = disjoint(scratch.low_bits, start, fails)
            if len(background) - start < WORD:
                hits &= (1 << (len(background) - start)) - 1
            while hits:
                k = np.uint64(start + lowest_bit(hits))
                hits &= hits - 1
                other = background[k]
                other = 0 if other & fails else other
                n_gaining = count_bits(other)
                weight = shares[k] * scratch.weights[np.uint64(n_gaining * WORD + size)]
                gained += weight * n_gaining
                lower = add(lower, spread(other >> first, weight))
                upper = add(upper, spread(other >> (first + LANES), weight))
        store(scratch.gains, first, lower)
        store(scratch.gains, first + LANES, upper)
        if gained == 0.0:
            for at in range(first + 2 * LANES, n_players, LANES):
                store(scratch.gains, at, lower)
            break
    return gained
