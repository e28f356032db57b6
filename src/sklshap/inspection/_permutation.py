"""Permutation importance of columns and of groups of columns."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_scalar, gen_batches
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from sklshap._models.cloning import draw_seed
from sklshap._models.refits import run_refits
from sklshap._models.scoring import error_scorer
from sklshap._models.training import check_training
from sklshap._tables import Table, get_column, set_columns, take_rows
from sklshap._types import Columns, CrossValidator, Model, Scoring, Seed
from sklshap.inspection._inputs import bare_model, rows_per_call
from sklshap.inspection._results import ErrorIncrease
from sklshap.inspection._trials import (
    Trials,
    held_out_splits,
    limit_held_out,
    model_to_refit,
    read_features,
)

N_REPEATS = 5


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
        A fitted model is scored on ``X``, which must then be rows that it has not seen. An
        unfitted one, or any model when ``cv`` is given, is cross-validated.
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
        Rows of one group stay in one fold.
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
    """
    model, seed = bare_model(estimator), draw_seed(random_state)
    data = check_training(model, X, y, sample_weight, groups)
    members = read_features(data.X, features)
    check_scalar(n_repeats, "n_repeats", Integral, min_val=1)
    metric = error_scorer(model, data.y, scoring)
    if cv is None and _is_fitted(model):
        rows = np.arange(len(data.y))
        trials = Trials(data, limit_held_out([(rows[:0], rows)], data, max_rows, seed), metric)
        fits = [model]
    else:
        model = model_to_refit(model, seed)
        trials = Trials(data, held_out_splits(model, data, cv, max_rows, seed), metric)
        fits = list(run_refits(trials.refits(model, data.X), n_jobs))
    return shuffle_columns(fits, trials, members, n_repeats, n_jobs, seed)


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
    donors = _draw_donors(tests, trials.data.weights, n_repeats, np.random.default_rng([seed, 1]))
    # The empty group is the intact table.
    errors = Parallel(n_jobs, prefer="threads")(
        delayed(_shuffled_errors)(fitted, trials, columns, test, given)
        for columns in ([], *members.values())
        for fitted, test, given in zip(fits, tests, donors, strict=True)
    )
    baseline, *shuffled = np.reshape(errors, (len(members) + 1, -1))
    return trials.result("permutation", baseline, np.transpose(shuffled), members)


def _draw_donors(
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


def _shuffled_errors(
    fitted: Model, trials: Trials, columns: list[int], rows: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    X = trials.data.X
    errors = []
    for repeats in gen_batches(len(donors), max(rows_per_call(X) // len(rows), 1)):
        given = donors[repeats].ravel()
        versions = take_rows(X, np.resize(rows, len(given)))
        if columns:
            versions = set_columns(versions, {j: get_column(X, j).iloc[given] for j in columns})
        errors.append(trials.errors(fitted, versions, rows))
    return np.concatenate(errors)


def _is_fitted(model: Model) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True
