"""Draw a report's results. Nothing is computed here."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from sklshap import plots
from sklshap._drawing import style
from sklshap._drawing.text import literal, shorten
from sklshap._estimators.results import thresholds_of
from sklshap._report.checks.background import MAX_DISTANCE
from sklshap._report.checks.leakage import WHERE_FILLED
from sklshap._report.checks.partners import CLOSE
from sklshap._report.checks.result import Check
from sklshap._report.effects import MISSING, Effect, cell_text
from sklshap._report.ranking import shares
from sklshap._report.wording import score_text
from sklshap._tables import as_numbers

if TYPE_CHECKING:
    from sklshap._report.report import ImportanceReport

MAX_FEATURES, MAX_PAIRS, MAX_COLUMNS, MAX_LABELS = 15, 8, 6, 12


def height(report: "ImportanceReport", name: str) -> float:
    """Return the inches that a picture needs."""
    if name in ("importances", "noise"):
        return style.height_for(style.shown_rows(report._consensus["kind"], MAX_FEATURES).sum())
    if name == "interactions":
        return style.height_for(len(report._interactions.pairs.head(MAX_PAIRS)))
    if name == "partners":
        return style.height_for(2 * len(report.checks[name].table.head(MAX_PAIRS))) - 0.4
    heights = {
        "evidence": 4.6,
        "effect": 2.7,
        "performance": 1.8,
        "leakage": 2.9,
        "additivity": 2.8,
    }
    return heights.get(name, 3.6)


def draw(
    report: "ImportanceReport", name: str, ax: Axes | None, feature: str | None = None
) -> Axes:
    """Draw the picture of that name."""
    names = ["importances", "evidence", *["effect"] * bool(report._effects)]
    names += ["interactions"] * bool(len(report._interactions.pairs))
    names += [name for name, check in report.checks.items() if check.status != "not run"]
    if name not in names:
        raise ValueError(f"name must be one of {names}, got {name!r}.")
    if feature is not None and (name != "effect" or feature not in report._effects):
        raise ValueError(f'feature is for "effect", and one of {list(report._effects)[:20]}.')
    ax = style.axes_for(ax, height(report, name))
    table = report._consensus
    if name == "importances":
        plots.importances(table, max_features=MAX_FEATURES, ax=ax)
    elif name == "evidence":
        plots.evidence(
            table, max_features=MAX_FEATURES, ax=ax, fdr=thresholds_of(report.estimator_)[0]
        )
    elif name == "noise":
        plots.ranks(table, max_features=MAX_FEATURES, ax=ax)
    elif name == "interactions":
        plots.interactions(report._interactions.pairs, max_pairs=MAX_PAIRS, ax=ax)
    elif name == "effect":
        feature = next(iter(report._effects)) if feature is None else feature
        _effect(ax, feature, report._effects[feature])
    else:
        _PICTURES[name](ax, report.checks[name], report._leading)
    return ax


def _effect(ax: Axes, feature: str, effect: Effect) -> None:
    curve, (title,) = effect.curve, shorten([feature], 40)
    label = "SHAP value" + (f", {shorten([effect.output], 18)[0]}" if effect.output else "")
    ax.set_title(title, loc="left", fontsize="medium", **literal([title]))
    band: dict[str, Any] = {"color": style.SKY, "alpha": 0.45}
    if effect.has_labels:
        is_end = np.isin(np.arange(len(curve)), np.argsort(curve["effect"].to_numpy())[[0, -1]])
        shown = curve.iloc[np.lexsort((-curve["rows"], ~is_end))[:MAX_LABELS]]
        shown = shown.sort_values("effect", ascending=False)
        ax.hlines(range(len(shown)), shown["low"], shown["high"], lw=5, **band)
        ax.plot(shown["effect"], range(len(shown)), "o", color=style.BLUE, markersize=5)
        ax.axvline(0, color=style.INK, lw=0.6)
        style.name_rows(ax, list(map(cell_text, shown.index)))
        label += f" ({len(shown)} of {len(curve)} common labels)" if len(shown) < len(curve) else ""
        ax.set_xlabel(label, **literal([label]))
        ax.locator_params(axis="x", nbins=5)
        return
    curve = curve.drop(MISSING, errors="ignore")
    cells = curve.index.infer_objects()
    along = as_numbers(cells.to_series())
    ax.fill_between(along, curve["low"], curve["high"], lw=0, **band)
    ax.plot(along, curve["effect"], "o-", color=style.BLUE, markersize=3.5)
    ax.axhline(0, color=style.INK, lw=0.6)
    if cells.dtype.kind in "mM":
        ax.set_xticks(along[[0, -1]], list(map(cell_text, cells[[0, -1]])))
    else:
        ax.locator_params(axis="x", nbins=5)
    ax.set_ylabel(label, **literal([label]))


def _leakage(ax: Axes, check: Check, leading: list[str]) -> None:
    table = check.table.sort_values("suspect", ascending=False, kind="stable").head(MAX_COLUMNS)
    legend = _flagged_bars(ax, table["alone"], table["suspect"], "may be a leak", "not suspect")
    partial = table["where filled"].where(table["where filled"] >= WHERE_FILLED)
    if partial.notna().any():
        (legend["where filled in"],) = ax.plot(
            partial, range(len(table)), "D", color=style.INK, markersize=5, clip_on=False
        )
    style.name_rows(ax, list(table.index))
    style.percent_ticks(ax.xaxis)
    ax.set(xlim=(0, 1), xlabel="share of the target explained alone")
    style.add_legend(ax, legend)


def _flagged_bars(ax: Axes, widths: pd.Series, flags: pd.Series, *names: str) -> dict[str, Any]:
    """Draw the flagged bars and the others, which ``names`` name in that order."""
    rows, legend = np.arange(len(widths)), dict[str, Any]()
    for flag, name, color in zip((True, False), names, (style.ORANGE, style.GREY), strict=True):
        if (own := (flags == flag).to_numpy()).any():
            look: dict[str, Any] = {"hatch": "///" * flag, "edgecolor": "white", "linewidth": 0}
            legend[name] = ax.barh(rows[own], widths[own], 0.6, color=color, **look)
    return legend


def _performance(ax: Axes, check: Check, leading: list[str]) -> None:
    scores = check.table.iloc[:, 0]
    floor = scores["trivial baseline"]
    colors = [style.BLUE] + [style.GREY] * (len(scores) - 1)
    ax.barh(range(len(scores)), scores - floor, left=floor, height=0.6, color=colors)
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
    ax.set_ylim(0, 1.08 * table.max(axis=None) or 1)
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
    rows, shared = np.arange(len(table)), table["share credit"]
    legend = _flagged_bars(ax, table["association"], shared, "share credit", "distinct")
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
    "leakage": _leakage,
    "training_size": _training_size,
    "partners": _partners,
    "background": _background,
    "additivity": _additivity,
}
