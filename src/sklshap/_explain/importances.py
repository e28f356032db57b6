"""Mean absolute SHAP values with standard errors, from sums that parts of a table add up to."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sklshap._explain.request import Request

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer

BATCH_VALUES = 2**22
_ASSUMED_OUTPUTS = 4


def explain_as_sums(explainer: "Explainer", request: Request) -> pd.DataFrame:
    """Explain one batch of rows at a time, and keep only their `sums`."""
    totals, start, n_outputs = pd.DataFrame(), 0, _ASSUMED_OUTPUTS
    while start < request.n_rows:
        size = max(1, BATCH_VALUES // (explainer.background_.shape[1] * n_outputs))
        rows = slice(start, min(start + size, request.n_rows))
        values = explainer.audited(request.features(rows), request.targets(rows))[0].values
        totals = merge([totals, sums(values, request.labels(rows))])
        start, n_outputs = rows.stop, values.shape[2]
    return totals


def sums(values: np.ndarray, labels: ArrayLike | None = None) -> pd.DataFrame:
    """Return for each cohort its number of rows, its players' total sizes, then their squares'."""
    sizes = np.abs(values).mean(axis=2, dtype=float)
    if labels is None:
        return pd.DataFrame([np.r_[len(sizes), sizes.sum(axis=0), np.square(sizes).sum(axis=0)]])
    terms = np.hstack([np.ones((len(sizes), 1)), sizes, np.square(sizes)])
    cohorts = pd.Index(pd.Series(labels), tupleize_cols=False)
    return merge([pd.DataFrame(terms, cohorts, copy=False)])


def merge(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Add up the `sums` of any parts of a table, in any order. A missing label is a cohort."""
    if not (filled := [part for part in parts if len(part)]):
        return pd.DataFrame()
    return pd.concat(filled).groupby(level=0, observed=True, dropna=False).sum()


def importance_table(totals: pd.DataFrame, players: Sequence[str], by_cohort: bool) -> pd.DataFrame:
    """Turn `sums` into a row for each cohort and player, the most important overall first."""
    if totals.empty:
        raise ValueError("X has no rows.")
    counts, sizes, squares = np.split(totals.to_numpy(), [1, 1 + len(players)], axis=1)
    means = sizes / counts
    variances = (squares - sizes * means).clip(0) / np.where(counts > 1, counts - 1, np.nan)
    order = np.argsort(-sizes.sum(axis=0), kind="stable")
    index = pd.Index(players, name="name")[order]
    if by_cohort:
        name = "cohort" if totals.index.name in (None, "", "name") else totals.index.name
        index = pd.MultiIndex.from_product([totals.index.rename(name), index])
    columns = {
        "importance": means[:, order].ravel(),
        "standard_error": np.sqrt(variances / counts)[:, order].ravel(),
        "n_rows": counts.astype(int).repeat(len(players)),
    }
    return pd.DataFrame(columns, index)
