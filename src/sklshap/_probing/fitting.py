"""The whole of `fit`: fit, probe, cross-fit and weigh the evidence."""

from dataclasses import dataclass
from functools import partial
from statistics import mode

import numpy as np

from sklshap._explain.agnostic.exact import check_enumerable
from sklshap._inference.evidence import measure_evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.observations import Observations
from sklshap._models.cloning import draw_seed, fold_model, seed_model
from sklshap._models.fit_params import route, row_offsets
from sklshap._models.refits import Refit
from sklshap._models.splits import limit_explained, make_splits
from sklshap._models.targets import find_target, on_rows
from sklshap._models.threads import share_cores
from sklshap._models.training import Training
from sklshap._probing.budget import plan_fit
from sklshap._probing.columns import Probes, noise_scale, sample_rows
from sklshap._probing.cross_fitting import cross_fit
from sklshap._probing.observing import observe
from sklshap._probing.probe_fit import ProbeScores, refit_with_probes, score_probes
from sklshap._probing.result import FitResult
from sklshap._tables import Table
from sklshap._types import CrossValidator, Model, Params, Seed

# The probes are fitted on the last fold or, where the folds are many and tiny, on one of five.
_FEWEST_PROBED_ROWS, _USUAL_FOLDS = 20, 5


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


def fit_and_probe(
    model: Model, data: Training, metadata: Params, settings: Settings
) -> tuple[Model, FitResult]:
    """Return the model fitted on all rows, and what the folds and the probes showed."""
    n_probes = settings.n_noise + settings.n_copies
    if settings.algorithm == "exact":
        check_enumerable(data.X.shape[1] + n_probes)
    seed = draw_seed(settings.random_state)
    rng = np.random.default_rng(seed)
    split_rows = partial(
        make_splits, model, data.X, data.y, data.groups, seed=seed, structure=data.structure
    )
    splits = split_rows(settings.cv)
    model = seed_model(model, seed)
    fitted = share_cores(model, 1)
    fitted.fit(data.X, data.y, **route(model, metadata))

    # Nothing that the folds do depends on the probes, so neither does their budget.
    plan, explainer = plan_fit(
        fitted,
        data.X,
        data.weights,
        0,
        rng,
        algorithm=settings.algorithm,
        background_size=settings.background_size,
        explain_size=settings.explain_size,
    )
    target = find_target(fitted, sample_rows(explainer.background_, 32), data)
    offsets = row_offsets(metadata, len(data.y))
    model = fold_model(model, fitted)
    refit = Refit(model, data.X, data.y, route(model, metadata), splits[0][0])
    limit = partial(limit_explained, weights=data.weights, rng=rng, queries=data.queries)
    explained = limit(splits, plan.explain_size)
    run = partial(cross_fit, weights=data.weights, plan=plan, rng=rng, n_jobs=settings.n_jobs)

    def observed(held_out: HeldOut, X: Table) -> Observations:
        own = on_rows(target, fitted, data, held_out.rows, held_out.outputs)
        return observe(held_out, X, own, data.structure, splits, offsets)

    held_out, algorithms = run(refit, splits=explained, verbose=settings.verbose)
    seen, importances = observed(held_out, data.X), held_out.importances()[0]

    sources = np.resize(np.argsort(-importances, kind="stable"), settings.n_copies).tolist()
    probes = Probes(
        n_real=data.X.shape[1],
        sources=(None,) * settings.n_noise + tuple(sources),
        correlation=settings.copy_correlation,
        scale=noise_scale(data.X, model),
        seed=draw_seed(rng),
    )
    scores = ProbeScores(*np.zeros((3, 0)))
    if n_probes:
        if len(splits) > _USUAL_FOLDS and len(explained[-1][1]) < _FEWEST_PROBED_ROWS:
            explained = limit(split_rows(_USUAL_FOLDS)[:1], plan.explain_size)
        refit = refit_with_probes(refit, probes)
        probed = run(refit, splits=explained[-1:], verbose=False)[0]
        scores = score_probes(probed, refit.X, probes, importances, observed)
    result = FitResult(
        seed, explainer.background_, mode(algorithms), probes, scores, seen, measure_evidence(seen)
    )
    return fitted, result
