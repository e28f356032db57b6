"""A kept explainer, called with one row after another."""

import dataclasses
import pickle
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from reference import brute_force
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

from sklshap import Explainer
from sklshap._explain import shortcut
from sklshap._libraries import library_of

BOOSTERS = {
    "lightgbm": lambda: lightgbm.LGBMRegressor(
        n_estimators=8, min_data_per_group=5, cat_smooth=1, n_jobs=1, verbose=-1
    ),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=8, enable_categorical=True, n_jobs=1),
    "catboost": lambda: catboost.CatBoostRegressor(
        8, verbose=0, allow_writing_files=False, thread_count=1
    ),
}
KINDS = {"array": pd.DataFrame.to_numpy, "pandas": pd.DataFrame.copy, "polars": pl.from_pandas}
LABELS = list("dcbae")


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    return X, X["a"] + X["b"] * X["c"]


@pytest.fixture
def labelled(data):
    X, y = data
    rng = np.random.default_rng(1)
    codes = rng.integers(-1, len(LABELS), len(X))
    X = X.assign(b=X["b"].mask(rng.random(len(X)) < 0.2), c=(X["c"] * 3).astype(int))
    X = X.assign(flag=X["a"] > 1, label=pd.Categorical.from_codes(codes, LABELS))
    return X, y + codes


def warmed(model, background, **options):
    explainer = Explainer(model, background, **options)
    for k in range(3):
        explainer(background[k : k + 1])
    return explainer


def assert_same(found, expected):
    for name in ("values", "base_values", "data", "feature_names", "output_names"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    assert str(found.display_data) == str(expected.display_data)
    name = expected.feature_names[-1]
    assert str(found[0]) == str(expected[0])
    np.testing.assert_equal(found[:, name].data, expected[:, name].data)


def assert_served_as_by_a_first_call(monkeypatch, model, X, **options):
    tables = [X[k : k + 1] for k in range(100, 108)] + [X[100:130]]
    expected = [Explainer(model, X[:60], **options)(rows) for rows in tables]
    explainer = warmed(model, X[:60], **options)
    monkeypatch.setattr(Explainer, "_solve", None)  # The long way is closed.
    for rows, first in zip(tables, expected, strict=True):
        assert_same(explainer(rows), first)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", BOOSTERS)
def test_the_shortcut_changes_nothing(name, kind, data, monkeypatch):
    X, y = data
    X = KINDS[kind](X.mask(X > 1.2))
    assert_served_as_by_a_first_call(monkeypatch, BOOSTERS[name]().fit(X, y), X)


@pytest.mark.parametrize("groups", [None, [["a", "flag"]]])
@pytest.mark.parametrize(
    ("name", "kind"), [("lightgbm", "pandas"), ("xgboost", "pandas"), ("xgboost", "polars")]
)
def test_the_shortcut_takes_categories(name, kind, groups, labelled, monkeypatch):
    X, y = labelled
    # With fewer trees, a code may look like another on all witnesses, and so stay unproved.
    model = BOOSTERS[name]().set_params(n_estimators=20).fit(X, y)
    X = pl.from_pandas(X).cast({"label": pl.Enum(LABELS)}) if kind == "polars" else X
    assert_served_as_by_a_first_call(monkeypatch, model, X, feature_groups=groups)


@pytest.mark.parametrize("kind", ["category", "text", "polars"])
def test_the_shortcut_goes_through_a_pipeline(kind, labelled, monkeypatch):
    X, y = labelled
    X = X if kind == "category" else X.assign(label=X["label"].astype(object).fillna("none"))
    X = pl.from_pandas(X) if kind == "polars" else X
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["label"]), (StandardScaler(), ["a", "b", "c"])
    )
    model = make_pipeline(encoder, BOOSTERS["lightgbm"]()).fit(X, y)
    assert_served_as_by_a_first_call(monkeypatch, model, X)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.iloc[:, ::-1],
        lambda X: X.assign(label=X["label"].cat.reorder_categories(sorted(LABELS))),
        lambda X: X.assign(label=X["label"].cat.remove_unused_categories()),
        lambda X: X.assign(label=pd.Categorical(["new"] * len(X))),
        lambda X: X.astype({"a": "Float64", "c": float}),
        lambda X: X.assign(a=np.inf),
    ],
)
def test_rows_of_another_form_are_read_as_by_a_first_call(change, labelled):
    X, y = labelled
    model, rows = BOOSTERS["lightgbm"]().fit(X, y), change(X[100:103])
    assert_same(warmed(model, X[:60])(rows), Explainer(model, X[:60])(rows))


def test_bad_rows_are_still_refused(data):
    X, y = data
    explainer = warmed(BOOSTERS["xgboost"]().fit(X, y), X)
    for rows, message in [
        (X[:1].rename(columns={"a": "z"}), "Missing"),
        (X[:0], "no rows"),
        (X.to_numpy()[:1, :2], "2 columns, but 3"),
        (X.iloc[0].to_dict(), "2-dimensional table, not a dict"),
    ]:
        with pytest.raises(ValueError, match=message):
            explainer(rows)
    with pytest.raises(ValueError, match="y is only for"):
        explainer(X[:1], y[:1])


def plant(monkeypatch, model, misread):
    library = library_of(model)
    read = library.read_trees
    monkeypatch.setattr(library, "read_trees", lambda model: misread(read(model)))


def assert_caught(model, background, row):
    with warnings.catch_warnings(action="error"):
        explainer, strict = warmed(model, background), warmed(model, background, algorithm="tree")
    with pytest.raises(ValueError, match="misses its output"):
        strict(row)
    with pytest.warns(UserWarning, match="misses its output"):
        found = explainer(row)
    expected = Explainer(model, background, "exact")(row)
    np.testing.assert_array_equal(found.values, expected.values)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", BOOSTERS)
def test_a_threshold_that_only_a_later_row_shows_to_be_misread(name, kind, data, monkeypatch):
    X, y = data
    X = X.assign(a=np.sign(X["a"]))
    model = BOOSTERS[name]().fit(KINDS[kind](X), y)

    def misread(ensemble):
        shift = np.where(ensemble.threshold < 0.5, 0.5, -0.5) * (ensemble.column == 0)
        return dataclasses.replace(ensemble, threshold=ensemble.threshold + shift)

    plant(monkeypatch, model, misread)
    row = X[100:101].assign(a=0.75 if name == "xgboost" else 0.25)
    assert_caught(model, KINDS[kind](X[:20]), KINDS[kind](row))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_gap_that_only_a_later_row_shows_to_be_misread(name, kind, data, monkeypatch):
    X, y = data
    model = BOOSTERS[name]().fit(KINDS[kind](X.mask(X > 1.2)), y)
    plant(monkeypatch, model, lambda e: dataclasses.replace(e, missing_left=e.missing_left == 0))
    assert_caught(model, KINDS[kind](X[:20]), KINDS[kind](X[100:101].assign(a=np.nan)))


@pytest.mark.parametrize("everywhere", [True, False])
@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_category_that_only_a_later_row_shows_to_be_misread(name, everywhere, monkeypatch):
    """The array that stands for a frame would hide this, so the codes must be proved on frames.

    Unless the label matters ``everywhere``, it does on no row of the background.
    """
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"far": rng.integers(2, size=800), "label": rng.choice(LABELS, 800)})
    X = X.astype({"label": pd.CategoricalDtype(LABELS)})
    y = 3 * X["far"] + (X["label"] == "e") * (X["far"] | everywhere)
    model = BOOSTERS[name]().set_params(n_estimators=1, learning_rate=1).fit(X, y)

    def misread(ensemble):
        def encode(rows):
            if isinstance(rows, pd.DataFrame):
                rows = rows.assign(label=rows["label"].mask(rows["label"] == "e", "a"))
            return ensemble.encode(rows)

        return dataclasses.replace(ensemble, encode=encode)

    plant(monkeypatch, model, misread)
    background = X.query("far == 0 and label != 'e'")[:30]
    assert_caught(model, background, X.query("far == 1 and label == 'e'")[:1])


def test_frames_that_the_model_reads_unlike_arrays_get_no_shortcut(data, monkeypatch):
    X, y = data
    model, real = BOOSTERS["lightgbm"]().fit(X, y), shortcut.raw_output
    monkeypatch.setattr(shortcut, "raw_output", lambda model, rows: real(model, rows) + 1e-9)
    assert warmed(model, X)._service.attribute(X[:1]) is None


def assert_current(explainer, predict, row):
    expected, base = brute_force(predict, row, explainer.background_)
    found = explainer(row)
    np.testing.assert_allclose(found.values, expected, atol=1e-5)
    np.testing.assert_allclose(found.base_values[0], base, atol=1e-5)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_refit_and_another_model_are_followed(name, data):
    X, y = data
    model = BOOSTERS[name]().fit(X, y)
    explainer = warmed(model, X[:20])
    assert_current(explainer, model.fit(X, X["c"]).predict, X[:1])
    explainer.model = SVR().fit(X, y)
    assert explainer.algorithm_ == "exact"
    assert_current(explainer, explainer.model.predict, X[:1])


def test_a_refit_is_seen_though_the_row_keeps_its_output(data):
    X, _ = data
    model, row = DecisionTreeClassifier().fit(X, X["a"] > 0), X[:1] * 0 + 1
    explainer = warmed(model, X[:20])
    assert_current(explainer, model.fit(X, X["b"] > 0).predict_proba, row)


def test_boosters_that_change_in_place_are_followed(data):
    X, y = data[0].to_numpy(), data[1]
    settings = {"verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), 3, keep_training_booster=True)
    explainer = warmed(booster, X[:20])
    leaf = int(booster.predict(X[:1], pred_leaf=True)[0, 0])
    for change in (booster.update, lambda: booster.set_leaf_output(0, leaf, 5.0)):
        change()
        assert_current(explainer, booster.predict, X[:1])
        explainer(X[:1])

    booster = xgboost.train({"nthread": 1}, training := xgboost.DMatrix(X, y, missing=-9), 3)
    explainer = warmed(booster, X[:20], missing=-9)
    booster.update(training, 3)
    assert_current(explainer, booster.inplace_predict, X[:1])


def test_a_step_that_changes_in_place_moves_the_background_too(data):
    X, y = data
    model = make_pipeline(StandardScaler(), BOOSTERS["xgboost"]()).fit(X, y)
    explainer = warmed(model, X[:20])
    model[0].mean_ += 1
    assert_current(explainer, model.predict, X[:1])


@pytest.mark.parametrize("case", ["shortcut", "labels", "pipeline", "sampled", "converted"])
def test_threads_on_different_rows_get_the_serial_values(case, data, labelled):
    X, y = labelled if case == "labels" else data
    model, options = BOOSTERS["xgboost" if case == "shortcut" else "lightgbm"](), {}
    if case in ("pipeline", "converted"):
        model = make_pipeline(StandardScaler(), model)
    if case == "sampled":
        options = {"algorithm": "sampling", "n_orders": 4, "random_state": 0}
    model.fit(X, y)
    # With few labels in the background, the threads meet new ones side by side.
    background, rows = X[:4], X.to_numpy() if case == "converted" else X
    tables = [rows[k : k + 1 + k % 3] for k in range(48)]
    expected = [each.values for each in map(Explainer(model, background, **options), tables)]

    explainer, interval = Explainer(model, background, **options), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(12) as pool:
            found = [each.values for each in pool.map(explainer, tables)]
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_equal(found, expected)


def test_a_used_explainer_pickles_without_its_tables(data):
    X, y = data
    model = BOOSTERS["lightgbm"]().fit(X, y)
    explainer = warmed(model, X)
    stored = pickle.dumps(explainer)
    assert len(stored) < 1.1 * len(pickle.dumps(Explainer(model, X)))
    assert_same(pickle.loads(stored)(X[:1]), explainer(X[:1]))


def test_a_result_shares_no_memory_with_the_next(data):
    X, y = data
    explainer = warmed(BOOSTERS["lightgbm"]().fit(X, y), X)
    expected = explainer(X[:1])
    for array in (*explainer.attribute(X[:1])[:2], explainer(X[:1]).data):
        array[...] = np.nan
    assert_same(explainer(X[:1]), expected)


@pytest.mark.parametrize("name", BOOSTERS)
def test_another_background_and_other_weights_are_followed(data, name):
    X, y = data
    explainer = warmed(model := BOOSTERS[name]().fit(X, y), X[:50])
    explainer.background_ = X[50:60]
    np.testing.assert_array_equal(explainer(X[:1]).values, Explainer(model, X[50:60])(X[:1]).values)
    explainer(X[:1])
    explainer.background_weights_ = np.eye(10)[0]
    np.testing.assert_allclose(
        explainer(X[:1]).values, Explainer(model, X[50:51])(X[:1]).values, atol=1e-12
    )
