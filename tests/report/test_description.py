"""The effects, the units and the settings that a report gives."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklshap import ImportanceReport, NoiseProbedEstimator

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(-2, 2, size=(600, 3)), columns=list("abc"))
y = (X["a"] - 2 * X["b"] + rng.normal(size=600)).rename("price")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


class Known(RegressorMixin, BaseEstimator):
    def __init__(self, formula):
        self.formula = formula

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return np.asarray(self.formula(X), dtype=float)


def report_on(formula, table=X):
    model = Known(formula).fit(table)
    target = model.predict(table) + 0.3 * np.random.default_rng(1).normal(size=len(table))
    probed = NoiseProbedEstimator(FrozenEstimator(model), background_size=16)
    return ImportanceReport(probed, table, target)


@pytest.mark.parametrize(
    ("formula", "direction", "words"),
    [
        (lambda X: 2 * X["a"], "rises", "rises by 7."),
        (lambda X: -3.0 * (X["a"] > 1), "falls", "mostly between 0."),
        (lambda X: -(X["a"] ** 2), "rises, then falls", "it falls by 3."),
        (lambda X: X["a"].abs(), "falls, then rises", "the output falls by 1."),
        (lambda X: 1.5 * X["a"].between(0, 0.5) - X["a"], "falls unevenly", "not steadily"),
        (lambda X: np.sin(4 * X["a"]), "irregular", "up and down"),
        (lambda X: X["a"] * X["b"], "mixed", "both ways"),
    ],
)
def test_shapes(formula, direction, words):
    row = report_on(formula).features.loc["a"]
    assert row["direction"] == direction and words in row["effect"]


def test_the_curve_is_the_models_own():
    report = report_on(lambda X: 2 * X["a"] + X["b"])
    cells, effects = report.plot("effect", feature="a").lines[0].get_data()
    np.testing.assert_allclose(effects, 2 * (cells - report.estimator_.background_["a"].mean()))
    assert pd.isna(report.features.loc["c", "effect"])
    with pytest.raises(ValueError, match=r"one of \['a', 'b'\]"):
        report.plot("effect", feature="c")


def test_labels_gaps_and_dates():
    table = pd.DataFrame(
        {
            "town": np.r_[
                ["someone's own"], np.array(["$x$", "north", "south"])[rng.integers(3, size=599)]
            ],
            "age": X["a"].where(X["c"] < 1),
            "day": pd.Timestamp("2020-06-01") + pd.to_timedelta((30 * X["b"]).round(), "D"),
        }
    )
    steps = {"someone's own": 9, "$x$": 2, "north": 0, "south": -2}
    report = report_on(
        lambda X: X["town"].map(steps) + X["age"].fillna(-5) + X["day"].dt.day_of_year / 30, table
    )
    effects = report.features["effect"]
    assert effects["town"] == "The output is highest for $x$, and 4.00 lower for south."
    assert re.search(r"rises by 3.* missing, it is 3\.\d+ below average", effects["age"])
    assert "Between 2020-04-" in effects["day"] and "straight line" in effects["day"]
    assert "someone" not in report.to_html()


def test_of_several_classes_the_one_that_moves_most_is_named():
    labels = np.where(X["a"] > 1, "high", np.where(X["b"] > 0, "left", "right"))
    report = ImportanceReport(FrozenEstimator(LogisticRegression().fit(X, labels)), X, labels)
    assert report.features.loc["a", "effect"].startswith("For class high: between")
    assert report.features.loc["a", "direction"] == "rises"
    assert report.units == "log-odds score of each class"


@pytest.mark.parametrize(
    ("model", "target", "units"),
    [
        (Ridge(), y, "units of price"),
        (Ridge(), y.to_numpy(), "units of the target"),
        (Ridge(), y.rename("a"), "units of the target"),
        (
            HistGradientBoostingRegressor(loss="poisson", max_iter=10),
            np.exp(y / 2),
            "the logarithm of the prediction of price",
        ),
        (LogisticRegression(), y > 0, "log-odds of price = True"),
        (
            DecisionTreeClassifier(max_depth=3),
            np.where(y > 0, "up", "down"),
            "probability of class up",
        ),
        (RidgeClassifier(), np.where(y > 0, "up", "down"), "the raw score of class up"),
    ],
)
def test_units_and_the_direction_in_them(model, target, units):
    report = ImportanceReport(FrozenEstimator(model.fit(X, target)), X, target)
    assert report.units == units and units in " ".join(str(report).split())
    assert report.features["direction"][["a", "b"]].tolist() == ["rises", "falls"]


def test_settings_say_how_to_make_the_report_again():
    booster = LGBMRegressor(n_estimators=7, random_state=5, n_jobs=1, verbose=-1)
    model = make_pipeline(FunctionTransformer(lambda X: X), StandardScaler(with_std=False), booster)
    probed = NoiseProbedEstimator(model.set_output(transform="pandas"), cv=2)
    report = ImportanceReport(probed, X, y, n_seeds=2, random_state=12, groups=np.arange(600) // 2)
    settings = report.settings
    assert (
        settings["model"] == "LGBMRegressor(n_estimators=7, n_jobs=1, random_state=5, verbose=-1)"
    )
    assert "StandardScaler(with_std=False)" in settings["preprocessing"]
    assert "0x" not in settings["preprocessing"]
    assert settings["data"] == "600 rows, 3 columns; with groups"
    assert settings["seed"] == "random_state=12"
    assert f"scikit-learn {sklearn.__version__}" in settings["versions"]
    features = report.features
    assert (
        features["importance"]
        .between(features["importance_low"], features["importance_high"])
        .all()
    )
    assert features["rank"].between(features["rank_low"], features["rank_high"]).all()


@pytest.mark.parametrize("freeze", [True, False])
def test_only_the_real_interaction_is_shown(freeze):
    target = y + 2 * X["a"] * X["c"]
    model = LGBMRegressor(n_estimators=40, num_leaves=8, learning_rate=0.2, n_jobs=1, verbose=-1)
    if freeze:
        model = FrozenEstimator(model.fit(X[:300], target[:300]))
    rows = slice(300 * freeze, None)
    report = ImportanceReport(NoiseProbedEstimator(model, cv=2), X[rows], target[rows], n_seeds=2)
    assert report.interactions[["first", "second"]].to_numpy().tolist() == [["a", "c"]]
    assert any(
        line.startswith("Act together: a \N{MULTIPLICATION SIGN} c.") for line in report.conclusions
    )
    assert len(report.plot("interactions").patches) == 3
    assert (
        freeze
        or "Of the 3 pairs among the 3 most important features, 1 is shown" in report.to_html()
    )
