"""Run the whole study: fit, probe, cross-fit and weigh the evidence."""

from dataclasses import dataclass, field, replace
from statistics import mode
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from sklshap._explain.agnostic.exact import check_enumerable
from sklshap._explain.budget import Plan, plan_fit
from sklshap._explain.explainer import Explainer
from sklshap._explain.route import mean_sizes
from sklshap._probing.crossfit import FoldJob, cross_fit
from sklshap._probing.evidence import measure_evidence
from sklshap._probing.fit_params import Params, route, row_offsets
from sklshap._probing.links import find_response
from sklshap._probing.models import draw_seed, fold_model, seed_model
from sklshap._probing.probes import Probes, noise_scale, sample_rows
from sklshap._probing.sample import Sample, collect_sample
from sklshap._probing.splits import limit_explained, make_splits
from sklshap._probing.threads import share_cores, usable_jobs
from sklshap._probing.training import Training
from sklshap._probing.verdicts import Judgement, judge
from sklshap._probing.wrapping import probed_model, probed_params, probed_table
from sklshap._tables import Table, column_names, take_rows


@dataclass(frozen=True)
class Settings:
    """The parameters that both estimators share."""

    n_noise: int
    n_copies: int
    copy_correlation: float
    cv: Any
    background_size: int | str
    explain_size: int | str
    algorithm: str
    n_jobs: int | None
    random_state: Any
    verbose: bool


@dataclass(frozen=True)
class Study:
    """The outcome of one fit. It holds plain data only, so that pickles outlive releases."""

    seed: int
    background: Table
    algorithm: str
    sample: Sample
    evidence: np.ndarray
    judgements: dict[float, Judgement] = field(default_factory=dict)

    def judgement(self, fdr: float) -> Judgement:
        """Return the verdicts at a false discovery rate, which need no further fit."""
        if fdr not in self.judgements:
            self.judgements[fdr] = judge(self.sample, self.evidence, fdr)
        return self.judgements[fdr]


def run_study(
    model: Any, data: Training, metadata: Params, settings: Settings
) -> tuple[Any, Study]:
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
    response = find_response(fitted, sample_rows(background, 32), data.y)
    sources = _top_columns(explainer, data, plan, settings.n_copies, rng)

    n_jobs = usable_jobs(settings.n_jobs)
    n_workers = min(effective_n_jobs(n_jobs), len(splits))
    model = share_cores(fold_model(model, fitted), n_workers)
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
    labels = column_names(probed.X)
    params = probed_params(model, params, probes, labels)
    job = FoldJob(probed_model(model, probes, labels), probed, params, plan)
    held_out, algorithms = cross_fit(job, explained, rng, n_jobs, settings.verbose)

    offsets = row_offsets(metadata, len(data.y))
    sample = collect_sample(held_out, probed, probes, response, splits, offsets)
    return fitted, Study(seed, background, mode(algorithms), sample, measure_evidence(sample))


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
    weights = None if data.weights is None else data.weights[rows]
    ranking = np.argsort(-mean_sizes(values, weights), kind="stable")
    return tuple(np.resize(ranking, count).tolist())
