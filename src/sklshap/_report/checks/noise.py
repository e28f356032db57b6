"""Where does noise rank, over several seeds?"""

import pandas as pd

from sklshap._report.checks.result import Check, Status, not_run
from sklshap._report.seeds import supported_features
from sklshap._report.wording import counted, listing

COLUMNS = ["kind", "rank_mean", "rank_min", "rank_max", "seeds_above_noise", "seeds_with_evidence"]
N_TOP = 3
TITLE, QUESTION = "Noise probes", "Where does a column of pure noise rank, over several seeds?"


def check_noise(consensus: pd.DataFrame, n_seeds: int) -> Check:
    """Set the features beside the noise probes."""
    noise, supported = consensus[consensus["kind"] == "noise"], supported_features(consensus)
    if noise.empty:
        return not_run(TITLE, QUESTION)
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
            f" The model gives noise as much importance as {listing(drowned, 3)}, for which there "
            "is held-out evidence all the same."
        )
    else:
        message += " Each feature with held-out evidence outranks all noise probes in most seeds."
    first = consensus["kind"][(consensus["kind"] != "feature") & (consensus["rank_min"] == 1)]
    if supported and len(first):
        status = "warn"
        probe = "Pure noise" if (first == "noise").any() else "An imperfect copy of a feature"
        message += f" {probe} can rank above every feature, so their order means little."
    table = consensus[COLUMNS].sort_values("rank_mean", kind="stable")
    # Seeds share their rows, so a feature's range over them would pass for more than it is.
    spans = ["rank_min", "rank_max"]
    table[spans] = table[spans].astype("Int64").where(table["kind"] != "feature", axis=0)
    return Check(TITLE, QUESTION, status, message, table)
