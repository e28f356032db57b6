"""Decide which rows each fold trains on and which it explains."""

from collections.abc import Iterable
from numbers import Integral
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv

from sklshap._inference.row_structure import RowStructure
from sklshap._models.cloning import seed_splitter
from sklshap._tables import Table
from sklshap._types import CrossValidator, Model, Split


def is_fold_count(cv: CrossValidator) -> bool:
    """Tell whether the folds are ours to make."""
    return cv is None or isinstance(cv, Integral)


def make_splits(
    model: Model,
    X: Table,
    y: np.ndarray,
    groups: np.ndarray | None,
    cv: CrossValidator,
    seed: int,
    structure: RowStructure | None = None,
) -> list[Split]:
    """Return training and held-out positions.

    An integer shuffles and stratifies, and keeps together the rows that depend on each other.
    """
    n_rows = X.shape[0]
    labels = np.asarray(y).reshape(n_rows, -1)
    classes = pd.factorize(labels[:, 0])[0] if is_classifier(model) else np.zeros(n_rows, int)
    if is_fold_count(cv):
        n_folds, rng = 5 if cv is None else cast(int, cv), np.random.default_rng(seed)
        fold = deal(classes, structure.units if structure else groups, n_folds, rng)
        if structure and structure.traits and not _spreads_classes(fold, classes):
            fold = deal(classes, None, n_folds, rng)  # One subject has a class to itself.
        if structure and structure.serial_columns:
            runs = structure.folds(n_rows, n_folds)
            # A rare class that comes in one run would leave a fold nothing to learn from.
            fold = runs if _spreads_classes(runs, classes) else fold
        splits = [(fold != k, fold == k) for k in np.unique(fold)]
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be an integer, a splitter or a list of splits, got {cv!r}.")
    else:
        splitter = seed_splitter(cv, seed) if hasattr(cv, "split") else check_cv(cv)
        splits = list(splitter.split(X, y, **({} if groups is None else {"groups": groups})))
    if not splits:
        raise ValueError("cv gave no splits. A generator can be used only once: pass a list.")
    rows = np.arange(n_rows)
    order = np.asarray if groups is None else np.sort  # A ranker needs each query in one run.
    splits = [(order(rows[train]), rows[test]) for train, test in splits]
    if structure:
        splits = [structure.without_offspring(split) for split in splits]
    return [_with_every_class(*split, classes) for split in splits]


def _spreads_classes(fold: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether every fold trains on two classes, if there are two."""
    return not classes.any() or all(np.ptp(classes[fold != k]) for k in np.unique(fold))


def deal(
    classes: np.ndarray, groups: ArrayLike | None, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Deal rows or whole groups to the folds in turn, one class after another.

    Unlike the stratified splitters, this accepts classes with fewer rows than folds, and its
    cost does not grow with the number of groups.
    """
    if n_folds < 2:
        raise ValueError(
            f"cv must be at least 2, got {n_folds}. Use ShuffleSplit(1) for a holdout."
        )
    unit = np.arange(len(classes)) if groups is None else pd.factorize(np.asarray(groups))[0]
    n_units = unit.max() + 1
    if n_units < n_folds:
        found = f"n_samples={n_units} rows" if groups is None else f"{n_units} groups"
        raise ValueError(f"Too few for the folds: cv={n_folds}, but there are only {found}.")
    commonness = np.bincount(classes).argsort(kind="stable").argsort()
    rarest_class = np.full(n_units, len(commonness))
    np.minimum.at(rarest_class, unit, commonness[classes])
    order = rng.permutation(n_units)
    order = order[rarest_class[order].argsort(kind="stable")]
    fold = np.empty(n_units, dtype=int)
    fold[order] = np.arange(n_units) % n_folds
    return fold[unit]


def _with_every_class(train: np.ndarray, test: np.ndarray, classes: np.ndarray) -> Split:
    """Lend the training rows one row of each class they lack, so all folds have equal outputs."""
    totals = np.bincount(classes)
    lacking = np.flatnonzero(np.bincount(classes[train], minlength=len(totals)) == 0)
    if len(train) == 0:
        raise ValueError("A split of cv has no training rows.")
    if len(lacking) == 0:
        return train, test
    if len(lacking) == len(totals) - 1 and totals[lacking].max() > 1:
        raise ValueError(
            "The training rows of a split hold only one class. Use a cv that shuffles or "
            "stratifies, or groups that each hold several classes."
        )
    lent = np.unique(classes, return_index=True)[1][lacking]
    return np.concatenate([train, lent]), test[~np.isin(test, lent)]


def limit_explained(
    splits: list[Split],
    size: int,
    weights: np.ndarray | None,
    rng: np.random.Generator,
    queries: np.ndarray | None = None,
) -> list[Split]:
    """Keep ``size`` held-out rows in all, none of zero weight, and the splits that have any."""
    tests = [test if weights is None else test[weights[test] > 0] for _, test in splits]
    ends = np.cumsum([len(test) for test in tests])
    if ends[-1] == 0:
        raise ValueError("cv holds out no row that has any weight.")
    place = rng.permutation(ends[-1])
    if queries is not None:  # Whole queries, since their rows count only beside each other.
        place = rng.permutation(queries.max() + 1)[queries[np.concatenate(tests)]]
        place = place.argsort(kind="stable").argsort()
    chosen = np.split(place < size, ends[:-1])
    return [
        (train, test[mask])
        for (train, _), test, mask in zip(splits, tests, chosen, strict=True)
        if mask.any()
    ]
