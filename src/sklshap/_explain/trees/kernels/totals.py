"""Add the units' tables to each row's totals.

A *slot* is one player and output. Totals are laid out as ``(chunks, rows, 8)``, so that
eight slots of a row take one vector addition. The most used players share the first chunks.
"""

import numpy as np

from sklshap._explain.jit import helper, inlined, kernel
from sklshap._explain.trees.kernels.lanes import LANES, add, load, spread, store
from sklshap._explain.trees.kernels.layout import Queue, UnitScratch

_ROWS_IN_CACHE = 2048


@inlined
def slot_start(slot: int, n_rows: int) -> int:
    """Return where the totals keep the first row's ``slot``."""
    return (slot >> 3) * n_rows * LANES + (slot & 7)


@helper
def add_table(
    codes: np.ndarray,
    addressed: bool,
    n_keys: int,
    n_entries: int,
    n_slots: int,
    totals: np.ndarray,
    unit: UnitScratch,
    queue: Queue,
) -> None:
    """Add the unit's table, whose columns belong to the slots in ``queue.targets``."""
    n_rows, table, targets = len(codes), unit.table, queue.targets
    room = n_keys * n_slots * LANES
    if 2 * n_entries > n_rows or room > len(queue.pool):
        # Few rows share an entry, so cutting the table into vectors would not pay.
        for k in range(n_slots):
            targets[k] = slot_start(targets[k], n_rows)
        for row in range(n_rows):
            start = unit.entry[np.uint64(codes[row]) if addressed else np.uint64(row)] * n_slots
            for k in range(n_slots):
                totals[np.uint64(targets[k] + row * LANES)] += table[np.uint64(start + k)]
        return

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
        chunk = targets[k] >> 3
        if queue.last_piece[chunk] < first_piece:
            piece = used[1]
            pieces[piece, 0], pieces[piece, 1] = used[0], used[2]
            pieces[piece, 2] = queue.last_piece[chunk]
            queue.last_piece[chunk] = piece
            used[1] += 1
            used[2] += n_keys * LANES
        targets[k] = pieces[queue.last_piece[chunk], 1] + (targets[k] & 7)
    for i in range(n_entries):
        offset = (unit.codes[i] if addressed else i) * LANES
        for piece in range(first_piece, used[1]):
            store(pool, pieces[piece, 1] + offset, spread(0, 0.0))
        for k in range(n_slots):
            pool[np.uint64(targets[k] + offset)] = table[np.uint64(i * n_slots + k)]
    used[0] += 1


@helper
def flush(totals: np.ndarray, queue: Queue) -> None:
    """Look up every queued piece for every row, four pieces to a pass where there are four."""
    pieces, pool = queue.pieces, queue.pool
    n_rows = queue.keys.shape[1]
    for first in range(0, n_rows, _ROWS_IN_CACHE):
        last = min(first + _ROWS_IN_CACHE, n_rows)
        for chunk in range(len(queue.last_piece)):
            block = totals[(chunk * n_rows + first) * LANES :]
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
def copy_out(totals: np.ndarray, slots: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Write each row's ``slots`` to its ``targets`` columns of ``out``."""
    for row in range(len(out)):
        for k in range(len(slots)):
            at = np.uint64(slot_start(slots[k], len(out)) + row * LANES)
            out[row, np.uint64(targets[k])] = totals[at]
