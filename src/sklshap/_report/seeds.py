"""Fit the probed estimator with several seeds, and find what the fits agree on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sklshap._estimators.base import ProbedBase
from sklshap._probing.models import fold_model
from sklshap._probing.verdicts import INFORMATIVE, NO_EVIDENCE, REDUNDANT

SUPPORT = 0.8
"""The share of seeds that must find evidence for a feature."""


def fit_seeds(
    estimator: ProbedBase, X: Any, y: Any, params: dict[str, Any], n_seeds: int
) -> Iterator[ProbedBase]:
    """Yield ``estimator`` fitted as it is, then clones with other probes and folds."""
    yield estimator.fit(X, y, **params)
    model = fold_model(estimator.estimator, estimator.estimator_)  # A search runs only once.
    for seed in np.random.SeedSequence(estimator._study.seed).generate_state(n_seeds - 1):
        yield (
            clone(estimator).set_params(estimator=model, random_state=int(seed)).fit(X, y, **params)
        )


def consensus(summaries: list[pd.DataFrame]) -> pd.DataFrame:
    """Merge the fits' summaries into one of the same form, with counts of the seeds that agree."""
    rows = pd.concat(
        table.assign(
            has_evidence=table["verdict"] != NO_EVIDENCE,
            is_informative=table["verdict"] == INFORMATIVE,
            above_noise=table["importance"] > table["importance"][table["kind"] == "noise"].max(),
        )
        for table in summaries
    )
    table = rows.groupby(level="name", sort=False).agg(
        kind=("kind", "first"),
        importance=("importance", "mean"),
        importance_std=("importance_std", "mean"),
        rank_mean=("rank", "mean"),
        rank_min=("rank", "min"),
        rank_max=("rank", "max"),
        evidence=("evidence", "mean"),
        seeds_with_evidence=("has_evidence", "sum"),
        seeds_informative=("is_informative", "sum"),
        seeds_above_noise=("above_noise", "sum"),
    )
    supported = table["seeds_with_evidence"] >= SUPPORT * len(summaries)
    adds_its_own = 2 * table.pop("seeds_informative") >= table["seeds_with_evidence"]
    table["verdict"] = np.select([~supported, adds_its_own], [NO_EVIDENCE, INFORMATIVE], REDUNDANT)
    echoes = rows["echoes"].dropna().groupby(level="name").agg(lambda names: names.mode().iloc[0])
    table["echoes"] = echoes.reindex(table.index).where(table["verdict"] == REDUNDANT)
    return table.sort_values("importance", ascending=False, kind="stable")


def supported_features(table: pd.DataFrame) -> list[str]:
    """List the features of a consensus that have evidence, the most important first."""
    return table.index[(table["kind"] == "feature") & (table["verdict"] != NO_EVIDENCE)].tolist()


def leading_features(table: pd.DataFrame, count: int = 5) -> list[str]:
    """List the features whose order matters: those with evidence, or without any, the largest."""
    return (supported_features(table) or table.index[table["kind"] == "feature"].tolist())[:count]
