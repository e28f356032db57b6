"""Permutation importance of columns and of groups of columns."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_scalar
from sklearn.utils.parallel import Parallel, delayed

from sklshap._inference.intervals import Variance, margin_of_error
from sklshap._models.cloning import draw_seed
from sklshap._models.frozen import as_estimator
from sklshap._models.scoring import error_scorer
from sklshap._models.splits import deal
from sklshap._models.training import check_training
from sklshap._tables import Table, copy_table, get_column, is_frame, set_columns, take_rows
from sklshap._types import Columns, CrossValidator, Model, Scoring, Seed
from sklshap.inspection._inputs import bare_model, rows_per_call
from sklshap.inspection._results import ErrorIncrease
from sklshap.inspection._trials import (
    Trials,
    held_out_fits,
    read_features,
)

N_REPEATS = 5
_REPLICATES, _FEWEST_UNITS = 10, 4


def permutation_importance(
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
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> ErrorIncrease:
    """Measure how much the held-out error grows when a column, or a group, is shuffled.

    Parameters
    ----------
    estimator : estimator
        A fitted model or Booster is scored on ``X``, which must then be rows that it has not seen.
        An unfitted one, or any model when ``cv`` is given, is cross-validated.
    X : array-like, sparse matrix or data frame
        The table.
    y : array-like
        The target.
    features : list, dict or "correlated", optional
        What to shuffle; by default each column in turn. An entry of a list, or a value of a
        dict, is a column or a list of columns that move together. "correlated" takes the
        groups of `correlated_groups`.
    scoring : str or callable, optional
        A scikit-learn scorer. By default the error is the mean squared error, or for a
        classifier the Brier score (the error rate if it has no probabilities). A callable
        gives no ratio, because its best score is unknown.
    cv : int, splitter or list of splits, optional
        An integer gives folds as in :class:`sklshap.NoiseProbedEstimator`. 5 for an unfitted model.
    groups : array-like of shape (n_rows,), optional
        Rows of one group stay in one fold, and count as one in the intervals.
    n_repeats : int, default=5
        Shuffles in each fold.
    sample_weight : array-like of shape (n_rows,), optional
        Weights in the fits and the errors.
    max_rows : int or None, default=10_000
        Held-out rows are drawn at random above this number, over all folds.
    n_jobs : int, optional
        Number of parallel jobs.
    random_state : int, Generator, RandomState or None
        Seeds the folds, the shuffles and an unseeded model.

    Returns
    -------
    ErrorIncrease
        Its ``summary()`` has a 95% interval for each difference.
    """
    model, seed = as_estimator(bare_model(estimator), X, y), draw_seed(random_state)
    data = check_training(model, X, y, sample_weight, groups)
    members = read_features(data.X, features)
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    metric = error_scorer(model, data.y, scoring)
    fits, splits = held_out_fits(model, data, cv, max_rows, n_jobs, seed)
    return shuffle_columns(fits, Trials(data, splits, metric), members, n_repeats, n_jobs, seed)


def shuffle_columns(
    fits: list[Model],
    trials: Trials,
    members: dict[str, list[int]],
    n_repeats: int,
    n_jobs: int | None,
    seed: int,
) -> ErrorIncrease:
    """Score each fold's model on its held-out rows, with each group shuffled in turn."""
    tests = [test for _, test in trials.splits]
    donors = draw_donors(tests, trials.data.weights, n_repeats, np.random.default_rng([seed, 1]))
    rng = np.random.default_rng([seed, 3])
    n_rows, shuffles = len(trials.data.y), []
    units = trials.data.structure.clusters(n_rows)
    units = np.arange(n_rows) if units is None else units
    replicates = _replicates(fits[0], trials, units, rng)
    for test, given, parts in zip(tests, donors, replicates, strict=True):
        within = [draw_donors([part], trials.data.weights, 1, rng)[0][0] for part in parts]
        shuffles.append([*((test, each) for each in given), *zip(parts, within, strict=True)])
    groups = [[], *members.values()]  # The empty group is the intact table.
    with Parallel(n_jobs, prefer="threads") as parallel:
        found = [
            parallel(
                delayed(_shuffled_errors)(fitted, trials, stack, columns) for columns in groups
            )
            for fitted, own in zip(fits, shuffles, strict=True)
            for stack in _stacks(trials.data.X, own)
        ]
    errors = np.hstack(found).T
    is_repeat = np.concatenate([np.arange(len(own)) < n_repeats for own in shuffles])
    result = trials.result("permutation", errors[is_repeat, 0], errors[is_repeat, 1:], members)
    # In a small part, a donor is often the row itself or one of its group, and changes nothing.
    moved = np.array([1 - 1 / len(set(units[part])) for part in chain(*replicates)])
    margins = _margins((errors[~is_repeat, 1:] - errors[~is_repeat, :1]) / moved[:, None], trials)
    return replace(result, margins=pd.Series(margins, result.errors.columns))


def _replicates(
    model: Model, trials: Trials, units: np.ndarray, rng: np.random.Generator
) -> list[list[np.ndarray]]:
    """Cut each fold's held-out rows into parts that are like small samples of their own.

    Each is shuffled within itself, since a row moves the figure as a donor too. Any scorer can
    be applied to a part, whereas most have no value for a single row.
    """
    data, found = trials.data, []
    labels = data.y.reshape(len(data.y), -1)[:, 0] if is_classifier(model) else 0 * units
    for _, test in trials.splits:
        classes = pd.factorize(labels[test])[0]
        most = min(-(-_REPLICATES // len(trials.splits)), len(set(units[test])) // _FEWEST_UNITS)
        parts = [test] * min(most, 1)
        for count in range(most, 1, -1):
            part = deal(classes, units[test], count, rng)
            # A scorer may have no value without one of the classes.
            if not trials.metric.takes_model or pd.crosstab(part, classes).all(axis=None):
                parts = [test[part == k] for k in range(count)]
                break
        found.append(parts)
    return found


def _margins(differences: np.ndarray, trials: Trials) -> np.ndarray:
    """Return half the width of each interval, from the differences in the parts."""
    if (count := len(differences)) < 2:
        return np.full(differences.shape[1], np.nan)
    held_out = np.concatenate([test for _, test in trials.splits])
    # Rows that several folds hold out are no new ones.
    share = len(held_out) / len(np.unique(held_out))
    # A row also moves the models that are fitted on it, and the same way. That can quadruple the
    # rows' variance, which is about half of that of the parts; trees add noise of their own.
    refits = 3 if len(trials.splits[0][0]) else 1
    return margin_of_error(
        Variance(refits * share * differences.var(axis=0, ddof=1) / count, count - 1)
    )


def draw_donors(
    tests: list[np.ndarray], weights: np.ndarray | None, n_repeats: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Choose the row that each held-out row takes its value from, in each repeat.

    Donors come from all folds: within a small fold or one group, a shuffle would change little.
    """
    pool = np.concatenate(tests)
    if len(pool) < 2:
        raise ValueError("Shuffling needs at least two held-out rows.")
    if weights is None or np.ptp(weights[pool]) == 0:
        donors = rng.permuted(np.tile(pool, (n_repeats, 1)), axis=1)
    else:
        donors = rng.choice(pool, (n_repeats, len(pool)), p=weights[pool] / weights[pool].sum())
    return np.split(donors, np.cumsum([len(test) for test in tests[:-1]], dtype=int), axis=1)


class _Stack(NamedTuple):
    """The rows of as many shuffles as a model gets at once, before any cell has moved."""

    table: Table
    parts: list[np.ndarray]
    donors: np.ndarray


def _stacks(X: Table, shuffles: list[tuple[np.ndarray, np.ndarray]]) -> Iterator[_Stack]:
    """Gather the shuffles, each of which is a pair of some rows and their donors."""
    calls = (np.cumsum([len(rows) for rows, _ in shuffles]) - 1) // rows_per_call(X)
    for call in np.unique(calls):
        parts, donors = zip(*compress(shuffles, calls == call), strict=True)
        yield _Stack(take_rows(X, np.concatenate(parts)), list(parts), np.concatenate(donors))


def _shuffled_errors(fitted: Model, trials: Trials, stack: _Stack, columns: list[int]) -> list:
    """Return the error in each of a stack's shuffles."""
    X, moved = stack.table, {j: get_column(trials.data.X, j).iloc[stack.donors] for j in columns}
    if is_frame(X) or not moved:  # A model may write to its input, which others would share.
        X = copy_table(X)
    return trials.metric.errors(
        fitted, set_columns(X, moved) if moved else X, trials.data, stack.parts
    )
