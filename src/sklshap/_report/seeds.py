"""Fit the probed estimator with several seeds, and find what the fits agree on."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.notices import DependenceWarning
from sklshap._estimators.stability import summarize_fits
from sklshap._inference.intervals import rank_intervals
from sklshap._inference.verdicts import INFORMATIVE, NEGLIGIBLE, NO_EVIDENCE, REDUNDANT, USEFUL
from sklshap._models.cloning import fold_model
from sklshap._tables import Table
from sklshap._types import Params

SUPPORT = 0.8
"""The share of seeds that must find evidence for a feature."""


def fit_seeds(
    estimator: ProbedBase, X: Table, y: ArrayLike, params: Params, n_seeds: int
) -> Iterator[ProbedBase]:
    """Yield ``estimator`` fitted as it is, then clones with other probes and folds."""
    yield estimator.fit(X, y, **params)
    for seed in np.random.SeedSequence(estimator.seed_).generate_state(n_seeds - 1):
        model = fold_model(estimator.estimator, estimator.estimator_)  # A search runs only once.
        other = clone(estimator).set_params(estimator=model, random_state=int(seed))
        with warnings.catch_warnings(action="ignore", category=DependenceWarning):  # Once will do.
            other.fit(X, y, **params)
        yield other


def consensus(fits: list[ProbedBase]) -> pd.DataFrame:
    """Add to `summarize_fits` the verdict that the fits agree on, and counts of those that do."""
    rows = pd.concat(
        table.assign(
            with_evidence=table["verdict"].isin(USEFUL),
            negligible=table["verdict"] == NEGLIGIBLE,
            above_noise=table["importance"] > table["importance"][table["kind"] == "noise"].max(),
        )
        for table in (fit.summary() for fit in fits)
    )
    counts = rows[["with_evidence", "negligible", "above_noise"]].groupby(level="name").sum()
    table = summarize_fits(fits).join(counts.add_prefix("seeds_"))
    supported = table["seeds_with_evidence"] >= SUPPORT * len(fits)
    real = table["seeds_with_evidence"] + table.pop("seeds_negligible") >= SUPPORT * len(fits)
    adds_its_own = (
        2 * (len(fits) * table["informative_frequency"]).round() >= table["seeds_with_evidence"]
    )
    table["verdict"] = np.select(
        [~real, ~supported, adds_its_own], [NO_EVIDENCE, NEGLIGIBLE, INFORMATIVE], REDUNDANT
    )
    echoes = rows["echoes"].dropna().groupby(level="name").agg(lambda names: names.mode().iloc[0])
    table["echoes"] = echoes.reindex(table.index).where(table["verdict"] == REDUNDANT)
    # The ranks go with the mean importances, which need not be in the order of any one fit.
    features = table[table["kind"] == "feature"]
    ranks = rank_intervals(*features[["importance_low", "importance_high"]].to_numpy().T)
    table.loc[features.index, ["rank_low", "rank_high"]] = np.transpose(ranks)
    return table.assign(rank=features["importance"].rank(method="min", ascending=False))


def supported_features(table: pd.DataFrame) -> list[str]:
    """List the features of a consensus that have evidence, the most important first."""
    return table.index[(table["kind"] == "feature") & table["verdict"].isin(USEFUL)].tolist()


def leading_features(table: pd.DataFrame, count: int = 5) -> list[str]:
    """List the features whose order matters: those with evidence, or without any, the largest."""
    return (supported_features(table) or table.index[table["kind"] == "feature"].tolist())[:count]
