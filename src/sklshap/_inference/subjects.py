"""Find the subjects that are measured several times, in whatever order their rows come.

A subject's fixed traits, such as a height or a location, are the same in all its rows. A model can
recognize the subject by them, and then even traits that are noise help it to predict.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.neighbors import NearestNeighbors

from sklshap._inference.observations import numeric_blocks
from sklshap._inference.repeats import SURE_EXCESS, count_pairs, match_rates, row_hashes
from sklshap._tables import (
    Table,
    associations,
    categorical_mask,
    numeric_view,
    take_columns,
    take_rows,
)

_N_QUERIES, _FEWEST_MATCHED, _AGREEMENT = 32, 8, 0.9
_FEWEST_SUBJECTS, _MOST_COMPARED, _MAX_TRAITS = 30, 2000, 20
_FINE = 0.1
"""Two rows agree in a column that tells subjects apart with less than this chance."""
_LEAST_EFFECT, _LEAST_Z = 0.05, 2.0


class Subjects(NamedTuple):
    units: np.ndarray
    """A code for each row's subject."""
    traits: tuple[int, ...]
    """The columns that they were recognized by."""
    serial_numbers: tuple[int, ...]
    """Those of the traits that merely count the subjects."""


def find_subjects(X: Table, target: np.ndarray) -> Subjects | None:
    """Look for columns in which rows agree together, far beyond chance, and share their target."""
    if sparse.issparse(X) or X.shape[0] < 2 * _FEWEST_SUBJECTS:
        return None
    if len(traits := _shared_columns(X)) < 2:
        return None
    rates = match_rates(take_columns(X, traits))
    finest = np.argsort(rates, kind="stable")[:_MAX_TRAITS]
    traits, rates, categorical = traits[finest], rates[finest], categorical_mask(X)[traits[finest]]
    cells = numeric_view(take_columns(X, traits))
    if not _are_distinct(cells[:, (rates < _FINE) & ~categorical]):
        return None
    # A row's best match also agrees in coarse columns that vary, and those would split a subject.
    for count in range((rates < _FINE).sum(), len(traits) + 1):
        units = pd.factorize(row_hashes(cells[:, :count]))[0]
        if count_pairs(units) > SURE_EXCESS * rates[:count].prod() * len(units) ** 2:
            break
    else:
        return None
    share = match_rates(units[:, None]).item()
    names_them = rates < 1.5 * share
    if share > 1 / _FEWEST_SUBJECTS or (np.bincount(units)[units] > 1).mean() < 0.5:
        return None
    # A category that names the subjects was put there to be learned, as a town or a product is.
    if (names_them & categorical).any():
        return None
    if not _share_their_target(units, cells[:, :count][:, ~categorical[:count]], target):
        return None
    numbers = traits[names_them & np.array([_is_serial_number(own) for own in cells.T])]
    return Subjects(units, tuple(np.sort(traits[:count]).tolist()), tuple(numbers.tolist()))


def _shared_columns(X: Table) -> np.ndarray:
    """Match some rows with those that share most of their rare cells. Return where they agree."""
    n_rows = X.shape[0]
    queries = np.linspace(0, n_rows - 1, _N_QUERIES).astype(int)
    columns = (own for _, cells in numeric_blocks(X) for own in np.ascontiguousarray(cells.T))
    ties = np.array([np.isin(own, own[queries]).sum() for own in columns])
    if len(tied := np.flatnonzero(ties > len(queries))) < 2:
        return tied
    X, surprise = take_columns(X, tied), np.zeros((len(queries), n_rows), np.float32)
    for _, cells in numeric_blocks(X):
        cells = np.ascontiguousarray(cells.T)
        for query, own in zip(queries, surprise, strict=True):
            agree = (cells == cells[:, [query]]).astype(np.float32)
            own -= np.log(agree.sum(axis=1).clip(1) / n_rows) @ agree
    surprise[np.arange(len(queries)), queries] = 0
    is_matched = surprise.max(axis=1) > np.log(SURE_EXCESS * n_rows)
    if is_matched.sum() < _FEWEST_MATCHED:
        return tied[:0]
    pairs = np.r_[queries[is_matched], surprise.argmax(axis=1)[is_matched]]
    one, other = np.split(numeric_view(take_rows(X, pairs)), 2)
    return tied[((one == other) | np.isnan(one) & np.isnan(other)).mean(axis=0) >= _AGREEMENT]


def _are_distinct(cells: np.ndarray) -> bool:
    """Tell whether there are two columns, of which one is not just the other on a new scale."""
    count = cells.shape[1]
    return count > 1 and associations(cells, np.zeros(count, dtype=bool), [0]).min() < 0.999


def _share_their_target(units: np.ndarray, cells: np.ndarray, target: np.ndarray) -> bool:
    """Tell whether a row's target is more like its own subject's than like the nearest other's.

    Columns that were computed from each other agree together too, but their effect is smooth.
    """
    ranks = pd.Series(stats.zscore(stats.rankdata(target))).groupby(units)
    means, spreads, sizes = (ranks.agg(how).to_numpy() for how in ("mean", "var", "size"))
    points = pd.DataFrame(cells[np.unique(units, return_index=True)[1]]).rank(na_option="top")
    compared = np.flatnonzero(sizes > 1)[:_MOST_COMPARED]
    search = NearestNeighbors(n_neighbors=2).fit(points := points.to_numpy())
    near = search.kneighbors(points[compared], return_distance=False)
    near = np.where(near[:, 0] == compared, near[:, 1], near[:, 0])
    noise = spreads[compared] * (1 / sizes[compared] + 1 / sizes[near])
    effects = (np.square(means[compared] - means[near]) - noise) / 2
    return bool(effects.mean() > max(_LEAST_EFFECT, _LEAST_Z * stats.sem(effects)))


def _is_serial_number(values: np.ndarray) -> bool:
    levels = np.unique(values[np.isfinite(values)])
    return bool(
        len(levels) and (levels == levels.round()).all() and np.ptp(levels) < 10 * len(levels)
    )
