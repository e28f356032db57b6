"""The Shapley values of one leaf.

A row's *fail set* is the set of players on which it leaves the leaf's path. An explained
row with fail set ``A`` and a background row with fail set ``B`` can reach the leaf together
only if the two are disjoint. Each player in ``B`` then gains ``w(|B|, |A|)``. The values add
up to "the row reaches the leaf" minus "the background does", which fixes the equal loss of
the players in ``A`` without a second sum.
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
    total,
)
from sklshap._explain.trees.kernels.layout import MAX_DENSE_PLAYERS, MAX_PAIRS, LeafScratch

_ALL = -1


@helper
def add_leaf(
    explained: np.ndarray,
    background: np.ndarray,
    shares: np.ndarray,
    n_players: int,
    value: np.ndarray,
    table: np.ndarray,
    span: int,
    n_expected: int,
    scratch: LeafScratch,
) -> float:
    """Add the leaf's values to ``table``, laid out as (explained fail set, output, ``span``).

    Returns the share of the background that reaches the leaf. ``n_expected`` fail sets decide on
    the method, and nothing else makes the rounding of one set's values depend on the others.
    """
    reached = 0.0
    for k in range(len(background)):
        if background[k] == 0:
            reached += shares[k]
    if subsets_are_cheaper(n_expected, len(background), n_players):
        sum_subsets(background, shares, n_players, scratch.weights, n_players, scratch)
        _gains_from_subsets(explained, n_players, scratch)
    else:
        _gains_from_pairs(explained, background, shares, n_players, scratch)

    # The first players have the same places in the table, and go there eight at a time.
    gains, places, stride = scratch.gains, scratch.places, padded(n_players)
    n_aligned = 0
    while n_aligned < n_players and places[n_aligned] == n_aligned:
        n_aligned += 1
    aligned = (1 << n_aligned) - 1
    for i in range(len(explained)):
        fails, gained = explained[i], spread(0, 0.0)
        for first in range(0, stride, LANES):
            gained = add(gained, load(gains, i * stride + first))
        loss = -(total(gained) + reached) / max(count_bits(fails), 1)
        scratch.losses[i] = loss
        for output in range(len(value)):
            start = (i * len(value) + output) * span
            for first in range(0, n_aligned, LANES):
                eight = add(load(gains, i * stride + first), spread(fails >> first, loss))
                eight = multiply(eight, spread(aligned >> first, value[output]))
                store(table, start + first, add(load(table, start + first), eight))
    for player in range(n_aligned, n_players):
        for output in range(len(value)):
            for i in range(len(explained)):
                phi = gains[np.uint64(i * stride + player)]
                phi += scratch.losses[i] * (explained[i] >> player & 1)
                at = (i * len(value) + output) * span + places[player]
                table[np.uint64(at)] += phi * value[output]
    return reached


@helper
def subsets_are_cheaper(n_explained: int, n_background: int, n_players: int) -> bool:
    """Compare rough cycle counts; about ``0.75 ** n_players`` of all pairs are disjoint."""
    if n_players > MAX_DENSE_PLAYERS:
        return False
    per_subset = (n_players // 2 + 1) * (1 if n_players <= LANES else 4)
    by_pairs = n_background * (12 + n_explained * (0.2 + 6 * 0.75**n_players))
    return (per_subset << n_players) + 2 * n_explained * n_players < by_pairs


@helper
def sum_subsets(
    background: np.ndarray,
    shares: np.ndarray,
    n_players: int,
    by_size: np.ndarray,
    n_sizes: int,
    scratch: LeafScratch,
) -> None:
    """For each set ``S`` and size ``t``, sum ``by_size[|B|, t]`` over the background in ``S``."""
    sums = scratch.subset_sums
    size = LANES << n_players
    for first in range(0, n_sizes, LANES):
        origin = (first // LANES) * size
        for at in range(origin, origin + size, LANES):
            store(sums, at, spread(0, 0.0))
        for k in range(len(background)):
            weights = load(by_size, count_bits(background[k]) * WORD + first)
            at = origin + background[k] * LANES
            store(sums, at, add(load(sums, at), multiply(weights, spread(_ALL, shares[k]))))
        for player in range(n_players):
            step = LANES << player
            for pair in range(0, size >> 1, LANES):
                at = origin + pair + (pair & -step)
                store(sums, at + step, add(load(sums, at + step), load(sums, at)))


@helper
def subset_sum(players: int, size: int, n_players: int, scratch: LeafScratch) -> float:
    """Look up a result of `sum_subsets`."""
    at = ((size >> 3 << n_players) + players) * LANES + (size & 7)
    return scratch.subset_sums[np.uint64(at)]


@helper
def _gains_from_subsets(explained: np.ndarray, n_players: int, scratch: LeafScratch) -> None:
    """A player gains what the allowed background sums to with it, less without it."""
    stride = padded(n_players)
    for i in range(len(explained)):
        allowed = ~explained[i] & ((1 << n_players) - 1)
        size = count_bits(explained[i]) if allowed else 0
        everything = subset_sum(allowed, size, n_players, scratch)
        for first in range(0, stride, LANES):
            for player in range(first, first + LANES):
                without = subset_sum(allowed & ~(1 << player), size, n_players, scratch)
                scratch.gains[np.uint64(i * stride + player)] = everything - without


@helper
def _gains_from_pairs(
    explained: np.ndarray,
    background: np.ndarray,
    shares: np.ndarray,
    n_players: int,
    scratch: LeafScratch,
) -> None:
    """List the pairs that are disjoint on their first 16 players, 64 at a time; then add."""
    gains, pairs, stride = scratch.gains, scratch.pairs, padded(n_players)
    for at in range(0, len(explained) * stride, LANES):
        store(gains, at, spread(0, 0.0))
    for i in range(len(explained)):
        scratch.low_bits[i] = explained[i]

    for start in range(0, len(explained), WORD):
        present = _ALL if len(explained) - start >= WORD else (1 << (len(explained) - start)) - 1
        k = 0
        while k < len(background):
            count = 0
            while k < len(background) and count < MAX_PAIRS:
                hits = disjoint(scratch.low_bits, start, background[np.uint64(k)]) & present
                end = count + count_bits(hits)
                while True:
                    # Four at a time, past the end if need be: a branch for each costs more.
                    for extra in range(4):
                        pairs[np.uint64(count + extra)] = k << 7 | lowest_bit(hits)
                        hits &= hits - 1
                    count += 4
                    if not hits:
                        break
                count = end
                k += 1
            for pair in pairs[:count]:
                i, other = start + (pair & 127), np.uint64(pair >> 7)
                fails, gaining = explained[np.uint64(i)], background[other]
                gaining = 0 if gaining & fails else gaining
                size = np.uint64(count_bits(gaining) * WORD + count_bits(fails))
                weight = shares[other] * scratch.weights[size]
                for first in range(0, stride, LANES):
                    at = i * stride + first
                    store(gains, at, add(load(gains, at), spread(gaining >> first, weight)))
