"""Open format 1, which pickled private classes of modules that are gone."""

import sys
from types import ModuleType, SimpleNamespace

from sklshap._types import Params

_FORMAT_1_CLASSES = {
    "study": ["Study"],
    "sample": ["Sample"],
    "crossfit": ["HeldOut"],
    "probes": ["Probes", "NoiseScale"],
    "links": ["Link"],
    "verdicts": ["Judgement"],
}

# A pickle names the estimator's class first, so these are in place before it needs them.
for _name, _classes in _FORMAT_1_CLASSES.items():
    _module = ModuleType(f"sklshap._probing.{_name}")
    vars(_module).update(dict.fromkeys(_classes, SimpleNamespace))
    sys.modules[_module.__name__] = _module


def from_format_1(old: Params) -> Params:
    """Return the same state in format 2."""
    state = {key: value for key, value in old.items() if key not in ("_study", "held_out_")}
    state["_format"] = 2
    if "_study" not in old:
        return state
    study, sample = old["_study"], old["_study"].sample
    observations = vars(sample) | {
        "kind": "observations",
        "held_out": _tagged("held out", sample.held_out),
        "link": _tagged("link", sample.link),
        "sources": sample.probes.sources,
    }
    probes = _tagged("probes", observations.pop("probes"))
    observations["categorical"] = observations.pop("labelled")
    result = _tagged("result", study) | {
        "observations": observations,
        "probes": probes | {"scale": _tagged("noise scale", probes["scale"])},
        "judgements": {fdr: _tagged("judgement", j) for fdr, j in study.judgements.items()},
    }
    del result["sample"]
    return state | {"_result": result, "seed_": study.seed}


def _tagged(kind: str, old: SimpleNamespace) -> Params:
    return {"kind": kind, **vars(old)}
