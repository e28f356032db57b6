"""Explain a few rows at a time, keeping all that depends on the model and the background alone."""

from threading import Lock, local

import numpy as np

from sklshap._explain.trees.binning import Binning
from sklshap._explain.trees.kernels import layout
from sklshap._explain.trees.kernels.lanes import CODE_LANES, LANES
from sklshap._explain.trees.kernels.layout import (
    Census,
    LeafScratch,
    Nodes,
    Program,
    Rows,
    Tables,
    UnitScratch,
)
from sklshap._explain.trees.kernels.program import (
    END,
    FIRST_PLACE,
    N_ABOVE,
    N_PLACES,
    N_SPLITS,
    look_up,
    take_census,
    write_program,
)
from sklshap._libraries.ensemble import Cells, Ensemble

_KEY_BITS = 8
_MOST_TREE_NODES = 1024
_MOST_NODES = 2**20
_MOST_NODE_ROWS = 2**32
_MOST_CODES = 2**25
_TABLE_BYTES = 2**27


def is_worth_keeping(ensemble: Ensemble, n_background: int) -> bool:
    """Deep trees have too many codes to keep, and one kernel call must not hold Ctrl-C off."""
    n_nodes = len(ensemble.left)
    most = min(_MOST_TREE_NODES * len(ensemble.sizes), _MOST_NODES, _MOST_NODE_ROWS // n_background)
    return len(ensemble.sizes) < n_nodes <= most


def keep_game(
    ensemble: Ensemble, binning: Binning, owners: np.ndarray, background: Rows
) -> "KeptGame | None":
    """Return None if a path has too many players, or the background too many codes."""
    nodes = binning.nodes._replace(
        player=owners[binning.columns].astype(np.int32).take(binning.nodes.column)
    )
    if (program := _write(nodes, ensemble)) is None:
        return None
    n_rows = background.bins.shape[1]
    n_bits = program.units[:, N_ABOVE] + program.units[:, N_SPLITS]
    # Codes that are found by hashing may be listed more than once.
    is_listed_once = (n_bits <= layout.MAX_KEY_BITS) & (not len(background.shares))
    most = np.where(is_listed_once, np.minimum(2 ** n_bits.astype(np.int64), n_rows), n_rows).sum()
    if most > _MOST_CODES:
        return None
    census = Census(np.zeros(len(n_bits) + 1, np.int64), np.empty(most, np.int32), np.empty(most))
    unit = layout.allocate_unit(0, n_rows, 0, 0, 0)[1]
    registers = _registers(int(program.steps[:, 1].max()) + 1, n_rows)
    take_census(program, _padded(background), n_rows, registers, unit, census)
    return KeptGame(binning, nodes, program, census, ensemble.n_outputs)


class KeptGame:
    """The first call works out the codes of its rows. The second fills tables of all codes.

    Either way a code has the same values to the last bit, so a row's values depend neither on
    the other rows nor on earlier calls.
    """

    def __init__(
        self, binning: Binning, nodes: Nodes, program: Program, census: Census, n_outputs: int
    ) -> None:
        self._binning, self._n_outputs = binning, n_outputs
        self._given = nodes, program, census
        self._n_registers = int(program.steps[:, 1].max()) + 1
        units, width = program.units, nodes.value.shape[1]
        self._n_bits = units[:, N_ABOVE] + units[:, N_SPLITS]
        self._entry_sizes = -(-units[:, N_PLACES] // LANES) * LANES * width
        n_places = int(units[:, N_PLACES].max())
        self._shape = int(np.diff(census.starts).max()), n_places, n_places, width
        self._base: np.ndarray | None = None
        self._tables: Tables | None = None
        self._filling, self._thread = Lock(), local()

    def explain(self, cells: Cells, n_players: int) -> tuple[np.ndarray, np.ndarray]:
        """Return values ``(rows, players, outputs)`` and the background's mean prediction."""
        rows = _padded(self._binning.bin_rows([cells], cells.matrix.shape[0]))
        if self._base is None:
            none = Tables(np.full(len(self._n_bits), -1), np.zeros(0))
            values, self._base = self._look_up(rows, n_players, none)
            return values, self._base
        with self._filling:
            if self._tables is None:
                tables = self._blank_tables()
                values = self._look_up(rows, n_players, tables, is_blank=True)[0]
                self._tables = tables
                return values, self._base
        return self._look_up(rows, n_players, self._tables)[0], self._base

    def _blank_tables(self) -> Tables:
        """Give a table to as many units as the memory allows, the smallest first."""
        sizes = self._entry_sizes.astype(np.int64) << self._n_bits
        order = np.argsort(sizes, kind="stable")
        has_table = self._n_bits <= layout.MAX_KEY_BITS
        has_table[order[8 * np.cumsum((sizes * has_table)[order]) > _TABLE_BYTES]] = False
        ends = np.cumsum(sizes * has_table)
        return Tables(np.where(has_table, ends - sizes, -1), layout.aligned_zeros(ends[-1]))

    def _look_up(
        self, rows: Rows, n_players: int, tables: Tables, is_blank: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        scratch = self._scratch(rows.bins.shape[1], is_blank)
        values = np.zeros((rows.n_explained, self._n_outputs, n_players))
        base = np.zeros(self._n_outputs)
        look_up(*self._given, tables, is_blank, rows, *scratch, base, values)
        return np.ascontiguousarray(values.swapaxes(1, 2)), base

    def _scratch(self, n_rows: int, is_blank: bool) -> tuple[np.ndarray, LeafScratch, UnitScratch]:
        """Each thread keeps the memory for one vector of rows, which is slow to allocate."""
        is_small = n_rows == CODE_LANES and not is_blank
        if is_small and hasattr(self._thread, "scratch"):
            return self._thread.scratch
        n_entries = max(n_rows, is_blank << layout.MAX_KEY_BITS)
        scratch = (
            _registers(self._n_registers, n_rows),
            *layout.allocate_unit(n_entries, *self._shape),
        )
        if is_small:
            self._thread.scratch = scratch
        return scratch


def _write(nodes: Nodes, ensemble: Ensemble) -> Program | None:
    n_nodes, n_leaves = len(nodes.left), np.count_nonzero(nodes.left < 0)
    program = Program(
        steps=np.empty((2 * n_nodes, 8), np.int32),
        units=np.empty((n_leaves, END + 1), np.int32),
        players=np.empty(n_leaves * (layout.MAX_CODE_BITS + 1), np.uint32),
    )
    trees = np.column_stack([ensemble.roots, ensemble.sizes, ensemble.outputs]).astype(np.int64)
    stack = np.zeros((ensemble.sizes.max() + 2, 3), np.int64)
    path, unit = (
        np.zeros(layout.MAX_CODE_BITS + 1, np.int64),
        layout.allocate_unit(0, 0, 0, 0, 0)[1],
    )
    if not (n_units := write_program(nodes, trees, _KEY_BITS, stack, path, unit, program)):
        return None
    last = program.units[n_units - 1]
    n_placed = last[FIRST_PLACE] + last[N_PLACES] + LANES
    return Program(program.steps[: last[END]], program.units[:n_units], program.players[:n_placed])


def _whole_vectors(n_rows: int) -> int:
    return -(-n_rows // CODE_LANES) * CODE_LANES


def _registers(count: int, n_rows: int) -> np.ndarray:
    return layout.aligned_zeros(count * _whole_vectors(n_rows), np.int32).reshape(count, -1)


def _padded(rows: Rows) -> Rows:
    n_columns, n_rows = rows.bins.shape
    bins = _registers(n_columns, n_rows)
    bins[:, :n_rows] = rows.bins
    return rows._replace(bins=bins)
