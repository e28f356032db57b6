"""The whole of `fit` for a frozen model: explain the rows, and weigh the evidence."""

import numpy as np

from sklshap._explain.agnostic.exact import check_enumerable
from sklshap._inference.evidence import measure_evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.intervals import margins_of_error
from sklshap._models.cloning import draw_seed
from sklshap._models.fit_params import row_offsets
from sklshap._models.frozen import check_labels
from sklshap._models.responses import in_training_order, raw_output
from sklshap._models.splits import limit_explained
from sklshap._models.targets import find_target, on_rows
from sklshap._models.training import Training
from sklshap._probing.columns import NoiseScale, Probes, sample_rows
from sklshap._probing.cross_fitting import explain_rows
from sklshap._probing.fitting import Fitted, Settings, given_background, make_plan
from sklshap._probing.observing import observe
from sklshap._probing.pooling import pool_columns
from sklshap._probing.probe_fit import ProbeScores
from sklshap._probing.result import FitResult
from sklshap._tables import align_columns, column_names, find_players, take_rows
from sklshap._types import Model, Params


def judge_frozen(model: Model, data: Training, metadata: Params, settings: Settings) -> Fitted:
    """Weigh the evidence for a fitted model, to which all the rows are new."""
    check_labels(model, data.y)
    groups = find_players(settings.feature_groups, data.X)
    if settings.algorithm == "exact":
        check_enumerable(len(groups))
    seed = draw_seed(settings.random_state)
    rng = np.random.default_rng(seed)
    plan, explainer = make_plan(model, data, settings, given_background(settings, data.X), rng)
    explainer.n_jobs = settings.n_jobs
    X = in_training_order(model, data.X)
    target = find_target(model, sample_rows(X, 32), data)
    plan = pool_columns(explainer, data, plan, len(target.mixing), settings.explain_size != "auto")
    everything = np.arange(n_rows := len(data.y))
    splits = [(everything[:0], everything)]
    ((_, rows),) = limit_explained(splits, plan.explain_size, data.weights, rng, data.queries)
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    outputs = raw_output(model, take_rows(X, rows))
    importances, (values, base, _) = explain_rows(
        explainer, take_rows(data.X, rows), weights, outputs.shape[1], plan.players
    )
    bases = np.tile(base, (len(rows), 1))
    held_out = HeldOut(
        rows, 0 * rows, values, bases, outputs, weights / weights.mean(), plan.players
    )
    target = on_rows(target, model, data, rows, outputs)
    offsets = row_offsets(metadata, n_rows)
    seen = observe(held_out, data.X, target, data.structure, [], offsets, False, plan.groups)
    result = FitResult(
        seed,
        align_columns(explainer.background_, column_names(data.X), X.shape[1]),
        explainer.background_weights_,
        explainer.algorithm_,
        Probes(X.shape[1], (), settings.copy_correlation, NoiseScale(0, 1, False, False), seed),
        ProbeScores(*np.zeros((4, 0))),
        seen,
        measure_evidence(seen),
        margins_of_error(seen, importances[None]),
        groups,
    )
    return Fitted(model, result, importances, importances[None])
