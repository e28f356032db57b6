"""Decide what "auto" means for the estimators: how many rows, and by which algorithm.

Costs are estimated from the model's size, never from a clock, so that a fit is repeatable.
"""

from typing import Any, NamedTuple

import numpy as np

from sklshap._explain.agnostic.exact import check_enumerable
from sklshap._explain.checked import spaced_rows
from sklshap._explain.explainer import Explainer
from sklshap._explain.outputs import library_of, unwrap
from sklshap._tables import Table, take_rows

_MAX_VALUES = 2 * 10**7
"""Rows times columns of held-out values that a fit keeps."""
_DEEP_TREE_NODES = 600
_NANOSECONDS = 15 * 10**9
"""The time that the model-agnostic routes aim at, on a typical core."""


class Plan(NamedTuple):
    """How to explain the folds. ``explain_size`` is the total over all of them."""

    algorithm: str
    background_size: int
    explain_size: int
    n_orders: int | str


def plan_work(model: Any, X: Table, algorithm: str, n_probes: int) -> Plan:
    """Plan for clones of the fitted ``model``, on ``X`` with ``n_probes`` more columns."""
    n_rows, n_columns = X.shape[0], X.shape[1] + n_probes
    if algorithm == "exact":
        check_enumerable(n_columns)
    trial = Explainer(model, take_rows(X, spaced_rows(X)), "auto", random_state=0)
    most_rows = int(np.clip(_MAX_VALUES // n_columns, 1000, 100_000))
    if algorithm in ("auto", "tree", "linear") and trial.algorithm_ == "linear":
        return Plan(algorithm, 512, most_rows, 1)
    if algorithm in ("auto", "tree", "linear") and trial.algorithm_ == "tree":
        is_deep = trial._chosen[1].ensemble.sizes.mean() > _DEEP_TREE_NODES
        return Plan(algorithm, 64, 4000, 1) if is_deep else Plan(algorithm, 512, most_rows, 1)
    if algorithm == "shap" and trial.algorithm_ in ("tree", "linear"):
        return Plan(algorithm, 100, 2000, 1)

    if algorithm == "auto":
        algorithm = "exact" if n_columns <= 6 else "sampling"
    per_pair = {"sampling": 2 * n_columns, "shap": 500}.get(algorithm, 2 ** min(n_columns, 11))
    per_pair = 2**n_columns if algorithm == "exact" else per_pair
    nanoseconds = 10 * n_columns + _prediction_cost(unwrap(model)[1], n_columns)
    n_pairs = _NANOSECONDS // (per_pair * nanoseconds)
    background_size = int(np.clip(n_pairs // min(n_rows, 2000), 8, 32))
    return Plan(algorithm, background_size, int(np.clip(n_pairs // background_size, 200, 5000)), 1)


def _prediction_cost(model: Any, n_columns: int) -> float:
    """Estimate the nanoseconds that one row takes."""
    if hasattr(model, "support_vectors_"):
        by_products = model.dual_coef_.shape[0] == 1
        return len(model.support_) * (6 + n_columns * (0.05 if by_products else 0.6))
    if hasattr(model, "n_samples_fit_"):
        return 1000 + model.n_samples_fit_ * (1 + 0.05 * n_columns)
    if hasattr(model, "coefs_"):
        return sum(0.1 * layer.size + 3 * layer.shape[1] for layer in model.coefs_)
    if hasattr(model, "tree_"):
        return 8.0 * model.tree_.max_depth
    if library_of(model) == "catboost":
        return 2000 + 10.0 * model.tree_count_
    if library_of(model) != "sklearn" or hasattr(model, "n_trees_per_iteration_"):
        return 40.0 * (getattr(model, "n_estimators", None) or 100)
    for name in ("estimators_", "calibrated_classifiers_", "regressor_", "estimator_", "estimator"):
        if (members := getattr(model, name, None)) is not None:
            members = list(members) if isinstance(members, list) else [members]
            members = (
                [m for m in np.ravel(members[0])] if isinstance(members[0], np.ndarray) else members
            )
            return sum(_prediction_cost(unwrap(member)[1], n_columns) for member in members)
    return 300.0
