"""The arrays that the kernels read, and the scratch memory that they work in."""

from typing import NamedTuple

import numpy as np

from sklshap._explain.algorithm import SHAPLEY_WEIGHTS
from sklshap._explain.trees.kernels.lanes import LANES, WORD

MAX_PLAYERS = 62
"""The most players on a path that fit in a mask, beside one decision bit and the sign."""
MAX_KEY_BITS = 12
"""The widest code that is used as a table address."""
MAX_DENSE_PLAYERS = 12
"""The most players for which a leaf sums over all subsets."""
MAX_UNIT_NODES = 2 * MAX_KEY_BITS + 2
MAX_QUEUED_UNITS = 128
MAX_PAIRS = 1024
MAX_CODE_BITS = 31
"""The widest code in a program's registers."""
UNIT_BATCH = 16
DONOR_WORDS = 2
_CACHE_LINE = 64

_HARMONIC = np.r_[0, np.cumsum(1 / np.arange(1, WORD))]
POTENTIALS = np.vstack([np.cumsum(_HARMONIC) - _HARMONIC, -_HARMONIC, SHAPLEY_WEIGHTS[1:]])
"""``w(b - 1, t)`` at ``[b, t]``. ``w(s + 1, t) = w(s, t) - w(s, t + 1)`` gives ``b < 2``."""


class Nodes(NamedTuple):
    """All nodes, with splits restated on bins. Bin 0 is a missing cell."""

    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    """Row of ``Rows.bins``."""
    low: np.ndarray
    """A numeric split sends bins ``low`` to ``high`` left."""
    high: np.ndarray
    category_set: np.ndarray
    player: np.ndarray
    value: np.ndarray


class Rows(NamedTuple):
    """The explained rows followed by the background rows, binned."""

    bins: np.ndarray
    """Shape ``(columns, rows)``."""
    n_explained: int
    category_left: np.ndarray
    """Whether a bin goes left, at ``category_start[category_set] + bin``."""
    category_start: np.ndarray
    shares: np.ndarray
    """Each background row's share of the weight. Empty if all are equal, which is quicker."""


class Totals(NamedTuple):
    """Each row's sum for each *slot*, that is, for each player, or pair of them, and output.

    A row's slot is at ``starts[slot] + row * steps[slot]``. Slots come in chunks of eight.
    The most used ones lie side by side within a row, so that one vector addition serves a
    chunk. A table seldom has two of the others, so each of those keeps its rows together.
    """

    sums: np.ndarray
    starts: np.ndarray
    steps: np.ndarray


class LeafScratch(NamedTuple):
    """For the values of one leaf."""

    weights: np.ndarray
    subset_sums: np.ndarray
    low_bits: np.ndarray
    pairs: np.ndarray
    gains: np.ndarray
    losses: np.ndarray
    places: np.ndarray


class UnitScratch(NamedTuple):
    """For one unit: a subtree small enough for one table to hold all of its values."""

    splits: np.ndarray
    players: np.ndarray
    codes: np.ndarray
    """The distinct codes of the explained rows, then those of the background."""
    shares: np.ndarray
    """The share of the background that has each of its distinct codes."""
    entry: np.ndarray
    """Per explained row, its position in ``codes``; per code where that is the address."""
    buckets: np.ndarray
    masks: np.ndarray
    pending: np.ndarray
    table: np.ndarray


class PairScratch(NamedTuple):
    """Which pairs of players are wanted, and the memory for their values."""

    member: np.ndarray
    """Each player's line in ``rank``. The players in no wanted pair share one."""
    rank: np.ndarray
    """A pair's number among the slots, or -1."""
    potentials: np.ndarray
    ranks: np.ndarray
    """The pair at each place of a unit's table."""
    place: np.ndarray
    """For two of a unit's players, the place of their pair, or -1."""
    on_path: np.ndarray
    low_bits: np.ndarray
    sums: np.ndarray


class Queue(NamedTuple):
    """Tables that wait to be added to the totals, cut into pieces of eight slots."""

    used: np.ndarray
    """Units, pieces and pool entries in use."""
    keys: np.ndarray
    pieces: np.ndarray
    """Per piece: its unit, its start in the pool and the previous piece of its chunk."""
    last_piece: np.ndarray
    """Per chunk of the totals."""
    pool: np.ndarray
    targets: np.ndarray
    column: np.ndarray


class Stage(NamedTuple):
    """Sums that wait to be added to the totals, by place on the path."""

    slots: np.ndarray
    """The first slot of the player at each place, or -1."""
    sums: np.ndarray
    """Per output, shaped ``(chunks, rows, 8)`` and flattened."""
    entries: np.ndarray


class PartnerScratch(NamedTuple):
    """For some explained rows, and `DONOR_WORDS` words of 64 background rows: the *donors*."""

    frames: np.ndarray
    """For each node of the path, its state and its stretch of the entries."""
    path: np.ndarray
    keys: np.ndarray
    """An entry is an explained row and a word, the row's fail set, and its partners in the word."""
    fails: np.ndarray
    partners: np.ndarray
    passed: np.ndarray
    """For each place on the path, a bit for each donor that has not failed there."""
    by_side: np.ndarray
    """For each node of the path, those bits above it, on its left and on its right."""
    donor_fails: np.ndarray
    shares: np.ndarray
    weights: np.ndarray
    sums: np.ndarray
    """Shape ``(rows, outputs, places)``."""


class Program(NamedTuple):
    """The walk through all trees, written out as steps on registers of one code for each row.

    Register 0 holds zeros. The next `UNIT_BATCH` take turns at holding the units' codes.
    """

    steps: np.ndarray
    """Source and target register, column, category set, then what `mark_lanes` takes."""
    units: np.ndarray
    """Top node, first output, players above, splits, places, first place, and end of its steps."""
    players: np.ndarray
    """At each place of each unit, padded to whole vectors."""


class Census(NamedTuple):
    """The background's distinct codes in each unit of a program, and their shares."""

    starts: np.ndarray
    codes: np.ndarray
    shares: np.ndarray


class Tables(NamedTuple):
    """The values of every code, for the units of a program whose start is not -1."""

    starts: np.ndarray
    values: np.ndarray


def aligned_zeros(size: int, dtype: type = float) -> np.ndarray:
    """Return numbers that start on a cache line, so that no vector straddles two."""
    memory: np.ndarray = np.zeros(size + _CACHE_LINE, dtype)
    skip = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[skip : skip + size]


def blank_totals(is_busy: np.ndarray, n_rows: int) -> Totals:
    """Lay out totals, given for each slot whether its chunk is much used."""
    slots = np.arange(len(is_busy))
    lanes = np.where(is_busy, slots % LANES, 0)
    starts = (slots - lanes) * n_rows + lanes
    return Totals(aligned_zeros(len(slots) * n_rows), starts, np.where(is_busy, LANES, 1))


def _integers(*shape: int) -> np.ndarray:
    return np.zeros(shape, dtype=np.int64)


def unit_players(n_players: int) -> int:
    """Return the most players in a unit, on paths of up to ``n_players``."""
    return max(n_players + 1, MAX_KEY_BITS)


def allocate_pairs(member: np.ndarray, rank: np.ndarray, n_background: int) -> PairScratch:
    """Size the scratch memory that pairs need besides, for paths of any length."""
    return PairScratch(
        member,
        rank,
        potentials=POTENTIALS.ravel(),
        ranks=_integers(WORD * WORD // 2),
        place=_integers(WORD, WORD),
        on_path=_integers(WORD * WORD // 2, 3),
        low_bits=np.zeros(n_background + WORD, dtype=np.uint16),
        sums=aligned_zeros(WORD * WORD),
    )


def allocate_partners(n_rows: int, depth: int, n_players: int, width: int) -> PartnerScratch:
    """Size the scratch memory for trees of up to ``depth``, with paths of ``n_players``."""
    n_entries = DONOR_WORDS * n_rows * (2 * depth + 1)
    span, donors = -(-n_players // (2 * LANES)) * 2 * LANES, (DONOR_WORDS, WORD + LANES)
    return PartnerScratch(
        frames=_integers(depth + 1, 8),
        path=_integers(WORD),
        keys=np.zeros(n_entries, dtype=np.uint32),
        fails=_integers(n_entries),
        partners=_integers(n_entries),
        passed=_integers(WORD, DONOR_WORDS),
        by_side=_integers(depth + 1, 3, DONOR_WORDS),
        donor_fails=aligned_zeros(donors[0] * donors[1], np.int64).reshape(donors),
        shares=np.zeros(donors),
        weights=SHAPLEY_WEIGHTS.ravel(),
        sums=aligned_zeros(n_rows * width * span).reshape(n_rows, width, span),
    )


def allocate_unit(
    n_explained: int, n_background: int, n_players: int, n_places: int, width: int
) -> tuple[LeafScratch, UnitScratch]:
    """Size the scratch memory for paths of ``n_players``, and tables of ``n_places * width``."""
    n_rows, span = n_explained + n_background, -(-n_places // LANES) * LANES
    leaf = LeafScratch(
        weights=SHAPLEY_WEIGHTS.ravel(),
        subset_sums=aligned_zeros(2 * LANES << min(n_players, MAX_DENSE_PLAYERS)),
        low_bits=np.zeros(n_explained + WORD, dtype=np.uint16),
        pairs=_integers(MAX_PAIRS + 2 * WORD),
        gains=aligned_zeros(n_explained * -(-n_players // LANES) * LANES),
        losses=np.zeros(n_explained),
        places=_integers(WORD),
    )
    unit = UnitScratch(
        splits=_integers(MAX_KEY_BITS + 1),
        players=_integers(WORD + MAX_KEY_BITS),
        codes=_integers(n_rows + 1),
        shares=np.zeros(n_rows + 1),
        entry=_integers(max(n_rows, 1 << MAX_KEY_BITS)),
        buckets=np.zeros(max(8 * n_rows, 1 << MAX_KEY_BITS), dtype=np.int32),
        masks=_integers(MAX_UNIT_NODES, n_rows),
        pending=_integers(MAX_UNIT_NODES, 2),
        table=aligned_zeros(n_explained * span * width),
    )
    return leaf, unit


def allocate_totals(
    n_explained: int, n_places: int, width: int, n_chunks: int
) -> tuple[Queue, Stage]:
    """Size the memory in which tables of ``n_places * width`` wait to be added to the totals."""
    n_slots, span = n_places * width, -(-n_places // LANES) * LANES
    queue = Queue(
        used=_integers(3),
        keys=np.zeros((MAX_QUEUED_UNITS, n_explained), dtype=np.uint16),
        pieces=_integers(MAX_QUEUED_UNITS * n_slots, 3),
        last_piece=np.full(n_chunks, -1),
        pool=aligned_zeros(min(32 * n_explained, 1 << 18) * LANES),
        targets=_integers(n_slots),
        column=np.zeros(max(n_explained, 1 << MAX_KEY_BITS)),
    )
    stage = Stage(
        slots=np.full(n_places, -1),
        sums=aligned_zeros(width * span * n_explained).reshape(width, -1),
        entries=_integers(n_explained),
    )
    return queue, stage
