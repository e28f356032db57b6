import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from sklshap import plots
from sklshap.inspection import accumulated_local_effects, partial_dependence

SLOPE = "$a_b_c$"
STEPS = {"$x_y_z$": 0.0, "_low": -4.0, "high": 6.0}


class Known(RegressorMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        steps = X["kind"].map(STEPS).fillna(1.0) + 9 * (X["town"] == "town 37")
        return (10 + 2 * X[SLOPE] + X["other"] + steps + X["wait"].dt.days).to_numpy(dtype=float)


@pytest.fixture(scope="module")
def known():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({SLOPE: rng.normal(size=200), "other": rng.normal(size=200)}).assign(
        kind=rng.choice(np.array([*STEPS, None]), 200),
        town=[f"town {i % 40:02}" for i in range(200)],
        wait=pd.to_timedelta(rng.integers(0, 9, 200), "D"),
        day=pd.date_range("2020", periods=200),
    )
    return Known().fit(X), X


@pytest.fixture(scope="module")
def iris():
    data = load_iris()
    return LogisticRegression(max_iter=300).fit(
        data.data, data.target_names[data.target]
    ), data.data


def both(model, X, feature):
    return partial_dependence(model, X, feature), accumulated_local_effects(model, X, feature)


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_pdp_ice_and_ale_share_one_scale(known):
    model, X = known
    ax = plots.effects(*both(model, X, SLOPE), n_curves=7)
    ax.figure.canvas.draw()
    level = model.predict(X.assign(**{SLOPE: 0})).mean()
    pdp, ale = ax.lines[:2]
    np.testing.assert_allclose(pdp.get_ydata(), level + 2 * pdp.get_xdata())
    np.testing.assert_allclose(ale.get_ydata(), level + 2 * ale.get_xdata(), atol=0.1)
    assert pdp.get_linestyle() != ale.get_linestyle()
    curves = ax.collections[0].get_segments()
    assert len(curves) == 7
    np.testing.assert_allclose([np.polyfit(*curve.T, 1)[0] for curve in curves], 2)
    assert ax.get_ylim()[1] >= np.max(curves, axis=(0, 1))[1]
    assert ax.get_xlabel() == SLOPE and legend(ax) == ["PDP", "ICE (single rows)", "ALE"]


def test_each_category_is_drawn_on_its_own_row(known):
    ax = plots.effects(*both(*known, "kind"))
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_yticklabels()]
    for line in ax.lines[:2]:
        drawn = pd.Series(line.get_xdata(), [names[row] for row in line.get_ydata()])
        assert (drawn - drawn["$x_y_z$"]).to_dict() == pytest.approx({**STEPS, "(missing)": 1})


def test_no_line_joins_labels(known):
    result = partial_dependence(*known, "kind")
    ax = plots.effects(result, n_curves=200)
    (dots,) = ax.collections
    assert not isinstance(dots, LineCollection) and ax.lines[0].get_linestyle() == "None"
    values, heights = dots.get_offsets().T
    np.testing.assert_allclose(values[heights.round() == 2], result.individual[0][:, 2])


def test_of_many_categories_the_unusual_are_kept(known):
    ax = plots.effects(partial_dependence(*known, "town"))
    assert "town 37" in [label.get_text() for label in ax.get_yticklabels()]
    assert "30 of 40 categories" in ax.get_xlabel()
    ax = plots.contour(partial_dependence(*known, ("town", "kind"), max_rows=10))
    ax.figure.canvas.draw()
    names = [label.get_text() for label in ax.get_xticklabels()]
    assert names[ax.collections[0].get_array()[0].argmax()] == "town 37"
    assert "30 of 40 categories" in ax.get_xlabel()


def test_times_have_readable_axes(known):
    ax = plots.effects(*both(*known, "wait"))
    assert ax.get_xlabel() == "wait (days)" and ax.lines[0].get_xdata().max() == 8
    ax = plots.effects(*both(*known, "day"))
    ax.figure.canvas.draw()
    assert "May" in [label.get_text() for label in ax.get_xticklabels()]


def test_classes_are_drawn_together_or_by_name(iris):
    result = partial_dependence(*iris, 2)
    assert legend(plots.effects(result)) == ["setosa: PDP", "versicolor: PDP", "virginica: PDP"]
    ax = plots.effects(result, output="virginica")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result.average[2])
    assert ax.get_ylabel() == "probability of class virginica"


def test_contour_puts_the_first_feature_across(known):
    result = partial_dependence(*known, (SLOPE, "other"), grid_resolution=6, max_rows=20)
    ax = plots.contour(result)
    ax.figure.canvas.draw()
    assert (ax.get_xlabel(), ax.get_ylabel()) == (SLOPE, "other")
    (bands,) = ax.collections
    offset = result.average[0, 0, 0] - 2 * result.grid_values[0][0] - result.grid_values[1][0]
    for path, low, high in zip(bands.get_paths(), bands.levels[:-1], bands.levels[1:], strict=True):
        heights = offset + path.vertices @ [2, 1]
        assert ((low - 1e-9 <= heights) & (heights <= high + 1e-9)).all()


def test_results_that_do_not_fit_are_refused(iris):
    one, pair = partial_dependence(*iris, 2), partial_dependence(*iris, (2, 3), grid_resolution=3)
    with pytest.raises(ValueError, match=r"plots\.contour"):
        plots.effects(pair)
    with pytest.raises(ValueError, match=r"plots\.effects"):
        plots.contour(one)
    with pytest.raises(ValueError, match=r"one of \['setosa'"):
        plots.contour(pair)
    with pytest.raises(ValueError, match="differ in features"):
        plots.effects(one, accumulated_local_effects(*iris, 3))
    with pytest.raises(TypeError, match="partial_dependence"):
        plots.effects(iris[0])
