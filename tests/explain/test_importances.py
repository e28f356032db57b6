"""`Explainer.importances` equals the mean of the absolute values, however the rows are cut."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

from sklshap import Explainer
from sklshap._explain import importances as module

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"), index=np.arange(200)[::-1] // 2)
X["flag"] = rng.integers(2, size=200)
y = X["a"] * X["flag"] + 2 * X["b"]
LABELS = rng.choice(np.array(["new", "old", None]), 200)


@pytest.fixture(scope="module")
def explainer():
    return Explainer(DecisionTreeRegressor(max_depth=5, random_state=0).fit(X, y), X[:30])


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(module, "BATCH_VALUES", 250)


def assert_matches(table, explanation):
    sizes = np.abs(np.atleast_3d(explanation.values)).mean(axis=2)
    sizes = pd.DataFrame(sizes, columns=explanation.feature_names)
    assert set(table.index) == set(sizes) and (table["n_rows"] == len(sizes)).all()
    np.testing.assert_allclose(table["importance"], sizes.mean()[table.index], atol=1e-12)
    np.testing.assert_allclose(table["standard_error"], sizes.sem()[table.index], atol=1e-8)


@pytest.mark.usefixtures("small_batches")
def test_means_and_standard_errors(explainer):
    table = explainer.importances(X[X.columns[::-1]])
    assert_matches(table, explainer(X))
    assert table["importance"].is_monotonic_decreasing


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    "by",
    [
        LABELS,
        LABELS.tolist(),
        pd.Series(LABELS, dtype="string"),
        pd.Categorical(LABELS, ["old", "unused", "new"]),
        pl.Series(LABELS.tolist(), dtype=pl.Categorical),
    ],
)
def test_cohorts_of_any_kind(explainer, by):
    table = explainer.importances(X, by=by)
    cohorts = table.index.get_level_values("cohort")
    assert len(table) == 3 * 4
    assert_matches(table.loc["old"], explainer(X[LABELS == "old"]))
    assert_matches(table[cohorts.isna()].droplevel(0), explainer(X[pd.isna(LABELS)]))
    assert cohorts[0] == ("old" if isinstance(by, pd.Categorical) else "new")


def test_a_column_names_the_cohorts(explainer):
    table = explainer.importances(X, by="flag")
    assert table.index.names == ["flag", "name"]
    assert_matches(table.loc[1], explainer(X[X["flag"] == 1]))
    pd.testing.assert_frame_equal(explainer.importances(pl.from_pandas(X), by="flag"), table)


def test_one_row_has_no_standard_error(explainer):
    assert explainer.importances(X[:1])["standard_error"].isna().all()


@pytest.mark.usefixtures("small_batches")
def test_groups_and_classes():
    model = LogisticRegression().fit(X, np.digitize(y, [-1, 1]))
    explainer = Explainer(model, X[:20], feature_groups={"both": ["a", "c"]})
    assert_matches(explainer.importances(X), explainer(X))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("output", ["probability", "loss"])
def test_other_outputs(output):
    explainer = Explainer(LogisticRegression().fit(X, y > 0), X[:10], output=output)
    target = y > 0 if output == "loss" else None
    assert_matches(explainer.importances(X, y=target), explainer(X, target))


def test_sums_of_partitions_merge_in_any_order(explainer):
    values, labels = explainer.attribute(X).values, pd.Series(LABELS)
    parts = [
        module.sums(values[rows], labels[rows]) for rows in np.split(rng.permutation(200), [1, 90])
    ]
    merged = module.merge([parts[2], module.merge(parts[:2])])
    found = module.importance_table(merged, list(X), by_cohort=True)
    pd.testing.assert_frame_equal(found, explainer.importances(X, by=LABELS))


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr(module, "BATCH_VALUES", 20_000)
    table, peaks = rng.normal(size=(100_000, 4)), []
    explainer, by = Explainer(Ridge().fit(X.to_numpy(), y), table[:20]), np.arange(100_000) % 3
    for n_rows in (20_000, 100_000):
        tracemalloc.start()
        explainer.importances(table[:n_rows], by=by[:n_rows])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0] < table.nbytes


@pytest.mark.parametrize(
    ("by", "message"), [("town", "no column 'town'"), (LABELS[:5], "200 rows"), (X, "shape")]
)
def test_bad_labels(explainer, by, message):
    with pytest.raises(ValueError, match=message):
        explainer.importances(X, by=by)
