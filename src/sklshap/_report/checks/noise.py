"""Where does noise rank, over several seeds?"""

import pandas as pd

from sklshap._report.checks.result import Check, Status
from sklshap._report.seeds import supported_features
from sklshap._report.wording import counted, listing

COLUMNS = ["kind", "rank_mean", "rank_min", "rank_max", "seeds_above_noise", "seeds_with_evidence"]
N_TOP = 3


def check_noise(consensus: pd.DataFrame, n_seeds: int) -> Check:
    """Set the features beside the noise probes."""
    noise, supported = consensus[consensus["kind"] == "noise"], supported_features(consensus)
    n_features = (consensus["kind"] == "feature").sum()
    drowned = [name for name in supported if 2 * consensus["seeds_above_noise"][name] <= n_seeds]
    best = noise["rank_min"].min()
    message = f"Over {counted(n_seeds, 'seed')}, " + (
        "no noise probe outranks a feature."
        if best > n_features
        else f"the best rank of a noise probe is {best}, among {counted(n_features, 'feature')}."
    )
    status: Status = "pass"
    if not supported:
        status = "fail"
        message += " No feature reliably helps on held-out rows, so the ranking may be all noise."
    elif drowned:
        status = "warn" if set(drowned) & set(supported[:N_TOP]) else "pass"
        message += (
            f" The model gives noise as much importance as {listing(drowned)}, for which there "
            "is held-out evidence all the same."
        )
    else:
        message += " Each feature with held-out evidence outranks all noise probes in most seeds."
    table = consensus[COLUMNS].sort_values("rank_mean", kind="stable")
    question = "Where does a column of pure noise rank, over several seeds?"
    return Check("Noise probes", question, status, message, table)
