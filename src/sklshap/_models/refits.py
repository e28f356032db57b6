"""The one loop that refits a model on some of its rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.pipeline import Pipeline
from sklearn.utils.parallel import Parallel, delayed

from sklshap._libraries import library_of
from sklshap._libraries.transformers import array_for
from sklshap._models.fit_params import row_offsets, take_params
from sklshap._models.responses import raw_output
from sklshap._models.threads import share_cores, usable_jobs
from sklshap._models.wrappers import all_parts, check_takes_tables, is_model, named_parts, unwrap
from sklshap._tables import Table, take_rows
from sklshap._types import Model, Params


class Refit(NamedTuple):
    """One fit to make. ``params`` are the arguments of ``fit``, routed but not yet cut."""

    model: Model
    X: Table
    y: np.ndarray
    params: Params
    rows: np.ndarray
    use: Callable[[Model], object] | None = None
    """What the worker makes of the fitted model, to be returned in its place."""
    note: str = ""
    """What an error should say about this fit, besides its rows."""


def check_refits(model: Model) -> None:
    """Refuse, before any fit, a model that could be fitted once but not on folds."""
    check_takes_tables(model)
    for prefix, part in named_parts(model).items() if is_model(model) else ():
        if isinstance(part.get_params(deep=False).get("cv"), Iterator):
            raise ValueError(f"The model's {prefix}cv can be used only once: pass a list.")


def fit_model(model: Model, X: Table, y: np.ndarray, params: Params) -> Model:
    """Fit a clone in place, so that its raw output leaves room for any offsets in ``params``."""
    first = model.steps[0][1] if type(model) is Pipeline and not model.transform_input else None
    if first is None or model.memory or (cells := array_for(first, X)) is None:
        model.fit(X, y, **params)
    else:
        model.fit(cells, y, **params)
        first.feature_names_in_ = X.columns.to_numpy(dtype=object)
    if row_offsets(params, len(y)) is not None:
        library_of(final := unwrap(model)[1]).note_offsets(final)
    return model


def run_refits(
    refits: Sequence[Refit], n_jobs: int | None, tolerate: bool = False
) -> Iterator[Any]:
    """Yield each outcome in turn. With ``tolerate``, a model's refusal to fit is an outcome."""
    n_jobs = usable_jobs(n_jobs) if len(refits) > 1 else 1
    n_workers = min(effective_n_jobs(n_jobs), len(refits)) or 1
    return Parallel(n_jobs, prefer="processes", return_as="generator")(
        delayed(_run)(refit._replace(model=share_cores(refit.model, n_workers)), tolerate)
        for refit in refits
    )


def _run(refit: Refit, tolerate: bool) -> object:
    model, X, y, params, rows, use, note = refit
    try:
        changes = {
            prefix + name: value
            for prefix, part in named_parts(model).items()
            for name, value in library_of(part).refit_settings(part, rows, len(y)).items()
        }
        model = model.set_params(**changes) if changes else model
        fit_model(model, take_rows(X, rows), y[rows], take_params(params, rows, len(y)))
        if tolerate:  # Neighbours refuse too few rows only when they predict.
            raw_output(model, take_rows(X, rows[:2]))
    except Exception as error:
        refusals = (kind for part in all_parts(model) for kind in library_of(part).fit_errors())
        if tolerate and isinstance(error, tuple(refusals)):
            return error
        error.add_note(
            f"Raised while sklshap fitted a fold: {len(rows)} of the {len(y)} rows{note}."
        )
        raise
    return model if use is None else use(model)
