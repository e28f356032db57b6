"""Say which features can be reported as important, which cannot, and why."""

from collections.abc import Mapping

import pandas as pd

from sklshap._estimators.results import INTERVALS
from sklshap._inference.verdicts import NEGLIGIBLE, NO_EVIDENCE, REDUNDANT
from sklshap._report.checks.partners import partners_of
from sklshap._report.checks.result import Check
from sklshap._report.seeds import supported_features
from sklshap._report.wording import counted, figure_text, group_titles, listing, span_text

YES, IN_GROUP, NO = "yes", "in a group", "no"
MAX_LISTED = 10
OF_REFITS = (
    "This report describes refits on these rows, not the fitted model that was passed. To judge "
    "that model as it is, pass FrozenEstimator(model)."
)
_COLUMNS = ["importance", *INTERVALS[:2], "rank", *INTERVALS[2:], "evidence", "verdict"]


def decide(
    consensus: pd.DataFrame,
    checks: Mapping[str, Check],
    groups: pd.Series,
    leaks: list[str],
    n_seeds: int,
) -> pd.DataFrame:
    """Return a row for each feature, with the decision on it and the reason."""
    features = consensus[consensus["kind"] == "feature"]
    partners = partners_of(checks["partners"]) if supported_features(consensus) else {}
    failed = [check.title.lower() for check in checks.values() if check.status == "fail"]

    def judge(name: str, row: pd.Series) -> tuple[str, str]:
        seeds = f"{row['seeds_with_evidence']} of {counted(n_seeds, 'seed')}"
        if row["verdict"] == NO_EVIDENCE and (failed or name not in partners):
            if row["seeds_with_evidence"]:
                return NO, f"Helps on held-out rows in only {seeds}."
            if not row["importance"]:
                return NO, "The model does not use it on these rows."
            return NO, "No sign that it helps on held-out rows."
        if failed:
            return NO, f"The {failed[0]} check failed."
        if row["verdict"] == NEGLIGIBLE and name not in partners:
            return NO, "Its effect is real, but the model gains next to nothing by it."
        if name in partners:
            others = listing(partners[name], 2)
            if row["verdict"] == NO_EVIDENCE:
                return IN_GROUP, f"No evidence of its own, but it can stand in for {others}."
            if row["verdict"] == NEGLIGIBLE:
                return IN_GROUP, f"Slight on its own, but it can stand in for {others}."
            return IN_GROUP, f"Shares its credit with {others}."
        if row["verdict"] == REDUNDANT:
            echoed = row["echoes"] if row["echoes"] in features.index else "the other features"
            return NO, f"Adds nothing beyond {echoed}."
        if n_seeds == 1:
            return YES, "Helps on held-out rows."
        if 2 * row["seeds_above_noise"] <= n_seeds:
            return YES, f"Helps in {seeds}, but its importance is within that of noise."
        return YES, f"Helps on held-out rows in {seeds}."

    table = features[_COLUMNS].astype({"rank": int})
    table[["report", "reason"]] = [judge(name, row) for name, row in features.iterrows()]
    table.loc[table.index.isin(leaks), "reason"] += " It may be a leak."
    return table.assign(group=groups.where(table["report"] == IN_GROUP))


def opening(features: pd.DataFrame, checks: Mapping[str, Check], pairs: pd.DataFrame) -> list[str]:
    """Return the few sentences that a reader needs who reads nothing else."""
    cautions = {
        name: f"Take care ({check.title.lower()}): {check.message}"
        for name, check in checks.items()
        if check.status == "warn" and name != "partners"
    }
    leak = [cautions.pop("leakage")] if "leakage" in cautions else []
    if failed := [check.message for check in checks.values() if check.status == "fail"]:
        return ["No feature can be reported as important.", *failed, *leak]
    first, *others = _with_top(features, _reported(features))
    sentences = [first, *leak, *others, *_together(pairs), *_left_out(features)]
    if skipped := [check.title.lower() for check in checks.values() if check.status == "not run"]:
        cautions["skipped"] = (
            f"Not run: the checks of {listing(skipped)}, which need refits. The model is judged as "
            "it is, so the results hold only if it was not trained on these rows."
        )
    return sentences + list(cautions.values())


def profile(name: str, row: pd.Series) -> str:
    """Put a feature's importance, rank and effect on one line."""
    size, rank = figure_text(row["importance"]), row["rank"]
    if pd.notna(row["importance_low"]):
        size += f" ({figure_text(row['importance_low'])} to {figure_text(row['importance_high'])})"
        rank = span_text(row["rank_low"], row["rank_high"])
    return f"{name}: {size}, rank {rank}." + (
        f" {row['effect']}" if pd.notna(row["effect"]) else ""
    )


def _with_top(features: pd.DataFrame, sentences: list[str]) -> list[str]:
    """Have the first sentence name the most important feature, whatever its standing."""
    name, top = next(features.iterrows())
    if top["report"] != YES:
        standing = "as one of a group" if top["report"] == IN_GROUP else "but not shown to matter"
        order = -1 if top["report"] == IN_GROUP else 1  # Its group comes next.
        sentences = [f"Most important to the model: {name}, {standing}.", *sentences[::order]]
    if top["rank_high"] > 1:
        joint = " or " if top["rank_high"] - top["rank_low"] == 1 else " to "
        ranks = span_text(top["rank_low"], top["rank_high"], joint)
        sentences[0] += f" The order is not settled: on a fresh sample, {name} could rank {ranks}."
    return sentences


def _reported(features: pd.DataFrame) -> list[str]:
    sentences = []
    if names := features.index[features["report"] == YES].tolist():
        order, each = (", most important first", "Each") if len(names) > 1 else ("", "It")
        sentences.append(
            f"Can be reported{order}: {listing(names, MAX_LISTED)}. {each} helps to predict "
            "rows that the model has not seen."
        )
    if groups := list(group_titles(features["group"]).values()):
        more = f"; and {counted(len(groups) - 4, 'more group')}" if len(groups) > 4 else ""
        sentences.append(
            f"Can be reported only as a group: {'; '.join(groups[:4])}{more}. Within a group the "
            "columns carry much the same information, so the model could as well credit one "
            "as another."
        )
    return sentences or ["No feature is shown to help on held-out rows."]


def _together(pairs: pd.DataFrame) -> list[str]:
    names = [f"{a} \N{MULTIPLICATION SIGN} {b}" for a, b in pairs[["first", "second"]].to_numpy()]
    if not names:
        return []
    return [
        f"Act together: {listing(names, 4)}. In a pair, the effect of each depends on the other."
    ]


def _left_out(features: pd.DataFrame) -> list[str]:
    sentences, verdicts = [], features["verdict"][features["report"] == NO]
    if names := verdicts.index[verdicts == REDUNDANT].tolist():
        sentences.append(
            f"Nothing of {'their' if len(names) > 1 else 'its'} own to add: {listing(names)}. "
            f"What {'they say' if len(names) > 1 else 'it says'}, other features already say."
        )
    if names := verdicts.index[verdicts == NEGLIGIBLE].tolist():
        sentences.append(f"Real, but too slight to matter to the predictions: {listing(names)}.")
    if names := verdicts.index[verdicts == NO_EVIDENCE].tolist():
        sentences.append(
            f"Not shown to help: {listing(names)}. The held-out rows give no reliable sign that "
            f"{'they improve' if len(names) > 1 else 'it improves'} the predictions, which is not "
            "proof of no effect."
        )
    return sentences
