"""`Explainer.to_frame` and `Explainer.importances`, for each kind of table."""

from typing import TYPE_CHECKING, Any

import narwhals.stable.v2 as nw

from sklshap._explain import dask_frames, polars_frames
from sklshap._explain.importances import explain_as_sums, importance_table
from sklshap._explain.request import Request
from sklshap._explain.value_frames import explain_as_frame
from sklshap._tables import Table, as_table

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer


def to_frame(explainer: "Explainer", X: Table, y: Any) -> Table:
    if nw.dependencies.is_dask_dataframe(X):
        return dask_frames.to_frame(explainer, X, y)
    if nw.dependencies.is_polars_lazyframe(X):
        return polars_frames.to_frame(explainer, X, y)
    return explain_as_frame(explainer, Request(explainer, as_table(X), y=y))


def importances(explainer: "Explainer", X: Table, by: Any, y: Any) -> Table:
    if nw.dependencies.is_dask_dataframe(X):
        return dask_frames.importances(explainer, X, by, y)
    if nw.dependencies.is_polars_lazyframe(X):
        return polars_frames.importances(explainer, X, by, y)
    request = Request(explainer, as_table(X), by, y)
    totals = explain_as_sums(explainer, request)
    players = explainer.players(request.features(slice(1)))
    return importance_table(totals, players.names, by is not None)
