"""Notice that a frozen model is judged on rows that it was trained on.

A tree knows how many training rows ended in each leaf. New rows scatter around those shares by
chance, and training rows do not.
"""

from dataclasses import replace

import numpy as np
from scipy import stats
from sklearn.utils import gen_batches

from sklshap._explain.algorithm import Solver
from sklshap._explain.encoding import transform_table
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._libraries import library_of
from sklshap._libraries.ensemble import Ensemble
from sklshap._models.responses import in_training_order
from sklshap._models.wrappers import unwrap
from sklshap._tables import Table, take_rows
from sklshap._types import Model

WERE_SEEN = (
    "These rows fill the model's leaves as its training rows did, more closely than new rows "
    "would. If it was trained on them, the noise that it has memorized counts as evidence: pass "
    "only rows that it has not seen."
)
_TREES, _BATCH_CELLS = 10, 2**22
_FEWEST_LEAVES, _MOST_SCATTER, _LEVEL = 8, 0.45, 1e-4


def were_seen(model: Model, solver: Solver, X: Table) -> bool:
    """Tell whether the rows scatter over the first trees' leaves far less than new ones would."""
    if not isinstance(solver, TreeSolver):
        return False
    final = unwrap(model)[1]
    stored = library_of(final).leaf_counts(final, min(_TREES, len(solver.ensemble.sizes)))
    if not stored:
        return False
    # Fractions are weights or curvatures. These follow the rows in the first tree alone, and do
    # not say how many rows there were.
    are_rows = not (np.concatenate(stored) % 1).any()
    stored = stored if are_rows else stored[:1]
    counts, scatter, freedoms = _count(solver, in_training_order(model, X), len(stored)), 0.0, []
    for trained, found in zip(stored, counts, strict=True):
        is_filled = trained > 0
        if len(trained) != len(found) or not is_filled.any():
            return False
        expected = trained[is_filled] * found.sum() / trained.sum()
        # Pearson's statistic, for two samples where both sizes are known.
        pearson = (np.square(found[is_filled] - expected) / expected).sum()
        scatter += pearson / (1 + are_rows * found.sum() / trained.sum())
        freedoms.append(is_filled.sum() - 1)
    # Trees resemble each other, so all of them count as the largest one.
    share, freedom = scatter / max(sum(freedoms), 1), max(freedoms)
    is_low = freedom + 1 >= _FEWEST_LEAVES and share < _MOST_SCATTER
    return bool(is_low and stats.chi2.cdf(share * freedom, freedom) < _LEVEL)


def _count(solver: TreeSolver, X: Table, n_trees: int) -> list[np.ndarray]:
    """Count the rows in each leaf of the first trees."""
    from sklshap._explain.trees.engine import TreeEngine  # Imports numba, which is slow.

    trees = _numbering(solver.ensemble, n_trees)
    engine, counts = TreeEngine(trees), np.zeros(len(trees.left))
    for batch in gen_batches(X.shape[0], _BATCH_CELLS // X.shape[1] + 1):
        nodes = engine.predict(transform_table(solver.steps, take_rows(X, batch)))
        counts += np.bincount(nodes.astype(int).ravel(), minlength=len(counts))
    by_tree = (np.split(each, trees.roots[1:]) for each in (counts, trees.left < 0))
    return [own[is_leaf] for own, is_leaf in zip(*by_tree, strict=True)]


def _numbering(trees: Ensemble, n_trees: int) -> Ensemble:
    """Return the first trees, each with an output of its own: the number of the row's leaf."""
    n_nodes = trees.sizes[:n_trees].sum()
    by_node = ("left", "right", "column", "threshold", "missing_left", "category_set")
    return replace(
        trees,
        sizes=trees.sizes[:n_trees],
        outputs=np.arange(n_trees),
        value=np.arange(n_nodes, dtype=float)[:, None],
        first_output_implied=False,
        **{name: getattr(trees, name)[:n_nodes] for name in by_node},
    )
