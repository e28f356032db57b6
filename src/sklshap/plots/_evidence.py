"""How much the model uses a column, against how much that helps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator, NullLocator, ScalarFormatter
from matplotlib.transforms import Bbox
from scipy import stats

from sklshap._drawing import style
from sklshap._drawing.text import literal, shorten
from sklshap._estimators.results import FDR
from sklshap._inference.verdicts import NO_EVIDENCE

_LINEAR_UP_TO = 5
_LABEL_PLACES = [
    {"position": (reach * right, reach * up), "ha": horizontal, "va": vertical}
    for reach in (10, 20)
    for up, vertical in ((0, "center"), (1, "bottom"), (-1, "top"))
    for right, horizontal in ((1, "left"), (-1, "right"))
]


def evidence(
    fitted: Any, *, max_features: int | None = 15, ax: Axes | None = None, fdr: float | None = None
) -> Axes:
    """Draw importance against held-out evidence, with one point for each feature and noise probe.

    A point far to the right and low down is a column that the model uses without gain. One
    high up and left of the noise level has a small or rare effect that is real. The level line is
    the cut-off that the verdicts use.

    Parameters
    ----------
    fitted : NoiseProbedEstimator, ShapImportanceTransformer or DataFrame
        A fitted estimator, or its ``summary()``.
    max_features : int or None, default=15
        How many features to name, those with the best rank on either axis first; None for all.
        Every point is drawn, but a name that would cover something is left out.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.
    fdr : float, optional
        For a table, the false discovery rate that its verdicts were given at, if not 0.1.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    table = style.summary_of(fitted).dropna(subset="evidence")
    best = table[["importance", "evidence"]].rank(ascending=False).min(axis=1)
    table = table.iloc[np.argsort(best.to_numpy(), kind="stable")]
    noise = table[table["kind"] == "noise"]
    named = style.shown_rows(table["kind"], max_features) & (table["kind"] == "feature")
    ax = style.axes_for(ax, 4.8)
    legend: dict[str, Any] = {}
    for name, look in style.LOOKS.items():
        own = table[table["look"] == name]
        if len(own):
            legend[name] = ax.scatter(
                own["importance"],
                own["evidence"],
                color=look.color,
                marker=look.marker,
                edgecolor="white",
                linewidth=0.4,
                s=48 if len(own) < 50 else 16,
                zorder=3 + 1 / len(own),  # The rarest on top.
            )
    if len(noise):
        level = noise["importance"].max()
        legend["noise level"] = ax.axvline(level, color=style.VERMILION, ls="--", lw=1)
    fdr = getattr(fitted, "fdr", FDR) if fdr is None else fdr
    cut_off = _cut_off(table[table["kind"] == "feature"], fdr)
    legend["evidence cut-off"] = ax.axhline(cut_off, color=style.INK, ls=":", lw=1.2)
    if table["evidence"].max() > _LINEAR_UP_TO * 3:  # Or the cut-off would lie on the floor.
        ax.set_yscale("symlog", linthresh=_LINEAR_UP_TO, linscale=0.7)
        ticks = np.r_[-2, 0, 2, np.outer(10 ** np.arange(6), [5, 10, 20]).ravel()]
        ax.yaxis.set(major_locator=FixedLocator(ticks), minor_locator=NullLocator())
        ax.yaxis.set_major_formatter(ScalarFormatter())
    ax.margins(0.08)
    ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel("importance: mean |SHAP| on held-out rows")
    ax.set_ylabel("evidence that it helps (z)")
    style.add_legend(ax, legend)
    _name_points(ax, table[["importance", "evidence"]], named.to_numpy())
    return ax


def _cut_off(features: pd.DataFrame, fdr: float) -> float:
    """Return the z-score of Benjamini and Hochberg's threshold, in which twins count once."""
    z, passes = features["evidence"], features["verdict"] != NO_EVIDENCE
    level = stats.norm.isf(fdr * max(z[passes].nunique(), 1) / max(len(z), 1))
    below, above = z[~passes].max(), z[passes].min()
    # A table may be a part of a summary, or of another rate. Means over seeds may overlap.
    return float(level if below > above else np.fmin(np.fmax(level, below), above))


def _name_points(ax: Axes, points: pd.DataFrame, named: np.ndarray) -> None:
    """Put each name in the first free place beside its point."""
    ax.figure.figure.draw_without_rendering()  # Sizes on the page are known only after layout.
    radius = 3 * ax.figure.dpi / 72
    taken: list[Bbox] = []
    markers = [Bbox([xy - radius, xy + radius]) for xy in ax.transData.transform(points.to_numpy())]
    labels = shorten(points.index[named], 24)
    for label, xy in zip(labels, points.to_numpy()[named], strict=True):
        text = ax.annotate(
            label,
            tuple(xy),
            (0, 0),
            textcoords="offset points",
            fontsize="small",
            in_layout=False,
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5},
            arrowprops={"arrowstyle": "-", "lw": 0.5, "color": "#555555", "shrinkA": 0},
            **literal([label]),
        )
        for place in _LABEL_PLACES:
            text.update(place)
            with_line, box = text.get_window_extent(), Text.get_window_extent(text)
            is_free = not box.count_overlaps(markers) and not with_line.count_overlaps(taken)
            if is_free and ax.bbox.count_contains(box.corners()) == 4:
                taken.append(box.padded(2 * radius, 0))
                break
        else:
            text.remove()
