from itertools import combinations, pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.text import Text
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from sklshap import NoiseProbedEstimator, plots, seed_stability
from sklshap._drawing.text import shorten
from sklshap.inspection import ImportanceComparison, compare_importances

# Invalid as matplotlib's math, and hidden by its legends.
NAMES = ["<script>", "$a_b_c$", "_private", "plain"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=NAMES)
    return X, X @ [3, 2, 1, 0] + rng.normal(size=300)


@pytest.fixture(scope="module")
def fitted(data):
    return NoiseProbedEstimator(Ridge(), random_state=0).fit(*data)


def many_features(count=200):
    names = [f"customer_balance_over_{i}_days_divided_by_the_regional_mean" for i in range(count)]
    table = pd.DataFrame(
        {
            "kind": ["feature"] * count + ["noise"],
            "importance": 1 / np.arange(1, count + 2),
            "verdict": ["informative"] * 9 + ["no evidence"] * (count - 8),
        },
        index=[*names, "noise_0"],
    )
    rank = np.arange(1, count + 2)
    spread = {"importance_std": 0.01, "rank_mean": rank, "rank_min": rank, "rank_max": rank + 2}
    return table.assign(evidence=30 * table["importance"], **spread)


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_bars_show_importance_spread_verdict_and_noise_level(fitted):
    ax, table = plots.importances(fitted), fitted.summary()
    assert row_names(ax) == table.index.tolist()
    groups = [group for group in ax.containers if isinstance(group, BarContainer)]
    bars = sorted((bar for group in groups for bar in group), key=lambda bar: bar.get_y())
    np.testing.assert_allclose([bar.get_width() for bar in bars], table["importance"])

    meanings = table["verdict"].where(table["kind"] == "feature", table["kind"])
    looks = [(bar.get_facecolor(), bar.get_hatch()) for bar in bars]
    assert len(set(looks)) == len(set(zip(looks, meanings, strict=True))) == meanings.nunique() == 4
    assert all(
        bar.get_hatch() for bar, kind in zip(bars, table["kind"], strict=True) if kind != "feature"
    )

    (errors,) = (group for group in ax.containers if isinstance(group, ErrorbarContainer))
    lengths = [np.ptp(segment[:, 0]) for segment in errors[2][0].get_segments()]
    np.testing.assert_allclose(lengths, 2 * table.query("kind == 'feature'")["importance_std"])
    assert ax.lines[-1].get_xdata()[0] == fitted.probe_importances_.filter(like="noise").max()


def test_without_probes_or_spread_neither_is_claimed(fitted):
    table = fitted.summary().query("kind == 'feature'").assign(importance_std=np.nan)
    for plot in (plots.importances, plots.evidence):
        entries = {text.get_text() for text in plot(table).get_legend().get_texts()}
        assert entries == {"informative", "no evidence"}


def test_evidence_puts_each_name_at_its_point(fitted):
    ax, table = plots.evidence(fitted), fitted.summary()[["importance", "evidence"]]
    points = np.vstack([collection.get_offsets() for collection in ax.collections])
    assert set(map(tuple, points)) == set(map(tuple, table.drop("copy_0").to_numpy()))
    named = {text.get_text(): text.xy for text in ax.texts}
    assert all(named[name] == tuple(table.loc[name]) for name in NAMES[:3])


def test_ranks_span_best_to_worst(data):
    table = seed_stability(Ridge(), *data, n_seeds=3)
    ax = plots.ranks(table)
    spans = {
        row_names(ax)[int(segment[0, 1])]: segment[:, 0].tolist()
        for collection in ax.collections
        for segment in collection.get_segments()
    }
    assert spans == {name: [row.rank_min, row.rank_max] for name, row in table.iterrows()}


def test_methods_show_each_share_with_a_marker_of_its_own(data):
    comparison = compare_importances(Ridge(), *data, cv=2, random_state=0)
    ax = plots.methods(comparison)
    assert row_names(ax) == comparison.shares.index.tolist()
    for line, method in zip(ax.lines[:4], comparison.shares, strict=True):
        np.testing.assert_allclose(line.get_xdata(), comparison.shares[method])
    assert len({line.get_marker() for line in ax.lines[:4]}) == 4


def test_methods_keep_a_feature_that_only_one_method_favours():
    values = pd.DataFrame({"shap": [4.0, 3, 2, 1], "builtin": [3.0, 2, 1, 9]}, index=list("abcd"))
    comparison = ImportanceComparison(values, pd.Series("feature", values.index), pd.DataFrame())
    assert row_names(plots.methods(comparison, max_features=2)) == ["a", "d"]


@pytest.mark.parametrize("plot", [plots.importances, plots.evidence])
def test_draws_names_literally_on_the_given_axes(plot, fitted):
    figure, (other, ax) = plt.subplots(1, 2)
    assert plot(fitted, ax=ax) is ax
    figure.canvas.draw()
    assert plt.get_fignums() == [figure.number] and not other.has_data()
    assert "$a_b_c$" in [text.get_text() for text in ax.findobj(Text)]


@pytest.mark.skipif(
    "Noto Sans CJK JP" not in font_manager.get_font_names(), reason="needs a Japanese font"
)
@pytest.mark.filterwarnings("error:Glyph")
def test_japanese_names_find_an_installed_font(fitted):
    ax = plots.importances(fitted.summary().rename({"<script>": "年齢と収入"}))
    ax.figure.canvas.draw()
    assert row_names(ax)[0] == "年齢と収入"


@pytest.mark.parametrize(
    ("plot", "max_features", "n_rows"),
    [(plots.importances, 20, 21), (plots.ranks, 20, 21), (plots.importances, None, 201)],
)
def test_200_long_names_stay_readable(plot, max_features, n_rows):
    ax = plot(many_features(), max_features=max_features)
    ax.figure.draw_without_rendering()
    assert len(set(row_names(ax))) == n_rows and row_names(ax)[-1] == "noise_0"
    assert ("top 20 of 200" in ax.get_xlabel()) == (max_features == 20)
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert all(upper.y0 >= lower.y1 for upper, lower in pairwise(boxes))
    assert min(box.x0 for box in boxes) >= 0 and ax.bbox.width > 0.5 * ax.figure.bbox.width


def test_names_of_points_do_not_cover_each_other():
    ax = plots.evidence(many_features())
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) >= 5
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_shortened_names_stay_distinct_and_on_one_line():
    assert shorten(["short", "a\nb\x00"]) == ["short", "a b "]
    first, second = shorten([f"{'a' * 40}_{word}_{'z' * 40}" for word in ("left", "right")])
    assert "left" in first and "right" in second and len(second) <= 30
    assert len(shorten(["収" * 40])[0]) <= 15
    assert shorten(["a\tb", "a\nb"]) == ["a b (1)", "a b (2)"]


def test_wrong_input_is_named(fitted):
    with pytest.raises(TypeError, match="got Ridge"):
        plots.importances(Ridge())
    with pytest.raises(NotFittedError):
        plots.evidence(NoiseProbedEstimator(Ridge()))
    with pytest.raises(TypeError, match="seed_stability"):
        plots.ranks(fitted)
    with pytest.raises(TypeError, match="compare_importances"):
        plots.methods(fitted)
    with pytest.raises(ValueError, match="max_features"):
        plots.importances(fitted, max_features=0)
    assert not plt.get_fignums()
