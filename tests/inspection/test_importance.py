import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import inspection as reference
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, make_scorer, mean_absolute_error
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from sklshap.inspection import ablation_importance, permutation_importance

BOTH = pytest.mark.parametrize("importance", [permutation_importance, ablation_importance])
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(1000, 3)), columns=["a", "b", "null"])
Y = 2 * X.a + X.b + RNG.normal(size=1000)


def test_permutation_matches_theory_and_scikit_learn():
    model = LinearRegression().fit(X, Y)
    result = permutation_importance(model, X, Y, n_repeats=50, random_state=0)
    theirs = reference.permutation_importance(
        model, X, Y, scoring="neg_mean_squared_error", n_repeats=30, random_state=0
    )
    assert_allclose(result.difference, theirs.importances_mean, rtol=0.03, atol=0.003)
    assert_allclose(result.difference, 2 * model.coef_**2 * X.var(), rtol=0.03, atol=0.003)
    assert_allclose(result.ratio, 1 + result.difference / ((model.predict(X) - Y) ** 2).mean())
    assert result.summary().index.tolist() == ["a", "b", "null"]


def test_an_unfitted_model_is_scored_on_rows_that_it_has_not_seen():
    tree = DecisionTreeRegressor()
    held_out = permutation_importance(tree, X, Y, random_state=0)
    assert held_out.baseline.mean() > 1
    assert held_out.ratio["null"] == pytest.approx(1, abs=0.1)
    assert not hasattr(tree, "tree_")
    again = permutation_importance(tree.fit(X, Y), X, Y, cv=5, random_state=0)
    assert again.errors.equals(held_out.errors)


def test_folds_of_one_row_are_still_shuffled():
    result = permutation_importance(Ridge(), X[:15], Y[:15], "a", cv=LeaveOneOut(), random_state=0)
    assert result.difference["a"] > 1


def test_ablation_equals_cross_validation_without_the_column():
    cv, model = KFold(3), KNeighborsRegressor()
    result = ablation_importance(model, X, Y, cv=cv, scoring="r2")
    assert_allclose(result.baseline, 1 - cross_val_score(model, X, Y, cv=cv))
    assert_allclose(result.errors["b"], 1 - cross_val_score(model, X.drop(columns="b"), Y, cv=cv))


def test_twins_hide_each_other_until_they_are_grouped():
    twins = X.assign(twin=X.a + 0.01 * np.random.default_rng(1).normal(size=len(X)))
    alone = ablation_importance(Ridge(), twins, Y, random_state=0).difference
    together = ablation_importance(Ridge(), twins, Y, "correlated", random_state=0)
    assert_allclose(alone[["a", "twin"]], 0, atol=0.02)
    assert together.difference["a + twin"] == pytest.approx(4, rel=0.15)
    assert together.members["a + twin"] == ["a", "twin"]


def test_a_group_is_shuffled_as_one():
    model = LinearRegression().fit(X, X.a - X.b)
    same = X.assign(b=X.a)
    result = permutation_importance(model, same, 0 * Y, ["a", ["a", "b"]], random_state=0)
    assert_allclose(result.difference, [2 * X.a.var(), 0], rtol=0.1, atol=1e-12)


def test_without_every_column_the_mean_is_left():
    result = ablation_importance(Ridge(), X, Y, {"all": list(X)}, random_state=0)
    assert result.errors["all"].mean() == pytest.approx(Y.var(), rel=0.01)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(make_column_transformer(("passthrough", [1])), Ridge()),
        make_pipeline(make_column_transformer(("passthrough", ["b"])), Ridge()),
        HistGradientBoostingRegressor(max_iter=5, max_depth=2, monotonic_cst=[-1, 1, 0]),
    ],
)
def test_ablation_keeps_settings_on_their_columns(model):
    result = ablation_importance(model, X, Y, ["a", "b"], cv=2, random_state=0).difference
    assert result["a"] == pytest.approx(0, abs=0.02)
    assert result["b"] > 0.2


def test_ablation_of_steps():
    model = make_pipeline(StandardScaler(), PolynomialFeatures(), LinearRegression())
    steps = ["standardscaler", "polynomialfeatures"]
    result = ablation_importance(model, X, X.a * X.b, steps=steps, random_state=0).difference
    assert result.index.tolist() == [f"step {name}" for name in steps]
    assert_allclose(result, [0, (X.a * X.b).var()], rtol=0.03, atol=1e-9)
    with pytest.raises(ValueError, match="not among the preprocessing steps"):
        ablation_importance(model, X, Y, steps="linearregression")


@BOTH
def test_labels_missing_cells_and_any_frame(importance):
    labels = np.where(X.a > 0, "high", np.where(X.a > -1, "low", None))
    labels[0] = "rare"
    frame = X.assign(a=labels).set_axis(np.zeros(len(X)))
    encoder = make_column_transformer((OneHotEncoder(), ["a"]), remainder="passthrough")
    model = make_pipeline(encoder, LinearRegression())
    before = frame.copy()
    results = [
        importance(model, table, Y, cv=2, random_state=0).difference
        for table in (frame, frame.astype({"a": "category"}), pl.from_pandas(frame))
    ]
    assert results[0]["a"] > results[0]["b"] > 0.5 > results[0]["null"]
    assert_allclose(results, [results[0]] * 3)
    assert frame.equals(before)


@BOTH
def test_arrays_sparse_matrices_and_jobs_agree(importance):
    model, options = DecisionTreeRegressor(max_depth=3), {"max_rows": 200, "random_state": 0}
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    expected = importance(model, X, Y, **options).errors
    assert_allclose(importance(model, sparse.csr_array(X), Y, **options).errors, expected)
    with parallel_config("threading"):
        assert_allclose(importance(model, X.to_numpy(), Y, n_jobs=2, **options).errors, expected)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@BOTH
def test_rows_of_weight_zero_do_not_count(importance):
    weights = np.arange(len(X)) % 2
    spoilt = Y.where(weights > 0, 100 * X.null)
    clean, other = (
        importance(Ridge(), X, y, sample_weight=weights, random_state=0) for y in (Y, spoilt)
    )
    assert_allclose(clean.errors, other.errors)


@BOTH
def test_grouped_rows_stay_in_one_fold(importance):
    groups = np.repeat(np.arange(100), 4)
    rows, y = X.iloc[groups], Y.iloc[groups]
    nearest = KNeighborsRegressor(1)
    assert importance(nearest, rows, y, "a", groups=groups, random_state=0).baseline.mean() > 1


def test_the_default_error_of_classifiers():
    flowers, species = load_iris(return_X_y=True)
    for y in (species, np.where(species == 1, "yes", "no")):
        model = LogisticRegression(max_iter=300).fit(flowers, y)
        result = permutation_importance(model, flowers, y, random_state=0)
        assert result.metric == "Brier score"
        expected = brier_score_loss(y, model.predict_proba(flowers), pos_label=model.classes_[1])
        assert_allclose(result.baseline, expected)
    model = LinearSVC().fit(flowers, species)
    result = permutation_importance(model, flowers, species, random_state=0)
    assert_allclose(result.baseline, 1 - model.score(flowers, species))
    with pytest.raises(ValueError, match="none of the model's classes"):
        permutation_importance(model, flowers, species.astype(str))


def test_a_callable_scorer_gives_the_difference_and_no_ratio():
    model = Ridge().fit(X, Y)
    named, given = (
        permutation_importance(model, X, Y, scoring=scoring, random_state=0)
        for scoring in (
            "neg_mean_absolute_error",
            make_scorer(mean_absolute_error, greater_is_better=False),
        )
    )
    assert_allclose(given.difference, named.difference)
    assert named.ratio["a"] > 2
    assert given.ratio.isna().all()


@pytest.mark.parametrize(
    ("model", "options", "error", "message"),
    [
        (Ridge(), {"max_fits": 19}, ValueError, "needs 20 fits"),
        (Ridge(), {"features": ["a", "a"]}, ValueError, "more than once"),
        (Ridge(), {"features": [[]]}, ValueError, "empty group"),
        (Ridge(), {"features": ["z"]}, ValueError, "no column 'z'"),
        (Ridge(), {"scoring": ["r2"]}, (TypeError, ValueError), "scoring"),
        (FrozenEstimator(Ridge().fit(X, Y)), {}, TypeError, "frozen"),
    ],
)
def test_bad_arguments_are_refused(model, options, error, message):
    with pytest.raises(error, match=message):
        ablation_importance(model, X, Y, **options)


@pytest.mark.parametrize(("is_fitted", "group_size"), [(True, 1), (True, 8), (False, 1)])
def test_the_interval_covers_the_true_difference(is_fitted, group_size):
    rng, tables = np.random.default_rng(0), []
    groups = np.arange(400) // group_size
    for seed in range(40):
        cells = rng.normal(size=(400, 2))[groups]
        x, y = cells[:, :1], cells.sum(axis=1)
        model = Ridge(1e-9).fit(x, x[:, 0]) if is_fitted else Ridge()
        tables.append(
            permutation_importance(model, x, y, groups=groups, random_state=seed).summary()
        )
    found = pd.concat(tables)
    assert ((found.difference_low < 2) & (found.difference_high > 2)).mean() >= 0.9
    assert (found.difference_high - found.difference_low).mean() < 2 * 3.92 * found.difference.std()


def test_the_interval_needs_both_classes_in_each_part_and_enough_rows():
    x = np.random.default_rng(0).normal(size=(200, 2))
    y = x[:, 0] > np.sort(x[:, 0])[-4]
    model = LogisticRegression().fit(x, y)
    assert (permutation_importance(model, x, y, scoring="neg_log_loss").margins > 0).all()
    assert permutation_importance(Ridge().fit(x, y), x[:6], y[:6]).margins.isna().all()


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame])
def test_a_model_that_writes_to_its_input_spoils_no_other_shuffle(kind):
    X = np.random.default_rng(0).normal(5, 2, size=(200, 3))
    found = []
    for copies in (True, False):
        model = make_pipeline(StandardScaler(copy=copies), Ridge()).fit(X.copy(), X[:, 2])
        found.append(permutation_importance(model, kind(X), X[:, 2], random_state=0).errors)
    assert_allclose(*found)
