import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.stats.contingency import association

from sklshap._tables.association import average_ranks
from sklshap.inspection import association_matrix, correlated_groups


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 1000))
    town = rng.integers(12, size=1000)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "exp_a": np.where(rng.random(1000) < 0.2, np.nan, np.exp(3 * a)),
            "band_b": pd.qcut(b, 4, labels=list("zxwy")).astype(str),
            "town": pd.Categorical(town),
            "coastal": town % 3 == 0,
            "noise": noise,
            "id": [f"row {i}" for i in range(1000)],
            "many": rng.integers(300, size=1000).astype(str),
            "constant": 0.1,
            "empty": np.nan,
        }
    )


def test_groups_join_partners_of_every_type_and_nothing_else(table):
    groups = correlated_groups(table)
    assert list(groups)[:3] == ["a + exp_a", "b + band_b", "town + coastal"]
    assert list(groups.values())[3:] == [[name] for name in table.columns[6:]]


def test_numeric_pairs_equal_pandas_correlations(table):
    numbers = table[["a", "b", "noise"]].assign(sum=table.a - table.b**3)
    expected = np.maximum(numbers.corr().abs(), numbers.corr("spearman").abs())
    assert_allclose(association_matrix(numbers), expected, atol=1e-12)
    gappy = numbers.mask(np.random.default_rng(0).random(numbers.shape) < 0.3)
    expected = np.maximum(gappy.corr().abs(), gappy.rank().corr().abs())
    assert_allclose(association_matrix(gappy), expected, atol=1e-12)


def test_categorical_pairs_are_close_to_their_uncorrected_measures(table):
    table = table.assign(high=table.a + table.b > 0)
    matrix = association_matrix(table)
    cramer = association(pd.crosstab(table.high, table.band_b))
    assert matrix.loc["high", "band_b"] == pytest.approx(cramer, abs=0.005)
    assert matrix.loc["high", "b"] == pytest.approx(matrix.loc["b", "high"])
    assert matrix.loc["high", "b"] == pytest.approx(table.b.rank().corr(table.high), abs=0.02)


def test_chosen_features_are_rows_of_the_whole_matrix(table):
    chosen = ["town", "a"]
    assert_allclose(association_matrix(table, chosen), association_matrix(table).loc[chosen])


def test_polars_and_declared_codes_give_the_same(table):
    coded = pl.from_pandas(table.astype({"town": int}))
    assert_allclose(
        association_matrix(coded, categorical_features=["town"]), association_matrix(table)
    )


def test_columns_that_hardly_overlap_are_not_partners():
    X = np.random.default_rng(0).normal(size=(100, 2))
    X[:49, 0] = X[51:, 1] = np.nan
    assert association_matrix(X).iloc[0, 1] == 0


def test_a_very_wide_table_is_refused_unless_features_are_chosen():
    X = np.random.default_rng(0).normal(size=(20, 5001))
    with pytest.raises(ValueError, match="1 to 5000 features"):
        association_matrix(X)
    assert association_matrix(X, [4000]).iloc[0].idxmax() == "x4000"


def test_rare_labels_neither_hide_nor_fake_a_partner():
    rng = np.random.default_rng(0)
    common, unrelated = rng.choice(list("ab"), (2, 2000))
    rare = rng.choice(list("uvwxyz"), (2, 2000))
    is_rare = rng.random((2, 2000)) < 0.05
    one, other = np.where(is_rare, rare, common)
    X = pd.DataFrame({"one": one, "other": other, "unrelated": unrelated})
    X.loc[0] = "once"
    assert list(correlated_groups(X)) == ["one + other", "unrelated"]


def test_a_chain_of_alike_neighbours_is_not_one_group():
    steps = np.random.default_rng(0).normal(size=(2000, 120))
    X = pd.DataFrame(steps).T.rolling(20).sum().T.iloc[:, 19:].add_prefix("x")
    matrix, groups = association_matrix(X), correlated_groups(X).values()
    assert np.diag(matrix, 1).min() > 0.9
    assert sorted(name for group in groups for name in group) == sorted(X.columns)
    assert min(matrix.loc[group, group].min(axis=None) for group in groups) >= 0.7
    assert 14 <= len(groups) <= 34  # Up to seven neighbours reach 0.7.


def test_one_column_is_one_group():
    assert correlated_groups(pd.DataFrame({"a": [1.0, 2.0, 4.0]})) == {"a": ["a"]}


@pytest.mark.parametrize("shape", [(0, 5), (3, 1), (4, 200)])
@pytest.mark.parametrize("decimals", [-3, 0, 12])
def test_ranks_are_those_of_scipy(shape, decimals):
    lines = np.random.default_rng(0).normal(size=shape).round(decimals)
    np.testing.assert_array_equal(average_ranks(lines), stats.rankdata(lines, axis=1))
