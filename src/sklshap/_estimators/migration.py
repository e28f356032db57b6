"""Open the earlier formats. The first pickled private classes of modules that are gone."""

import sys
from dataclasses import replace
from types import ModuleType, SimpleNamespace

import numpy as np
from scipy import special, stats

from sklshap._estimators.notices import describe_dependence
from sklshap._inference.evidence import Evidence, measure_evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.intervals import refit_margins
from sklshap._inference.observations import Observations
from sklshap._inference.row_structure import RowStructure
from sklshap._inference.verdicts import INFORMATIVE, Judgement
from sklshap._probing.columns import NoiseScale, Probes
from sklshap._probing.probe_fit import ProbeScores
from sklshap._probing.result import FitResult
from sklshap._tables import Players, find_players
from sklshap._types import SQUARED, Objective, Params

_FORMAT_1_CLASSES = {
    "study": ["Study"],
    "sample": ["Sample"],
    "crossfit": ["HeldOut"],
    "probes": ["Probes", "NoiseScale"],
    "links": ["Link"],
    "verdicts": ["Judgement"],
}
_LOSSES = {
    "identity": SQUARED,
    "log": Objective("tweedie", (1.0,)),
    "logit": Objective("logistic"),
    "softmax": Objective("softmax"),
}

# A pickle names the estimator's class first, so these are in place before it needs them.
for _name, _classes in _FORMAT_1_CLASSES.items():
    _module = ModuleType(f"sklshap._probing.{_name}")
    vars(_module).update(dict.fromkeys(_classes, SimpleNamespace))
    sys.modules[_module.__name__] = _module


def from_format_1(old: Params) -> Params:
    """Return the state in format 2, with the evidence, verdicts and selections that it had."""
    state = {key: value for key, value in old.items() if key not in ("_study", "held_out_")}
    state |= {"_format": 2, "background": None}
    if "rule" in old:  # No column was negligible then.
        state |= {"min_loss_increase": 0.0, "always_keep": None}
    if "_study" not in old:
        return state
    study, probes = old["_study"], old["_study"].sample.probes
    seen, n_real = _observations(study.sample), probes.n_real
    z, probe_z = np.split(study.evidence, [n_real])
    noise = probe_z[[source is None for source in probes.sources]]
    increase = measure_evidence(seen).loss_increase
    evidence = Evidence(z, old["pvalues_"], _qvalues(z, noise), increase)
    least = state.get("min_loss_increase", 0.001)
    result = FitResult(
        study.seed,
        study.background,
        None,
        study.algorithm,
        Probes(**vars(probes) | {"scale": NoiseScale(**vars(probes.scale))}),
        ProbeScores(
            old["probe_importances_"].to_numpy(), probe_z, special.ndtr(-probe_z), probe_z * np.nan
        ),
        seen,
        evidence,
        z * np.nan,
        find_players(None, study.background),
        {(fdr, least): _judgement(each, z) for fdr, each in study.judgements.items()},
    )
    return state | {
        "_result": result,
        "_masker": None,
        "seed_": study.seed,
        "qvalues_": evidence.qvalues.copy(),
        "loss_": seen.loss_name,
        "loss_increase_": increase.copy(),
        "dependence_": describe_dependence(RowStructure(), 0, [], False, False),
    }


def from_format_2(old: Params) -> Params:
    """Return the state in format 3, with the intervals that its folds allow."""
    old = old | {"feature_groups": None}
    if "_result" not in old:
        return old
    by_fold = old["fold_importances_"].iloc[:, : old["n_features_in_"]]
    groups = Players(np.arange(by_fold.shape[1]), by_fold.columns.tolist())
    seen, n_folds = old["_result"].observations, len(by_fold)
    # The splits were not stored. Any that hold each row out once are like K-fold's.
    parts = n_folds * len(np.unique(seen.held_out.rows)) / len(seen.held_out.rows)
    factor = (parts - 1) * (n_folds - 1) / n_folds if parts > 1 else np.nan
    margins = refit_margins(seen, by_fold.to_numpy(), None, factor, old["background"] is None)
    return old | {"_result": replace(old["_result"], margins=margins, groups=groups)}


def _observations(old: SimpleNamespace) -> Observations:
    """The probes' values stay in ``held_out``, after the columns that the statistics read."""
    n_real = old.probes.n_real
    return Observations(
        HeldOut(**vars(old.held_out)),
        *_LOSSES[old.link.name],
        targets=old.targets,
        mixing=old.mixing,
        offsets=old.offsets,
        cells=old.cells[:, :n_real],
        categorical=old.labelled[:n_real],
        clusters=old.clusters,
        reuse=old.reuse,
    )


def _qvalues(z: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Return the lowest rate at which each column got through the four gates of format 1."""
    pvalues = special.ndtr(-z)
    qvalues = stats.false_discovery_control(pvalues)
    strict = np.maximum(qvalues, 5 * np.maximum(pvalues, qvalues.min()))
    return np.where(z > noise.max(initial=0), strict.clip(max=1), 1)


def _judgement(old: SimpleNamespace, z: np.ndarray) -> Judgement:
    n_real = len(z)
    echoes = {j: source for j, source in old.echoes.items() if j < n_real}
    verdicts = old.verdicts[:n_real]
    probe_echoes = tuple(map(old.echoes.get, range(n_real, len(old.verdicts))))
    return Judgement(verdicts, echoes, old.guarded, verdicts == INFORMATIVE, z, probe_echoes)
