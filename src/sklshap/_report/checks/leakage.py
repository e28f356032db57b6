"""Does one column all but give the target away?"""

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from sklshap._models.training import Training, target_numbers
from sklshap._report.bench import Bench
from sklshap._report.checks.result import Check, Status
from sklshap._report.lookups import Lookup, target_views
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

    def squares(left: np.ndarray) -> np.ndarray:
        return weights * np.square(left).sum(axis=1)

    target = (target - np.average(target, axis=0, weights=weights)) * np.ptp(1.0 * target, 0).any()
    spread = squares(target)
    total = spread.sum() or np.inf
    table = pd.DataFrame(np.nan, pd.Index(lookups, name="column"), ["alone", "where filled"])
    for name, lookup in lookups.items():
        table.loc[name, "alone"] = (spread - squares(lookup.residuals(target))).sum() / total
        filled = lookup.is_filled
        is_partial = MIN_FILLED_ROWS <= filled.sum() <= 0.9 * len(filled)
        if is_partial and spread[filled].sum() >= MIN_FILLED_SHARE * total:
            gains = spread - squares(lookup.residuals(target, FILLED_BINS))
            table.loc[name, "where filled"] = max(gains[filled].sum() / spread[filled].sum(), 0)
    table = table.sort_values("alone", ascending=False, kind="stable")

    alone, best = table["alone"], table["alone"].iloc[0]
    left = lookups[table.index[0]].residuals(target)
    left = left - np.average(left, axis=0, weights=weights)
    gains = [squares(left) - squares(lookups[name].residuals(left)) for name in table.index[1:]]
    added = table["beside the first"] = np.r_[np.nan, [each.sum() / total for each in gains]].clip(
        0
    )
    chance = _CHANCE * np.square(weights).sum() / len(weights) ** 2
    is_twin = alone >= TWIN * best
    predicts = ~is_twin & (alone > chance)
    keeps_worth = (added > 2 * chance * (1 - best)) & (added >= KEEPS_WORTH * alone)
    limit = SCREENING if best >= 2 * alone[predicts].max() else LONE
    if (keeps_worth & (predicts | ~predicts.any())).any():
        limit = CERTAIN
    is_partial_leak = table["where filled"] >= WHERE_FILLED
    return table.assign(suspect=(is_twin & (best >= limit)) | is_partial_leak)


def _message(table: pd.DataFrame) -> str:
    suspects = table[table["suspect"]]
    name, row = next((table if suspects.empty else suspects).iterrows())
    if suspects.empty:
        found = f"The best single column, {name}, explains {row['alone']:.0%} of the target"
        if row["alone"] >= SCREENING and (table["beside the first"] > 0).any():
            found += ", and others keep their worth beside it"
        return f"No column gives the target away. {found}."
    message = f"{name} alone explains {row['alone']:.0%} of the target"
    if row["where filled"] >= WHERE_FILLED > row["alone"]:
        message += f", and {row['where filled']:.0%} in the rows where it is filled in"
    elif row["alone"] < CERTAIN and len(table) > len(suspects):
        message += ", and beside it the other columns lose most of their worth"
    others = f" So may {listing(suspects.index[1:].tolist(), 4)}." if len(suspects) > 1 else ""
    return (
        f"{message}. It may be a leak.{others} Make sure that it is known at the time of the "
        "prediction, and is not made from the target."
    )
