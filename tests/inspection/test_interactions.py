"""Which pairs `interaction_importance` names, and how `plots.interactions` draws them."""

import tracemalloc

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse, special
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC

from sklshap import Explainer, plots
from sklshap.inspection import interaction_importance

N = 1500


def booster(kind="Regressor", **settings):
    settings = {"n_estimators": 40, "learning_rate": 0.2, "n_jobs": 1, "verbose": -1} | settings
    return getattr(lightgbm, f"LGBM{kind}")(**settings)


def make_table(seed=0, n_rows=2 * N):
    """``a2`` and ``b2`` have a correlation of 0.9 with ``a`` and ``b``."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 6)), columns=["a", "b", "c", "d", "a2", "b2"])
    return X.assign(a2=0.9 * X.a + 0.44 * X.a2, b2=0.9 * X.b + 0.44 * X.b2), rng


def judged(model, X, y, *features, **settings):
    model.fit(X[:N], y[:N])
    return interaction_importance(model, X[N:], y[N:], *features, random_state=0, **settings)


def named(result):
    table = result.summary().query("verdict == 'informative'")
    return set(zip(table["first"], table["second"], strict=True))


@pytest.fixture(scope="module")
def planted():
    X, rng = make_table()
    y = X.a * X.b + X.c + X.a**2 + rng.normal(size=len(X))
    model = booster()
    return model, X[N:], y[N:], judged(model, X, y)


def test_the_planted_pair_passes_and_its_stand_ins_do_not(planted):
    table = planted[-1].summary()
    assert list(table) == ["first", "second", "importance", "pvalue", "qvalue", "verdict"]
    assert len(table) == 15 and table["importance"].is_monotonic_decreasing
    assert named(planted[-1]) == {("a", "b")}
    assert table.set_index(["first", "second"])["importance"]["b", "a2"] > 0.03


def test_importance_is_the_mean_absolute_index(planted):
    model, X, y, _ = planted
    table = interaction_importance(model, X[:400], y[:400]).summary()  # All are background.
    sizes = 2 * np.abs(Explainer(model, X[:400]).interactions(X[:400]).values).mean(axis=0)
    expected = sizes[X.columns.get_indexer(table["first"]), X.columns.get_indexer(table["second"])]
    assert_allclose(table["importance"], expected)


ADDITIVE = {
    "squares": lambda X, rng: X.a**2 + X.b2**2 + rng.normal(size=len(X)),
    "no noise": lambda X, rng: X.a + X.a2**2 + np.sin(3 * X.b),
    "fine waves": lambda X, rng: np.sin(6 * X.a) + abs(X.a2) + 0.1 * rng.normal(size=len(X)),
    "steps": lambda X, rng: np.floor(X.a) + 2 * (X.a2 > 1) + 0.05 * rng.normal(size=len(X)),
    "uneven noise": lambda X, rng: X.c + np.exp(X.a * X.b / 3) * (rng.exponential(size=len(X)) - 1),
    "logit": lambda X, rng: rng.random(len(X)) < special.expit(2 * X.a + X.a2**2 - 2 * X.c),
    "separable": lambda X, rng: X.a + X.b**2 - X.c > 0.5,
}


@pytest.mark.parametrize("name", ADDITIVE)
def test_an_additive_truth_has_no_pairs(name):
    n_named = 0
    for seed in range(3):
        X, rng = make_table(seed)
        y = ADDITIVE[name](X, rng)
        result = judged(booster("Classifier" if y.dtype == bool else "Regressor"), X, y)
        assert result.summary()["importance"][0] > 0.01  # The model has invented some.
        assert result.summary()["pvalue"].min() > 1e-4
        n_named += bool(named(result))
    assert n_named <= 1


def test_the_probabilities_of_a_forest_are_judged_as_log_odds():
    X, rng = make_table()
    y = rng.random(len(X)) < special.expit(2 * X.c + 2 * X.d - 2 + 2 * X.a * X.b)
    forest = RandomForestClassifier(20, min_samples_leaf=5, max_features=0.5, random_state=0)
    assert named(judged(forest, X, y)) == {("a", "b")}


def test_cross_validated_classes_with_labels_and_gaps():
    X, rng = make_table(n_rows=N)
    town = rng.integers(5, size=N)
    margins = np.c_[2 * X.a * (town % 2 * 2 - 1), X.c, 0 * X.c]
    y = np.array(["x", "y", "z"])[(margins + rng.gumbel(size=(N, 3))).argmax(axis=1)]
    X = X.assign(town=pd.Categorical(np.array(list("pqrst"))[town]), d=X.d.mask(X.b > 1))
    model = booster("Classifier", n_estimators=15)
    assert named(interaction_importance(model, X, y, cv=3, random_state=0)) == {("a", "town")}
    assert not hasattr(model, "classes_")


def test_repeated_rows_are_not_more_evidence():
    X, rng = make_table()
    y = X.a + rng.normal(size=len(X))
    model, rows = booster().fit(X[:N], y[:N]), np.arange(N, N + 200).repeat(12)
    assert not named(interaction_importance(model, X.iloc[rows], y[rows], groups=rows))
    assert not named(interaction_importance(model, X.iloc[rows], y[rows]))


def test_weights_choose_the_rows_that_count():
    X, rng = make_table()
    y = X.a * X.b * (X.c > 0) + 0.5 * rng.normal(size=len(X))
    model = booster().fit(X[:N], y[:N])
    found = [
        named(interaction_importance(model, X[N:], y[N:], sample_weight=1.0 * side[N:]))
        for side in (X.c > 0, X.c < 0)
    ]
    assert ("a", "b") in found[0] and ("a", "b") not in found[1]


@pytest.mark.parametrize("case", ["uneven weights", "overlapping folds", "survival", "quantile"])
def test_power_holds_with_weights_repeats_and_other_losses(case):
    X, rng = make_table(n_rows=800)
    signal, model, settings = X.a * X.b + X.c, booster(), {"cv": 2}
    y = signal + 0.7 * rng.normal(size=len(X))
    if case == "uneven weights":
        settings["sample_weight"] = rng.exponential(size=len(X))
    elif case == "overlapping folds":
        settings["cv"] = ShuffleSplit(3, test_size=0.5, random_state=0)
    elif case == "survival":
        model = xgboost.XGBRegressor(
            objective="survival:cox", n_estimators=30, max_depth=3, n_jobs=1
        )
        y = rng.exponential(np.exp(-signal))
    else:
        model = booster(objective="quantile", alpha=0.8)
    best = interaction_importance(model, X, y, random_state=0, **settings).summary().iloc[0]
    assert (best["first"], best["second"]) == ("a", "b") and best["pvalue"] < 1e-10


def test_features_pick_columns_and_form_groups(planted):
    model, X, y, _ = planted
    stand_ins = interaction_importance(model, X, y, ["a2", "b", "c"], random_state=0)
    assert len(stand_ins.summary()) == 3 and not named(stand_ins)
    grouped = interaction_importance(model, X, y, "correlated", random_state=0)
    assert len(grouped.summary()) == 6 and named(grouped) == {("a + a2", "b + b2")}
    inside = interaction_importance(model, X, y, {"ab": ["a", "b"], "a2": "a2", "b2": "b2"})
    assert not named(inside)


def test_every_form_of_the_input_gives_one_result(planted):
    model, X, y, result = planted
    frozen = [(FrozenEstimator(each), X) for each in (model, model.booster_)]
    for other, rows in [*frozen, (model, pl.from_pandas(X))]:
        found = interaction_importance(other, rows, y, n_jobs=2, random_state=0)
        assert_frame_equal(found.summary(), result.summary())
    assert named(interaction_importance(model, X.iloc[:, ::-1], y, random_state=0)) == {("b", "a")}


@pytest.mark.parametrize("n_columns", [6, 33])
def test_a_model_that_is_a_black_box(n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N + 150, n_columns))
    y = 2 * X[:, 0] * X[:, 1] + X[:, 2] + 0.5 * rng.normal(size=len(X))
    model = make_pipeline(PolynomialFeatures(), Ridge()) if n_columns == 6 else Product()
    result = judged(model, X, y)
    assert named(result) == {("x0", "x1")}
    assert (
        result.summary()["importance"].notna().sum()
        == min(n_columns, 30) * min(n_columns - 1, 29) // 2
    )


class Product(Ridge):
    def predict(self, X):
        return super().predict(X) + 2 * X[:, 0] * X[:, 1]


def test_a_linear_model_has_no_interactions(planted):
    table = interaction_importance(Ridge(), *planted[1:3]).summary()
    assert (table["importance"] == 0).all() and (table["pvalue"] == 1).all()


def test_a_wide_table_is_not_held_as_rows_by_columns_by_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * N, 400)) * (rng.random((2 * N, 400)) < np.r_[1, 1, np.full(398, 0.05)])
    y = X[:, 0] * X[:, 1] + rng.normal(size=2 * N)
    tracemalloc.start()
    result = judged(booster(n_estimators=10), sparse.csr_matrix(X), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert named(result) == {("x0", "x1")} and len(result.summary()) == 400 * 399 // 2
    assert peak < N * 400**2 * 8 / 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ["a"]}, "two or more"),
        ({"features": [["a", "b"], ["b", "c"]]}, "overlap"),
        ({"features": ["a", "z"]}, "no column 'z'"),
        ({"fdr": 1}, "fdr"),
        ({"max_rows": 1}, "max_rows"),
    ],
)
def test_bad_arguments(planted, settings, message):
    with pytest.raises(ValueError, match=message):
        interaction_importance(*planted[:3], **settings)


def test_a_few_rows_show_nothing(planted):
    model, X, y, _ = planted
    for n_rows in (2, 5, 12):
        table = interaction_importance(model, X[:n_rows], y[:n_rows]).summary()
        assert table["pvalue"].min() > 0.05


def test_the_plot_keeps_the_pairs_with_evidence(planted):
    table = planted[-1].summary().replace({"a": "$a$"})
    table.loc[14, ["first", "second", "verdict"]] = "weak", "real", "informative"
    ax = plots.interactions(table, max_pairs=3, ax=Figure().subplots())
    labels = [label.get_text().split(" \N{MULTIPLICATION SIGN} ") for label in ax.get_yticklabels()]
    assert labels == table.loc[[0, 1, 14], ["first", "second"]].to_numpy().tolist()
    assert not any(label.get_parse_math() for label in ax.get_yticklabels())
    widths = {round(bar.get_center()[1]): bar.get_width() for bar in ax.patches}
    assert [widths[row] for row in range(3)] == table["importance"][[0, 1, 14]].tolist()
    assert "3 of 15 pairs" in ax.get_xlabel()
    with pytest.raises(TypeError, match="interaction_importance"):
        plots.interactions(planted[0])
    with pytest.raises(ValueError, match="max_pairs"):
        plots.interactions(planted[-1], max_pairs=0)


def test_a_scorer_gives_the_rise_in_error_when_the_pair_is_shuffled():
    X, rng = make_table()
    X, y = X[["a", "b", "c"]], 2 * X.a * X.b + X.c + rng.normal(size=len(X))
    model, mse = make_pipeline(PolynomialFeatures(), Ridge()), "neg_mean_squared_error"
    table = judged(model, X, y, scoring=mse, n_repeats=10).summary()
    # Shuffling a term adds twice its variance to the squared error.
    assert_allclose(table["difference"], [2 * (2 * X.a * X.b)[N:].var(), 0, 0], 0.1, 0.05)
    assert_frame_equal(table.drop(columns="difference"), judged(model, X, y).summary())
    once = judged(model, X, y, scoring=mse, n_repeats=1).summary()
    assert once["difference"][0] != table["difference"][0]
    with pytest.raises(ValueError, match="n_repeats"):
        judged(model, X, y, n_repeats=0)


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        (booster("Classifier"), 2, "roc_auc"),
        (booster("Classifier"), 3, "accuracy"),
        (xgboost.XGBClassifier(n_estimators=20, n_jobs=1), 3, "neg_log_loss"),
        (RandomForestClassifier(20, min_samples_leaf=5), 3, "neg_log_loss"),
        (RandomForestClassifier(20, min_samples_leaf=5), 2, "f1"),
        (make_pipeline(PolynomialFeatures(), LogisticRegression()), 2, "neg_brier_score"),
        (booster(objective="poisson"), 6, "neg_mean_poisson_deviance"),
    ],
)
def test_scorers_of_each_kind_of_output(model, n_classes, scoring):
    X, rng = make_table(n_rows=800)
    X, y = X[["a", "b", "c"]], 3 * X.a * X.b + X.c + rng.normal(size=len(X)) / 2
    y = pd.qcut(y, n_classes, labels=False)
    result = interaction_importance(model, X, y, scoring=scoring, cv=2, random_state=0)
    rises = result.summary().set_index(["first", "second"])["difference"]
    assert rises["a", "b"] > max(0.1, 3 * rises.drop(("a", "b")).abs().max())


def test_a_scorer_that_cannot_see_the_shuffle_is_refused():
    X, _ = make_table(n_rows=120)
    X, y = X[["a", "b"]], X.a * X.b > 0
    model = CalibratedClassifierCV(SVC(), cv=2).fit(X[:60], y[:60])
    for scoring, error, words in [
        (lambda model, X, y: model.score(X, y), AttributeError, "only predictions"),
        (lambda model, X, y: model.predict(X * 2).mean(), ValueError, "rows that it is given"),
    ]:
        with pytest.raises(error, match=words):
            interaction_importance(model, X[60:], y[60:], scoring=scoring, random_state=0)
    model = make_pipeline(PolynomialFeatures(), LogisticRegression())
    model = FixedThresholdClassifier(model, threshold=0.9)
    with pytest.raises(ValueError, match="needs predict, which does not follow"):
        interaction_importance(model, X, y, scoring="accuracy", cv=2, random_state=0)
