"""Do the top features change as the training set grows?"""

from collections.abc import Sequence

import pandas as pd

from sklshap._report.bench import Bench
from sklshap._report.checks.result import Check, Status, not_run
from sklshap._report.ranking import shift
from sklshap._report.variants import Change, Refitter, Variant
from sklshap._report.wording import group_titles, listing

HALVES = {"one half": (0, 0.5), "other half": (0.5, 1)}
PARTS = {"an eighth": (0, 0.125), "a quarter": (0, 0.25), **HALVES}
TITLE, QUESTION = "Training size", "Do the top features change as the training set grows?"


def check_training_size(bench: Bench, leading: Sequence[str], groups: pd.Series) -> Check:
    """Refit on parts of the rows. The ranking has settled if either half alone gives it.

    Features that share credit count as one, since no number of rows settles their order.
    """
    if not isinstance(bench, Refitter):
        return not_run(TITLE, QUESTION)
    outcomes = dict(zip(PARTS, bench.run([Change(span) for span in PARTS.values()]), strict=True))
    refits = {name: each for name, each in outcomes.items() if isinstance(each, Variant)}
    refusals = [str(outcomes[name]).partition("\n")[0] for name in HALVES if name not in refits]
    whole = refits["all"] = bench.intact
    importances = pd.DataFrame({name: refit.importances for name, refit in refits.items()})
    groups = groups.map(group_titles(groups))
    merged, leading = importances.groupby(groups).sum(), groups[list(leading)].unique().tolist()
    shifts = {name: shift(merged["all"], merged[name], leading) for name in refits}
    table = pd.DataFrame(
        {
            "rows": refit.n_training_rows,
            bench.scorer.name: refit.score,
            "importance moved": shifts[name].moved,
            "ranking holds": shifts[name].holds,
        }
        for name, refit in refits.items()
    ).set_axis(pd.Index(refits, name="training set"))

    broken = [shifts[name] for name in HALVES if name in shifts and not shifts[name].holds]
    status: Status = "warn"
    if refusals:
        message = f"The model cannot be fitted on half of the rows, so this is open: {refusals[0]}"
    elif not whole.importances.any():
        message = "The model uses no feature, even with all training rows."
    elif broken:
        message = (
            f"With half of the {whole.n_training_rows:,} training rows, "
            f"{max(broken, key=lambda each: each.moved)}. More rows may change the ranking again."
        )
    else:
        status = "pass"
        message = (
            f"Either half of the {whole.n_training_rows:,} training rows ranks {listing(leading)} "
            "as the whole does, near-ties aside."
        )
    return Check(TITLE, QUESTION, status, message, table, importances)
