"""Explain a polars LazyFrame one batch at a time."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from sklshap._explain.importances import explain_as_sums, importance_table, merge
from sklshap._explain.lazy import empty_values, rehearse
from sklshap._explain.request import Request, names_column
from sklshap._explain.snapshot import Snapshot
from sklshap._explain.value_frames import explain_as_frame
from sklshap._tables import Table

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer


def to_frame(explainer: "Explainer", X: Table, y: Any) -> Table:
    """Return a LazyFrame of the values."""
    empty = empty_values(explainer, _without_rows(explainer, X, None, y))
    snapshot = Snapshot.of(explainer)

    def explain(batch: Table) -> Table:
        own = snapshot.open()
        return explain_as_frame(own, Request(own, batch, y=y)) if len(batch) else empty

    # The result's columns have the names of the input's, so no filter or choice may move before it.
    return X.map_batches(
        explain,
        schema=empty.schema,
        predicate_pushdown=False,
        projection_pushdown=False,
        slice_pushdown=True,
        streamable=True,
    )


def importances(explainer: "Explainer", X: Table, by: Any, y: Any) -> pd.DataFrame:
    """Run the query now, since the result is a pandas frame."""
    players = rehearse(explainer, _without_rows(explainer, X, by, y))[0]
    totals = pd.DataFrame()
    for batch in X.collect_batches():
        totals = merge([totals, explain_as_sums(explainer, Request(explainer, batch, by, y))])
    return importance_table(totals, players.names, by is not None)


def _without_rows(explainer: "Explainer", X: Table, by: Any, y: Any) -> Request:
    for name, given in {"by": by, "y": y}.items():
        if not (given is None or names_column(given)):
            raise TypeError(
                f"For a LazyFrame, {name} must name one of its columns. Add it with with_columns."
            )
    return Request(explainer, X.clear().collect(), by, y)
