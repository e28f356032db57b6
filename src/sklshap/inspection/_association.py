"""How strongly columns of any type go together."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.utils import check_scalar

from sklshap._tables import (
    ColumnFinder,
    Table,
    as_table,
    associations,
    column_names,
    feature_names,
    take_rows,
)
from sklshap._types import Columns, Seed
from sklshap.inspection._inputs import find_categorical, limit_rows

MAX_FEATURES = 5000


def association_matrix(
    X: Table,
    features: Columns = None,
    *,
    categorical_features: Columns = None,
    max_rows: int | None = 10_000,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Measure the association of every pair of columns, from 0 (none) to 1.

    Two numeric columns get the larger of their absolute Pearson and Spearman correlations. With
    a categorical column it is the correlation ratio: the root of the share of the other column's
    variance that the categories explain (for two categorical columns, of Goodman and Kruskal's
    tau, the stronger way round). It is corrected for chance, so that many categories do not look
    like association.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        Missing numbers are left out pair by pair; a missing label is a category.
    features : list, optional
        The columns to set against all columns, at most 5,000. All of them by default.
    categorical_features : list, optional
        Numeric columns that hold category codes. Other dtypes speak for themselves.
    max_rows : int or None, default=10_000
        Rows are drawn at random above this number.
    random_state : int, Generator, RandomState or None, default=0
        Seeds that draw.

    Returns
    -------
    pandas.DataFrame
        A row for each of ``features`` and a column for each column of ``X``.
    """
    X = as_table(X)
    finder = ColumnFinder(X)
    n_rows, n_columns = X.shape
    chosen = list(range(n_columns)) if features is None else finder.many(features)
    if not 0 < len(chosen) <= MAX_FEATURES:
        raise ValueError(
            f"Associations take 1 to {MAX_FEATURES} features at a time, not {len(chosen)}."
        )
    X = take_rows(X, limit_rows(np.arange(n_rows), max_rows, np.random.default_rng(random_state)))
    categorical = np.array(find_categorical(X, range(n_columns), categorical_features))
    index = [finder.names[j] for j in chosen]
    return pd.DataFrame(associations(X, categorical, chosen), index=index, columns=finder.names)


def correlated_groups(
    X: Table,
    *,
    threshold: float = 0.7,
    categorical_features: Columns = None,
    max_rows: int | None = 10_000,
    random_state: Seed = 0,
) -> dict[str, list[Any]]:
    """Group the columns that can stand in for each other.

    Every two columns of a group have an association of at least ``threshold``. The closest are
    joined first (complete linkage), so a chain of alike neighbours is cut into short pieces.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        The table.
    threshold : float, default=0.7
        The association, as in `association_matrix`, that all of a group's pairs reach.
    categorical_features, max_rows, random_state
        As in `association_matrix`.

    Returns
    -------
    dict
        The columns of each group, under a name such as ``"a + b"``. A column without partners
        is a group of one. Pass it as ``features`` to the importance functions.
    """
    check_scalar(threshold, "threshold", Real, min_val=0, max_val=1, include_boundaries="right")
    X = as_table(X)
    matrix = association_matrix(
        X, categorical_features=categorical_features, max_rows=max_rows, random_state=random_state
    )
    group = np.zeros(1)
    if len(matrix) > 1:
        tree = hierarchy.linkage(squareform(1 - matrix.to_numpy(), checks=False), "complete")
        group = hierarchy.fcluster(tree, 1 - threshold + 1e-12, "distance")
    names = column_names(X) or feature_names(X)
    members = ([names[j] for j in np.flatnonzero(group == g)] for g in pd.unique(group))
    return {" + ".join(map(str, columns)): columns for columns in members}
