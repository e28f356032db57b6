"""Assign columns to players, and run the kernels on one block of rows."""

from collections.abc import Callable, Iterator

import numpy as np

from sklshap._explain.trees.binning import Binning
from sklshap._explain.trees.kernels import layout, partners, rowwise, walk
from sklshap._explain.trees.kernels.lanes import LANES, WORD
from sklshap._explain.trees.kernels.layout import PairScratch, Rows, Totals
from sklshap._explain.trees.kernels.totals import copy_out
from sklshap._libraries.ensemble import Ensemble

_BUSY_SLOTS = 16
_PARTNER_ROWS = 256
_NODE_ROWS_PER_CALL = 2 * 10**8
"""Python sees Ctrl-C only between kernel calls."""


def visits_few_nodes(
    sizes: np.ndarray, n_rows: int, n_background: int, has_partners: bool
) -> np.ndarray:
    """Flag the trees in which following pairs of rows beats masks, by rough nanoseconds.

    A pair visits few nodes of a large tree, and masks visit them all.
    """
    if not has_partners:
        return 40.0 * n_rows * n_background * np.sqrt(sizes) <= sizes * (200.0 + n_background)
    # In a small tree, many rows share a fail set.
    per_node = 400 + (3.0 * n_rows + 1.4 * n_background) * np.minimum(sizes / 4000, 1)
    return 3.0 * n_rows * (n_background + 10) * np.sqrt(sizes) < sizes * per_node


class TreeGame:
    """An ensemble whose columns have been assigned to players.

    Its results are the values of players 0, 1, ..., or else of ``pairs``, shaped ``(2, count)``.
    """

    def __init__(
        self,
        ensemble: Ensemble,
        binning: Binning,
        owners: np.ndarray,
        pairs: np.ndarray | None = None,
    ) -> None:
        nodes, width = binning.nodes, ensemble.value.shape[1]
        owner = owners[binning.columns]
        uses = np.bincount(owner, weights=binning.uses)
        by_use = np.argsort(-uses, kind="stable")
        # The extra entry serves trees without a split, whose leaves point at no column.
        players = np.append(np.argsort(by_use)[owner], 0).astype(np.int32)
        self._nodes = nodes._replace(player=players.take(nodes.column))
        self._roots, self._sizes = ensemble.roots.astype(np.int64), ensemble.sizes

        used = by_use[: np.count_nonzero(uses)]
        self._n_players = len(used)
        self._pairs: tuple[np.ndarray, np.ndarray] | None = None
        if pairs is None:
            self._measure(None, 0)
            self.results, ranks = used, np.arange(len(used))
            """The positions of the results that the trees can make other than zero."""
        else:
            self.results, ranks = self._rank_pairs(used, pairs)
        self._n_ranks = int(ranks.max(initial=-1)) + 1

        n_groups = ensemble.n_outputs // width
        per_group = -(-self._n_ranks * width // LANES) * LANES
        self.n_slots = n_groups * per_group
        self.row_cells = max(self.n_slots, self._n_places(int(self._path_players.max())) * width)
        """The floats that each row of a block takes, in the totals or in a table."""
        n_busy = per_group if per_group <= 2 * _BUSY_SLOTS or width > 2 else _BUSY_SLOTS
        self._is_busy = np.tile(np.arange(per_group) < n_busy, n_groups)
        self._first_slots = ensemble.outputs.astype(np.int64) * per_group
        group, result, output = np.indices((n_groups, len(ranks), width)).reshape(3, -1)
        self._slots = group * per_group + ranks[result] * width + output
        self._targets = self.results[result] * ensemble.n_outputs + group * width + output

    def _measure(self, member: np.ndarray | None, n_members: int) -> np.ndarray:
        shapes = np.zeros((len(self._roots), 2), dtype=np.int64)
        meetings = np.zeros((n_members, n_members), dtype=np.int32)
        stacks = self._stacks(self._sizes.max())
        walk.measure_trees(self._nodes, self._roots, *stacks, shapes, member, meetings)
        self.depths, self._path_players = shapes.T
        return meetings

    def _rank_pairs(self, used: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Find the pairs that share a path, and number them from the commonest."""
        is_member = np.isin(used, pairs)
        lines = np.zeros(max(pairs.max(initial=0), used.max(initial=0)) + 1, dtype=np.int64)
        lines[used[is_member]] = np.arange(is_member.sum()) + 1  # Line 0 is for all others.
        meetings = self._measure(lines[used], int(is_member.sum()) + 1)
        first, second = lines[pairs]
        is_wanted = np.zeros(meetings.shape, dtype=bool)
        is_wanted[first, second] = is_wanted[second, first] = True
        meetings = np.triu((meetings + meetings.T) * is_wanted, 1)
        meetings[0] = 0
        low, high = np.nonzero(meetings)
        rank = np.full(meetings.shape, -1, dtype=np.int32)
        rank[low, high] = rank[high, low] = np.argsort(-meetings[low, high], stable=True).argsort()
        self._pairs, ranks = (lines[used], rank), rank[first, second].astype(np.int64)
        return np.flatnonzero(ranks >= 0), ranks[ranks >= 0]

    def _n_places(self, path_players: int) -> int:
        """Return the most places in a unit's table."""
        count = layout.unit_players(min(path_players, layout.MAX_PLAYERS))
        return count if self._pairs is None else min(count * (count - 1) // 2, self._n_ranks)

    def _stacks(self, depth: int) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((depth + 3, 4), dtype=np.int64), np.zeros(self._n_players + 1, np.int64)

    def explain(
        self, rows: Rows, trees: np.ndarray, out: np.ndarray, abandoned: Callable[[], bool]
    ) -> np.ndarray:
        """Write the values of ``trees`` to ``out``; return each tree's background mean."""
        totals = layout.blank_totals(self._is_busy, rows.n_explained)
        means = np.zeros((len(self._roots), self._nodes.value.shape[1]))
        n_background = rows.bins.shape[1] - rows.n_explained
        fits = self._path_players[trees] <= layout.MAX_PLAYERS
        is_sparse = visits_few_nodes(
            self._sizes[trees], rows.n_explained, n_background, self._pairs is None
        )
        is_partnered = fits & is_sparse & (self._pairs is None)
        is_masked = fits & ~is_sparse
        pairs = None if self._pairs is None else layout.allocate_pairs(*self._pairs, n_background)
        self._fill_means(rows, trees[~is_masked], means)
        for steps in (
            self._by_masks(rows, trees[is_masked], totals, means, pairs),
            self._by_partners(rows, trees[is_partnered], totals),
            self._by_pairs(rows, trees[~is_masked & ~is_partnered], totals, pairs),
        ):
            for _ in steps:
                if abandoned():
                    break
        copy_out(totals, self._slots, self._targets, out.reshape(len(out), -1))
        return means[trees]

    def _by_masks(
        self,
        rows: Rows,
        trees: np.ndarray,
        totals: Totals,
        means: np.ndarray,
        pairs: PairScratch | None,
    ) -> Iterator[None]:
        if not len(trees):
            return
        n_rows, width = rows.bins.shape[1], means.shape[1]
        n_players = int(self._path_players[trees].max())
        n_explained, table = rows.n_explained, (self._n_places(n_players), width)
        scratch = (
            *layout.allocate_unit(n_explained, n_rows - n_explained, n_players, *table),
            *layout.allocate_totals(n_explained, *table, self.n_slots // LANES),
        )
        stack, path = self._stacks(self.depths[trees].max())
        masks = np.empty((len(stack), n_rows), dtype=np.uint16 if n_players < 16 else np.uint64)
        key_bits = int(np.clip(n_rows.bit_length() - 5, 7, layout.MAX_KEY_BITS))
        n_calls = min(int(self._sizes[trees].sum()) * n_rows // _NODE_ROWS_PER_CALL + 1, len(trees))
        for batch in np.array_split(trees, n_calls):
            bases = np.zeros((len(batch), width))
            roots, first_slots = self._roots[batch], self._first_slots[batch]
            walk.explain_trees(
                self._nodes, roots, first_slots, rows, key_bits, masks, stack, path, totals, bases,
                *scratch, pairs,
            )  # fmt: skip
            means[batch] = bases
            yield

    def _by_partners(self, rows: Rows, trees: np.ndarray, totals: Totals) -> Iterator[None]:
        if not len(trees):
            return
        step, depth = min(rows.n_explained, _PARTNER_ROWS), int(self.depths[trees].max())
        n_players = int(self._path_players[trees].max())
        scratch = layout.allocate_partners(step, depth, n_players, self._nodes.value.shape[1])
        n_background = rows.bins.shape[1] - rows.n_explained
        shares = rows.shares if len(rows.shares) else np.full(n_background, 1 / n_background)
        wide = rows._replace(
            bins=np.pad(rows.bins, ((0, 0), (0, layout.DONOR_WORDS * WORD))), shares=shares
        )
        for tree in trees:
            root, first_slot = self._roots[tree], self._first_slots[tree]
            for first in range(0, rows.n_explained, step):
                partners.explain_tree(self._nodes, root, first_slot, wide, first, scratch, totals)
                yield

    def _by_pairs(
        self, rows: Rows, trees: np.ndarray, totals: Totals, pairs: PairScratch | None
    ) -> Iterator[None]:
        for tree in trees:
            root, first_slot = self._roots[tree], self._first_slots[tree]
            stack, path = self._stacks(int(self.depths[tree]))
            sides, weights = np.zeros_like(path), np.zeros(len(path))
            for row in range(rows.n_explained):
                rowwise.explain_pairs(
                    self._nodes, root, first_slot, rows, row, stack, path, sides, weights, totals,
                    pairs,
                )  # fmt: skip
                yield

    def _fill_means(self, rows: Rows, trees: np.ndarray, means: np.ndarray) -> None:
        """Write each tree's mean on the background, which only the masks give on their way."""
        if not len(trees):
            return
        background = rows._replace(bins=rows.bins[:, rows.n_explained :].copy(), n_explained=0)
        for tree in trees:
            leaves = np.zeros((background.bins.shape[1], means.shape[1]))
            root, output = self._roots[[tree]], np.zeros(1, np.int64)
            rowwise.predict(self._nodes, root, output, background, leaves)
            means[tree] = rows.shares @ leaves if len(rows.shares) else leaves.mean(axis=0)
