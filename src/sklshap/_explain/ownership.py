"""Find which input column each encoded column comes from.

Transformers are tested, not inspected, so that a user's own are treated like any other.
Pairs of rows are mixed once for each bit of the column number. An encoded column with one
source follows that source in every mix, and so spells out its number.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from sklshap._tables import (
    Table,
    cells_differ,
    mix_rows,
    numeric_view,
    stack_rows,
    take_cells,
    take_rows,
)

_PAIRS = 48
_CELLS_PER_BATCH = 2**22


def column_owners(
    transform: Callable[[Table], Table], rows: Table, encoded: Table | None = None
) -> np.ndarray | None:
    """Return each encoded column's input column, or None if some have several.

    A column that is constant on ``rows`` gets -1. Pass ``encoded`` if it is at hand.
    """
    encoded = transform(rows) if encoded is None else encoded
    n_rows, n_columns = rows.shape
    rng = np.random.default_rng(0)
    own, donor = rng.integers(n_rows, size=(2, min(_PAIRS, 4 * n_rows)))
    varied = cells_differ(take_rows(encoded, own), take_rows(encoded, donor)).any(axis=0)
    rare = np.unique(np.c_[_extreme_rows(encoded)][~varied], axis=0)
    rare = rare[rare[:, 0] != rare[:, 1]]

    # A product of two rare flags may be zero on every real row, but not on a row of extremes.
    extremes = take_cells(rows, np.array(_extreme_rows(rows)))
    rows, encoded = stack_rows(rows, extremes), stack_rows(encoded, transform(extremes))
    own = np.r_[own, rare[:, 0], n_rows + 1, n_rows + 1, n_rows]
    donor = np.r_[donor, rare[:, 1], n_rows, 0, 0]

    bits = np.arange(n_columns) >> np.arange(max((n_columns - 1).bit_length(), 1))[:, None] & 1
    mixes = np.vstack([bits, 1 - bits]).astype(bool)
    not_own, not_donor = np.zeros((2, len(mixes), encoded.shape[1]), dtype=bool)
    size = max(_CELLS_PER_BATCH // (len(mixes) * max(n_columns, encoded.shape[1])), 1)
    for start in range(0, len(own), size):
        pairs = [np.tile(side[start : start + size], len(mixes)) for side in (own, donor)]
        keep = np.repeat(mixes, len(pairs[0]) // len(mixes), axis=0)
        mixed = transform(mix_rows(rows, pairs[0], pairs[1], keep))
        for found, side in zip((not_own, not_donor), pairs, strict=True):
            differs = cells_differ(mixed, take_rows(encoded, side))
            found |= differs.reshape(len(mixes), -1, encoded.shape[1]).any(axis=1)

    owners = (1 << np.arange(len(bits))) @ not_donor[: len(bits)]
    if owners.max() >= n_columns or np.where(mixes[:, owners], not_own, not_donor).any():
        return None
    return np.where((not_own | not_donor).any(axis=0), owners, -1)


def _extreme_rows(X: Table) -> tuple[np.ndarray, np.ndarray]:
    """Per column, the rows of its lowest and highest cell; a missing cell counts as highest."""
    cells = X if sparse.issparse(X) else np.nan_to_num(numeric_view(X), nan=np.inf)
    return np.ravel(cells.argmin(axis=0)), np.ravel(cells.argmax(axis=0))
