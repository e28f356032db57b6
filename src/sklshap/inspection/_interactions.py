"""Rank the pairs of columns that a model lets interact, and test each on held-out rows."""

import warnings
from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import is_classifier
from sklearn.utils import check_scalar

from sklshap._explain.algorithm import mean_absolute
from sklshap._explain.explainer import Explainer, check_n_jobs
from sklshap._explain.interactions.interplay import Interplay
from sklshap._inference.observations import Observations
from sklshap._inference.pair_evidence import pair_pvalues
from sklshap._inference.verdicts import INFORMATIVE, NO_EVIDENCE
from sklshap._models.cloning import draw_seed
from sklshap._models.frozen import as_estimator, check_labels
from sklshap._models.responses import in_training_order
from sklshap._models.scoring import error_scorer
from sklshap._models.splits import is_fold_count, limit_explained
from sklshap._models.targets import find_target, on_rows
from sklshap._models.training import Training, check_training
from sklshap._probing.budget import plan_fit
from sklshap._probing.cells import player_cells
from sklshap._probing.cross_fitting import join_folds
from sklshap._probing.observing import observe
from sklshap._probing.seen_rows import WERE_SEEN, were_seen
from sklshap._tables import (
    Players,
    Table,
    align_columns,
    column_names,
    feature_names,
    find_players,
    take_columns,
    take_rows,
)
from sklshap._types import Columns, CrossValidator, Model, Scoring, Seed, Split
from sklshap.inspection._inputs import bare_model
from sklshap.inspection._pair_errors import shuffle_pairs
from sklshap.inspection._pair_values import draw_again, measure_pairs
from sklshap.inspection._permutation import N_REPEATS
from sklshap.inspection._trials import Trials, held_out_fits, read_features

MAX_PLAYERS, _MAX_MEMBERS = 2000, 64


@dataclass(frozen=True, eq=False)
class InteractionImportance:
    """How strongly a model lets each pair interact, and whether that helps on held-out rows.

    Attributes
    ----------
    pairs : pandas.DataFrame
        A row for each pair, strongest first. ``first`` and ``second`` name it. ``importance`` is
        the mean absolute Shapley interaction index, in the units of the SHAP values. ``pvalue``
        tests that the pair adds nothing to the main effects and the other pairs, and ``qvalue``
        corrects that for the number of pairs. With ``scoring``, ``difference`` is the rise in that
        error when the pair's interaction is shuffled, or NaN for a pair too weak to be tested.
    fdr : float
        The false discovery rate of the verdicts.
    """

    pairs: pd.DataFrame = field(repr=False)
    fdr: float

    def summary(self) -> pd.DataFrame:
        """Return the pairs with their ``verdict``: "informative" or "no evidence"."""
        passes = self.pairs["qvalue"] <= self.fdr
        return self.pairs.assign(verdict=np.where(passes, INFORMATIVE, NO_EVIDENCE))

    def __repr__(self) -> str:
        return f"interaction importance (fdr {self.fdr:g})\n{self.summary()}"


def interaction_importance(
    estimator: Model,
    X: Table,
    y: ArrayLike,
    features: Columns = None,
    *,
    scoring: Scoring = None,
    cv: CrossValidator = None,
    groups: ArrayLike | None = None,
    n_repeats: int = N_REPEATS,
    sample_weight: ArrayLike | None = None,
    max_rows: int | None = 10_000,
    fdr: float = 0.05,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> InteractionImportance:
    """Rank pairs of columns by their SHAP interaction values, and say which of them are real.

    A pair has evidence if its interaction predicts held-out rows beyond all main effects and the
    other pairs with evidence. No table of rows by columns by columns is held.

    Parameters
    ----------
    estimator : estimator
        A fitted model is judged on ``X``, which must then be rows that it has not seen. An
        unfitted one, or any model when ``cv`` is given, is cross-validated.
    X : array-like, sparse matrix or data frame
        The table.
    y : array-like
        The target.
    features : list, dict or "correlated", optional
        The columns, or groups of them, to pair with each other, as in `permutation_importance`;
        by default all. Groups may not overlap. Of more than 2,000, the most important are taken.
    scoring : str or callable, optional
        A scikit-learn scorer. It adds the column ``difference``: how much the held-out error grows
        when a pair's interaction values are shuffled among the rows. The verdicts are always in
        the model's own loss.
    cv : int, splitter or list of splits, optional
        An integer gives folds as in :class:`sklshap.NoiseProbedEstimator`. 5 for an unfitted model.
    groups : array-like of shape (n_rows,), optional
        Rows of one group stay in one fold, and count as one observation.
    n_repeats : int, default=5
        Shuffles in each fold, for ``scoring``.
    sample_weight : array-like of shape (n_rows,), optional
        Weights in the fits, the importances and the tests.
    max_rows : int or None, default=10_000
        Held-out rows are drawn at random above this number, over all folds. A model that is slow
        to explain gets fewer, unless this is None.
    fdr : float in (0, 1), default=0.05
        The share of false ones to allow among the pairs with evidence. Where no pair is real, up
        to this share of calls names one.
    n_jobs : int, optional
        Number of parallel jobs.
    random_state : int, Generator, RandomState or None
        Seeds the folds, the draws and an unseeded model.

    Returns
    -------
    InteractionImportance

    Examples
    --------
    >>> from sklearn.ensemble import HistGradientBoostingRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame(rng.normal(size=(1000, 4)), columns=list("abcd"))
    >>> y = X["a"] * X["b"] + X["c"] + rng.normal(size=1000)
    >>> model = HistGradientBoostingRegressor(max_iter=30)
    >>> table = interaction_importance(model, X, y, cv=2, random_state=0).summary()
    >>> table.loc[0, ["first", "second", "verdict"]].tolist()
    ['a', 'b', 'informative']
    """
    check_scalar(fdr, "fdr", Real, min_val=0, max_val=1, include_boundaries="neither")
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    check_n_jobs(n_jobs)
    model, seed = as_estimator(bare_model(estimator), X, y), draw_seed(random_state)
    data = check_training(model, X, y, sample_weight, groups)
    named = read_features(data.X, features)
    players, is_asked = _read_players(data.X, named)
    metric = None if scoring is None else error_scorer(model, data.y, scoring)
    fits, splits = held_out_fits(model, data, cv, max_rows, n_jobs, seed)
    check_labels(fits[0], data.y)

    rng = np.random.default_rng(seed)
    fits, splits, folds = _explain(fits, splits, data, players, max_rows is None, n_jobs, rng)
    leaky = not is_fold_count(cv) and data.structure.leaks(splits, len(data.y))
    seen = _observe(fits[0], folds, splits, data, players, leaky)
    if seen.frozen and were_seen(fits[0], folds[0].solver, data.X):
        warnings.warn(WERE_SEEN, stacklevel=2)
    strengths = mean_absolute(seen.held_out.values, seen.weights)
    kept = np.sort(np.lexsort((-strengths, ~is_asked))[:MAX_PLAYERS])
    pairs = kept[np.array(np.triu_indices(len(kept), 1))]
    is_wanted = is_asked[pairs].all(axis=0)
    importances, tested, values = measure_pairs(
        folds, seen.weights, pairs, is_wanted, strengths, rng
    )

    rows, members = take_rows(data.X, seen.held_out.rows), players.members()

    def cells_of(player: int) -> tuple[np.ndarray, np.ndarray]:
        return player_cells(take_columns(rows, members[player][:_MAX_MEMBERS]), None, None)

    pvalues, qvalues = np.ones((2, pairs.shape[1]))
    if is_wanted[tested].any():
        pvalues[tested] = pair_pvalues(
            seen, cells_of, pairs[:, tested], values, is_classifier(model)
        )
        # Refits have seen the targets, so picking their strongest pairs was a search among all.
        family = tested[is_wanted[tested]] if seen.frozen else np.flatnonzero(is_wanted)
        qvalues[family] = stats.false_discovery_control(pvalues[family])
    first, second = np.array(players.names, dtype=object)[pairs]
    columns = {"importance": importances, "pvalue": pvalues, "qvalue": qvalues}
    if metric is not None:
        columns["difference"] = rises = np.where(importances == 0, 0, np.nan)
        scored, values = tested[is_wanted[tested]], values[:, is_wanted[tested]]
        again, trials = draw_again(folds, pairs[:, scored], values), Trials(data, splits, metric)
        rises[scored] = shuffle_pairs(fits, trials, values, again, n_repeats, seed)
    table = pd.DataFrame({"first": first, "second": second} | columns)[is_wanted]
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return InteractionImportance(table, fdr)


def _read_players(X: Table, named: dict[str, list[int]]) -> tuple[Players, np.ndarray]:
    """Return the players, and flag those that the user asked for."""
    listed = np.concatenate(list(named.values()))
    if len(named) < 2 or len(np.unique(listed)) < len(listed):
        raise ValueError("Interactions need two or more columns or groups, none of which overlap.")
    labels = feature_names(X)
    players = find_players({name: [labels[j] for j in own] for name, own in named.items()}, X)
    return players, np.isin(np.arange(len(players)), players.of_column[listed])


def _explain(
    fits: list[Model],
    splits: list[Split],
    data: Training,
    players: Players,
    takes_all_rows: bool,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> tuple[list[Model], list[Split], list[Interplay]]:
    """Explain as many held-out rows as a fit would. Only the folds that have any are returned."""
    plan, explainer = plan_fit(fits[0], data.X, data.weights, rng, feature_groups=players)
    size = sum(len(test) for _, test in splits) if takes_all_rows else plan.explain_size
    # Each fold's number takes the place of its training rows, to tell which folds are left.
    numbered = [(np.array(k), test) for k, (_, test) in enumerate(splits)]
    kept = limit_explained(numbered, size, data.weights, rng)
    background = align_columns(explainer.background_, column_names(data.X), data.X.shape[1])
    folds = []
    for k, test in kept:
        settings = plan.algorithm, n_jobs, draw_seed(rng), plan.n_orders
        explainer = Explainer(fits[k], background, *settings, feature_groups=players)
        folds.append(explainer.interplay(take_rows(data.X, test)))
    return [fits[k] for k, _ in kept], [(splits[k][0], test) for k, test in kept], folds


def _observe(
    model: Model,
    folds: list[Interplay],
    splits: list[Split],
    data: Training,
    players: Players,
    leaky: bool,
) -> Observations:
    found = [each.attribution for each in folds]
    outputs = [values.sum(axis=1) + base for values, base, _ in found]
    rows = (held_out := join_folds(splits, found, outputs, data.weights)).rows
    target = find_target(model, in_training_order(model, take_rows(data.X, rows[:32])), data)
    target = on_rows(target, model, data, rows, held_out.outputs)
    refits = splits if len(splits[0][0]) else []
    return observe(held_out, data.X, target, data.structure, refits, None, leaky, players)
