"""Can a correlated column stand in for a top feature?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sklshap._inference.held_out import HeldOut
from sklshap._report.bench import Bench
from sklshap._report.checks.result import Check, Status
from sklshap._report.ranking import shift
from sklshap._report.variants import Change, Refitter, Variant
from sklshap._report.wording import counted, score_text
from sklshap._tables import column_names
from sklshap.inspection import association_matrix

CLOSE, TWIN = 0.7, 0.9
"""A pair is worth a refit from the first level on. From the second, no refit clears it."""
STANDS_IN = 0.8
"""The share of a pair's gain that the partner must reach alone."""
MAX_FEATURES, MAX_COLUMNS, MAX_REFITTED = 1000, 5000, 4
SCORES = ["both", "feature alone", "partner alone", "neither"]

Pair = tuple[str, str]


def check_partners(bench: Bench, features: Sequence[str], leading: Sequence[str]) -> Check:
    """Find each feature's partners, and refit with either one of a close pair alone.

    ``features`` come most important first, and so do the two of a pair.
    """
    table = _pairs(bench, features[:MAX_FEATURES])
    refused, importances = list[Pair](), None
    if isinstance(bench, Refitter):
        refused, importances = _add_refits(table, bench, leading)
    scores = table.reindex(columns=SCORES)
    gain = scores["both"] - scores["neither"]
    recovered = (scores["partner alone"] - scores["neither"]) / gain.where(gain > 0)
    both_help = table.index.get_level_values("partner").isin(features)
    is_doubtful = recovered.isna() & both_help & (table["association"] >= CLOSE)
    is_doubtful &= ~table.index.isin(refused) & ~_are_opposed(bench, table)
    table["share credit"] = (table["association"] >= TWIN) | (recovered >= STANDS_IN) | is_doubtful

    status: Status = "warn" if table["share credit"].any() else "pass"
    message = _message(table, bench.scorer.name)
    if refused:
        status, names = "warn", " and ".join(refused[0])
        message += f" The model could not be refitted without {names}, so that pair is open."
    if not isinstance(bench, Refitter) and is_doubtful.any():
        message += " The refits that could clear a pair were not run, since the model is frozen."
    # Shared pairs come by the feature's importance, each feature's closest first; the rest after.
    turn = table.groupby(["feature", "share credit"], sort=False).cumcount()
    table = table.iloc[
        np.argsort(
            np.where(table["share credit"], turn - len(table), 1 - table["association"]),
            kind="stable",
        )
    ]
    question = "Can a correlated column stand in for a top feature?"
    return Check("Correlated partners", question, status, message, table, importances)


def _are_opposed(bench: Bench, table: pd.DataFrame) -> pd.Series:
    """Flag the pairs that the model sets against each other, where each adds to all others.

    What counts is then their difference, which neither has alone.
    """
    informative = bench.fitted.stands_for_
    both_add = np.array([set(pair) <= informative.keys() for pair in table.index], dtype=bool)
    return both_add & (table["SHAP correlation"] < 0)


def partners_of(check: Check) -> dict[str, list[str]]:
    """List for each feature those that it shares credit with, the closest first."""
    partners: dict[str, list[str]] = {}
    for pair in check.table.index[check.table["share credit"]]:
        for one, other in (pair, pair[::-1]):
            partners.setdefault(one, []).append(other)
    return partners


def credit_groups(check: Check, features: Sequence[str]) -> pd.Series:
    """Let each of ``features`` in turn lead those of its partners that are still free.

    Returns each one's leader. One whose partners are all taken joins the closest. It brings no
    partners along, or a chain of close pairs would unite columns that have nothing in common.
    """
    partners, leaders = partners_of(check), dict[str, str]()
    for name in features:
        if name not in leaders:
            own = partners.get(name, [])
            free = [each for each in own if each not in leaders]
            leaders |= dict.fromkeys([name, *free], leaders[own[0]] if own and not free else name)
    return pd.Series(leaders)[list(features)]


def _add_refits(
    table: pd.DataFrame, refitter: Refitter, leading: Sequence[str]
) -> tuple[list[Pair], pd.DataFrame]:
    """Fill in the close pairs' scores. Return the pairs that were refused, and the rankings."""
    close = table[table.max(axis=1) >= CLOSE]
    # Every feature's closest partner comes before any feature's second closest.
    turn = close.groupby(level="feature", sort=False).cumcount().to_numpy()
    pairs = close.index[np.argsort(turn, kind="stable")[:MAX_REFITTED]].tolist()
    without, whole = _refit_without(refitter, pairs), refitter.intact
    table[SCORES] = np.nan
    table["other ranks hold"] = pd.Series(pd.NA, table.index, dtype="boolean")
    refused = [pair for pair in pairs if not {pair[:1], pair[1:], pair} <= without.keys()]
    for pair in (pair for pair in pairs if pair not in refused):
        alone = [without[(name,)] for name in reversed(pair)]
        table.loc[pair, SCORES] = [refit.score for refit in (whole, *alone, without[pair])]
        rest, others = whole.importances.drop(list(pair)), [n for n in leading if n not in pair]
        table.loc[pair, "other ranks hold"] = not any(
            shift(rest, refit.importances[rest.index], others).swaps for refit in alone
        )
    rankings = {f"without {key[0]}": without[key].importances for key in without if len(key) == 1}
    return refused, pd.DataFrame({"all columns": whole.importances} | rankings)


def _associations(bench: Bench, features: Sequence[str]) -> pd.DataFrame:
    """Set ``features`` against all. Two groups of columns are as close as their closest two."""
    X, owners = bench.data.X, np.array(bench.names, dtype=object)[bench.players.of_column]
    members, keys = dict(zip(bench.names, bench.players.members(), strict=True)), column_names(X)
    columns = np.concatenate([members[name] for name in features])[:MAX_COLUMNS].tolist()
    matrix = association_matrix(X, [keys[j] for j in columns] if keys else columns)
    return matrix.groupby(owners[columns], sort=False).max().T.groupby(owners, sort=False).max().T


def _pairs(bench: Bench, features: Sequence[str]) -> pd.DataFrame:
    """List each feature with its closest partner, and with every other that is close.

    Two columns can agree on just the part that the model uses, which their SHAP values show
    and their association does not.
    """
    associations = _associations(bench, features)
    names, association = associations.columns, associations.to_numpy()
    alike = _shap_correlations(bench.fitted.held_out_, bench.names, features)
    likeness = alike.reindex(index=associations.index, columns=names).to_numpy()
    closeness = np.fmax(association, np.where(likeness >= CLOSE, likeness, np.nan))
    own = names.get_indexer(associations.index)
    closeness[np.arange(len(own)), own] = -1
    is_listed = closeness >= CLOSE
    is_listed[np.arange(len(own)), closeness.argmax(axis=1)] = len(names) > 1
    rows, partners = np.nonzero(is_listed)
    figures = np.c_[association[rows, partners], likeness[rows, partners]]

    place = pd.Index(features).get_indexer(names) % (len(features) + 1)  # Others come last.
    pairs = np.array([own[rows], partners])
    first, second = np.where(place[pairs[0]] < place[pairs[1]], pairs, pairs[::-1])
    table = pd.DataFrame(
        figures,
        pd.MultiIndex.from_arrays([names[first], names[second]], names=["feature", "partner"]),
        ["association", "SHAP correlation"],
    ).iloc[np.lexsort((-np.fmax(*figures.T), place[first]))]
    return table[~table.index.duplicated()]


def _shap_correlations(
    held_out: HeldOut, labels: Sequence[str], features: Sequence[str]
) -> pd.DataFrame:
    _, n_columns, n_outputs = held_out.values.shape
    step = 1 + held_out.values.size // max(2_000_000, 500 * n_columns * n_outputs)
    values = held_out.values[::step, held_out.player_of(pd.Index(labels).get_indexer(features))]
    centred = (values - values.mean(axis=0)).transpose(1, 0, 2).reshape(len(features), -1)
    with np.errstate(invalid="ignore", divide="ignore"):  # An unused column has no correlation.
        return pd.DataFrame(np.atleast_2d(np.corrcoef(centred)), features, features)


def _refit_without(refitter: Refitter, pairs: list[Pair]) -> dict[tuple[str, ...], Variant]:
    absent = list(dict.fromkeys(names for a, b in pairs for names in ((a,), (b,), (a, b))))
    changes = [Change(without=tuple(map(refitter.names.index, names))) for names in absent]
    outcomes = zip(absent, refitter.run(changes), strict=True)
    return {names: outcome for names, outcome in outcomes if isinstance(outcome, Variant)}


def _message(table: pd.DataFrame, metric: str) -> str:
    if table.empty:
        return "There is only one feature."
    shared = table[table["share credit"]]
    if shared.empty:
        feature, partner = table["association"].idxmax()
        return (
            "No top feature has a partner that could replace it. The closest pair is "
            f"{feature} and {partner}, at an association of {table['association'].max():.2f}."
        )
    described = "; ".join(map(" + ".join, shared.index[:3])) + "; and others" * (len(shared) > 3)
    message = (
        f"One column can stand in for the other in {counted(len(shared), 'pair')}: {described}."
    )
    for (feature, partner), row in shared.reindex(columns=SCORES).dropna().head(1).iterrows():
        both, first, second, neither = map(score_text, row)
        message += (
            f" The {metric} is {first} with {feature} but not {partner}, {second} the other way "
            f"round, {both} with both and {neither} with neither."
        )
        if row["neither"] >= row["both"]:
            message += " So a refit does as well without the pair."
    return message
