"""Importances from an `Explainer`: of all rows, by cohort and by period."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge

from sklshap import Explainer, plots

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(240, 3)), columns=["_a", "$b_c_d$", "c"])
y = X @ [1, 3, 2]
EXPLAINER = Explainer(Ridge().fit(X, y), X)


def texts(labels):
    return [label.get_text() for label in labels]


def test_an_explanation_is_drawn_as_its_importances_are():
    sizes = np.abs(EXPLAINER(X).values)[:, [1, 2, 0]]
    intervals = stats.ttest_1samp(sizes, 0).confidence_interval()
    for source in (EXPLAINER(X), EXPLAINER.importances(X)):
        ax = plots.importances(source)
        assert texts(ax.get_yticklabels()) == ["$b_c_d$", "c", "_a"]
        np.testing.assert_allclose([bar.get_width() for bar in ax.patches], sizes.mean(axis=0))
        ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
        np.testing.assert_allclose(ends, np.transpose(intervals))


def test_classes_are_averaged_and_one_row_is_not_taken_for_a_table():
    explanation = Explainer(LogisticRegression().fit(X, np.digitize(y, [-2, 2])), X)(X)
    widths = [bar.get_width() for bar in plots.importances(explanation).patches]
    np.testing.assert_allclose(widths[::-1], np.sort(np.abs(explanation.values).mean(axis=(0, 2))))
    assert len(plots.importances(explanation[:, :, "1"]).patches) == 3
    for part in (explanation[0], explanation[:, 0], EXPLAINER(X)[0]):
        with pytest.raises(ValueError, match=r"shape \(rows, features\)"):
            plots.importances(part)


def test_cohorts_lie_side_by_side():
    table = EXPLAINER.importances(X, by=["$x_y_z$"] * 200 + [None] * 40)
    ax = plots.importances(table, max_features=2)
    ax.figure.canvas.draw()
    assert texts(ax.get_legend().get_texts()) == ["$x_y_z$ (n = 200)", "(missing) (n = 40)"]
    names = texts(ax.get_yticklabels())
    for line, part in zip(ax.lines, (table[:3], table[3:]), strict=True):
        rows = [names[round(height)] for height in line.get_ydata()]
        np.testing.assert_allclose(line.get_xdata(), part["importance"].droplevel(0)[rows])
    assert "top 2 of 3" in ax.get_xlabel()


def test_many_cohorts_are_joined_only_if_they_have_an_order():
    months = pd.period_range("2020", periods=8, freq="M").repeat(30)
    table = EXPLAINER.importances(X, by=months)
    ax = plots.importances(table)
    assert texts(ax.get_xticklabels())[:2] == ["2020-01", "2020-02"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), table["importance"].xs("$b_c_d$", level=1))
    assert ax.lines[0].get_linestyle() == "-"
    towns = EXPLAINER.importances(X, by=np.repeat(list("abcdefgh"), 30))
    assert plots.importances(towns).lines[0].get_linestyle() == "None"
