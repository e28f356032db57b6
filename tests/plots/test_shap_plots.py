"""shap's own plots take our Explanation, per class and with categorical columns."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from lightgbm import LGBMClassifier

from sklshap import Explainer


@pytest.fixture(scope="module")
def explanation():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=300),
            "colour": pd.Categorical(rng.choice(["red", "blue"], 300)),
            "grade": pd.Categorical(rng.choice([10, 20, 50], 300)),
            "town": pd.Categorical(rng.choice(np.array(["Oslo", None, None, None]), 300)),
        }
    )
    X.loc[0, "colour"] = "red"
    y = np.where(X["colour"] == "red", "cherry", np.where(X["size"] > 0, "plum", "berry"))
    model = LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(X, y)
    return Explainer(model, X[:50])(X[:60])


def names_from_the_top():
    labels = plt.gcf().axes[0].get_yticklabels()[:4]  # shap draws them twice, in two colours.
    labels.sort(key=lambda label: -label.get_position()[1])
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("output", [1, "cherry"])
def test_waterfall_prints_the_label(explanation, output):
    shap.plots.waterfall(explanation[0, :, output], show=False)
    assert names_from_the_top()[0] == "red = colour"


@pytest.mark.parametrize("plot", [shap.plots.beeswarm, shap.plots.bar])
def test_summary_plots_rank_the_features_of_one_class(explanation, plot):
    plot(explanation[:, :, "cherry"], show=False)
    assert names_from_the_top()[0] == "colour"
    plt.close("all")
    plot(explanation[:, :, "plum"], show=False)
    assert set(names_from_the_top()[:2]) == {"colour", "size"}


@pytest.mark.parametrize(
    ("column", "labels"),
    [("colour", {"red", "blue"}), ("grade", {"10", "20", "50"}), ("town", {"Oslo", "(missing)"})],
)
def test_scatter_labels_the_categories(explanation, column, labels):
    shap.plots.scatter(
        explanation[:, column, "plum"], color=explanation[:, "size", "plum"], show=False
    )
    assert {label.get_text() for label in plt.gcf().axes[0].get_xticklabels()} == labels
