"""How much ranks and selections change from one fit to the next."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.probed import NoiseProbedEstimator
from sklshap._estimators.results import INTERVALS
from sklshap._inference.verdicts import INFORMATIVE, USEFUL
from sklshap._models.cloning import clone_model
from sklshap._models.fit_params import base_name
from sklshap._models.wrappers import all_parts, inner_model, is_model
from sklshap._tables import Table, feature_names
from sklshap._types import Model, Params


def seed_stability(
    estimator: Model,
    X: Table,
    y: ArrayLike,
    n_seeds: int = 10,
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
    **fit_params: Any,
) -> pd.DataFrame:
    """Refit with the seeds ``0, 1, ...`` and summarize the fits.

    Each seed replaces every ``random_state`` parameter, the wrapped model's too. The rows stay
    the same, so the spread is that of the method, not that of a new sample.

    Parameters
    ----------
    estimator : estimator
        A `NoiseProbedEstimator`, a `ShapImportanceTransformer`, or a Pipeline that holds one.
        A bare model is wrapped in a `NoiseProbedEstimator`.
    X : table of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The target.
    n_seeds : int, default=10
        Number of fits.
    n_jobs : int, default=None
        Fits to run at once, on joblib's active backend.
    verbose : bool, default=False
        Show a progress bar.
    **fit_params
        Passed to ``fit``.

    Returns
    -------
    DataFrame
        As from `summarize_fits`.
    """
    check_scalar(n_seeds, "n_seeds", Integral, min_val=1)
    if not is_model(estimator) or not any(isinstance(p, ProbedBase) for p in all_parts(estimator)):
        estimator = NoiseProbedEstimator(estimator)
    tasks = (delayed(_fit_table)(estimator, seed, X, y, fit_params) for seed in range(n_seeds))
    tables = Parallel(n_jobs, prefer="processes", return_as="generator")(tasks)
    return _summarize(list(tqdm(tables, total=n_seeds, desc="Seeds", disable=not verbose)))


def _fit_table(
    estimator: Model, seed: int, X: Table, y: ArrayLike, fit_params: Params
) -> pd.DataFrame:
    estimator = clone_model(estimator)
    seeds = {key: seed for key in estimator.get_params() if base_name(key) == "random_state"}
    return _table_of(estimator.set_params(**seeds).fit(X, y, **fit_params))


def summarize_fits(estimators: Iterable[Model]) -> pd.DataFrame:
    """Summarize fits in hand, such as those from ``cross_validate(return_estimator=True)``.

    Parameters
    ----------
    estimators : iterable of fitted estimators
        Each is a `NoiseProbedEstimator`, a `ShapImportanceTransformer`, or a Pipeline or search
        that holds one. Of several in a Pipeline, the first counts.

    Returns
    -------
    DataFrame
        One row for each column and probe, the most important first:

        - ``kind``: ``"feature"``, ``"noise"`` or ``"copy"``.
        - ``importance``, ``importance_std``: mean and spread over the fits.
        - ``rank_mean``, ``rank_std``, ``rank_median``, ``rank_min``, ``rank_max``: for a
          probe, these describe its ``probe_rank_``.
        - ``importance_low``, ``importance_high``, ``rank_low``, ``rank_high``: the means of
          these ends of the 95% intervals.
        - ``evidence``: its mean.
        - ``informative_frequency``: the share of fits that call it informative.
        - ``selection_frequency``: the share that select it or, where they are not selectors,
          call it informative or redundant.
        - ``n_fits``: the fits that had this column.
    """
    if is_model(estimators) or isinstance(estimators, dict):
        raise TypeError(
            'estimators must be a list of fitted estimators, such as cross_validate\'s "estimator".'
        )
    tables = [_table_of(estimator) for estimator in estimators]
    if not tables:
        raise ValueError("estimators is empty.")
    return _summarize(tables)


def _table_of(fitted: Model) -> pd.DataFrame:
    found = _locate(fitted)
    if found is None:
        raise TypeError(
            f"This {type(fitted).__name__} holds no fitted NoiseProbedEstimator or "
            "ShapImportanceTransformer."
        )
    before, estimator = found
    table = estimator._table()
    if not hasattr(estimator, "feature_names_in_") and before:
        # An encoder can give each fit other columns, so positions would not line up.
        names = None
        for step in before:
            named = hasattr(step, "get_feature_names_out")
            names = step.get_feature_names_out(names) if named else None
        if names is not None:
            players = estimator.players_
            renamed = players.renamed(feature_names(estimator.background_), names).names
            table = table.rename(index=dict(zip(players.names, renamed, strict=True)))
    if "selected" not in table:
        table["selected"] = table["verdict"].isin(USEFUL)
    return table.assign(informative=table["verdict"] == INFORMATIVE)


def _locate(fitted: Model) -> tuple[list[Any], ProbedBase] | None:
    """Return the transformers before the first probed estimator, and that estimator."""
    if isinstance(fitted, ProbedBase):
        return [], fitted
    if isinstance(fitted, Pipeline):
        steps = [step for _, step in fitted.steps]
        for position, step in enumerate(steps):
            if found := _locate(step):
                before = [step for step in steps[:position] if hasattr(step, "transform")]
                return before + found[0], found[1]
    inside = getattr(fitted, "regressor_", inner_model(fitted))
    return None if inside is None else _locate(inside)


def _summarize(tables: list[pd.DataFrame]) -> pd.DataFrame:
    ranks = {f"rank_{how}": ("rank", how) for how in ("mean", "std", "median", "min", "max")}
    summary = (
        pd.concat(tables)
        .groupby(level="name", sort=False)
        .agg(
            kind=("kind", "first"),
            importance=("importance", "mean"),
            importance_std=("importance", "std"),
            **ranks,
            **{name: (name, "mean") for name in INTERVALS},
            evidence=("evidence", "mean"),
            informative_frequency=("informative", "mean"),
            selection_frequency=("selected", "mean"),
            n_fits=("kind", "size"),
        )
    )
    return summary.sort_values("importance", ascending=False, kind="stable")
