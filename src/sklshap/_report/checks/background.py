"""How many background rows were used, and does the ranking hold with more?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sklshap._explain.algorithm import Attribution, mean_absolute
from sklshap._explain.background import draw_background
from sklshap._explain.explainer import Explainer
from sklshap._report.bench import Bench
from sklshap._report.checks.result import Check, Status
from sklshap._report.ranking import shift
from sklshap._report.wording import counted
from sklshap._tables import take_rows

MAX_DISTANCE = 0.1
MIN_ROWS, MIN_REFERENCE, N_ORDERS = 8, 128, 256


def check_background(bench: Bench, leading: Sequence[str]) -> Check:
    """Explain the same rows with the same model against backgrounds of several sizes."""
    X, weights, plan, seed = bench.data.X, bench.data.weights, bench.plan, bench.seed
    fitted = bench.fitted
    used = fitted.background_size_
    largest = min(X.shape[0], max(4 * used, MIN_REFERENCE))
    sizes = sorted({max(1, used // 16), max(1, used // 4), used, max(used, largest // 4), largest})
    # The plan's rows times their donors is what one fit can afford with this model.
    n_donors = plan.background_size if plan.n_orders == 1 else min(plan.n_orders // 2, 32)
    n_rows = np.clip(plan.explain_size * n_donors // 1000, 30, 1000)
    rows = np.random.default_rng(seed).permutation(np.unique(fitted.held_out_.rows))[:n_rows]
    row_weights = bench.data.weights_of(rows)

    values = {}
    for size in sizes:
        background = fitted.background_
        if size != used:
            background = draw_background(X, size, weights, seed)
        explainer = Explainer(
            fitted.estimator_,
            background,
            plan.algorithm,
            fitted.n_jobs,
            seed,
            N_ORDERS,
            feature_groups=plan.groups,
        )
        values[size] = explainer.attribute(take_rows(X, rows))
    importances = pd.DataFrame(
        {size: mean_absolute(each.values, row_weights) for size, each in values.items()},
        bench.names,
    )
    shifts = {size: shift(importances[largest], importances[size], leading) for size in sizes}
    table = pd.DataFrame(
        {
            "used": size == used,
            "distance": _distance(values[size], values[largest], row_weights),
            "importance moved": shifts[size].moved,
            "ranking holds": shifts[size].holds,
        }
        for size in sizes
    ).set_axis(pd.Index(sizes, name="background rows"))

    distance = table.loc[used, "distance"]
    status: Status = "pass" if shifts[used].holds and distance <= MAX_DISTANCE else "warn"
    message = f"The background is all {used:,} rows, so there is no larger one."
    if used < largest:
        ranking = "the ranking holds" if shifts[used].holds else str(shifts[used])
        message = (
            f"The background has {counted(used, 'row')}. Set against one of {largest:,}, single "
            f"SHAP values are off by {distance:.1%} of their typical size, and {ranking}."
        )
        if status == "pass" and used < MIN_ROWS:
            status = "warn"
            message += " With so few rows that may be luck."
        message += " Raise background_size." if status == "warn" else ""
    question = "How many background rows were really used, and does the ranking hold with more?"
    return Check("Background", question, status, message, table, importances)


def _distance(found: Attribution, reference: Attribution, weights: np.ndarray | None) -> float:
    """Return the relative error, less what is owed to sampling and not to the background."""

    def squares(values: np.ndarray | None) -> float:
        return 0 if values is None else mean_absolute(values**2, weights).sum()

    error = (
        squares(found.values - reference.values) - squares(found.errors) - squares(reference.errors)
    )
    return float(np.sqrt(max(error, 0) / size)) if (size := squares(reference.values)) else 0.0
