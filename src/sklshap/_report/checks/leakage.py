"""Does one column all but give the target away?"""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from sklshap._models.training import Training, target_numbers
from sklshap._report.bench import Bench
from sklshap._report.checks.result import Check, Status
from sklshap._report.lookups import Lookup, squared_error, target_views
from sklshap._report.wording import listing
from sklshap._tables import categorical_mask, feature_names, numeric_view, take_columns, take_rows

CERTAIN, LONE, SCREENING = 0.95, 0.75, 0.5
"""The share of the target that makes a column suspect: in any case; if no other column adds to
it; and if it also takes the worth of others that predict, but not half as well."""
TWIN, KEEPS_WORTH = 0.85, 0.5
WHERE_FILLED, MIN_FILLED_SHARE, MIN_FILLED_ROWS = 0.9, 0.15, 15
FILLED_BINS = 26
"""A partial copy of the target has a simple shape, unlike amounts that each stand for a case."""
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 10_000, 60, 200_000
_CHANCE = 8
"""A useless column seldom explains this much, divided by the number of rows."""
QUESTION = "Does one column all but give the target away?"


def check_leakage(bench: Bench) -> Check:
    """Look among the columns that the model uses. One that it ignores cannot leak into it."""
    importances = bench.fitted.feature_importances_
    columns = np.argsort(-importances, kind="stable")[: max(1, np.count_nonzero(importances))]
    table = find_leaks(bench.data, columns, is_classifier(bench.fitted.estimator_), bench.seed)
    status: Status = "warn" if table["suspect"].any() else "pass"
    return Check("Leakage", QUESTION, status, _message(table), table)


def suspect_features(check: Check, bench: Bench) -> list[str]:
    """List the features, or groups of columns, that hold a suspect column."""
    columns = np.isin(feature_names(bench.data.X), check.table.index[check.table["suspect"]])
    return [bench.names[k] for k in bench.players.of_column[columns]]


def find_leaks(data: Training, columns: np.ndarray, are_classes: bool, seed: int) -> pd.DataFrame:
    """Predict the target from each of ``columns`` alone, the first of which matter most.

    A strong cause leaves the other causes their worth. A column that is made from the target
    already holds their effects, so beside it they have none.
    """
    y = target_numbers(data.y)
    n_outputs = sum(len(np.unique(labels)) for labels in y.T) if are_classes else y.shape[1]
    rows = np.arange(len(y)) if data.weights is None else np.flatnonzero(data.weights)
    n_rows = np.clip(MAX_CELLS // n_outputs, MAX_ROWS // 5, MAX_ROWS)
    rows = np.random.default_rng(seed).permutation(rows)[:n_rows]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    weights = weights / weights.mean()
    clusters = data.structure.clusters(len(y))
    units = pd.factorize(rows if clusters is None else clusters[rows])[0]
    X = take_rows(take_columns(data.X, columns[:MAX_COLUMNS]), rows)
    names = np.array(feature_names(data.X))[columns[:MAX_COLUMNS]].tolist()
    lookups = {
        name: Lookup(cells, categorical, units, weights)
        for name, cells, categorical in zip(
            names, numeric_view(X).T, categorical_mask(X), strict=True
        )
    }
    tables = [_screen(lookups, view, weights) for view in target_views(y[rows], are_classes)]
    return max(tables, key=lambda each: (each["suspect"].any(), each["alone"].iloc[0]))


def _screen(lookups: dict[str, Lookup], target: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Return each column's share of the target's variation, the largest first."""
    target = (target - np.average(target, axis=0, weights=weights)) * (target != target[0]).any()
    total = squared_error(target, weights) or np.inf

    def share(lookup: Lookup, part: np.ndarray) -> float:
        gain = squared_error(part, weights) - squared_error(lookup.residuals(part), weights)
        return max(gain / total, 0)

    rows = {
        name: (share(lookup, target), _where_filled(lookup, target, weights, total))
        for name, lookup in lookups.items()
    }
    table = pd.DataFrame.from_dict(rows, "index", columns=["alone", "where filled"])
    table = table.rename_axis("column").sort_values("alone", ascending=False, kind="stable")
    left = lookups[table.index[0]].residuals(target)
    left -= np.average(left, axis=0, weights=weights)
    table["beside the first"] = [np.nan, *(share(lookups[name], left) for name in table.index[1:])]
    return table.assign(suspect=_suspects(table, _CHANCE * (weights @ weights) / len(weights) ** 2))


def _where_filled(lookup: Lookup, target: np.ndarray, weights: np.ndarray, total: float) -> float:
    """Return the share that a column explains in the rows without its commonest value."""
    filled = lookup.is_filled
    own, shares = target[filled], weights[filled]
    is_partial = MIN_FILLED_ROWS <= len(own) <= 0.9 * len(filled)
    if not (is_partial and squared_error(own, shares) >= MIN_FILLED_SHARE * total):
        return np.nan
    # One class in all these rows gives it away, but numbers must be told apart among them.
    if len(np.unique(target[:, 0])) > 2:
        own = own - np.average(own, axis=0, weights=shares)
    left = squared_error(lookup.residuals(target, FILLED_BINS)[filled], shares)
    return 1 - left / spread if (spread := squared_error(own, shares)) > left else 0


def _suspects(table: pd.DataFrame, chance: float) -> pd.Series:
    alone, added, best = table["alone"], table["beside the first"], table["alone"].iloc[0]
    is_twin = alone >= TWIN * best
    predicts = ~is_twin & (alone > chance)
    keeps_worth = (added > 2 * chance * (1 - best)) & (added >= KEEPS_WORTH * alone)
    limit = SCREENING if best >= 2 * alone[predicts].max() else LONE
    if (keeps_worth[predicts] if predicts.any() else keeps_worth).any():
        limit = CERTAIN
    return (is_twin & (best >= limit)) | (table["where filled"] >= WHERE_FILLED)


def _message(table: pd.DataFrame) -> str:
    suspects = table[table["suspect"]]
    name, row = next((table if suspects.empty else suspects).iterrows())
    if suspects.empty:
        return (
            f"No column is found to give the target away. The best one, {name}, explains "
            f"{row['alone']:.0%} of it alone."
        )
    message = f"{name} alone explains {row['alone']:.0%} of the target"
    if row["where filled"] >= WHERE_FILLED > row["alone"]:
        message += f", and {row['where filled']:.0%} in the rows where it is filled in"
    elif row["alone"] < CERTAIN and len(table) > len(suspects):
        had_worth = table["alone"][~table["suspect"]].max() >= 0.02
        message += ", and beside it the other columns " + (
            "lose most of their worth" if had_worth else "add little"
        )
    others = f" So may {listing(suspects.index[1:].tolist(), 4)}." if len(suspects) > 1 else ""
    return (
        f"{message}. It may be a leak.{others} Make sure that it is known at the time of the "
        "prediction, and is not made from the target."
    )
