"""The whole of `fit` for a frozen model: explain the rows, and weigh the evidence."""

import warnings
from functools import partial

import numpy as np

from sklshap._explain.agnostic.exact import check_enumerable
from sklshap._explain.explainer import Explainer
from sklshap._inference.evidence import measure_evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.intervals import frozen_margins
from sklshap._models.cloning import draw_seed
from sklshap._models.fit_params import row_offsets
from sklshap._models.frozen import as_estimator, check_labels
from sklshap._models.responses import in_training_order, raw_output
from sklshap._models.splits import limit_explained
from sklshap._models.targets import find_target, on_rows
from sklshap._models.training import Training
from sklshap._probing.budget import Plan
from sklshap._probing.columns import NoiseScale, Probes, sample_rows
from sklshap._probing.cross_fitting import explain_rows
from sklshap._probing.fitting import Fitted, Settings, given_background, make_plan
from sklshap._probing.observing import observe
from sklshap._probing.pooling import pool_columns
from sklshap._probing.probe_fit import ProbeScores
from sklshap._probing.result import FitResult
from sklshap._probing.seen_rows import WERE_SEEN, were_seen
from sklshap._tables import Table, align_columns, column_names, find_players, take_rows
from sklshap._types import Model, Params

_POOLED_PARTS, _BACKGROUND_PARTS, _COMMON_ROWS = 5, 6, 128


def judge_frozen(model: Model, data: Training, metadata: Params, settings: Settings) -> Fitted:
    """Weigh the evidence for a fitted model, to which all the rows are new."""
    check_labels(model := as_estimator(model, data.X, data.y), data.y)
    groups = find_players(settings.feature_groups, data.X)
    if settings.algorithm == "exact":
        check_enumerable(len(groups))
    seed = draw_seed(settings.random_state)
    rng = np.random.default_rng(seed)
    plan, explainer = make_plan(model, data, settings, given_background(settings, data.X), rng)
    explainer.n_jobs = settings.n_jobs
    X = in_training_order(model, data.X)
    target = find_target(model, sample_rows(X, 32), data)
    if target.objective.name == "ranking" and data.queries is None:
        raise ValueError("A ranker is judged within queries: pass its group, qid or group_id.")
    plan = pool_columns(explainer, data, plan, len(target.mixing), settings.explain_size != "auto")
    everything = np.arange(n_rows := len(data.y))
    splits = [(everything[:0], everything)]
    ((_, rows),) = limit_explained(splits, plan.explain_size, data.weights, rng, data.queries)
    outputs = raw_output(model, take_rows(X, rows))
    held_out, importances, by_part = _explain(explainer, data, plan, rows, outputs)
    if were_seen(model, explainer.solver(), data.X):
        warnings.warn(WERE_SEEN, stacklevel=3)
    target = on_rows(target, model, data, rows, outputs)
    offsets = row_offsets(metadata, n_rows)
    seen = observe(held_out, data.X, target, data.structure, [], offsets, False, plan.groups)
    background = align_columns(explainer.background_, column_names(data.X), X.shape[1])
    common = None
    if settings.background is None:
        common = _against_parts(explainer, data.X, plan, held_out, rng)
    result = FitResult(
        seed,
        background,
        explainer.background_weights_,
        explainer.algorithm_,
        Probes(X.shape[1], (), settings.copy_correlation, NoiseScale(0, 1, False, False), seed),
        ProbeScores(*np.zeros((4, 0))),
        seen,
        measure_evidence(seen),
        frozen_margins(seen, by_part, common),
        groups,
    )
    return Fitted(model, result, importances, importances[None])


def _explain(
    explainer: Explainer, data: Training, plan: Plan, rows: np.ndarray, outputs: np.ndarray
) -> tuple[HeldOut, np.ndarray, np.ndarray]:
    """Return the values and the importances, and those of the parts that pooled columns need."""
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    n_parts = 1 if plan.players is None else min(_POOLED_PARTS, len(rows))
    parts = np.array_split(np.arange(len(rows)), n_parts)
    explain = partial(explain_rows, explainer, n_outputs=outputs.shape[1], players=plan.players)
    by_part, found = zip(
        *(explain(take_rows(data.X, rows[part]), weights[part]) for part in parts), strict=True
    )
    values = np.concatenate([each.values for each in found])
    bases = np.tile(found[0].base, (len(rows), 1))
    held_out = HeldOut(
        rows, 0 * rows, values, bases, outputs, weights / weights.mean(), plan.players
    )
    importances = np.average(by_part, axis=0, weights=[weights[part].sum() for part in parts])
    return held_out, importances, np.array(by_part)


def _against_parts(
    explainer: Explainer, X: Table, plan: Plan, held_out: HeldOut, rng: np.random.Generator
) -> np.ndarray:
    """Explain a few rows against each part of the background, to see how much its draw matters."""
    size = min(_COMMON_ROWS, len(held_out.rows) // 4 + 1)
    shares = held_out.weights / held_out.weights.sum()
    drawn = rng.choice(len(held_out.rows), size, p=shares)
    rows, background, found = take_rows(X, held_out.rows[drawn]), explainer.background_, []
    n_rows, n_outputs = background.shape[0], held_out.outputs.shape[1]
    parts = np.array_split(np.arange(n_rows), min(_BACKGROUND_PARTS, n_rows))
    # Exact values are a mean over the background, so those against all of it give the last part's.
    is_exact = explainer.algorithm_ in ("tree", "linear", "exact")
    left = n_rows * held_out.values[drawn]
    for part in parts[:-1] if is_exact else parts:
        explainer.background_ = take_rows(background, part)  # A new one would read the model again.
        found.append(explain_rows(explainer, rows, None, n_outputs, plan.players)[1].values)
        left -= len(part) * found[-1]
    explainer.background_ = background
    return np.array([*found, left / len(parts[-1])] if is_exact else found)
