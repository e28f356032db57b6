"""Choose background rows, and move them in and out of shap's masker."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sklshap._tables import (
    Table,
    categorical_mask,
    is_frame,
    numeric_view,
    take_columns,
    take_rows,
    to_pandas,
)
from sklshap._types import Weights

_MAX_POOL = 16_384
_POOL_CELLS = 2**20
_MAX_HERDED = 2048
"""Beyond this a random sample is already close, and herding costs the square of the size."""
_MAX_SPARSE_COLUMNS = 256


def choose_background(
    X: Table, size: int, weights: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Return the positions of ``size`` rows that stand for ``X``, or of all it has.

    With unequal ``weights``, a heavy row may be repeated and a row of zero weight never appears.
    """
    n_rows = X.shape[0]
    size = min(size, n_rows)
    pool_size = max(min(_MAX_POOL, _POOL_CELLS // X.shape[1]), 2 * size)
    if weights is not None and np.ptp(weights) > 0:
        pool_size = size if size > _MAX_HERDED else min(pool_size, 4 * n_rows)
        order = rng.permutation(n_rows)
        reach = np.cumsum(weights[order], dtype=float)
        marks = (np.arange(pool_size) + rng.random()) / pool_size * reach[-1]
        pool = rng.permutation(order[np.searchsorted(reach, marks, side="right")])
    elif size == n_rows:
        return np.arange(n_rows)
    else:
        pool = rng.choice(n_rows, min(pool_size, n_rows), replace=False)
    if size > _MAX_HERDED:
        return np.sort(pool[:size])

    from sklshap._explain.herding import herd  # Imports numba, which is slow.

    rows = take_rows(X, pool)
    if sparse.issparse(rows):
        filled = np.bincount(rows.indices, minlength=rows.shape[1])
        rows = take_columns(rows, np.argsort(-filled, kind="stable")[:_MAX_SPARSE_COLUMNS])
    n_candidates = min(len(pool), max(2**19 // size, 4 * size))
    return np.sort(pool[herd(numeric_view(rows), categorical_mask(rows), n_candidates, size)])


def draw_background(X: Table, size: int, weights: Weights, seed: int) -> Table:
    """Return the rows that `choose_background` picks."""
    return take_rows(X, choose_background(X, size, weights, np.random.default_rng(seed)))


def make_masker(rows: Table) -> Any:
    """Wrap all of ``rows`` in a `shap.maskers.Independent`, which by default keeps only 100."""
    import shap

    data = to_pandas(rows) if is_frame(rows) else rows
    masker = shap.maskers.Independent(data, max_samples=rows.shape[0])
    masker.typed_rows = rows  # The masker itself keeps one array, and so loses a frame's dtypes.
    return masker


def is_masker(background: Table) -> bool:
    """Tell a shap masker from rows, without importing shap."""
    return any(base.__module__.startswith("shap.maskers") for base in type(background).__mro__)


def rows_of_masker(masker: Any) -> tuple[Table, bool]:
    """Return a masker's rows, and whether their dtypes had to be guessed."""
    import shap

    if not isinstance(masker, shap.maskers.Independent):
        raise TypeError(
            f"background must be rows or a shap.maskers.Independent, not {type(masker).__name__}."
        )
    if hasattr(masker, "typed_rows"):
        return masker.typed_rows, False
    if not masker.output_dataframe:
        return masker.data, False
    frame = pd.DataFrame(masker.data, columns=masker.feature_names).infer_objects()
    text = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    return frame.astype(dict.fromkeys(text, "category")), True
