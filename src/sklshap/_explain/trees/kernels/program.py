"""Write the walk through the trees out once, and run it on the background or on a few rows."""

import numpy as np

from sklshap._explain.jit import helper, kernel
from sklshap._explain.trees.kernels.lanes import CODE_LANES, LANES, mark_lanes, padded, prefetch
from sklshap._explain.trees.kernels.layout import (
    MAX_CODE_BITS,
    MAX_KEY_BITS,
    UNIT_BATCH,
    Census,
    LeafScratch,
    Nodes,
    Program,
    Rows,
    Tables,
    UnitScratch,
)
from sklshap._explain.trees.kernels.unit import (
    collect_splits,
    fill_table,
    find_distinct,
    is_addressable,
    list_players,
    position_of,
)

TOP, OUTPUT, N_ABOVE, N_SPLITS, N_PLACES, FIRST_PLACE, END = range(7)
_EXPECTED_CODES = 64
"""Leaves pick their method for this many codes, so that a table has the very bits of one code."""


@helper
def _write_step(
    nodes: Nodes, node: int, source: int, target: int, if_left: int, if_right: int, step: np.ndarray
) -> None:
    step[0], step[1] = source, target
    step[2], step[3] = nodes.column[node], nodes.category_set[node] if nodes.left[node] >= 0 else -1
    step[4], step[5] = nodes.low[node], nodes.high[node] - nodes.low[node] + 1
    step[6], step[7] = if_left, if_right


@kernel
def write_program(
    nodes: Nodes,
    trees: np.ndarray,
    key_bits: int,
    stack: np.ndarray,
    path: np.ndarray,
    unit: UnitScratch,
    program: Program,
) -> int:
    """Cut ``trees``, each a root, size and output, into units. Count those; 0 if too deep."""
    steps, n_steps, n_units, n_placed = program.steps, 0, 0, 0
    for tree in range(len(trees)):
        root = trees[tree, 0]
        n_distinct = collect_splits(nodes, root, np.int64(MAX_KEY_BITS), unit)
        is_symmetric = n_distinct >= 0 and 1 << n_distinct < trees[tree, 1]
        stack[0, 0], stack[0, 1], stack[0, 2] = root, 0, 0
        height = 1
        while height:
            height -= 1
            node, n_above, source = stack[height, 0], stack[height, 1], stack[height, 2]
            if n_above >= MAX_CODE_BITS:
                return 0
            limit = n_distinct if is_symmetric else max(key_bits - n_above, 1)
            n_splits = collect_splits(nodes, node, limit, unit)
            if n_splits < 0:
                place, own = position_of(nodes.player[node], path, n_above), 1 + UNIT_BATCH + height
                _write_step(nodes, node, source, own + 1, 0, 1 << place, steps[n_steps])
                _write_step(nodes, node, source, own, 1 << place, 0, steps[n_steps + 1])
                stack[height, 0], stack[height + 1, 0] = nodes.right[node], nodes.left[node]
                stack[height, 1] = stack[height + 1, 1] = max(n_above, place + 1)
                stack[height, 2], stack[height + 1, 2] = own, own + 1
                n_steps, height = n_steps + 2, height + 2
                continue

            target = 1 + n_units % UNIT_BATCH
            for k in range(max(n_splits, 1)):  # A lone leaf gets a step that only copies.
                split, bit = (unit.splits[k], 1 << (n_above + k)) if n_splits else (node, 0)
                _write_step(nodes, split, source, target, bit, 0, steps[n_steps])
                n_steps, source = n_steps + 1, target
            n_places = list_players(nodes, path, n_above, n_splits, unit)
            for place in range(padded(n_places)):
                program.players[n_placed + place] = unit.players[place % n_places]
            line = program.units[n_units]
            line[TOP], line[OUTPUT], line[N_ABOVE] = node, trees[tree, 2], n_above
            line[N_SPLITS], line[N_PLACES] = n_splits, n_places
            line[FIRST_PLACE], line[END] = n_placed, n_steps
            n_units, n_placed = n_units + 1, n_placed + padded(n_places)
    return n_units


@helper
def _run(steps: np.ndarray, first: int, end: int, rows: Rows, registers: np.ndarray) -> None:
    """The bins are int32, and padded like the registers to whole vectors."""
    if registers.shape[1] == CODE_LANES:  # Spelled out, so that it compiles without a loop.
        _run_on(steps, first, end, rows, registers, CODE_LANES)
    else:
        _run_on(steps, first, end, rows, registers, registers.shape[1])


@helper
def _run_on(
    steps: np.ndarray, first: int, end: int, rows: Rows, registers: np.ndarray, stride: int
) -> None:
    for step in range(np.uint64(first), np.uint64(end)):
        source, target, column = steps[step, 0], steps[step, 1], steps[step, 2]
        marks = steps[step, 4], steps[step, 5], steps[step, 6], steps[step, 7]
        if steps[step, 3] < 0:
            for row in range(0, stride, CODE_LANES):
                at = source * stride + row, target * stride + row, column * stride + row
                mark_lanes(registers, at[0], at[1], rows.bins, at[2], marks)
            continue
        start = rows.category_start[np.uint32(steps[step, 3])]
        for row in range(rows.n_explained or stride):
            goes_left = rows.category_left[np.uint64(start + rows.bins[np.uint32(column), row])]
            bit = marks[2] if goes_left else marks[3]
            registers[np.uint32(target), row] = registers[np.uint32(source), row] | bit


@kernel
def take_census(
    program: Program,
    rows: Rows,
    n_rows: int,
    registers: np.ndarray,
    unit: UnitScratch,
    census: Census,
) -> None:
    """Count the distinct codes of ``n_rows`` background rows in each unit."""
    units = program.units
    for k in range(len(units)):
        _run(program.steps, units[k - 1, END] if k else 0, units[k, END], rows, registers)
        codes, n_bits = (
            registers[1 + k % UNIT_BATCH, :n_rows],
            units[k, N_ABOVE] + units[k, N_SPLITS],
        )
        count = find_distinct(codes, n_bits, np.int64(0), np.bool_(1), rows.shares, unit)
        start = census.starts[k]
        kept_codes, kept_shares = census.codes[start:], census.shares[start:]
        for i in range(count):
            kept_codes[i], kept_shares[i] = unit.codes[i], unit.shares[i]
        census.starts[k + 1] = start + count


@helper
def _fill(
    nodes: Nodes,
    program: Program,
    census: Census,
    k: int,
    n_entries: int,
    base: np.ndarray,
    unit: UnitScratch,
    leaf: LeafScratch,
) -> None:
    """Fill the scratch table of unit ``k``, for the first ``n_entries`` of the scratch codes."""
    line, start = program.units[k], census.starts[k]
    top, n_above, n_places = np.int64(line[TOP]), np.int64(line[N_ABOVE]), np.int64(line[N_PLACES])
    n_splits = collect_splits(nodes, top, np.int64(line[N_SPLITS]), unit)
    for place in range(n_places):
        unit.players[place] = program.players[line[FIRST_PLACE] + place]
    codes, shares, count = (
        unit.codes[n_entries:],
        unit.shares[n_entries:],
        census.starts[k + 1] - start,
    )
    kept_codes, kept_shares = census.codes[start:], census.shares[start:]
    for i in range(count):
        codes[i] = kept_codes[i]
    for i in range(count):
        shares[i] = kept_shares[i]
    fill_table(
        nodes, top, n_above, n_splits, n_places, padded(n_places), n_entries, n_entries + count,
        np.int64(_EXPECTED_CODES), base[line[OUTPUT] :], unit, leaf, None,
    )  # fmt: skip


@kernel
def look_up(
    nodes: Nodes,
    program: Program,
    census: Census,
    tables: Tables,
    is_blank: bool,
    rows: Rows,
    registers: np.ndarray,
    leaf: LeafScratch,
    unit: UnitScratch,
    base: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add each row's values to ``out``, shaped ``(rows, outputs, players)``.

    Blank tables are filled on the way. A unit without one works out the codes of these rows, and
    adds its background mean to ``base``.
    """
    units, n_rows, width = program.units, rows.n_explained, nodes.value.shape[1]
    for first in range(0, len(units), UNIT_BATCH):
        count, begin = min(UNIT_BATCH, len(units) - first), units[first - 1, END] if first else 0
        _run(program.steps, begin, units[first + count - 1, END], rows, registers)
        is_ready = not is_blank
        for j in range(count):  # Tables outgrow the cache, so ask for a batch's entries at once.
            k = np.uint64(first + j)
            start, size = tables.starts[k], width * padded(units[k, N_PLACES])
            is_ready &= start >= 0
            for row in range(n_rows if start >= 0 else 0):
                prefetch(tables.values, start + registers[1 + j, row] * size)
        if is_ready and n_rows == 1 and width == 1:  # As below, but compiled without its loops.
            for j in range(count):
                k = np.uint64(first + j)
                _add(program, k, registers, j, 1, 1, tables.values, tables.starts[k], out)
            continue

        for j in range(count):
            k = np.uint64(first + j)
            start, n_bits = tables.starts[k], units[k, N_ABOVE] + units[k, N_SPLITS]
            if start < 0 or is_blank:
                if start < 0:
                    n_entries = _number_codes(registers[1 + j, :n_rows], n_bits, rows, unit)
                else:
                    n_entries = 1 << n_bits
                    for code in range(n_entries):
                        unit.codes[code] = code
                _fill(nodes, program, census, first + j, n_entries, base, unit, leaf)
                for at in range(n_entries * width * padded(units[k, N_PLACES]) * (start >= 0)):
                    tables.values[np.uint64(start + at)] = unit.table[at]
            table = tables.values if start >= 0 else unit.table
            _add(program, k, registers, j, n_rows, width, table, max(start, 0), out)


@helper
def _number_codes(codes: np.ndarray, n_bits: int, rows: Rows, unit: UnitScratch) -> int:
    """List the distinct codes in the scratch, and replace each by its position there."""
    count = find_distinct(codes, n_bits, np.int64(0), np.bool_(0), rows.shares, unit)
    addressed = is_addressable(n_bits, len(codes))
    for row in range(len(codes)):
        codes[row] = unit.entry[np.uint64(codes[row] if addressed else row)]
    return count


@helper
def _add(
    program: Program, k: int, registers: np.ndarray, turn: int, n_rows: int, width: int,
    table: np.ndarray, start: int, out: np.ndarray,
) -> None:  # fmt: skip
    """Add each row's entry in the table of unit ``k`` to its players, eight at a time."""
    span, first = padded(program.units[k, N_PLACES]), program.units[k, FIRST_PLACE]
    for output in range(width):
        for place in range(0, span, LANES):
            players = _eight(program.players, np.uint64(first + place))
            for row in range(n_rows):
                at = start + (registers[np.uint64(1 + turn), row] * width + output) * span + place
                totals = out[row, np.uint64(program.units[k, OUTPUT] + output)]
                for lane in range(LANES):
                    totals[players[lane]] += table[np.uint64(at + lane)]


@helper
def _eight(items: np.ndarray, at: int) -> tuple[int, ...]:
    """Hold items in registers, where the compiler knows that no sum overwrites them."""
    u = np.uint64
    return (
        items[at], items[at + u(1)], items[at + u(2)], items[at + u(3)],
        items[at + u(4)], items[at + u(5)], items[at + u(6)], items[at + u(7)],
    )  # fmt: skip
