"""Which input column an encoded one comes from: by structure, or by trying every row."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from reference import brute_force
from scipy import sparse
from sklearn import impute
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union

from sklshap import Explainer, NoiseProbedEstimator
from sklshap._explain.encoding import transform_table
from sklshap._explain.ownership import owners_by_trial
from sklshap._libraries.transformers import trace_columns
from sklshap._models.refits import fit_model
from sklshap._models.responses import raw_output
from sklshap._probing.budget import plan_fit

rng = np.random.default_rng(0)
COUNTS = pd.DataFrame(rng.poisson([1, 4, 2], (200, 3)) * 1.0, columns=list("abc"))
GAPPY = COUNTS.assign(a=np.nan, c=COUNTS["c"].where(COUNTS["b"] > 2))


@pytest.mark.filterwarnings("ignore:Skipping features", "ignore:Bins whose", "ignore:The current")
@pytest.mark.parametrize(
    ("step", "X"),
    [
        (pre.OneHotEncoder(drop="first", min_frequency=9), COUNTS),
        (pre.OneHotEncoder(drop="if_binary"), COUNTS.clip(0, [1, 5, 5], axis=1)),
        (pre.KBinsDiscretizer([2, 4, 3], strategy="uniform"), COUNTS),
        (pre.SplineTransformer(include_bias=False), COUNTS),
        (pre.TargetEncoder(), COUNTS),
        (impute.SimpleImputer(add_indicator=True), GAPPY),
        (impute.SimpleImputer(keep_empty_features=True), GAPPY),
        (impute.MissingIndicator(), GAPPY),
        (make_pipeline(pre.OneHotEncoder(), "passthrough", SelectKBest(k=9)), COUNTS),
        (make_union(pre.FunctionTransformer(np.log1p), pre.RobustScaler()), COUNTS),
        (
            make_column_transformer(
                (pre.PolynomialFeatures(), ["c"]),
                (pre.OneHotEncoder(), ["b", "a"]),
                (pre.MinMaxScaler(), []),
                ("drop", ["a"]),
                ("passthrough", slice(1, 3)),
            ),
            COUNTS,
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_structure_agrees_with_trial(step, X):
    steps = [step.fit(X, np.arange(200) % 3)]
    tried = owners_by_trial(lambda rows: transform_table(steps, rows), X, transform_table(steps, X))
    traced = trace_columns(steps, np.arange(3), list(X))
    assert (tried >= 0).any()
    np.testing.assert_array_equal(traced[tried >= 0], tried[tried >= 0])


def in_euros(X):
    return pd.DataFrame(
        {"eur": X["amount"] / np.where(X["currency"] == "JPY", 160, 1), "age": X["age"]}
    )


def with_surcharge(X):
    return X[["amount", "age"]].mul(1 + (X["currency"] == "JPY") * (X["age"] == 40), axis=0)


def payments(seed):
    rng = np.random.default_rng(seed)
    columns = {"currency": rng.choice(["EUR", "USD"], 600), "amount": rng.uniform(10, 99, 600)}
    return pd.DataFrame(columns).assign(age=rng.choice([20, 60], 600))


@pytest.mark.parametrize("step", [in_euros, with_surcharge])
@pytest.mark.parametrize("row", [7, 333, 598])
def test_a_step_that_mixes_on_one_rare_row(step, row):
    """The second mixes only where a rare explained cell meets a rare background cell."""
    X = payments(row)
    X.loc[row, "currency"], X.loc[4, "age"] = "JPY", 40
    model = make_pipeline(pre.FunctionTransformer(step), Ridge()).fit(X, step(X).sum(axis=1))
    found = Explainer(model, X[:5])(X[5:]).values[[row - 5]]
    np.testing.assert_allclose(found, brute_force(model.predict, X[row : row + 1], X[:5])[0])


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, pd.DataFrame.to_numpy, sparse.csr_matrix])
@pytest.mark.parametrize("function", [np.log1p, lambda X: 2 * X])
def test_column_wise_steps_stay_on_the_fast_route(function, convert):
    X = convert(COUNTS)
    model = make_pipeline(pre.FunctionTransformer(function), Ridge()).fit(X, COUNTS["a"])
    explainer = Explainer(model, X[:20])
    np.testing.assert_allclose(
        explainer(X[:4]).values, brute_force(model.predict, X[:4], X[:20])[0], atol=1e-12
    )
    assert explainer.algorithm_ == "linear"


def test_a_subclass_of_a_known_step_is_tried():
    class Turning(pre.StandardScaler):
        def transform(self, X):
            return super().transform(X)[:, ::-1]

    model = make_pipeline(Turning(), Ridge()).fit(COUNTS, COUNTS["a"])
    expected, _ = brute_force(model.predict, COUNTS[:4], COUNTS[:9])
    np.testing.assert_allclose(
        Explainer(model, COUNTS[:9])(COUNTS[:4]).values, expected, atol=1e-12
    )


def test_columns_picked_by_name_from_a_larger_table():
    model = make_pipeline(make_column_transformer((pre.StandardScaler(), ["a", "b"])), Ridge())
    model.fit(COUNTS, COUNTS["a"])
    X = COUNTS.assign(other=COUNTS["b"] ** 2)[["other", "b", "a"]]
    expected, _ = brute_force(model.predict, X[:4], X[:9])
    np.testing.assert_allclose(Explainer(model, X[:9])(X[:4]).values, expected, atol=1e-12)


def test_text_is_explained_as_a_column_and_refused_on_its_own():
    X = COUNTS.assign(text=COUNTS["a"].map("word{:.0f} and more".format))
    encode = make_column_transformer((TfidfVectorizer(), "text"), ("passthrough", ["b"]))
    model = make_pipeline(encode, Ridge()).fit(X, X["a"])
    expected, _ = brute_force(model.predict, X[:4], X[:9])
    np.testing.assert_allclose(Explainer(model, X[:9], "linear")(X[:4]).values, expected, atol=1e-9)

    model = make_pipeline(TfidfVectorizer(), Ridge()).fit(X["text"], X["a"])
    for texts in (X["text"].tolist(), X["text"], X[["text"]]):
        with pytest.raises(TypeError, match="TfidfVectorizer takes raw text"):
            Explainer(model, texts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("output", [None, "pandas"])
@pytest.mark.parametrize("kind", [pre.StandardScaler, pre.RobustScaler, impute.SimpleImputer])
def test_scaling_a_frame_as_an_array_changes_nothing(kind, output):
    def model():
        return make_pipeline(kind(), Ridge()).set_output(transform=output)

    own, ours = model().fit(COUNTS, COUNTS["a"]), fit_model(model(), COUNTS, COUNTS["a"], {})
    np.testing.assert_array_equal(ours.feature_names_in_, own.feature_names_in_)
    np.testing.assert_allclose(raw_output(ours, COUNTS)[:, 0], own.predict(COUNTS), 0, 1e-13)
    with pytest.raises(ValueError, match="feature names should match"):
        raw_output(ours, COUNTS.iloc[:, ::-1])


def test_many_levels_are_never_made_dense():
    X = pd.DataFrame({"label": np.arange(6000) % 3000, "x": np.arange(6000) % 7})
    encode = make_column_transformer((pre.OneHotEncoder(), ["label"]), remainder="passthrough")
    estimator = NoiseProbedEstimator(make_pipeline(encode, Ridge()), cv=2, random_state=0)
    estimator.fit(X[:1200], X["x"][:1200])  # Loads the kernels.
    tracemalloc.start()
    estimator.fit(X, X["x"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert estimator.algorithm_ == "linear"
    assert peak < 8 * 3000 * 3000 / 4


def test_the_plan_counts_costly_steps_and_every_row():
    X = np.random.default_rng(0).normal(size=(3000, 8))

    def plan(model, X):
        sizes = dict.fromkeys(("algorithm", "background_size", "explain_size"), "auto")
        found, _ = plan_fit(model.fit(X, np.arange(3000)), X, None, rng, **sizes)
        return found.algorithm, found.donors(found.background_size) * found.explain_size

    cheap = plan(make_pipeline(pre.Normalizer(), Ridge()), X)
    assert plan(make_pipeline(impute.KNNImputer(), Ridge()), X)[0] == "auto"
    X[1234, 0] = np.nan
    costly = plan(make_pipeline(impute.KNNImputer(), Ridge()), X)
    assert cheap[0] == costly[0] == "sampling"
    assert costly[1] < cheap[1] / 10
