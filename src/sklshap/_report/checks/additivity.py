"""Do the SHAP values add up to the model's own output?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sklshap._estimators.base import ProbedBase
from sklshap._explain.algorithm import Attribution, mean_absolute
from sklshap._explain.audit import additivity_gaps, violations
from sklshap._report.checks.result import Check, Status
from sklshap._report.ranking import shift

QUESTION = "Do the SHAP values of each row add up to the model's own output?"


def check_additivity(fits: Sequence[ProbedBase], leading: Sequence[str]) -> Check:
    """Audit every fit, and rank the features again without the rows that miss."""
    table = pd.DataFrame(
        {
            "rows": fit.n_explained_,
            "rows that miss": fit.additivity_violations_,
            "largest gap": fit.additivity_gaps_.max(),
        }
        for fit in fits
    ).set_axis(pd.RangeIndex(1, len(fits) + 1, name="fit"))
    rankings = [_with_and_without(fit) for fit in fits]
    shifts = [shift(each.iloc[:, 0], each.iloc[:, 1], leading) for each in rankings]
    table["importance moved"] = [each.moved for each in shifts]
    table["ranking holds"] = [each.holds for each in shifts]

    n_rows, n_missed = table[["rows", "rows that miss"]].sum()
    gap = table["largest gap"].max()
    broken = [each for each in shifts if not each.holds]
    status: Status = "pass"
    message = f"All {n_rows:,} explanations add up. The largest gap is {gap:.1g}."
    if n_missed:
        too_many = 2 * n_missed > n_rows
        status = "fail" if broken or too_many else "warn"
        outcome = broken[0] if broken else "too few are left" if too_many else "the ranking holds"
        message = (
            f"The values miss the model's output in {n_missed:,} of {n_rows:,} explanations, "
            f"by up to {gap:.3g}. Without those, {outcome}."
        )
        if fits[0].algorithm in ("shap", "kernel"):
            message += ' They come from shap\'s explainer; use algorithm="auto".'
    worst = rankings[table["rows that miss"].argmax()]
    return Check("Additivity", QUESTION, status, message, table, worst)


def _with_and_without(fit: ProbedBase) -> pd.DataFrame:
    held_out, players = fit.held_out_, fit.players_
    gaps = additivity_gaps(Attribution(held_out.values, held_out.base), held_out.outputs)
    sound = ~violations(gaps, held_out.outputs)
    without = everything = fit.feature_importances_[players.first_columns]
    if not sound.all():
        values = held_out.values[sound][:, held_out.player_of(np.arange(len(players)))]
        without = (
            mean_absolute(values, held_out.weights[sound])
            if sound.any()
            else np.zeros(len(without))
        )
    return pd.DataFrame({"all rows": everything, "rows that add up": without}, players.names)
