"""Repeats and drift are found; chance equality and sorting are not taken for them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import signal, sparse

from sklshap._inference.row_structure import find_structure

rng = np.random.default_rng(0)
X = rng.normal(size=(1000, 6)) + rng.normal(size=(1000, 1))
y = X[:, 0] + rng.normal(size=1000)
LEVELS = rng.integers(4, size=(1000, 3))


def structure(table, target=y):
    return find_structure(table, np.reshape(target, (-1, 1)).astype(float), None)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asarray,
        lambda table: np.c_[table, np.arange(len(table))],
        lambda table: sparse.csr_array(table * (table > -1)),
        lambda table: pd.DataFrame(table).astype({0: str}),
        pl.DataFrame,
        lambda table: np.c_[table, np.random.default_rng(2).random(len(table))],
        lambda table: table + 0.003 * np.random.default_rng(2).normal(size=table.shape),
    ],
    ids=[
        "array",
        "with a row number",
        "sparse",
        "text",
        "polars",
        "with a time stamp",
        "with noise",
    ],
)
def test_repeats_are_traced_to_their_first_occurrence(arrange):
    rows = np.random.default_rng(1).integers(400, size=1000)
    found = structure(arrange(X[rows] + 2), y[rows] > 0)
    assert found.units.tolist() == [rows.tolist().index(row) for row in rows]
    assert (found.n_repeats, found.serial_columns) == (1000 - len(set(rows)), ())


@pytest.mark.parametrize(
    "table",
    [
        rng.normal(size=(1000, 14)) + 2 * X[:, :1] > 0,
        X[:, :2] > 0,
        rng.random((1000, 12)) < 0.3,
        np.eye(4)[LEVELS].reshape(1000, -1),
        LEVELS,
    ],
    ids=["related flags", "two flags", "twelve flags", "one-hot", "codes"],
)
@pytest.mark.parametrize("target", [y, y > 0], ids=["number", "class"])
def test_rows_that_are_equal_by_chance_are_independent(table, target):
    assert structure(table, target).units is None


def test_repeated_flags_are_told_by_their_target():
    rows = np.arange(1000) % 500
    assert structure(LEVELS[rows], y[rows]).n_repeats == 500


@pytest.mark.parametrize("key", [y, y > 0, X[:, 0], X[:, 0].round()], ids=range(4))
def test_sorted_rows_are_independent(key):
    order = np.argsort(key, kind="stable")
    target = key if key.dtype == bool else y
    assert structure(np.c_[X[:, 1:], key][order], target[order]).serial_columns == ()


@pytest.mark.parametrize(
    "column",
    [
        signal.lfilter([1], [1, -0.5], rng.normal(size=1000)),
        rng.normal(size=1000).cumsum(),
        rng.normal(size=500).repeat(2),
        rng.normal(size=20).repeat(50) + rng.normal(size=1000),
    ],
    ids=["short memory", "random walk", "pairs of visits", "noisy shifts"],
)
@pytest.mark.parametrize("with_time", [False, True])
def test_alike_neighbours_are_found(column, with_time):
    time = np.arange(1000.0) if with_time else X[:, 1]
    assert structure(np.c_[X[:, 0], column, time]).serial_columns == (1,)


def test_rare_values_that_meet_are_no_drift():
    flags = np.random.default_rng(2).random((1000, 2000)) < 0.005
    assert structure(flags).serial_columns == ()


def test_repeats_among_few_categories_are_told_by_their_number():
    table, rows = np.random.default_rng(3).integers(3, size=(200, 7)), np.arange(1000) % 200
    assert structure(table[rows], y[rows] > 0).n_repeats >= 800


@pytest.mark.parametrize(
    "table",
    [
        np.c_[LEVELS, X][np.lexsort(LEVELS.T)],
        np.c_[LEVELS[:, 0], X][np.lexsort((X[:, 0], LEVELS[:, 0]))],
        np.c_[np.tile(np.indices((5, 5, 4)).reshape(3, -1).T, (10, 1)), X],
    ],
    ids=["three categories", "a category and a number", "a factorial design"],
)
def test_rows_sorted_by_several_columns_are_independent(table):
    assert structure(table, table[:, 0] + y).serial_columns == ()


def test_a_row_number_is_serial_if_the_target_drifts():
    table = np.c_[X, np.arange(1000)]
    assert structure(table).serial_columns == ()
    assert structure(table, y.cumsum()).serial_columns == (6,)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_interpolated_rows_are_traced_to_their_parents(dtype):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 6)) * [1, 10, 100, 1, 1, 1], np.arange(400) < 40
    parents, shares = np.array([np.arange(300) % 40, rng.integers(1, 4, 300)]), rng.random((300, 1))
    parents[1] = parents.sum(axis=0) % 40
    X = np.vstack([X, shares * X[parents[0]] + (1 - shares) * X[parents[1]]]).astype(dtype)
    structure = find_structure(X, np.r_[y, np.ones(300)][:, None], None)
    assert (structure.parents[:, :400] == np.arange(400)).all()
    assert (np.sort(structure.parents[:, 400:], axis=0) == np.sort(parents, axis=0)).mean() > 0.97

    held_out = np.r_[0:10, 100:150, 400:450]
    train, test = structure.without_offspring((np.delete(np.arange(700), held_out), held_out))
    assert set(held_out[:60]) <= set(test) and len(test) < 63
    assert not np.isin(structure.parents[:, train], test).any()


@pytest.mark.parametrize("kind", ["plain", "grid", "multiples"])
def test_rows_that_line_up_in_every_class_are_not_interpolated(kind):
    X = np.random.default_rng(0).normal(size=(2000, 4))
    X = {"plain": X, "grid": (3 * X).round() / 10, "multiples": X[:, :1] * [1, 2, 3, 4]}[kind]
    assert find_structure(X, (np.arange(2000) % 5 == 0)[:, None] * 1.0, None).parents is None


def visits(decimals=8, n_subjects=150):
    """Four visits each, shuffled, with three fixed traits and a flag that is mostly steady."""
    rng = np.random.default_rng(0)
    subject = rng.permutation(np.arange(n_subjects).repeat(4))
    X = pd.DataFrame(rng.normal(size=(len(subject), 8))).add_prefix("c")
    X[["c0", "c1", "c2"]] = rng.normal(size=(n_subjects, 3))[subject]
    X["flag"] = (subject % 2) ^ (rng.random(len(subject)) < 0.1)
    y = rng.normal(size=n_subjects)[subject] + rng.normal(size=len(subject))
    return X.round(decimals), y[:, None], subject


@pytest.mark.parametrize("decimals", [8, 1])
def test_subjects_are_found_in_shuffled_rows(decimals):
    X, y, subject = visits(decimals)
    found = find_structure(X, y, None)
    assert found.traits == (0, 1, 2) and not found.run_labels
    assert pd.Series(found.units).groupby(subject).nunique().max() == 1
    assert len(set(found.units)) >= 148


def test_the_serial_number_of_a_subject_is_a_label_and_a_category_is_learned():
    X, y, subject = visits()
    assert find_structure(X.assign(id=subject + 1000), y, None).run_labels == (9,)
    assert find_structure(X.assign(id=subject.astype(str)), y, None).units is None


def test_subjects_that_share_no_target_are_left_alone():
    X, y, _ = visits()
    assert find_structure(X, np.random.default_rng(1).permutation(y), None).units is None


def test_columns_that_are_computed_from_each_other_are_no_subjects():
    rng = np.random.default_rng(0)
    a, b = rng.integers(1, 25, (2, 3000))
    X = np.c_[a, b, a + b, a * b, a / b, rng.normal(size=(3000, 6))]
    assert find_structure(X, (a + b + rng.normal(size=3000))[:, None], None).units is None
