"""Add the units' tables to each row's totals.

``owners`` has the player, or the pair of players, at each place of a table.
"""

import numpy as np

from sklshap._explain.jit import helper, kernel
from sklshap._explain.trees.kernels.lanes import LANES, add, load, padded, spread, store
from sklshap._explain.trees.kernels.layout import Queue, Stage, Totals, UnitScratch

_ROWS_IN_CACHE = 2048
_ROWS_PER_COPY = 64


@helper
def stage_table(
    codes: np.ndarray,
    addressed: bool,
    owners: np.ndarray,
    first_slot: int,
    totals: Totals,
    unit: UnitScratch,
    stage: Stage,
) -> None:
    """Add the unit's table row by row, for when few rows share an entry.

    Neighbouring units have nearly the same players in the same places. So sums wait in the
    table's own layout, and a place moves to the totals only when its player changes.
    """
    n_rows, width, span = len(codes), len(stage.sums), padded(len(owners))
    for place in range(len(owners)):
        slot = first_slot + owners[place] * width
        if stage.slots[place] != slot:
            release_place(place, n_rows, totals, stage)
            stage.slots[place] = slot
    for row in range(n_rows):
        stage.entries[row] = unit.entry[np.uint64(codes[row] if addressed else row)] * width * span
    for output in range(width):
        for first in range(0, span, LANES):
            sums, table = stage.sums[output, first * n_rows :], unit.table[output * span + first :]
            for row in range(n_rows):
                store(
                    sums, row * LANES, add(load(sums, row * LANES), load(table, stage.entries[row]))
                )


@helper
def release_place(place: int, n_rows: int, totals: Totals, stage: Stage) -> None:
    """Move what waits at ``place`` to the totals."""
    if stage.slots[place] < 0:
        return
    for output in range(len(stage.sums)):
        sums = stage.sums[output, (place & -LANES) * n_rows + place % LANES :]
        slot = stage.slots[place] + output
        target, step = totals.sums[totals.starts[slot] :], totals.steps[slot]
        for row in range(n_rows):
            at = np.uint64(row * LANES)
            target[np.uint64(row * step)] += sums[at]
            sums[at] = 0.0
    stage.slots[place] = -1


@helper
def queue_table(
    codes: np.ndarray,
    addressed: bool,
    n_keys: int,
    n_entries: int,
    owners: np.ndarray,
    width: int,
    first_slot: int,
    totals: Totals,
    unit: UnitScratch,
    queue: Queue,
) -> bool:
    """Cut the unit's table into pieces laid out like the totals, if many rows share an entry."""
    n_places = len(owners)
    n_rows, n_slots, span = len(codes), n_places * width, padded(n_places)
    room = n_keys * min(n_slots, len(queue.last_piece)) * LANES
    if 8 * n_entries > n_rows or room > len(queue.pool):
        return False
    targets = queue.targets
    used, pieces, pool = queue.used, queue.pieces, queue.pool
    if used[0] == len(queue.keys) or used[2] + room > len(pool):
        flush(totals, queue)
    keys = queue.keys[used[0]]
    if addressed:
        for row in range(n_rows):
            keys[row] = codes[row]
    else:
        for row in range(n_rows):
            keys[row] = unit.entry[row]

    first_piece = used[1]
    for k in range(n_slots):
        slot = first_slot + owners[k // width] * width + k % width
        if totals.steps[slot] == 1:
            targets[k] = -1
            for i in range(n_entries):
                value = unit.table[np.uint64((i * width + k % width) * span + k // width)]
                queue.column[np.uint64(unit.codes[i] if addressed else i)] = value
            sums = totals.sums[totals.starts[slot] :]
            for row in range(n_rows):
                sums[row] += queue.column[keys[row]]
            continue
        chunk = slot >> 3
        if queue.last_piece[chunk] < first_piece:
            piece = used[1]
            pieces[piece, 0], pieces[piece, 1] = used[0], used[2]
            pieces[piece, 2] = queue.last_piece[chunk]
            queue.last_piece[chunk] = piece
            used[1] += 1
            used[2] += n_keys * LANES
        targets[k] = pieces[queue.last_piece[chunk], 1] + (slot & 7)
    for i in range(n_entries):
        offset = (unit.codes[i] if addressed else i) * LANES
        for piece in range(first_piece, used[1]):
            store(pool, pieces[piece, 1] + offset, spread(0, 0.0))
        for output in range(width):
            for place in range(n_places):
                target = targets[np.uint64(place * width + output)]
                if target >= 0:
                    value = unit.table[np.uint64((i * width + output) * span + place)]
                    pool[np.uint64(target + offset)] = value
    used[0] += 1
    return True


@helper
def flush(totals: Totals, queue: Queue) -> None:
    """Look up every queued piece for every row, four pieces to a pass where there are four."""
    pieces, pool = queue.pieces, queue.pool
    n_rows = queue.keys.shape[1]
    for first in range(0, n_rows, _ROWS_IN_CACHE):
        last = min(first + _ROWS_IN_CACHE, n_rows)
        for chunk in range(len(queue.last_piece)):
            block = totals.sums[(chunk * n_rows + first) * LANES :]
            a = queue.last_piece[chunk]
            while a >= 0:
                b = pieces[a, 2]
                c = pieces[b, 2] if b >= 0 else -1
                d = pieces[c, 2] if c >= 0 else -1
                keys_a, table_a = queue.keys[pieces[a, 0], first:last], pool[pieces[a, 1] :]
                if d < 0:
                    for row in range(last - first):
                        total = add(load(block, row * LANES), load(table_a, keys_a[row] * LANES))
                        store(block, row * LANES, total)
                    a = b
                    continue
                keys_b, table_b = queue.keys[pieces[b, 0], first:last], pool[pieces[b, 1] :]
                keys_c, table_c = queue.keys[pieces[c, 0], first:last], pool[pieces[c, 1] :]
                keys_d, table_d = queue.keys[pieces[d, 0], first:last], pool[pieces[d, 1] :]
                for row in range(last - first):
                    total = add(
                        add(load(table_a, keys_a[row] * LANES), load(table_b, keys_b[row] * LANES)),
                        add(load(table_c, keys_c[row] * LANES), load(table_d, keys_d[row] * LANES)),
                    )
                    store(block, row * LANES, add(load(block, row * LANES), total))
                a = pieces[d, 2]
    for chunk in range(len(queue.last_piece)):
        queue.last_piece[chunk] = -1
    queue.used[0] = queue.used[1] = queue.used[2] = 0


@kernel
def copy_out(totals: Totals, slots: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Write each row's ``slots`` to its ``targets`` columns of ``out``."""
    for first in range(0, len(out), _ROWS_PER_COPY):
        tile = out[first : first + _ROWS_PER_COPY]
        for k in range(len(slots)):
            step = totals.steps[slots[k]]
            sums = totals.sums[totals.starts[slots[k]] + first * step :]
            for row in range(len(tile)):
                tile[row, np.uint64(targets[k])] = sums[np.uint64(row * step)]
