"""The stored form of an estimator: a numbered format that names no private class."""

from dataclasses import fields
from typing import Any

from sklshap._estimators.migration import from_format_1, from_format_2
from sklshap._inference.evidence import Evidence
from sklshap._inference.held_out import HeldOut
from sklshap._inference.observations import Observations
from sklshap._inference.verdicts import Judgement
from sklshap._models.boosters import BoosterModel
from sklshap._probing.columns import NoiseScale, Probes
from sklshap._probing.probe_fit import ProbeScores
from sklshap._probing.result import FitResult
from sklshap._tables import Players
from sklshap._types import Params

FORMAT = 3
_KINDS: dict[str, type] = {
    "result": FitResult,
    "observations": Observations,
    "held out": HeldOut,
    "probes": Probes,
    "noise scale": NoiseScale,
    "probe scores": ProbeScores,
    "evidence": Evidence,
    "players": Players,
    "booster": BoosterModel,
    "judgement": Judgement,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def store(attributes: Params) -> Params:
    """Return an estimator's attributes with the result of its fit as dicts and arrays."""
    state = attributes | {"_format": FORMAT}
    return state | {key: _to_plain(state[key]) for key in ("_result", "estimator_") if key in state}


def restore(state: Params) -> Params:
    """Undo `store`, for this format and each earlier one."""
    state = dict(state if "_format" in state else from_format_1(state))
    if (found := state.pop("_format")) > FORMAT:
        raise ValueError(
            f"This estimator was stored in format {found}, and this release of sklshap reads "
            f"formats up to {FORMAT}. Upgrade sklshap."
        )
    if isinstance(stored := state.get("_result"), dict):
        state["_result"] = _from_plain(
            stored if found == FORMAT else stored | dict.fromkeys(("margins", "groups"))
        )
    if "estimator_" in state:
        state["estimator_"] = _from_plain(state["estimator_"])
    return state if found == FORMAT else from_format_2(state)


def _to_plain(value: Any) -> Any:
    if type(value) in _NAMES:
        own = {field.name: _to_plain(getattr(value, field.name)) for field in fields(value)}
        return {"kind": _NAMES[type(value)], **own}
    return {k: _to_plain(v) for k, v in value.items()} if isinstance(value, dict) else value


def _from_plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    own = {key: _from_plain(entry) for key, entry in value.items()}
    return _KINDS[own.pop("kind")](**own) if "kind" in own else own
