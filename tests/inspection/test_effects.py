import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from explain.zoo import CASES
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import inspection as reference
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from sklshap import Explainer
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap.inspection import (
    _dependence,
    _tree_curves,
    accumulated_local_effects,
    partial_dependence,
)

IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
BOTH = pytest.mark.parametrize("effect", [partial_dependence, accumulated_local_effects])


class Formula(RegressorMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y):
        return self

    def __sklearn_is_fitted__(self):
        return True

    def predict(self, X):
        return np.asarray(self.function(X), dtype=float)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (RandomForestClassifier(3, random_state=0), SPECIES),
        (LogisticRegression(), SPECIES == 1),
        (LinearSVC(), SPECIES),
        (DecisionTreeRegressor(random_state=0), np.c_[SPECIES, SPECIES**2]),
    ],
)
@pytest.mark.parametrize("features", [[2], [0, 3]])
def test_partial_dependence_equals_scikit_learns(model, y, features):
    X = IRIS.to_numpy()
    options = {"grid_resolution": 5, "sample_weight": np.arange(1, 151)}
    model.fit(X, y)
    ours = partial_dependence(model, X, features, **options)
    theirs = reference.partial_dependence(model, X, features, kind="both", **options)
    assert_allclose(ours.grid_values, theirs.grid_values)
    assert_allclose(ours.average, theirs.average, atol=1e-12)
    if len(features) == 1:
        assert_allclose(ours.individual, theirs.individual, atol=1e-12)


def test_ale_recovers_an_effect_on_correlated_columns_and_partial_dependence_does_not():
    rng = np.random.default_rng(0)
    a = rng.uniform(-2, 2, 2000)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.1, len(a))})
    # Equal to a + b on every row that occurs, and wild away from them.
    model = Formula(lambda X: X.a + X.b + 3 * ((X.a - X.b).abs() - 0.8).clip(0) ** 2)

    def error(effect):
        return np.ptp(effect.average[0] - effect.grid_values[0])

    assert error(accumulated_local_effects(model, X, "a")) < 1e-9
    assert error(partial_dependence(model, X, "a")) > 3


def test_ice_shows_opposite_effects_that_the_mean_cancels():
    X = pd.DataFrame({"dose": np.linspace(0, 1, 200), "sign": [1, -1] * 100})
    effect = partial_dependence(Formula(lambda X: X.dose * X.sign), X, "dose")
    assert_allclose(effect.average, 0, atol=1e-12)
    assert_allclose(effect.individual[0], np.outer(X.sign[effect.rows], effect.grid_values[0]))


def test_ale_is_centred_on_the_rows_and_averages_local_slopes():
    rng = np.random.default_rng(0)
    a = rng.uniform(0, 2, 4000)
    X = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.05, len(a))})
    effect = accumulated_local_effects(Formula(lambda X: X.a * X.b), X, "a")
    assert_allclose(
        effect.average[0], effect.grid_values[0] ** 2 / 2 - (a**2).mean() / 2, atol=0.01
    )


def test_a_column_that_is_mostly_zero_still_gets_a_grid():
    X = np.r_[np.zeros(1930), np.arange(1.0, 71)][:, None]
    model = Formula(lambda X: np.sqrt(X[:, 0]))
    ale = accumulated_local_effects(model, X, 0)
    assert len(ale.grid_values[0]) >= 19
    assert_allclose(ale.average[0] - ale.average[0, 0], np.sqrt(ale.grid_values[0]))
    assert partial_dependence(model, X, 0, grid_resolution=8).grid_values[0][-1] == 70


@BOTH
@pytest.mark.parametrize("kind", ["object", "string", "category", "polars", "array"])
def test_categories_and_missing_labels(effect, kind):
    rng = np.random.default_rng(0)
    labels = rng.choice(np.array(["red", "blue", "green", None]), 200)
    X = pd.DataFrame({"colour": pd.Series(labels, dtype=object), "size": rng.normal(size=200)})
    worth = {"blue": 1, "green": 5, "red": 2, None: -3}
    y = X["size"] + [worth[label] for label in labels]
    if kind == "polars":
        X = pl.DataFrame({"colour": labels.tolist(), "size": X["size"].to_numpy()})
    elif kind == "array":
        X = X.to_numpy()
    else:
        X = X.astype({"colour": kind}).set_axis(np.zeros(200))

    def formula(X):
        cells = np.asarray(X)
        return cells[:, 1] + [worth[c if isinstance(c, str) else None] for c in cells[:, 0]]

    result = effect(Formula(formula), X, 0)
    assert result.grid_values[0].tolist() == list(worth)
    level = 0 if effect is partial_dependence else result.mean_response
    assert_allclose(
        result.average[0] + level,
        np.add(list(worth.values()), np.mean(y - [worth[c] for c in labels])),
    )


def test_ale_steps_between_categories_that_are_alike():
    height = np.repeat([2.0, 0, 3, 1], 10)
    X = pd.DataFrame({"group": np.repeat(list("abcd"), 10), "height": height})

    def formula(X):
        usual = X.group.map({"a": 2, "b": 0, "c": 3, "d": 1})
        return usual + 100 * ((usual - X.height).abs() > 1)

    effect = accumulated_local_effects(Formula(formula), X, "group")
    assert_allclose(effect.average[0], [0.5, -1.5, 1.5, -0.5])


@BOTH
def test_declared_codes_reach_an_encoder_as_they_are(effect):
    X = pd.DataFrame({"code": np.arange(300) % 150 * 7})
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), ["code"]))
    model = make_pipeline(encoder, LinearRegression()).fit(X, X.code % 5)
    result = effect(model, X, "code", categorical_features=["code"])
    assert result.categorical == (True,)
    assert_allclose(np.diff(result.average[0]), np.diff(X.code[:150] % 5), atol=1e-9)


@BOTH
@pytest.mark.parametrize("dtype", ["int64", "Int64", "float32", "Float64", "datetime64[s]"])
def test_the_model_gets_the_dtype_that_it_knows(effect, dtype):
    X = pd.DataFrame({"a": pd.Series(np.arange(300) * 3).astype(dtype)})
    if dtype != "int64":
        X.loc[7, "a"] = None

    def formula(rows):
        assert rows.dtypes.equals(X.dtypes)
        return rows.a.rank(na_option="top") * 0 + (rows.a > X.a[150]).fillna(False)

    before = X.copy()
    result = effect(Formula(formula), X, "a")
    assert_allclose(result.average[0] - result.average[0, 0], result.grid_values[0] > X.a[150])
    assert X.equals(before)


@BOTH
def test_sparse_rows_and_parallel_jobs_change_nothing(effect):
    X = IRIS.to_numpy() * (IRIS.to_numpy() > 2)
    model = DecisionTreeRegressor(random_state=0).fit(X, SPECIES)
    options = {"max_rows": 60, "random_state": 0}
    dense = effect(model, X, 2, **options)
    assert len(dense.rows) == 60
    assert_allclose(
        effect(model, sparse.csr_array(X), 2, n_jobs=2, **options).average, dense.average
    )


@BOTH
def test_weights_act_like_repeated_rows(effect):
    model = DecisionTreeRegressor(random_state=0).fit(IRIS, SPECIES)
    counts = np.arange(150) % 3
    weighted = effect(model, IRIS, 3, sample_weight=counts, grid_resolution=30)
    repeated = effect(model, IRIS.loc[IRIS.index.repeat(counts)], 3, grid_resolution=30)
    assert_allclose(weighted.average, repeated.average, atol=1e-12)


def test_columns_in_another_order_reach_the_model_in_its_own():
    from lightgbm import LGBMRegressor

    model = LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(IRIS, SPECIES)
    name = IRIS.columns[2]
    backwards = partial_dependence(model, IRIS.iloc[:, ::-1], name)
    assert_array_equal(backwards.average, partial_dependence(model, IRIS, name).average)


def test_outputs_are_named_and_raw_is_the_margin():
    model = LogisticRegression().fit(IRIS, np.where(SPECIES == 1, "yes", "no"))
    effect = partial_dependence(model, IRIS, 1, response_method="raw", custom_values={1: [0, 1]})
    assert effect.outputs == ("yes",)
    assert effect.summary()["yes"].diff().iloc[1] == pytest.approx(model.coef_[0, 1])


def test_a_surface_over_a_category_and_a_number():
    X = pd.DataFrame({"kind": pd.Categorical(["u", "v"] * 50), "n": np.arange(100) % 3})
    y = X.n * (X.kind == "v")
    model = HistGradientBoostingRegressor(max_iter=1, learning_rate=1, min_samples_leaf=1).fit(X, y)
    surface = partial_dependence(model, X, ("kind", "n")).summary()[0].unstack()
    assert_allclose(surface, [[0, 0, 0], [0, 1, 2]], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "nope"}, "no column 'nope'"),
        ({"features": [0, 1, 2]}, "one column or two"),
        ({"features": [0, 0]}, "two different"),
        ({"features": 0, "percentiles": (5, 95)}, "percentiles"),
        ({"features": 0, "response_method": "predict_proba"}, "response_method"),
        ({"features": 0, "sample_weight": -np.ones(150)}, "non-negative"),
        ({"features": 0, "custom_values": {0: range(20_000)}}, "the limit is 10000"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        partial_dependence(LinearRegression().fit(IRIS, SPECIES), IRIS, **options)


@BOTH
def test_an_unfitted_model_and_an_empty_column_are_refused(effect):
    with pytest.raises(NotFittedError):
        effect(LinearRegression(), IRIS, 0)
    with pytest.raises(ValueError, match="only missing"):
        effect(Formula(len), np.full((5, 1), np.nan), 0)


def test_ale_keeps_a_category_that_the_draw_of_rows_misses():
    X = pd.DataFrame({"kind": ["common"] * 999 + ["rare"]})
    model = Formula(lambda X: X.kind == "rare")
    effect = accumulated_local_effects(model, X, "kind", max_rows=10, random_state=0)
    assert effect.summary()[0].to_dict() == pytest.approx({"common": -0.001, "rare": 0.999})


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_the_default_grid_is_scikit_learns_in_any_unit(scale):
    X = np.random.default_rng(0).lognormal(size=(300, 1))
    model = Formula(lambda X: X[:, 0])
    expected = reference.partial_dependence(model, X, [0]).grid_values[0] * scale
    assert_allclose(partial_dependence(model, X * scale, 0).grid_values[0], expected)


NO_CURVES = {"cat_bare_classifier", "one_forest_for_each_target", "rf_multi_label"}
"""Classifiers without probabilities or with several targets, which are refused."""


def by_predicting(monkeypatch, *arguments, **options):
    with monkeypatch.context() as patch:
        patch.setattr(_tree_curves, "_FEWEST_PREDICTIONS", np.inf)
        return partial_dependence(*arguments, **options)


@pytest.fixture
def engine_only(monkeypatch):
    """Send the smallest jobs to the engine, and list whether it did each."""
    done = []

    def spy(*arguments):
        done.append((found := _tree_curves.tree_curves(*arguments)) is not None)
        return found

    monkeypatch.setattr(_tree_curves, "_FEWEST_PREDICTIONS", 0)
    monkeypatch.setattr(_dependence, "tree_curves", spy)
    return done


def assert_same_curves(found, expected, tolerance=1e-9):
    assert found.outputs == expected.outputs
    for name in ("average", "mean_response", "individual"):
        if getattr(expected, name) is not None:
            assert_allclose(getattr(found, name), getattr(expected, name), tolerance, tolerance)


@pytest.mark.filterwarnings("ignore:.*booster=")
@pytest.mark.parametrize("name", sorted(CASES.keys() - NO_CURVES))
def test_curves_from_the_engine_equal_predictions(name, engine_only, monkeypatch):
    model, X, background, _, _ = CASES[name]()
    if not hasattr(model, "fit"):
        pytest.skip("Partial dependence takes only estimators.")
    is_trees = isinstance(Explainer(model, background).interplay(X).solver, TreeSolver)
    tolerance = 1e-5 if "xgb" in name or "float32" in name else 1e-9
    for features, method in ([2], "raw"), ([0, X.shape[1] - 1], "raw"), ([0], "auto"):
        expected = by_predicting(monkeypatch, model, X, features, response_method=method)
        found = partial_dependence(model, X, features, response_method=method)
        assert_same_curves(found, expected, tolerance)
        assert engine_only[-1] == is_trees or method == "auto"


@pytest.mark.parametrize("method", ["raw", "predict_proba"])
def test_curves_of_a_pipeline_with_gaps_labels_and_any_grid(engine_only, monkeypatch, method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=400), "b": rng.integers(9, size=400)})
    X = X.assign(town=rng.choice(list("pqrstu"), 400), a=X.a.mask(X.b == 3))
    y = np.digitize(np.sin(X.b) * X.town.isin(["q", "t"]) + X.a.fillna(2), [0, 1])
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    model = make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=5)).fit(X, y)
    grids = {"a": [2, np.nan, -1, 0.5, -1, 9], "b": [4.5, 0.2, 7.5]}
    options = {"custom_values": grids, "response_method": method, "sample_weight": X.b}
    monkeypatch.setattr(_dependence, "ROWS_AT_ONCE", 4000)
    for table in (X, X.iloc[:, ::-1], pl.DataFrame(X.to_dict("list"))):
        for features in ("a", "b", "town", ["town", "a"]):
            expected = by_predicting(monkeypatch, model, table, features, **options)
            engine_only.clear()
            assert_same_curves(partial_dependence(model, table, features, **options), expected)
            assert all(engine_only)


def test_curves_follow_a_refit_and_other_rows(engine_only, monkeypatch):
    X = np.random.default_rng(0).normal(size=(600, 2))
    model, y = DecisionTreeRegressor(), (X[:, 0] > 0) * 1.0
    partial_dependence(model.fit(X, y), X, 0)
    y[1] += 1  # No row that is checked reaches the new leaf.
    for rows in (X, X[::-1]):
        found = partial_dependence(model.fit(X, y) if rows is X else model, rows, 0)
        assert engine_only[-1]
        assert_same_curves(found, by_predicting(monkeypatch, model, rows, 0))


@pytest.mark.parametrize(
    "make",
    [
        DecisionTreeRegressor,
        lambda: HistGradientBoostingRegressor(max_iter=2),
        lambda: LGBMRegressor(n_estimators=2, n_jobs=1, verbose=-1),
        lambda: XGBRegressor(n_estimators=2, n_jobs=1),
        lambda: CatBoostRegressor(2, thread_count=1, verbose=0, allow_writing_files=False),
    ],
)
def test_nothing_of_a_model_outlives_it(make):
    model = make().fit(IRIS, SPECIES)
    partial_dependence(model, IRIS, 2, grid_resolution=40)
    solver = weakref.ref(_tree_curves._last[0].solver)
    partial_dependence(model, IRIS, 0, grid_resolution=40)
    assert _tree_curves._last[0].solver is solver()
    model = weakref.ref(model)
    gc.collect()
    assert model() is None and not _tree_curves._last


def test_threads_can_draw_curves_of_several_models(engine_only):
    models = [DecisionTreeRegressor(max_depth=depth).fit(IRIS, SPECIES) for depth in (1, 5)]
    jobs = [(model, IRIS[start:], j) for model in models for start in (0, 50) for j in (2, 3)] * 4
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(partial_dependence, *zip(*jobs, strict=True)))
    for job, curve in zip(jobs, found, strict=True):
        assert_same_curves(curve, partial_dependence(*job))
    assert all(engine_only)


def test_a_model_that_changes_its_trees_output_is_predicted(engine_only):
    class Capped(DecisionTreeRegressor):
        def predict(self, X):
            return super().predict(X).clip(max=1.9)

    curve = partial_dependence(Capped(random_state=0).fit(IRIS, SPECIES), IRIS, 3)
    assert engine_only == [False] and curve.individual.max() == 1.9
