"""Decide what "auto" means for the estimators: how many rows, and by which algorithm.

Costs are estimated from the model's size, never from a clock, so that a fit is repeatable.
"""

from typing import NamedTuple

import numpy as np

from sklshap._explain.agnostic.sampling import FEWEST_WALKS
from sklshap._explain.agnostic.solver import GameSolver
from sklshap._explain.algorithm import Solver
from sklshap._explain.background import draw_background
from sklshap._explain.checked import CheckedSolver, rows_to_check
from sklshap._explain.encoding import column_owners
from sklshap._explain.explainer import Explainer
from sklshap._explain.sums import SumSolver
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._libraries import library_of
from sklshap._libraries.transformers import transform_cost
from sklshap._models.wrappers import unwrap
from sklshap._tables import Players, Table, find_players, take_rows
from sklshap._types import Columns, Model, Weights

_LARGE_BACKGROUND = 512
_SAMPLED_BACKGROUND = 256
"""In a larger one, too few of a fold's rows meet each donor to learn its effect."""
MAX_VALUES = 2 * 10**7
"""The held-out values that a fit keeps: rows times columns times outputs."""
_DEEP_TREE_NODES = 300
_NANOSECONDS = 15 * 10**9
"""The time that the model-agnostic algorithms aim at, on a typical core."""


class Plan(NamedTuple):
    """How to explain the folds. ``explain_size`` is the total over all of them."""

    algorithm: str
    background_size: int
    explain_size: int
    n_orders: int = 1
    background: Table = None
    """The user's rows, where they gave any."""
    background_weights: Weights = None
    players: np.ndarray | None = None
    """As in `HeldOut`. Where there are ``groups``, it has an entry for each of their players."""
    groups: Players | None = None
    """The user's groups of columns, each of which is explained as one."""

    def donors(self, n_background: int) -> int:
        """Count the background rows that one explained row meets, if the model is a black box."""
        return n_background if self.n_orders == 1 else min(self.n_orders // 2, n_background)


def plan_fit(
    model: Model,
    X: Table,
    weights: np.ndarray | None,
    rng: np.random.Generator,
    *,
    algorithm: str = "auto",
    background_size: int | str = "auto",
    explain_size: int | str = "auto",
    feature_groups: Columns | Players | None = None,
) -> tuple[Plan, Explainer]:
    """Plan for clones of the fitted ``model``.

    Also returns the model's own explainer under that plan.
    """
    groups = None if feature_groups is None else find_players(feature_groups, X)
    n_players = X.shape[1] if groups is None else len(groups)
    seed = int(rng.integers(2**32))

    def explainer_for(name: str, size: int, n_orders: int) -> Explainer:
        rows = draw_background(X, size, weights, seed)
        return Explainer(
            model, rows, name, random_state=seed, n_orders=n_orders, feature_groups=groups
        )

    # Reading a model is a fair share of a small fit, so the trial is built to be kept.
    trial_size = _LARGE_BACKGROUND if isinstance(background_size, str) else background_size
    trial_name = algorithm if algorithm in ("tree", "linear") else "auto"
    trial = explainer_for(trial_name, trial_size, 1)
    plan = _automatic(trial, X, n_players, algorithm)._replace(groups=groups)
    if not isinstance(background_size, str):
        plan = plan._replace(background_size=background_size, n_orders=1)
    if not isinstance(explain_size, str):
        plan = plan._replace(explain_size=explain_size)
    if (plan.algorithm, plan.background_size, plan.n_orders) == (trial_name, trial_size, 1):
        return plan, trial
    return plan, explainer_for(plan.algorithm, plan.background_size, plan.n_orders)


def _automatic(trial: Explainer, X: Table, n_players: int, algorithm: str) -> Plan:
    steps, final = unwrap(trial.model)
    is_fast = trial.algorithm_ in ("tree", "linear")
    if is_fast and algorithm == "auto":
        # A fold that finds mixed columns on one rare row could not afford these sizes.
        tables = (take_rows(X, rows_to_check(X)), X) if steps else ()
        is_fast = all(column_owners(steps, rows) is not None for rows in tables)
    is_black_box = steps or n_players < X.shape[1] or library_of(final).is_customised(final)
    if is_fast and algorithm == "shap" and not is_black_box:
        return Plan(algorithm, 100, 2000)
    folds_alike = not library_of(final).may_combine_columns(final)
    if is_fast and algorithm in ("auto", "tree", "linear") and folds_alike:
        return _exact_plan(trial.solver(), n_players, algorithm)

    cost = 10 * X.shape[1] + _prediction_cost(final, X.shape[1])
    if steps and column_owners(steps, take_rows(X, rows_to_check(X))) is None:
        cost += sum(map(transform_cost, steps))  # Paid for every mix.
    if algorithm in ("exact", "shap", "kernel"):
        per_pair = {
            "exact": 2**n_players,
            "shap": 2**n_players if n_players <= 10 else max(500, 2 * n_players),
            "kernel": min(2**n_players, 2048 + 2 * n_players),
        }
        return Plan(algorithm, *_affordable(per_pair[algorithm] * cost, X.shape[0], 32))

    solver = trial.solver()
    source = solver.source if isinstance(solver, GameSolver) else None
    if algorithm == "auto" and not (is_fast or (source and source.verify)):
        algorithm = "sampling"  # No part of the model can be read.
    per_walk, most = 2 * n_players * cost, 64 if 4 <= n_players <= 6 else 30  # Short walks.
    if algorithm != "sampling" and source and not source.is_costly:
        per_walk, most = cost + 100 * n_players, 128
    n_walks, n_rows = _affordable(per_walk, X.shape[0], most)
    if n_walks < FEWEST_WALKS:
        return Plan(algorithm, n_walks, n_rows)
    return Plan(algorithm, max(4 * n_walks, _SAMPLED_BACKGROUND), n_rows, 2 * n_walks)


def _exact_plan(solver: Solver, n_players: int, algorithm: str) -> Plan:
    assert isinstance(solver, CheckedSolver | SumSolver)
    terms = [term for term, _ in solver.terms] if isinstance(solver, SumSolver) else [solver]
    sizes = [term.ensemble.sizes.mean() for term in terms if isinstance(term, TreeSolver)]
    if max(sizes, default=0) > _DEEP_TREE_NODES:
        return Plan(algorithm, 128, 4000)
    most_rows = int(np.clip(MAX_VALUES // (n_players * solver.n_outputs), 1000, 50_000))
    return Plan(algorithm, _LARGE_BACKGROUND, most_rows)


def _affordable(per_pair: float, n_rows: int, most: int) -> tuple[int, int]:
    """Share the time between the donors of each row and the rows, given a pair's nanoseconds."""
    n_pairs = _NANOSECONDS // per_pair
    # The slowest models give up donors first: fewer explained rows could show nothing.
    smallest = np.clip(n_pairs // 200, 4, 16)
    n_donors = int(np.clip(n_pairs // min(n_rows, 2000), smallest, most))
    return n_donors, int(np.clip(n_pairs // n_donors, 200, 5000))


def _prediction_cost(model: Model, n_columns: int) -> float:
    """Estimate the nanoseconds that one row takes."""
    if (cost := library_of(model).prediction_cost(model, n_columns)) is not None:
        return cost
    for name in ("estimators_", "calibrated_classifiers_", "regressor_", "estimator_", "estimator"):
        if (members := getattr(model, name, None)) is not None:
            members = list(members.flat) if isinstance(members, np.ndarray) else members
            members = members if isinstance(members, list) else [members]
            # A wrapped machine predicts by its own, slower means.
            return sum(
                _prediction_cost(final, n_columns) * (5 if hasattr(final, "support_") else 1)
                + sum(map(transform_cost, steps))
                for steps, final in map(unwrap, members)
            )
    return 300.0
