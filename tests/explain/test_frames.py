"""`Explainer.to_frame` holds the values of a call, and lazy frames give what eager ones do."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shap
from distributed import Client, LocalCluster
from lightgbm import LGBMRegressor
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from sklshap import AdditivityWarning, Explainer, NoiseProbedEstimator
from sklshap._explain import snapshot
from sklshap._libraries import library_of

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 3)), pd.Index(np.arange(120) // 2, name="id"), list("abc"))
y = X["a"] * X["b"] + X["c"]
CLASSES = np.array(["low", "mid", "high"])[np.digitize(y, [-0.5, 0.5])]
MONTHS = pd.Series(np.repeat(["May", "June", None], 40), X.index, name="month")
TREE = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, y)
EXPLAINER = Explainer(TREE, X[:20])


def lazy(table, n_partitions=4):
    return dd.from_pandas(table, npartitions=n_partitions, sort=False)


def assert_same(found, expected):
    """Dask may hold an index of strings in another dtype."""
    assert_frame_equal(found, expected, check_index_type=False, check_categorical=False, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["tree", "sampling"])
def test_a_frame_holds_the_values_of_a_call(algorithm):
    explainer = Explainer(TREE, X[:20], algorithm, random_state=0, n_orders=4)
    rows = X[["c", "a", "b"]][::-3]
    found, expected = explainer.to_frame(rows), explainer(rows)
    assert found.columns.tolist() == ["c", "a", "b", "base_value"]
    assert found.index.equals(rows.index)
    np.testing.assert_array_equal(found, np.c_[expected.values, expected.base_values])


@pytest.mark.parametrize("make", [pl.from_pandas, lambda rows: pa.table(rows.to_dict("list"))])
def test_other_frames_keep_their_kind(make):
    found = EXPLAINER.to_frame(make(X))
    assert type(found) is type(make(X))
    assert_frame_equal(found.to_pandas(), EXPLAINER.to_frame(X).reset_index(drop=True))


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_array])
def test_arrays_give_a_pandas_frame(make):
    model = Ridge().fit(make(X), y)
    found = Explainer(model, make(X[:20])).to_frame(make(X))
    assert found.columns.tolist() == ["x0", "x1", "x2", "base_value"]
    np.testing.assert_allclose(found.sum(axis=1), model.predict(make(X)))


@pytest.mark.parametrize("labels", [[2, 0, 1], [("p", 1), ("p", 2), ("q", 1)]])
def test_labels_that_are_not_strings_stay(labels):
    table = X.set_axis(pd.Index(labels), axis=1)
    explainer = Explainer(Ridge().fit(table, y), table[:20])
    found = explainer.to_frame(table)
    assert found.columns.tolist() == [*labels, "base_value"]
    assert_same(explainer.to_frame(lazy(table)).compute(), found)


def test_a_column_named_base_value_must_be_renamed():
    table = X.rename(columns={"b": "base_value"})
    model = Ridge().fit(table, y)
    for rows in (table, lazy(table), pl.from_pandas(table).lazy()):
        with pytest.raises(ValueError, match="two columns named 'base_value'"):
            Explainer(model, table).to_frame(rows)
    found = Explainer(model, table, feature_groups={"b": ["base_value"]}).to_frame(table)
    assert found.columns.tolist() == ["a", "b", "c", "base_value"]


def test_several_outputs_and_groups():
    model = LogisticRegression().fit(X, CLASSES)
    explainer = Explainer(model, X[:20], feature_groups={"ac": ["a", "c"]})
    found = explainer.to_frame(X)
    assert found.columns[:4].tolist() == ["ac_high", "b_high", "base_value_high", "ac_low"]
    np.testing.assert_array_equal(found[["ac_mid", "b_mid"]], explainer(X).values[:, :, 2])
    np.testing.assert_allclose(
        found.filter(like="_low").sum(axis=1), model.decision_function(X)[:, 1]
    )
    assert_same(explainer.to_frame(lazy(X)).compute(), found)
    assert_same(explainer.importances(lazy(X)).compute(), explainer.importances(X))


def test_a_loss_takes_its_target_as_cells_or_as_a_column():
    explainer, table = Explainer(TREE, X[:10], output="loss"), X.assign(target=y)
    found = explainer.to_frame(X, y)
    np.testing.assert_allclose(found["base_value"], explainer(X, y).base_values)
    assert_same(explainer.to_frame(table, "target"), found)
    assert_same(explainer.to_frame(lazy(table), "target").compute(), found)
    assert_same(explainer.to_frame(lazy(X), lazy(y)).compute(), found)
    query = pl.from_pandas(table).lazy()
    np.testing.assert_allclose(explainer.to_frame(query, "target").collect(), found, atol=1e-9)
    expected = explainer.importances(X, y=y)
    assert_same(explainer.importances(lazy(table), y="target").compute(), expected)
    assert_same(explainer.importances(query, y="target"), expected)


def test_values_that_do_not_add_up_draw_the_warning():
    explainer = Explainer(lambda rows: rng.normal(size=len(rows)), X[:5])
    with pytest.warns(AdditivityWarning):
        explainer.to_frame(X[:5])


def test_a_lazyframe_stays_lazy_and_filters_apply_to_the_values():
    query, expected = pl.from_pandas(X).lazy(), EXPLAINER.to_frame(pl.from_pandas(X))
    found, large = EXPLAINER.to_frame(query), pl.col("a") > 0.1
    assert found.collect(engine="streaming").equals(expected)
    assert found.filter(large).select("b").collect().equals(expected.filter(large).select("b"))
    assert EXPLAINER.to_frame(query.head(0)).collect().equals(expected.clear())
    months = query.with_columns(month=pl.Series(MONTHS.tolist()[:80] + [None] * 40))
    assert_same(EXPLAINER.importances(months, "month"), EXPLAINER.importances(X, MONTHS))


def test_dask_reads_no_row_before_compute():
    def unreadable(part):
        raise OSError("read")

    rows = lazy(X).map_partitions(unreadable, meta=X[:0])
    for result in (EXPLAINER.to_frame(rows), EXPLAINER.importances(rows, by="a")):
        with pytest.raises(OSError, match="read"):
            result.compute()


def test_dask_keeps_divisions_and_passes_over_empty_partitions():
    rows = dd.from_pandas(X, npartitions=20)
    assert EXPLAINER.to_frame(rows).divisions == rows.divisions
    rows, kept = rows[rows["a"] > 1], X[X["a"] > 1]
    assert 0 in rows.map_partitions(len).compute().tolist()
    assert_same(EXPLAINER.to_frame(rows).compute(), EXPLAINER.to_frame(kept))
    assert_same(EXPLAINER.to_frame(rows)[["b"]].compute(), EXPLAINER.to_frame(kept)[["b"]])
    assert_same(EXPLAINER.importances(rows).compute(), EXPLAINER.importances(kept))
    with pytest.raises(ValueError, match="no rows"):
        EXPLAINER.importances(rows[rows["a"] > 9]).compute()


@pytest.mark.parametrize("dtype", [object, "category"])
def test_cohorts_of_a_dask_frame(dtype):
    expected, rows = EXPLAINER.importances(X, MONTHS), lazy(X.assign(month=MONTHS), 12)
    rows = rows.astype({"month": "category"}) if dtype == "category" else rows
    assert_same(EXPLAINER.importances(X.assign(month=MONTHS), "month"), expected)
    for found in (
        EXPLAINER.importances(rows, "month"),
        EXPLAINER.importances(rows[list(X)], rows["month"]),
    ):
        assert found.columns.tolist() == expected.columns.tolist()
        table = found.compute()
        assert_same(table.loc[["June", "May"]], expected.loc[["June", "May"]])
        np.testing.assert_allclose(table, expected)


def test_series_from_parquet_stay_with_their_rows(tmp_path):
    """Dask joins small partitions when few of a file's columns are read."""
    lazy(X.assign(month=MONTHS, text="long " * 50), 12).to_parquet(tmp_path)
    expected, table = EXPLAINER.importances(X, MONTHS), dd.read_parquet(tmp_path)
    found = EXPLAINER.importances(table[list(X)], table["month"])
    np.testing.assert_allclose(found.compute(), expected)


def test_categories_that_differ_between_parquet_files(tmp_path):
    table = X.assign(town=np.repeat(["z", None, "y", "x"], 30), size=np.arange(120) % 3)
    target = y + (table["town"] == "y") + table["size"]
    for k in range(3):
        part = table[40 * k : 40 * k + 40].astype({"town": "category", "size": "category"})
        part.to_parquet(tmp_path / f"{k}.parquet")
    table = table.astype({"town": "category", "size": "category"})
    booster = LGBMRegressor(n_estimators=5, min_child_samples=5, verbose=-1).fit(table, target)
    for model in (booster, lambda rows: rows["town"].cat.codes * rows["a"]):
        explainer = Explainer(model, table[::10])
        for options in ({}, {"dtype_backend": "pyarrow"}):
            found = explainer.to_frame(dd.read_parquet(tmp_path, **options)).compute()
            np.testing.assert_allclose(found, explainer.to_frame(table), atol=1e-9)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_arrow_strings_and_nullable_numbers(missing):
    towns = pd.Series(np.resize(np.array(["Oslo", missing, "Lima"], object), 120), X.index, object)
    table = X.assign(town=towns)
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    explainer = Explainer(make_pipeline(encode, Ridge()).fit(table, y), table[:20])
    rows = lazy(table).astype({"a": "Float64", "b": "double[pyarrow]"})
    assert rows.dtypes["town"] == "string"
    assert_same(explainer.to_frame(rows).compute(), explainer.to_frame(table))


def test_arrow_strings_against_a_masker_that_has_lost_its_dtypes():
    table = X.assign(town=pd.Series(np.resize(["Oslo", None], 120), X.index).fillna(np.nan))
    encode = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encode, Ridge()).fit(table, y)
    found = Explainer(model, shap.maskers.Independent(table[:20])).to_frame(lazy(table)).compute()
    np.testing.assert_allclose(found.sum(axis=1), model.predict(table))


def test_a_refit_does_not_reach_a_lazy_result():
    model = Ridge().fit(X, y)
    explainer = Explainer(model, X[:20])
    first, expected = explainer.to_frame(lazy(X)), explainer.to_frame(X)
    model.fit(X, -y)
    first, second = dask.compute(first, explainer.to_frame(lazy(X)))
    assert_same(first, expected)
    assert_same(second, -expected)


def test_sampled_values_are_repeatable_and_add_up():
    explainer = Explainer(TREE, X[:20], "sampling", n_orders=4)
    found = explainer.to_frame(lazy(X))
    assert_frame_equal(found.compute(), found.compute(scheduler="sync"), check_exact=True)
    np.testing.assert_allclose(found.compute().sum(axis=1), TREE.predict(X))


def test_threads_read_the_model_once(monkeypatch):
    reads, read = [], type(library_of(TREE)).read_trees
    monkeypatch.setattr(
        type(library_of(TREE)), "read_trees", lambda *given: reads.append(1) or read(*given)
    )
    snapshot._read.cache_clear()
    for result in (EXPLAINER.to_frame(lazy(X, 12)), EXPLAINER.importances(lazy(X, 12))):
        result.compute(scheduler="threads", num_workers=4)
    assert len(reads) == 1


def test_each_worker_reads_the_model_once():
    def count():
        library = library_of(DecisionTreeRegressor())
        read, library.reads = library.read_trees, []
        library.read_trees = lambda model: library.reads.append(1) or read(model)

    def counted():
        return len(library_of(DecisionTreeRegressor()).reads)

    cluster = LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        client.run(count)
        values = EXPLAINER.to_frame(lazy(X, 24)).compute()
        table = EXPLAINER.importances(lazy(X, 24), lazy(MONTHS, 24)).compute()
        assert max(client.run(counted).values()) == 1
    assert_same(values, EXPLAINER.to_frame(X))
    np.testing.assert_allclose(table, EXPLAINER.importances(X, MONTHS))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: EXPLAINER(lazy(X)), "X is a Dask frame"),
        (lambda: Explainer(TREE, lazy(X)), "background is a Dask frame"),
        (lambda: NoiseProbedEstimator(Ridge()).fit(lazy(X), y), "X is a Dask frame"),
        (lambda: EXPLAINER.to_frame(lazy(X[["a", "b"]])), r"Missing: \['c'\]"),
        (lambda: EXPLAINER.to_frame(lazy(X), lazy(y)), "y is only for"),
        (lambda: Explainer(TREE, X[:5], output="loss").to_frame(lazy(X)), "needs the target"),
        (lambda: EXPLAINER.importances(lazy(X), "town"), "no column 'town'"),
        (lambda: EXPLAINER.importances(lazy(X), MONTHS), "or be a Dask series"),
        (lambda: EXPLAINER.importances(lazy(X), lazy(MONTHS, 2)), "by has 2 partitions"),
        (lambda: EXPLAINER.importances(pl.from_pandas(X).lazy(), MONTHS), "with_columns"),
    ],
)
def test_mistakes_show_before_any_compute(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
