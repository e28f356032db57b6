"""Say which features can be reported, which cannot, and why."""

from collections.abc import Mapping

import pandas as pd

from sklshap._inference.verdicts import NEGLIGIBLE, NO_EVIDENCE, REDUNDANT
from sklshap._report.checks.partners import credit_groups
from sklshap._report.checks.result import Check
from sklshap._report.wording import counted, group_titles, listing

YES, IN_GROUP, NO = "yes", "in a group", "no"
_COLUMNS = ["importance", "rank_min", "rank_max", "evidence", "verdict"]


def decide(consensus: pd.DataFrame, checks: Mapping[str, Check], n_seeds: int) -> pd.DataFrame:
    """Return a row for each feature, with the decision on it and the reason."""
    features = consensus[consensus["kind"] == "feature"]
    pairs = checks["partners"].table
    partners: dict[str, dict[str, None]] = {}
    for one, other in pairs.index[pairs["share credit"]]:
        partners.setdefault(one, {})[other] = partners.setdefault(other, {})[one] = None
    failed = [check.title.lower() for check in checks.values() if check.status == "fail"]

    def judge(name: str, row: pd.Series) -> tuple[str, str]:
        seeds = f"{row['seeds_with_evidence']} of {counted(n_seeds, 'seed')}"
        if row["verdict"] == NO_EVIDENCE and (failed or name not in partners):
            if row["seeds_with_evidence"]:
                return NO, f"Helps on held-out rows in only {seeds}."
            return NO, "No sign that it helps on held-out rows."
        if failed:
            return NO, f"The {failed[0]} check failed."
        if row["verdict"] == NEGLIGIBLE and name not in partners:
            return NO, "Its effect is real, but the model gains next to nothing by it."
        if name in partners:
            others = listing(list(partners[name]), 2)
            if row["verdict"] == NO_EVIDENCE:
                return IN_GROUP, f"No evidence of its own, but it can stand in for {others}."
            return IN_GROUP, f"Shares its credit with {others}."
        if row["verdict"] == REDUNDANT:
            echoed = row["echoes"] if row["echoes"] in features.index else "the other features"
            return NO, f"Adds nothing beyond {echoed}."
        if 2 * row["seeds_above_noise"] <= n_seeds:
            return YES, f"Helps in {seeds}, but its importance is within that of noise."
        return YES, f"Helps on held-out rows in {seeds}."

    table = features[_COLUMNS].copy()
    table[["report", "reason"]] = [judge(name, row) for name, row in features.iterrows()]
    group = credit_groups(checks["partners"], features.index)
    return table.assign(group=group.where(table["report"] == IN_GROUP))


def opening(features: pd.DataFrame, checks: Mapping[str, Check]) -> list[str]:
    """Return the few sentences that a reader needs who reads nothing else."""
    failed = [check for check in checks.values() if check.status == "fail"]
    if failed:
        return ["No feature can be reported as important.", *(check.message for check in failed)]
    sentences = []
    if names := features.index[features["report"] == YES].tolist():
        order, each = (", most important first", "Each") if len(names) > 1 else ("", "It")
        sentences.append(
            f"Can be reported{order}: {listing(names, 10)}. {each} helps to predict rows that the "
            "model has not seen."
        )
    if groups := list(group_titles(features["group"]).values()):
        more = f"; and {counted(len(groups) - 4, 'more group')}" if len(groups) > 4 else ""
        sentences.append(
            f"Can be reported only as a group: {'; '.join(groups[:4])}{more}. Within a group the "
            "columns carry much the same information, so the model could as well credit one "
            "as another."
        )
    verdicts = features["verdict"][features["report"] == NO]
    if names := verdicts.index[verdicts == REDUNDANT].tolist():
        sentences.append(
            f"Cannot be reported on {'their' if len(names) > 1 else 'its'} own: {listing(names)}. "
            f"What {'they say' if len(names) > 1 else 'it says'}, other features already say."
        )
    if names := verdicts.index[verdicts == NEGLIGIBLE].tolist():
        sentences.append(f"Real, but too slight to matter to the predictions: {listing(names)}.")
    if names := verdicts.index[verdicts == NO_EVIDENCE].tolist():
        sentences.append(
            f"Cannot be reported: {listing(names)}. There is no reliable sign that "
            f"{'they help' if len(names) > 1 else 'it helps'} on held-out rows, which is not proof "
            "of no effect."
        )
    caveats = [c for name, c in checks.items() if c.status == "warn" and name != "partners"]
    return sentences + [f"Take care ({c.title.lower()}): {c.message}" for c in caveats]
