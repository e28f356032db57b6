from itertools import combinations, pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.container import BarContainer
from matplotlib.text import Text
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer, plots, seed_stability
from sklshap._drawing.text import shorten
from sklshap.inspection import ImportanceComparison, compare_importances, permutation_importance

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
    spread = {"rank_mean": rank, "rank_min": rank, "rank_max": rank + 2}
    return table.assign(evidence=30 * table["importance"], **spread)


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_bars_show_importance_interval_verdict_and_noise_level(fitted):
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

    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    features = table.query("kind == 'feature'")
    np.testing.assert_allclose(ends, features[["importance_low", "importance_high"]])
    assert ax.lines[-1].get_xdata()[0] == fitted.probe_importances_.filter(like="noise").max()


def test_permutation_importance_is_drawn_with_its_intervals(data):
    result = permutation_importance(Ridge(), *data, random_state=0)
    ax, table = plots.importances(result), result.summary()
    assert row_names(ax) == table.index.tolist() and "mean squared error" in ax.get_xlabel()
    ends = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(ends, table[["difference_low", "difference_high"]])
    assert ax.get_xlim()[0] < table["difference_low"].min() < 0


def legend(ax):
    return {text.get_text() for text in ax.get_legend().get_texts()}


def test_without_probes_or_intervals_neither_is_claimed(fitted):
    table = fitted.summary().query("kind == 'feature'").assign(importance_low=np.nan)
    assert legend(plots.importances(table)) == {"informative", "no evidence"}
    assert legend(plots.evidence(table)) == {"informative", "no evidence", "evidence cut-off"}


@pytest.mark.parametrize("fdr", [0.01, 0.3])
def test_the_cut_off_is_that_of_the_verdicts(fdr):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 20))
    y = X @ np.linspace(0, 0.3, 20) + rng.normal(size=400)
    selector = ShapImportanceTransformer(Ridge(), fdr=fdr, random_state=0).fit(X, y)
    passes = selector.qvalues_ <= fdr
    for ax in (plots.evidence(selector), plots.evidence(selector.summary(), fdr=fdr)):
        level = ax.lines[-1].get_ydata()[0]
        assert level == pytest.approx(stats.norm.isf(fdr * passes.mean()))
        np.testing.assert_array_equal(selector.evidence_ >= level, passes)
    level = plots.evidence(selector.summary()).lines[-1].get_ydata()[0]  # The rate is not known.
    assert selector.evidence_[~passes].max() <= level <= selector.evidence_[passes].min()


def test_evidence_puts_each_name_at_its_point(fitted):
    ax, table = plots.evidence(fitted), fitted.summary()[["importance", "evidence"]]
    points = np.vstack([collection.get_offsets() for collection in ax.collections])
    assert set(map(tuple, points)) == set(map(tuple, table.drop("copy_0").to_numpy()))
    named = {text.get_text(): text.xy for text in ax.texts}
    assert all(named[name] == tuple(table.loc[name]) for name in NAMES[:3])


def spans(ax):
    return {
        row_names(ax)[int(segment[0, 1])]: segment[:, 0].tolist()
        for collection in ax.collections
        for segment in collection.get_segments()
    }


def test_ranks_show_intervals_for_features_and_ranges_for_probes(data, fitted):
    table = seed_stability(Ridge(), *data, n_seeds=3)
    drawn = spans(plots.ranks(table))
    for name, row in table.iterrows():
        ends = ["rank_low", "rank_high"] if row.kind == "feature" else ["rank_min", "rank_max"]
        assert drawn[name] == [round(row[end]) for end in ends]
    expected = fitted.summary().loc["plain", ["rank_low", "rank_high"]].tolist()
    assert spans(plots.ranks(fitted))["plain"] == expected


def test_a_far_probe_does_not_stretch_the_rank_axis():
    ax = plots.ranks(many_features(), max_features=10)
    assert ax.get_xlim()[1] < 20
    assert [text.get_text() for text in ax.texts] == ["→ 201\N{EN DASH}203"]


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
    assert min(box.x0 for box in boxes) >= 0 and ax.bbox.width > 0.45 * ax.figure.bbox.width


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
        plots.ranks(Ridge())
    with pytest.raises(TypeError, match="compare_importances"):
        plots.methods(fitted)
    with pytest.raises(ValueError, match="max_features"):
        plots.importances(fitted, max_features=0)
    assert not plt.get_fignums()
