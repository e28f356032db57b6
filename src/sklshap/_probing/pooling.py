"""Keep the held-out values of a very wide table within bounds, by pooling its weak columns."""

import numpy as np
from scipy import sparse

from sklshap._explain.explainer import Explainer
from sklshap._models.training import Training
from sklshap._probing.budget import MAX_VALUES, Plan
from sklshap._probing.cross_fitting import explain_rows
from sklshap._tables import take_rows

_POOLED_VALUES = 10**7
"""The held-out values that are kept of a table which would exceed `MAX_VALUES`."""
_FEWEST_SINGLE, _RANKING_ROWS = 200, 200


def pool_columns(
    explainer: Explainer, data: Training, plan: Plan, n_outputs: int, is_sized: bool
) -> Plan:
    """Return a plan in which, if need be, only the most important columns are players.

    The others are pooled in tiers that double in size, so that the guard can still weigh them.
    """
    n_rows, cells = data.X.shape[0], _POOLED_VALUES // n_outputs
    n_columns = data.X.shape[1] if plan.groups is None else len(plan.groups)
    size = min(plan.explain_size, n_rows)
    if size * n_columns * n_outputs <= MAX_VALUES or n_columns <= 2 * _FEWEST_SINGLE:
        return plan
    if sparse.issparse(data.X) and not is_sized and explainer.algorithm_ in ("tree", "linear"):
        size = min(max(size, int(np.sqrt(cells))), n_rows)  # A rare column needs many rows.
    n_single = min(max(cells // size, _FEWEST_SINGLE), n_columns // 3)
    one = np.zeros(n_columns, dtype=int)
    rows = np.linspace(0, n_rows - 1, min(size, _RANKING_ROWS)).astype(int)
    importances = explain_rows(explainer, take_rows(data.X, rows), None, n_outputs, one)[0]
    ranks = np.argsort(-importances, kind="stable").argsort()
    tiers = np.log2(np.maximum(ranks / n_single, 1)).astype(int)
    tiers = np.minimum(tiers, int(np.log2((n_columns - 2) / n_single)))  # None of one column.
    players = np.where(ranks < n_single, np.cumsum(ranks < n_single) - 1, n_single + tiers)
    return plan._replace(explain_size=size, players=players)
