"""Choose background rows, and move them in and out of shap's containers."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from sklshap._tables import (
    Table,
    align_columns,
    as_table,
    cast_like,
    categorical_mask,
    column_names,
    convert_like,
    copy_table,
    is_frame,
    numeric_view,
    take_columns,
    take_rows,
    to_pandas,
)
from sklshap._types import Weights

if TYPE_CHECKING:
    import shap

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


def make_masker(rows: Table, weights: Weights = None) -> "shap.maskers.Independent":
    """Wrap all of ``rows`` in a masker, which by default keeps only 100."""
    import shap

    data = to_pandas(rows) if is_frame(rows) else rows
    masker = shap.maskers.Independent(data, max_samples=rows.shape[0])
    # The masker itself keeps one array, and so has no place for dtypes or weights.
    masker.typed_rows, masker.row_weights = rows, weights
    return masker


def is_masker(background: object) -> bool:
    """Tell a shap masker from rows, without importing shap."""
    return any(base.__module__.startswith("shap.maskers") for base in type(background).__mro__)


class Background(NamedTuple):
    """A private copy of the rows that a user gave, in whatever container."""

    rows: Table
    shares: Weights
    """Weights that add up to one, or None if all are equal."""
    is_typed: bool
    """False for a frame whose dtypes had to be guessed."""


def read_background(background: Table, weights: ArrayLike | None = None) -> Background:
    """Take rows, a `shap.maskers.Independent` or the result of `shap.kmeans`."""
    rows, own_weights, names = _unpack(background)
    if weights is not None and own_weights is not None:
        raise ValueError("This background brings its own weights; leave background_weights out.")
    if names is not None:
        frame = pd.DataFrame(rows, columns=names).infer_objects()
        rows = frame.astype({name: "category" for name in frame if frame[name].dtype.kind == "O"})
    rows = copy_table(as_table(rows, "background"))
    shares = _shares(own_weights if weights is None else weights, rows.shape[0])
    return Background(rows, shares, names is None)


def background_like(background: Table, template: Table) -> tuple[Table, Weights]:
    """Return any background's rows in the kind and column order of ``template``, and its shares.

    A column takes the template's dtype unless that would change a cell. An array is in the
    template's order, and stays dense or sparse as it is: a model may tell zero from absent.
    """
    rows, shares, _ = read_background(background)
    rows = align_columns(rows, column_names(template), template.shape[1], "background")
    return cast_like(convert_like(rows, template), template), shares


def _unpack(background: Any) -> tuple[Table, Weights, pd.Index | None]:
    """Return the rows, their weights, and the names of a frame that shap made an array of."""
    if not any(base.__module__.startswith("shap.") for base in type(background).__mro__):
        return background, None, None
    import shap

    if hasattr(background, "typed_rows"):
        return background.typed_rows, getattr(background, "row_weights", None), None
    if isinstance(background, shap.maskers.Independent):
        return background.data, None, getattr(background, "feature_names", None)
    if type(background).__name__ == "DenseData":  # For an array, the names are a list of numbers.
        names = background.group_names
        return background.data, background.weights, names if isinstance(names, pd.Index) else None
    raise TypeError(
        "background must be rows, a shap.maskers.Independent or the result of shap.kmeans, not "
        f"{type(background).__name__}."
    )


def _shares(weights: ArrayLike | None, n_rows: int) -> Weights:
    if weights is None:
        return None
    sizes = np.asarray(weights, dtype=float)
    if sizes.shape != (n_rows,) or not (np.isfinite(sizes) & (sizes >= 0)).all() or not sizes.any():
        raise ValueError(
            f"background_weights must hold a finite, non-negative number for each of the {n_rows} "
            "background rows, and not only zeros."
        )
    return sizes / sizes.sum() if np.ptp(sizes) else None
