"""Every kind of table gives the same result, and reaches the model as the kind it is."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from estimators.toy_data import SpyRidge, informative, lightgbm, mixed, numbers
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from xgboost import XGBRegressor

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer


def read_only(X):
    array = np.repeat(X.to_numpy(), 2, axis=1)[:, ::2]
    array.flags.writeable = False
    return array


KINDS = {
    "array": pd.DataFrame.to_numpy,
    "read-only strided array": read_only,
    "polars": pl.from_pandas,
    "nullable": lambda X: X.astype("Float64"),
    "integer labels": lambda X: X.set_axis([5, 4, 9, 0], axis=1),
    "repeated index": lambda X: X.set_axis(["row"] * len(X)),
    "sparse": lambda X: sparse.csr_array(X.to_numpy()),
}


@pytest.mark.parametrize("kind", KINDS)
def test_kinds_of_table_give_the_same_result(kind):
    X, y = numbers()
    expected, fitted = (
        NoiseProbedEstimator(lightgbm(), random_state=0).fit(table, y)
        for table in (X, KINDS[kind](X))
    )
    assert_allclose(fitted.feature_importances_, expected.feature_importances_, rtol=1e-9)
    assert_allclose(fitted.evidence_, expected.evidence_, rtol=1e-5)


@pytest.mark.parametrize("kind", ["array", "polars", "repeated index", "sparse"])
def test_the_model_and_the_output_keep_the_kind_of_table(kind, calls):
    X, y = numbers()
    table = KINDS[kind](X)
    selected = ShapImportanceTransformer(SpyRidge(), cv=2, random_state=0).fit_transform(table, y)
    assert {type(call["X"]) for call in calls} == {type(table)} == {type(selected)}
    assert selected.shape == (300, 2)


CATEGORICAL_MODELS = {
    "lightgbm": lightgbm(),
    "xgboost": XGBRegressor(n_estimators=15, max_depth=3, enable_categorical=True, n_jobs=1),
    "histogram": HistGradientBoostingRegressor(max_iter=10, learning_rate=0.3, max_leaf_nodes=6),
}


@pytest.mark.parametrize("name", CATEGORICAL_MODELS)
def test_native_categories_keep_their_dtype_and_leave_the_input_alone(name):
    X, y = mixed()
    X = X.astype({"city": "category", "colour": "category"})
    X.loc[::20, "city"] = np.nan
    original = X.copy()
    selector = ShapImportanceTransformer(CATEGORICAL_MODELS[name], cv=3, random_state=0).fit(X, y)
    assert selector.copy_sources_["copy_0"] == "city"
    assert_frame_equal(selector.transform(X), X[["city", "size"]])
    assert_frame_equal(X, original)


@pytest.mark.parametrize(("name", "dtype"), [("xgboost", "enum"), ("histogram", pl.Categorical)])
def test_polars_categories_with_a_label_that_one_row_has(name, dtype):
    X, y = mixed()
    X.loc[7, "city"] = "Lima"
    dtypes = {
        c: pl.Enum(sorted(set(X[c]))) if dtype == "enum" else dtype for c in ("city", "colour")
    }
    table = pl.from_pandas(X).cast(dtypes)
    fitted = NoiseProbedEstimator(CATEGORICAL_MODELS[name], cv=3, random_state=0).fit(table, y)
    assert informative(fitted) == {"city", "size"}


@pytest.mark.parametrize("kind", ["strings", "object array", "integer array"])
def test_catboost_with_declared_categories(kind):
    X, y = mixed()
    table = {
        "strings": X,
        "object array": X.to_numpy(),
        "integer array": X.rank(method="dense").fillna(150).to_numpy(dtype=int),
    }[kind]
    model = CatBoostRegressor(
        15,
        learning_rate=0.4,
        depth=3,
        cat_features=["city", "colour"] if kind == "strings" else [1, 3],
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    fitted = NoiseProbedEstimator(model, cv=3, random_state=0).fit(table, y)
    assert (fitted.verdicts_ == "informative").tolist() == [False, True, True, False]


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_datetime_column_can_be_the_source_of_a_copy(zone):
    X, y = numbers()
    start = pd.Timestamp("2020-01-01", tz=zone)
    X["a"] = start + pd.to_timedelta(X["a"], unit="D")
    days = FunctionTransformer(lambda times: (times - start) / pd.Timedelta(days=1))
    model = make_pipeline(make_column_transformer((days, ["a"]), remainder="passthrough"), Ridge())
    fitted = NoiseProbedEstimator(model, cv=3, random_state=0).fit(X, y)
    assert informative(fitted) == {"a", "b"}
    assert fitted.copy_sources_["copy_0"] == "a"


def test_inverse_transform_takes_what_transform_returns():
    X, y = mixed()
    X = X.astype({"city": "category", "colour": "category"})
    selector = ShapImportanceTransformer(lightgbm(), cv=2, random_state=0).fit(X, y)
    restored = selector.inverse_transform(selector.transform(X))
    assert X["size"].isna().any()
    expected = X.assign(idle=0, colour=0).astype(object)
    assert_frame_equal(pd.DataFrame(restored, columns=X.columns, dtype=object), expected)


def test_a_warning_points_at_the_line_that_fits():
    X, y = numbers()
    with pytest.warns(UserWarning) as caught:
        ShapImportanceTransformer(Ridge(), min_features=4, random_state=0).fit(
            pd.concat([X, X]), np.r_[y, y]
        )
    assert [warning.filename for warning in caught] == [__file__] * 2
