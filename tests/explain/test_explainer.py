import dataclasses
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
import xgboost
from explain.zoo import CASES
from reference import brute_force
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from sklshap import AdditivityWarning, Explainer
from sklshap._libraries import library_of

MODELS = {
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=5, n_jobs=1),
    "catboost": lambda: catboost.CatBoostRegressor(5, verbose=0, allow_writing_files=False),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=5),
    "ridge": Ridge,
    "pipeline": lambda: make_pipeline(StandardScaler(), SVR()),
}


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=["a", "b c", "日本", "d"])
    return X, X["a"] + X["b c"] * X["d"]


@pytest.mark.parametrize("name", MODELS)
def test_kinds_of_table_agree_and_stay_unchanged(name, data):
    X, y = data
    results = []
    for table in (np.asfortranarray(X).copy("F"), X.set_axis(X.index[::-1]), pl.from_pandas(X)):
        model = MODELS[name]().fit(X if hasattr(table, "columns") else X.to_numpy(), y)
        results.append(Explainer(model, table[:20])(table).values)
        np.testing.assert_array_equal(table, X)
        assert not isinstance(table, np.ndarray) or table.flags.writeable
    np.testing.assert_allclose(results[1:], [results[0]] * 2, atol=1e-10)


@pytest.mark.parametrize("name", MODELS)
def test_columns_are_matched_by_name(name, data):
    X, y = data
    model = MODELS[name]().fit(X, y)
    expected = Explainer(model, X[:20])(X[:5]).values
    found = Explainer(model, X.iloc[:20, ::-1])(X.iloc[:5, [2, 0, 1, 3]])
    assert list(found.feature_names) == ["日本", "a", "b c", "d"]
    np.testing.assert_allclose(found.values, expected[:, [2, 0, 1, 3]], atol=1e-12)


@pytest.mark.parametrize(
    "name", ["lgb_categorical_strings", "cat_one_hot", "xgb_integer_categories"]
)
def test_a_masker_is_as_good_as_its_rows(name):
    model, X, background, *_ = CASES[name]()
    explainer = Explainer(model, background)
    for masker in (explainer.masker_, shap.maskers.Independent(background)):
        np.testing.assert_array_equal(Explainer(model, masker)(X).values, explainer(X).values)


def test_polars_categories():
    model, X, background, *_ = CASES["xgb_categorical"]()
    levels = {"x2": pl.Enum(list("hgfedcba"))}
    found = Explainer(model, pl.from_pandas(background).cast(levels))(
        pl.from_pandas(X).cast(levels)
    )
    np.testing.assert_array_equal(found.values, Explainer(model, background)(X).values)


def test_every_background_row_is_used(data):
    X, y = data
    explainer = Explainer(Ridge().fit(X, y), X)
    assert isinstance(explainer.masker_, shap.maskers.Independent)
    assert explainer.masker_.data.shape == X.shape


@pytest.mark.parametrize("algorithm", ["exact", "sampling", "shap", "kernel"])
@pytest.mark.parametrize("name", ["pipeline_one_hot", "gb_binary", "rf_nan", "xgb_sparse"])
def test_other_algorithms_agree(name, algorithm):
    model, X, background, raw, _ = CASES[name]()
    expected, _ = brute_force(raw, X, background)
    state = np.random.get_state()[1:3]  # noqa: NPY002
    found = Explainer(model, background, algorithm, random_state=0)(X)
    slack = 1e-5 + (3 * np.linalg.norm(found.error_std) if algorithm == "sampling" else 0)
    assert np.linalg.norm(found.values - expected) <= slack
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


@pytest.mark.usefixtures("shap_in_float32")
def test_shap_route_reports_float32_thresholds():
    X = np.repeat([[2.06], [2.08]], 30, axis=0)
    model = lightgbm.LGBMRegressor(n_estimators=20, n_jobs=1, verbose=-1).fit(
        X, 500 * X[:, 0] - 1035
    )
    edge = model.booster_.dump_model()["tree_info"][0]["tree_structure"]["threshold"]
    rows = np.array([[edge - 1e-10], [edge + 1e-10]])
    with pytest.warns(AdditivityWarning, match="1 rows"):
        Explainer(model, X, algorithm="shap")(rows)
    exact = Explainer(model, X)(rows)
    np.testing.assert_allclose(exact.values[:, 0] + exact.base_values, model.predict(rows))


def test_a_misread_model_is_caught(monkeypatch):
    model, X, background, raw, _ = CASES["lgb_nan"]()
    read = library_of(model).read_trees

    def misread(model):
        ensemble = read(model)
        return dataclasses.replace(ensemble, missing_left=~ensemble.missing_left)

    monkeypatch.setattr(library_of(model), "read_trees", misread)
    with pytest.raises(ValueError, match="misses its output"):
        Explainer(model, background, algorithm="tree")
    # A complete background hides the fault until rows with missing cells are explained.
    for rows in (background, np.nan_to_num(background)):
        with pytest.warns(UserWarning, match="misses its output"):
            found = (explainer := Explainer(model, rows))(X)
        assert explainer.algorithm_ == "exact"
        np.testing.assert_allclose(found.values, brute_force(raw, X, rows)[0], atol=1e-9)


@pytest.mark.parametrize("n_rows", [2, 3, 4, 5])
def test_outputs_are_named_whatever_the_shape(n_rows):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3)), np.array(["x", "y", "z"] * 20)
    explanation = Explainer(LogisticRegression().fit(X, y), X)(X[:n_rows])
    one_class = explanation[:, :, "y"]
    np.testing.assert_array_equal(one_class.values, explanation.values[:, :, 1])
    assert list(one_class[0].feature_names) == ["x0", "x1", "x2"]


def test_threads_and_pickles_give_the_same_values(data):
    X, y = data
    explainer = Explainer(MODELS["lightgbm"]().fit(X, y), X)
    expected = explainer(X).values
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(explainer, [X] * 8):
            np.testing.assert_array_equal(found.values, expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(explainer))(X).values, expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: Explainer(model, X, algorithm="fast"), "algorithm must be one of"),
        (lambda model, X: Explainer(model, X, n_orders=0), "n_orders"),
        (lambda model, X: Explainer(model, X, algorithm="tree"), "Ridge is not a sum of trees"),
        (lambda model, X: Explainer(model, X[:0]), "background has no rows"),
        (lambda model, X: Explainer(model, X)(X.rename(columns={"a": "z"})), r"Missing: \['a'\]"),
        (lambda model, X: Explainer(model, X)(X.to_numpy()[:, :2]), "2 columns, but 4"),
        (lambda model, X: Explainer(model, X)(X.iloc[0]), "2-dimensional"),
        (lambda model, X: Explainer(model, X[["a", "a"]]), "duplicate column names"),
        (lambda model, X: Explainer(model, X)(X.mask(X > 2.5)), "NaN"),
    ],
)
def test_bad_input_names_the_cause(call, message, data):
    X, y = data
    with pytest.raises(ValueError, match=message):
        call(Ridge().fit(X, y), X)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "histogram", "ridge", "pipeline"])
def test_unfitted_model(name, data):
    with pytest.raises(NotFittedError):
        Explainer(MODELS[name](), data[0])


def test_a_boosters_own_container_is_refused(data):
    rows = xgboost.DMatrix(*data)
    with pytest.raises(TypeError, match="table that it was made from"):
        Explainer(xgboost.train({"nthread": 1}, rows, 2), rows)


def test_binary_forest_explains_both_classes(data):
    X, y = data
    values = Explainer(RandomForestClassifier(3, random_state=0).fit(X, y > 0), X)(X).values
    assert np.abs(values).max() > 0.1
    np.testing.assert_allclose(values[:, :, 0], -values[:, :, 1], atol=1e-12)


def test_import_is_light():
    code = "import sys, sklshap; from sklshap import *; sklshap.inspection; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = {"shap", "numba", "matplotlib", "jinja2", "xgboost", "lightgbm", "catboost"}
    assert not heavy & set(loaded)


def test_a_wide_sparse_table_is_not_made_dense():
    rng = np.random.default_rng(0)
    signal = sparse.csr_matrix(rng.normal(size=(2000, 2)).clip(0))
    X = sparse.hstack([signal, sparse.csr_matrix((2000, 20_000))], format="csr")
    model = lightgbm.LGBMRegressor(n_estimators=3, zero_as_missing=True, n_jobs=1, verbose=-1)
    explainer = Explainer(model.fit(X, signal @ [1, 2]), X, algorithm="tree")
    explainer.attribute(X[:2])  # Loads the kernels.
    tracemalloc.start()
    values = explainer.attribute(X[:2]).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values[:, :2].any()
    assert peak < 8 * np.prod(X.shape) / 10
