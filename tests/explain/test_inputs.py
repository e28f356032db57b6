"""The model sees each row as the user's own call would, whatever the tables look like."""

import pickle
from functools import cache, partial

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
import xgboost
from catboost import CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import brute_force
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVR

from sklshap import AdditivityWarning, Explainer
from sklshap._explain.background import background_like
from sklshap._explain.trees.kernels import layout

LIGHT = {"n_estimators": 8, "n_jobs": 1, "verbose": -1}
rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": rng.normal(size=300), "b c": rng.normal(size=300)})
TABLE["code"] = rng.integers(1, 5, 300)
TARGET = 3 * TABLE["a"] + TABLE["b c"] * TABLE["code"]
MODELS = {
    "lightgbm": lambda: lightgbm.LGBMRegressor(**LIGHT),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=8, n_jobs=1),
    "catboost": lambda: CatBoostRegressor(8, verbose=0, allow_writing_files=False, thread_count=1),
    "histogram": lambda: HistGradientBoostingRegressor(max_iter=8),
    "scaled trees": lambda: make_pipeline(StandardScaler(), lightgbm.LGBMRegressor(**LIGHT)),
    "one-hot": lambda: make_pipeline(
        make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough"), Ridge()
    ),
    "svr": SVR,
}


@cache
def fitted(name):
    return MODELS[name]().fit(TABLE, TARGET)


def totals(explanation):
    return explanation.values.sum(axis=1) + explanation.base_values


def weighted_truth(predict, X, background, weights):
    parts = [brute_force(predict, X, background[k : k + 1]) for k in range(len(weights))]
    return [np.average(part, axis=0, weights=weights) for part in zip(*parts, strict=True)]


DTYPES = st.fixed_dictionaries(
    {
        "a": st.sampled_from(["float64", "float32"]),
        "code": st.sampled_from(["int64", "int8", "float32", "float64"]),
    }
)
ORDERS = st.permutations(list(TABLE))


@settings(max_examples=120)
@given(
    name=st.sampled_from(list(MODELS)),
    is_method=st.booleans(),
    orders=st.tuples(ORDERS, ORDERS),
    dtypes=st.tuples(DTYPES, DTYPES),
    kind=st.sampled_from(["pandas", "polars", "array"]),
    container=st.sampled_from(["pandas", "polars", "array", "masker", "kmeans"]),
    start=st.integers(0, 280),
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_any_tables_give_the_models_own_values(
    name, is_method, orders, dtypes, kind, container, start
):
    model = fitted(name)
    X, rows = TABLE[start : start + 3].astype(dtypes[0]), TABLE[-6:].astype(dtypes[1])
    weights = np.ones(len(rows))
    if container == "kmeans":
        background = shap.kmeans(rows[orders[1]], 3)
        rows = pd.DataFrame(background.data, columns=orders[1])[list(TABLE)]
        weights = background.weights
    else:
        background = {
            "pandas": lambda: rows[orders[1]],
            "polars": lambda: pl.from_pandas(rows[orders[1]]),
            "array": rows.to_numpy,
            "masker": lambda: shap.maskers.Independent(rows[orders[1]]),
        }[container]()
    # An array has the training order, and a model that picks columns by name needs some frame.
    is_array = kind == "array" and (name, container) != ("one-hot", "array")
    order = list(TABLE) if is_array else orders[0]
    table = X.to_numpy() if is_array else pl.from_pandas(X[order]) if kind == "polars" else X[order]

    found = Explainer(model.predict if is_method else model, background)(table)

    values, base = weighted_truth(model.predict, X, rows, weights)
    np.testing.assert_allclose(totals(found), model.predict(X), atol=1e-5)
    np.testing.assert_allclose(found.base_values, base, atol=1e-5)
    np.testing.assert_allclose(
        found.values, pd.DataFrame(values, columns=list(X))[order], atol=1e-5
    )
    assert is_array or list(found.feature_names) == order


@pytest.mark.parametrize("wrap", [lambda method: method, partial])
def test_a_bound_method_knows_its_models_columns(wrap):
    model = lightgbm.LGBMClassifier(**LIGHT).fit(TABLE, np.where(TABLE["a"] > 0, "up", "down"))
    turned = TABLE.iloc[:, ::-1]
    found = Explainer(wrap(model.predict_proba), turned[:20])(turned[:5])
    expected, _ = brute_force(model.predict_proba, TABLE[:5], TABLE[:20])
    np.testing.assert_allclose(found.values, expected[:, ::-1], atol=1e-12)


class Forgetful(BaseEstimator):
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize("first", [Forgetful(), make_pipeline("passthrough", StandardScaler())])
def test_names_are_found_past_a_step_that_keeps_none(first):
    model = make_pipeline(first, MODELS["lightgbm"]()).fit(TABLE, TARGET)
    found = Explainer(model, TABLE[:9].to_numpy())(TABLE.iloc[:4, ::-1])
    expected, _ = brute_force(model.predict, TABLE[:4], TABLE[:9])
    np.testing.assert_allclose(found.values, expected[:, ::-1], atol=1e-12)


def as_text(X):
    return X.astype(str)


@pytest.mark.parametrize("final", [Ridge(), RandomForestRegressor(3, random_state=0), SVR()])
def test_an_encoder_sees_each_tables_own_dtype(final):
    gappy = TABLE.assign(code=TABLE["code"].where(TABLE.index > 0))
    labels = make_pipeline(FunctionTransformer(as_text), OneHotEncoder(handle_unknown="ignore"))
    encoder = make_column_transformer((labels, ["code"]), remainder="passthrough")
    model = make_pipeline(encoder, final).fit(gappy, TARGET)
    found = Explainer(model, gappy[:20])(TABLE[1:9])
    np.testing.assert_allclose(totals(found), model.predict(TABLE[1:9]))
    np.testing.assert_allclose(found.base_values, model.predict(gappy[:20]).mean())
    with pytest.raises(ValueError, match=r"code: .*int64.* and .*float64"):
        Explainer(model.predict, gappy[:20])(TABLE[1:9])


def test_lightgbm_rounds_integers_but_not_floats():
    X = 2**25 + np.arange(200)[:, None]
    model = lightgbm.LGBMRegressor(min_child_samples=2, **LIGHT).fit(X * 1.0, X[:, 0] % 7)
    assert (model.predict(X) != model.predict(X * 1.0)).any()
    found = Explainer(model, X + 0.25)(X)
    np.testing.assert_allclose(totals(found), model.predict(X))
    np.testing.assert_allclose(found.base_values, model.predict(X + 0.25).mean())


def test_categories_in_another_order():
    X = TABLE.assign(code=pd.Categorical(TABLE["code"].map(dict(enumerate("vwxyz")))))
    other = X[:20].assign(code=X["code"][:20].cat.reorder_categories(list("zyxw")))
    model = lightgbm.LGBMRegressor(**LIGHT).fit(X, TARGET)
    for explained in (model, model.predict):
        expected = Explainer(explained, X[:20])(X[:5]).values
        np.testing.assert_allclose(Explainer(explained, other)(X[:5]).values, expected)
    with pytest.raises(ValueError, match="code: Categorical"):
        Explainer(lambda rows: rows["code"].cat.codes, other)(X[:5])
    with pytest.raises(ValueError, match="'code' holds categories"):
        Explainer(model, X)(X.assign(code=X["code"].cat.codes).to_numpy())


def test_an_array_that_the_model_reads_unlike_the_frame_is_refused():
    X = TABLE.astype({"code": "category"})
    model = lightgbm.LGBMRegressor(**LIGHT).fit(X, 5 * TABLE["code"])
    with pytest.raises(ValueError, match="one is a frame and one an array"):
        Explainer(model, X)(TABLE.to_numpy())


@pytest.mark.parametrize("algorithm", ["tree", "exact", "sampling", "shap"])
@pytest.mark.parametrize("dense", [0, 1])
def test_absent_entries_stay_absent_and_zeros_stay_zeros(algorithm, dense):
    S = sparse.random(300, 3, 0.4, format="csr", random_state=0)
    y = S @ [3, -2, 1] + 2 * (S.toarray()[:, 0] == 0)
    model = xgboost.XGBRegressor(n_estimators=9, max_depth=2, n_jobs=1).fit(S, y)
    tables = [S[:4], S[50:60]]
    tables[dense] = tables[dense].toarray()
    X, background = tables
    cells = [
        T if k == dense else np.where(T.toarray(), T.toarray(), np.nan)
        for k, T in enumerate(tables)
    ]
    found = Explainer(model, background, algorithm)(X)
    np.testing.assert_allclose(totals(found), model.predict(X), atol=1e-5)
    np.testing.assert_allclose(found.values, brute_force(model.predict, *cells)[0], atol=1e-5)


@pytest.mark.parametrize("algorithm", ["auto", "exact"])
@pytest.mark.parametrize("cell", [None, 3])
@pytest.mark.parametrize("name", ["histogram", "lightgbm"])
def test_a_polars_row_of_another_dtype(name, cell, algorithm):
    X, model = pl.from_pandas(TABLE), fitted(name)
    row = pl.DataFrame({"a": [cell], "b c": [1.0], "code": [2.5]})
    found = Explainer(model, X[:20], algorithm)(row)
    np.testing.assert_allclose(totals(found), model.predict(row.cast(pl.Float64)))


def test_a_step_that_works_in_place_leaves_the_rows_alone():
    X = TABLE.to_numpy(copy=True)
    model = make_pipeline(StandardScaler(copy=False), SVR()).fit(X.copy(), TARGET)
    found = Explainer(model, X[:9])(X[:3])
    np.testing.assert_array_equal(X, TABLE)
    np.testing.assert_allclose(totals(found), model.predict(X[:3]))


def test_an_output_that_depends_on_the_other_rows_is_reported():
    with pytest.warns(AdditivityWarning):
        Explainer(lambda X: X["a"] - X["a"].mean(), TABLE[:9] + 5)(TABLE[:3])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "make", [lambda: GridSearchCV(Ridge(), {"alpha": [1, 2]}), Ridge, MODELS["scaled trees"]]
)
def test_an_explainer_and_its_pickle_follow_a_refit(make):
    model = make().fit(TABLE, TABLE["a"])
    explainer = Explainer(model, TABLE[:20])
    expected = Explainer(model.fit(TABLE[:200], TABLE["b c"][:200]), TABLE[:20])(TABLE[:5]).values
    for each in (explainer, pickle.loads(pickle.dumps(explainer))):
        np.testing.assert_array_equal(each(TABLE[:5]).values, expected)


# Weighted backgrounds


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        *(("histogram", name) for name in ("tree", "exact", "kernel")),
        *(("one-hot", name) for name in ("linear", "sampling", "shap")),
        ("catboost", "tree"),
    ],
)
def test_background_weights(name, algorithm):
    model, weights = fitted(name), [3, 0, 1, 1, 0.5]
    explainer = Explainer(model, TABLE[-5:], algorithm, background_weights=weights)
    found = explainer(TABLE[:3])
    values, base = weighted_truth(model.predict, TABLE[:3], TABLE[-5:], weights)
    np.testing.assert_allclose(found.values, values, atol=1e-9)
    np.testing.assert_allclose(found.base_values, base, atol=1e-9)
    again = Explainer(model, explainer.masker_, algorithm)(TABLE[:3])
    np.testing.assert_allclose(again.values, values, atol=1e-9)


@pytest.mark.parametrize("most_players", [layout.MAX_PLAYERS, -1])
def test_weights_are_repeated_rows_to_each_tree_kernel(most_players, monkeypatch):
    monkeypatch.setattr(layout, "MAX_PLAYERS", most_players)
    model = RandomForestRegressor(2, random_state=0).fit(TABLE, TARGET)
    counts = np.arange(300) % 4
    found = Explainer(model, TABLE, background_weights=counts)(TABLE)
    expected = Explainer(model, TABLE.loc[TABLE.index.repeat(counts)])(TABLE)
    np.testing.assert_allclose(found.values, expected.values, atol=1e-10)
    np.testing.assert_allclose(found.base_values, expected.base_values)


def test_standard_errors_follow_the_weights():
    cells, weights = np.random.default_rng(0).normal(size=(45, 12)), np.arange(1, 6) ** 3

    def product(X):
        return np.tanh(X.reshape(-1, 3, 4).sum(axis=2)).prod(axis=1)

    explainer = Explainer(
        product, cells[:5], "sampling", random_state=0, background_weights=weights
    )
    found = explainer(cells[5:])
    errors = found.values - weighted_truth(product, cells[5:], cells[:5], weights)[0]
    assert 0.8 < (errors / found.error_std).std() < 1.25


def test_a_summary_of_an_array():
    cells = TABLE.to_numpy()
    model, summary = LogisticRegression().fit(cells, TARGET > 0), shap.kmeans(cells, 4)
    base = summary.weights @ model.decision_function(summary.data)
    for algorithm in ("auto", "shap"):
        np.testing.assert_allclose(
            Explainer(model, summary, algorithm)(cells[:2]).base_values, base
        )
    with pytest.raises(ValueError, match="brings its own weights"):
        Explainer(model, summary, background_weights=np.ones(4))


@pytest.mark.parametrize("weights", [[1, 1], [1, -1, 1], [0, 0, 0], [1, np.nan, 1], [[1, 1, 1]]])
def test_bad_background_weights(weights):
    with pytest.raises(ValueError, match="background_weights must hold"):
        Explainer(fitted("svr"), TABLE[:3], background_weights=weights)


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pl.from_pandas])
def test_any_background_takes_the_form_of_a_template(convert):
    template, turned = convert(TABLE), TABLE.iloc[:9, ::-1]
    for background in (turned, TABLE[:9].to_numpy(), shap.maskers.Independent(turned)):
        rows, shares = background_like(background, template)
        assert rows.equals(template[:9])
        assert list(rows.dtypes) == list(template.dtypes)
        assert shares is None
    summary = shap.kmeans(turned, 2)
    rows, shares = background_like(summary, template)
    np.testing.assert_array_equal(rows, summary.data[:, ::-1])
    np.testing.assert_allclose(shares, summary.weights)
    with pytest.raises(ValueError, match=r"background does not have.*Missing: \['a'\]"):
        background_like(turned.drop(columns="a"), template)
