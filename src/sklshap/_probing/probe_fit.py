"""One more fit, with the probes appended. The folds never see them, so they distort nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sklshap._inference.evidence import measure_evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.observations import Observations
from sklshap._models.refits import Refit
from sklshap._probing.budget import Plan
from sklshap._probing.columns import Probes
from sklshap._probing.wrapping import probed_model, probed_params, probed_table
from sklshap._tables import Players, Table, column_names, take_columns


@dataclass(frozen=True)
class ProbeScores:
    """An entry for each probe. A copy is not tested, since it helps whenever its source does."""

    importances: np.ndarray
    z: np.ndarray
    pvalues: np.ndarray
    loss_increase: np.ndarray


def with_probe_columns(refit: Refit, plan: Plan, probes: Probes) -> tuple[Refit, Plan]:
    """Return the same fit and plan for a table that ends in the probes."""
    model, params = refit.model, refit.params
    X = probed_table(model, refit.X, probes, params)
    if plan.background is not None:
        other_draws = replace(probes, seed=probes.seed + 2)
        plan = plan._replace(background=probed_table(model, plan.background, other_draws, params))
    if plan.players is not None:
        added = plan.players.max() + 1 + np.arange(len(probes.sources))
        plan = plan._replace(players=np.r_[plan.players, added])
    if plan.groups is not None:
        plan = plan._replace(groups=plan.groups.extended(probes.names))
    names, note = column_names(X), ", with probe columns appended"
    model, params = probed_model(model, probes, names), probed_params(model, params, probes, names)
    return refit._replace(model=model, X=X, params=params, note=note), plan


def score_probes(
    held_out: HeldOut,
    found: np.ndarray,
    X: Table,
    probes: Probes,
    importances: np.ndarray,
    groups: Players,
    observe: Callable[[HeldOut, Table], Observations],
) -> ProbeScores:
    """Test the noise, and put the probes' ``found`` importances on the scale of the folds'."""
    real, player_of = found[: len(groups)].copy(), groups.extended(probes.names).of_column
    for position, source in probes.copies.items():
        real[player_of[source]] += found[player_of[position]]
    tests = np.full((3, len(probes.sources)), np.nan)
    if probes.noise:
        # All other columns act as one, which stays in the prediction if it helps.
        noise = held_out.values[:, held_out.player_of(player_of[probes.noise])]
        others = held_out.values.sum(axis=1, keepdims=True) - noise.sum(axis=1, keepdims=True)
        joined = replace(held_out, values=np.concatenate([noise, others], axis=1), players=None)
        seen = observe(joined, take_columns(X, probes.noise))
        evidence = measure_evidence(seen)
        tests[:, : noise.shape[1]] = np.array(
            [evidence.z, evidence.pvalues, evidence.loss_increase]
        )[:, :-1]
    return ProbeScores(_equate(found[len(groups) :], real, importances), *tests)


def _equate(values: np.ndarray, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Move values from the scale of ``own`` to that of ``wanted``, keeping their rank among them.

    More columns leave less importance for each, so a probe would otherwise seem weaker than a
    useless column.
    """
    if not own.any() or not wanted.any():
        return values
    inside = np.interp(values, np.r_[0, np.sort(own)], np.r_[0, np.sort(wanted)])
    return np.where(values > own.max(), values * wanted.max() / own.max(), inside * (values > 0))
