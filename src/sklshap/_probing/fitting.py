"""The whole of `fit`: fit, probe, cross-fit and weigh the evidence."""

from dataclasses import dataclass, field, replace
from statistics import mode
from typing import Any

import numpy as np

from sklshap._explain.agnostic.exact import check_enumerable
from sklshap._explain.algorithm import mean_absolute
from sklshap._explain.explainer import Explainer
from sklshap._inference.evidence import measure_evidence
from sklshap._inference.observations import Observations
from sklshap._inference.verdicts import Judgement, judge
from sklshap._models.cloning import draw_seed, fold_model, seed_model
from sklshap._models.fit_params import route, row_offsets
from sklshap._models.refits import Refit
from sklshap._models.splits import limit_explained, make_splits
from sklshap._models.targets import find_target
from sklshap._models.threads import share_cores
from sklshap._models.training import Training
from sklshap._probing.budget import Plan, plan_fit
from sklshap._probing.columns import Probes, noise_scale, sample_rows
from sklshap._probing.cross_fitting import cross_fit
from sklshap._probing.observing import observe
from sklshap._probing.wrapping import probed_model, probed_params, probed_table
from sklshap._tables import Table, column_names, take_rows
from sklshap._types import CrossValidator, Model, Params, Seed


@dataclass(frozen=True)
class Settings:
    """The parameters that both estimators share."""

    n_noise: int
    n_copies: int
    copy_correlation: float
    cv: CrossValidator
    background_size: int | str
    explain_size: int | str
    algorithm: str
    n_jobs: int | None
    random_state: Seed
    verbose: bool


@dataclass(frozen=True)
class FitResult:
    """The outcome of one fit."""

    seed: int
    background: Table
    algorithm: str
    probes: Probes
    observations: Observations
    evidence: np.ndarray
    judgements: dict[float, Judgement] = field(default_factory=dict)

    def judgement(self, fdr: float) -> Judgement:
        """Return the verdicts at a false discovery rate, which need no further fit."""
        if fdr not in self.judgements:
            self.judgements[fdr] = judge(self.observations, self.evidence, fdr)
        return self.judgements[fdr]


def fit_and_probe(
    model: Model, data: Training, metadata: Params, settings: Settings
) -> tuple[Any, FitResult]:
    """Return the model fitted on the real columns, and what the probes showed."""
    if settings.algorithm == "exact":
        check_enumerable(data.X.shape[1] + settings.n_noise + settings.n_copies)
    seed = draw_seed(settings.random_state)
    rng = np.random.default_rng(seed)
    splits = make_splits(model, data.X, data.y, data.groups, settings.cv, seed)
    model = seed_model(model, seed)
    fitted = share_cores(model, 1)
    fitted.fit(data.X, data.y, **route(model, metadata))

    plan, explainer = plan_fit(
        fitted,
        data.X,
        data.weights,
        settings.n_noise + settings.n_copies,
        rng,
        algorithm=settings.algorithm,
        background_size=settings.background_size,
        explain_size=settings.explain_size,
    )
    background = explainer.background_
    target = find_target(fitted, sample_rows(background, 32), data.y)
    sources = _top_columns(explainer, data, plan, settings.n_copies, rng)

    model = fold_model(model, fitted)
    probes = Probes(
        n_real=data.X.shape[1],
        sources=(None,) * settings.n_noise + sources,
        correlation=settings.copy_correlation,
        scale=noise_scale(data.X, model),
        seed=draw_seed(rng),
    )
    params = route(model, metadata)
    probed = replace(data, X=probed_table(model, data.X, probes, params))
    explained = limit_explained(splits, plan.explain_size, data.weights, rng)
    names = column_names(probed.X)
    params = probed_params(model, params, probes, names)
    model = probed_model(model, probes, names)
    refit = Refit(
        model, probed.X, data.y, params, splits[0][0], note=", with probe columns appended"
    )
    held_out, algorithms = cross_fit(
        refit, data.weights, plan, explained, rng, settings.n_jobs, settings.verbose
    )
    seen = observe(held_out, probed, probes, target, splits, row_offsets(metadata, len(data.y)))
    return fitted, FitResult(
        seed, background, mode(algorithms), probes, seen, measure_evidence(seen)
    )


def _top_columns(
    explainer: Explainer, data: Training, plan: Plan, count: int, rng: np.random.Generator
) -> tuple[int, ...]:
    """Rank the columns on a few rows, and return the first ``count``, in turn if there are few."""
    if count == 0:
        return ()
    rows = np.arange(len(data.y)) if data.weights is None else np.flatnonzero(data.weights)
    size = np.clip(min(plan.explain_size, len(rows)) // 10, 64, 1000)
    rows = rng.choice(rows, min(size, len(rows)), replace=False)
    values = explainer.attribute(take_rows(data.X, rows)).values
    ranking = np.argsort(-mean_absolute(values, data.weights_of(rows)), kind="stable")
    return tuple(np.resize(ranking, count).tolist())
