"""One more fit, with the probes appended. The folds never see them, so they distort nothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from sklshap._inference.evidence import measure_evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.observations import Observations
from sklshap._models.refits import Refit
from sklshap._probing.columns import Probes
from sklshap._probing.wrapping import probed_model, probed_params, probed_table
from sklshap._tables import Table, column_names, take_columns


@dataclass(frozen=True)
class ProbeScores:
    """An entry for each probe. A copy is not tested, since it helps whenever its source does."""

    importances: np.ndarray
    z: np.ndarray
    loss_increase: np.ndarray


def refit_with_probes(refit: Refit, probes: Probes) -> Refit:
    """Return the same fit on a table that ends in the probes."""
    X = probed_table(refit.model, refit.X, probes, refit.params)
    names = column_names(X)
    return refit._replace(
        model=probed_model(refit.model, probes, names),
        X=X,
        params=probed_params(refit.model, refit.params, probes, names),
        note=", with probe columns appended",
    )


def score_probes(
    held_out: HeldOut,
    X: Table,
    probes: Probes,
    importances: np.ndarray,
    observe: Callable[[HeldOut, Table], Observations],
) -> ProbeScores:
    """Measure the probes in the fit that had them, on the scale of the folds' ``importances``."""
    found = held_out.importances()[0]
    real = found[: probes.n_real].copy()
    for position, source in probes.copies.items():
        real[source] += found[position]
    z, increase = np.full((2, len(probes.sources)), np.nan)
    if probes.noise:
        # All other columns act as one, which stays in the prediction if it helps.
        noise = held_out.values[:, probes.noise]
        others = held_out.values.sum(axis=1, keepdims=True) - noise.sum(axis=1, keepdims=True)
        joined = replace(held_out, values=np.concatenate([noise, others], axis=1))
        seen = observe(joined, take_columns(X, [*probes.noise, 0]))
        seen.cells[:, -1] = 0
        evidence = measure_evidence(seen)
        z[: noise.shape[1]], increase[: noise.shape[1]] = (
            evidence.z[:-1],
            evidence.loss_increase[:-1],
        )
    return ProbeScores(_equate(found[probes.n_real :], real, importances), z, increase)


def _equate(values: np.ndarray, own: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Move values from the scale of ``own`` to that of ``wanted``, keeping their rank among them.

    More columns leave less importance for each, so a probe would otherwise seem weaker than a
    useless column.
    """
    if not own.any() or not wanted.any():
        return values
    inside = np.interp(values, np.r_[0, np.sort(own)], np.r_[0, np.sort(wanted)])
    return np.where(values > own.max(), values * wanted.max() / own.max(), inside * (values > 0))
