"""The whole of `fit`: fit, probe, cross-fit and weigh the evidence."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sklshap._explain.agnostic.exact import check_enumerable
from sklshap._explain.background import background_like
from sklshap._explain.explainer import Explainer
from sklshap._inference.evidence import measure_evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.intervals import jackknife_factor, refit_margins
from sklshap._inference.observations import Observations
from sklshap._models.cloning import draw_seed, fold_model, seed_model
from sklshap._models.fit_params import route, row_offsets
from sklshap._models.refits import Refit, fit_model
from sklshap._models.splits import is_fold_count, limit_explained, make_splits
from sklshap._models.targets import find_target, on_rows
from sklshap._models.threads import share_cores
from sklshap._models.training import Training
from sklshap._probing.budget import Plan, plan_fit
from sklshap._probing.columns import Probes, noise_scale, sample_rows
from sklshap._probing.common_rows import draw_common_rows, part_common_rows, with_common_rows
from sklshap._probing.cross_fitting import cross_fit
from sklshap._probing.observing import observe
from sklshap._probing.pooling import pool_columns
from sklshap._probing.probe_fit import ProbeScores, score_probes, with_probe_columns
from sklshap._probing.result import FitResult
from sklshap._tables import Players, Table, find_players
from sklshap._types import Columns, CrossValidator, Model, Params, Seed, Weights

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
    background: Table
    feature_groups: Columns


class Fitted(NamedTuple):
    """The model fitted on all rows, and what the folds and the probes showed."""

    model: Model
    result: FitResult
    importances: np.ndarray
    fold_importances: np.ndarray


def fit_and_probe(model: Model, data: Training, metadata: Params, settings: Settings) -> Fitted:
    """Fit on all rows, on each fold and once with the probes, and weigh the evidence."""
    n_probes = settings.n_noise + settings.n_copies
    groups = find_players(settings.feature_groups, data.X)
    if settings.algorithm == "exact":
        check_enumerable(len(groups) + n_probes)
    given = given_background(settings, data.X)
    seed = draw_seed(settings.random_state)
    rng = np.random.default_rng(seed)
    split_rows = partial(
        make_splits, model, data.X, data.y, data.groups, seed=seed, structure=data.structure
    )
    splits = split_rows(settings.cv)
    leaky = not is_fold_count(settings.cv) and data.structure.leaks(splits, len(data.y))
    model = seed_model(model, seed)
    fitted = fit_model(share_cores(model, 1), data.X, data.y, route(model, metadata))
    plan, explainer = make_plan(fitted, data, settings, given, rng)
    target = find_target(fitted, sample_rows(explainer.background_, 32), data)
    plan = pool_columns(explainer, data, plan, len(target.mixing), settings.explain_size != "auto")
    offsets = row_offsets(metadata, len(data.y))
    model = fold_model(model, fitted)
    refit = Refit(model, data.X, data.y, route(model, metadata), splits[0][0])
    limit = partial(limit_explained, weights=data.weights, rng=rng, queries=data.queries)
    explained = limit(splits, plan.explain_size)
    run = partial(cross_fit, weights=data.weights, rng=rng, n_jobs=settings.n_jobs)

    def observed(held_out: HeldOut, X: Table, groups: Players | None = None) -> Observations:
        own = on_rows(target, fitted, data, held_out.rows, held_out.outputs)
        return observe(held_out, X, own, data.structure, splits, offsets, leaky, groups)

    rows = draw_common_rows(explained, plan, len(groups) * len(target.mixing), data.weights, seed)
    both, common = with_common_rows(explained, rows), None
    held_out, by_fold, algorithm = run(refit, plan=plan, splits=both, verbose=settings.verbose)
    if len(rows):
        held_out, by_fold, common = part_common_rows(held_out, len(rows))
    seen = observed(held_out, data.X, plan.groups)
    importances = np.average(by_fold, axis=0, weights=np.bincount(held_out.fold, held_out.weights))

    leaders = np.resize(np.argsort(-importances, kind="stable"), settings.n_copies)
    probes = Probes(
        n_real=data.X.shape[1],
        sources=(None,) * settings.n_noise + tuple(groups.first_columns[leaders].tolist()),
        correlation=settings.copy_correlation,
        scale=noise_scale(data.X, model),
        seed=draw_seed(rng),
    )
    scores = ProbeScores(*np.zeros((4, 0)))
    if n_probes:
        if len(splits) > _USUAL_FOLDS and len(explained[-1][1]) < _FEWEST_PROBED_ROWS:
            explained = limit(split_rows(_USUAL_FOLDS)[:1], plan.explain_size)
        refit, wider = with_probe_columns(refit, plan, probes)
        probed, (found,), _ = run(refit, plan=wider, splits=explained[-1:], verbose=False)
        scores = score_probes(probed, found, refit.X, probes, importances, groups, observed)
    background = explainer.background_, explainer.background_weights_
    evidence = measure_evidence(seen)
    margins = refit_margins(seen, by_fold, common, jackknife_factor(explained), given is None)
    result = FitResult(
        seed, *background, algorithm, probes, scores, seen, evidence, margins, groups
    )
    return Fitted(fitted, result, importances, by_fold)


def given_background(settings: Settings, X: Table) -> tuple[Table, Weights] | None:
    """Return the user's background, if any, as rows like those of ``X`` and their weights."""
    return None if settings.background is None else background_like(settings.background, X)


def make_plan(
    fitted: Model,
    data: Training,
    settings: Settings,
    given: tuple[Table, Weights] | None,
    rng: np.random.Generator,
) -> tuple[Plan, Explainer]:
    """Return the folds' plan, and the explainer of the model that was fitted on all rows."""
    plan, explainer = plan_fit(
        fitted,
        data.X,
        data.weights,
        rng,
        algorithm=settings.algorithm,
        background_size=settings.background_size if given is None else "auto",
        explain_size=settings.explain_size,
        feature_groups=settings.feature_groups,
    )
    if given is None:
        return plan, explainer
    rows, shares = given
    if settings.explain_size == "auto" and explainer.algorithm_ not in ("tree", "linear"):
        # A black box may have to meet every background row.
        pairs = plan.explain_size * plan.donors(plan.background_size)
        affordable = pairs // plan.donors(rows.shape[0])
        plan = plan._replace(explain_size=min(plan.explain_size, max(affordable, 200)))
    plan = plan._replace(background=rows, background_weights=shares)
    return plan, Explainer(
        fitted,
        rows,
        plan.algorithm,
        None,
        rng,
        plan.n_orders,
        feature_groups=plan.groups,
        background_weights=shares,
    )
