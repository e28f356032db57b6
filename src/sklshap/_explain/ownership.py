"""Find by trial which input column each encoded column comes from, for steps of unknown structure.

Pairs of rows are mixed once for each bit of the column number. An encoded column with one
source follows that source in every mix, and so spells out its number.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from sklshap._tables import (
    Table,
    cells_differ,
    mix_rows,
    numeric_view,
    stack_rows,
    take_cells,
    take_rows,
)

_RARE_ROWS = 64
_CELLS_PER_BATCH = 2**22


def owners_by_trial(
    transform: Callable[[Table], Table], rows: Table, encoded: Table
) -> np.ndarray | None:
    """Return each encoded column's input column, or None if some have several.

    Every row is tried. A column that is constant on them gets -1.
    """
    n_rows, n_columns = rows.shape
    cells = rows if sparse.issparse(rows) else np.nan_to_num(numeric_view(rows), nan=np.inf)
    # A product of two rare flags may be zero on every real row, but not on a row of extremes.
    extremes = take_cells(
        rows, np.vstack([cells.argmin(axis=0), cells.argmax(axis=0)]).view(np.ndarray)
    )
    if (encoded_extremes := transform(extremes)).shape[1] != encoded.shape[1]:
        return None
    rows, encoded = stack_rows(rows, extremes), stack_rows(encoded, encoded_extremes)
    # One ring joins all rows, and those with rare cells also meet each other.
    ring = np.random.default_rng(0).permutation(n_rows + 2)
    rare = np.r_[n_rows, n_rows + 1, _rare_rows(cells)]
    pairs = np.c_[rare[np.array(np.triu_indices(len(rare), 1))], [ring, np.roll(ring, 1)]]

    bits = np.arange(n_columns) >> np.arange(max((n_columns - 1).bit_length(), 1))[:, None] & 1
    mixes = np.vstack([bits, 1 - bits]).astype(bool)
    not_own, not_donor = np.zeros((2, len(mixes), encoded.shape[1]), dtype=bool)
    width = max(
        T.nnz // T.shape[0] + 1 if sparse.issparse(T) else T.shape[1] for T in (rows, encoded)
    )
    for batch in gen_batches(pairs.shape[1], max(_CELLS_PER_BATCH // width, 1)):
        own, donor = pairs[:, batch]
        sides = take_rows(encoded, own), take_rows(encoded, donor)
        for k, keep in enumerate(mixes):
            mixed = transform(
                mix_rows(rows, own, donor, np.broadcast_to(keep, (len(own), n_columns)))
            )
            if mixed.shape != sides[0].shape:
                return None
            for found, side in zip((not_own, not_donor), sides, strict=True):
                found[k] |= cells_differ(mixed, side).sum(axis=0) > 0
            if (not_own[k] & not_donor[k]).any():
                return None

    owners = (1 << np.arange(len(bits))) @ not_donor[: len(bits)]
    if owners.max() >= n_columns or np.where(mixes[:, owners], not_own, not_donor).any():
        return None
    return np.where((not_own | not_donor).any(axis=0), owners, -1)


def _rare_rows(cells: Table) -> np.ndarray:
    """List a row for each value of the columns that have few, the rarest values first."""
    found = [np.zeros((2, 0), dtype=np.intp)]
    for column in () if sparse.issparse(cells) else cells.T:
        _, first, counts = np.unique(column, return_index=True, return_counts=True)
        if len(first) <= _RARE_ROWS:
            found.append(np.array([first, counts]))
    first, counts = np.hstack(found)
    return pd.unique(first[np.argsort(counts, kind="stable")])[:_RARE_ROWS]
