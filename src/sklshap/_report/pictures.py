"""Draw a report's results. Nothing is computed here."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from sklshap import plots
from sklshap._drawing import style
from sklshap._drawing.text import literal, shorten
from sklshap._report.checks.background import MAX_DISTANCE
from sklshap._report.checks.partners import CLOSE
from sklshap._report.checks.result import Check
from sklshap._report.ranking import shares
from sklshap._report.wording import score_text

if TYPE_CHECKING:
    from sklshap._report.report import ImportanceReport

MAX_FEATURES, MAX_PAIRS = 15, 8


def height(report: "ImportanceReport", name: str) -> float:
    """Return the inches that a picture needs."""
    if name in ("importances", "noise"):
        return style.height_for(style.shown_rows(report._consensus["kind"], MAX_FEATURES).sum())
    if name == "partners":
        return style.height_for(2 * len(report.checks[name].table.head(MAX_PAIRS))) - 0.4
    return {"evidence": 4.6, "performance": 1.8, "additivity": 2.8}.get(name, 3.6)


def draw(report: "ImportanceReport", name: str, ax: Axes | None) -> Axes:
    """Draw the picture of that name."""
    names = ["importances", "evidence", *report.checks]
    if name not in names:
        raise ValueError(f"name must be one of {names}, got {name!r}.")
    ax = style.axes_for(ax, height(report, name))
    over_seeds = {
        "importances": plots.importances,
        "evidence": plots.evidence,
        "noise": plots.ranks,
    }
    if name in over_seeds:
        return over_seeds[name](report._consensus, max_features=MAX_FEATURES, ax=ax)
    _PICTURES[name](ax, report.checks[name], report._leading)
    return ax


def _performance(ax: Axes, check: Check, leading: list[str]) -> None:
    scores = check.table.iloc[:, 0]
    floor = scores["trivial baseline"]
    colors = [style.BLUE, style.GREY, style.GREY]
    ax.barh(range(3), scores - floor, left=floor, height=0.6, color=colors)
    for row, score in enumerate(scores):
        ax.annotate(
            score_text(score),
            (max(score, floor), row),
            (4, 0),
            textcoords="offset points",
            va="center",
        )
    style.name_rows(ax, list(scores.index))
    ax.axvline(floor, color=style.INK, lw=0.8)
    low = min(scores)
    span = (1 - low) or 1
    ax.set_xlim(low - 0.02 * span, max(1, max(scores) + 0.2 * span))
    ax.set_xticks([tick for tick in ax.get_xticks() if ax.get_xlim()[0] <= tick <= 1 + 1e-9])
    ax.set_xlabel(f"held-out {scores.name}")


def _training_size(ax: Axes, check: Check, leading: list[str]) -> None:
    assert check.importances is not None
    table = check.importances.apply(shares).loc[leading]
    rows = check.table["rows"]
    # The halves share a place: the line runs through their mean, and the gap shows the doubt.
    rows = rows.mask(rows.index.str.endswith("half"), rows.filter(like="half").max())
    legend = {}
    for label, (_, line), (color, marker) in zip(
        shorten(leading, 24), table.iterrows(), style.SERIES, strict=False
    ):
        ax.plot(line.groupby(rows).mean(), color=color)
        (legend[label],) = ax.plot(rows, line, marker, color=color, markersize=5)
    _log_axis(ax, rows.unique(), "training rows")
    ax.set_ylim(bottom=0)
    style.percent_ticks(ax.yaxis)
    ax.set_ylabel("share of all importance")
    style.add_legend(ax, legend, n_columns=3 if max(map(len, legend)) < 15 else 2)


def _partners(ax: Axes, check: Check, leading: list[str]) -> None:
    table = check.table.head(MAX_PAIRS)
    if table.empty:
        ax.text(0.5, 0.5, "no pairs", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return
    names = table.index.to_frame().stack().unique()
    short = dict(zip(names, shorten(names, 24), strict=True))
    labels = [f"{short[feature]}\n& {short[partner]}" for feature, partner in table.index]
    rows, legend = np.arange(len(table)), dict[str, Any]()
    for shared, name, color in (
        (True, "share credit", style.ORANGE),
        (False, "distinct", style.GREY),
    ):
        if (own := (table["share credit"] == shared).to_numpy()).any():
            look: dict[str, Any] = {"hatch": "///" * shared, "edgecolor": "white", "linewidth": 0}
            legend[name] = ax.barh(rows[own], table["association"][own], 0.6, color=color, **look)
    alike = table["SHAP correlation"]
    if (alike >= CLOSE).any():
        (legend["SHAP correlation"],) = ax.plot(
            alike.where(alike >= CLOSE), rows, "D", color=style.INK, markersize=5, clip_on=False
        )
    ax.set_yticks(rows, labels, **literal(labels))
    ax.tick_params(axis="y", length=0)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6), xlabel="association")
    style.add_legend(ax, legend)


def _background(ax: Axes, check: Check, leading: list[str]) -> None:
    distance = check.table["distance"]
    legend: dict[str, Any] = {}
    ax.plot(distance, "o-", color=style.BLUE, clip_on=False)
    (legend["used"],) = ax.plot(
        distance[check.table["used"]], "s", ms=13, mfc="none", color=style.INK, clip_on=False
    )
    legend["limit"] = ax.axhline(MAX_DISTANCE, color=style.VERMILION, ls="--", lw=1.2)
    _log_axis(ax, distance.index, "background rows")
    ax.set_ylim(0, 1.15 * max(MAX_DISTANCE, distance.max()))
    style.percent_ticks(ax.yaxis)
    ax.set_ylabel("distance from the largest")
    style.add_legend(ax, legend)


def _additivity(ax: Axes, check: Check, leading: list[str]) -> None:
    assert check.importances is not None
    table = check.importances.loc[leading]
    rows, legend = np.arange(len(table)), {}
    for offset, name, color, hatch in zip(
        (-0.19, 0.19), table, (style.BLUE, style.ORANGE), ("", "///"), strict=True
    ):
        legend[name] = ax.barh(
            rows + offset, table[name], 0.36, color=color, hatch=hatch, edgecolor="white", lw=0
        )
    style.name_rows(ax, leading)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlim(left=0)
    ax.set_xlabel("mean |SHAP|")
    style.add_legend(ax, legend)


def _log_axis(ax: Axes, sizes: "pd.Index | np.ndarray", label: str) -> None:
    ax.set_xscale("log")
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel(label)


_PICTURES = {
    "performance": _performance,
    "training_size": _training_size,
    "partners": _partners,
    "background": _background,
    "additivity": _additivity,
}
