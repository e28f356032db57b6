"""Plots with one row for each feature and probe."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sklshap._drawing import style

if TYPE_CHECKING:
    from sklshap.inspection import ImportanceComparison


def importances(fitted: Any, *, max_features: int | None = 20, ax: Axes | None = None) -> Axes:
    """Draw importances as bars, with verdicts, probes, the noise level and the spread.

    Parameters
    ----------
    fitted : NoiseProbedEstimator, ShapImportanceTransformer or DataFrame
        A fitted estimator, or its ``summary()``.
    max_features : int or None, default=20
        How many of the most important features to draw; None for all. Probes are always drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure, as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    whole = style.summary_of(fitted)
    shown = style.shown_rows(whole["kind"], max_features)
    table = whole[shown]
    ax = _named_rows(ax, table["kind"])
    rows, legend = np.arange(len(table)), dict[str, Any]()
    for name, look in style.LOOKS.items():
        own = (table["look"] == name).to_numpy()
        if own.any():
            legend[name] = ax.barh(
                rows[own],
                table["importance"][own],
                height=0.72,
                color=look.color,
                hatch=look.hatch,
                edgecolor="white",
                linewidth=0,
            )
    if (has_spread := table["importance_std"].notna()).any():
        legend[f"± SD over {'fits' if 'n_fits' in table else 'folds'}"] = ax.errorbar(
            table["importance"][has_spread],
            rows[has_spread],
            xerr=table["importance_std"][has_spread],
            fmt="none",
            ecolor=style.INK,
            elinewidth=1,
        )
    noise = table["importance"][table["kind"] == "noise"]
    if len(noise):
        legend["noise level"] = ax.axvline(noise.max(), color=style.VERMILION, ls="--", lw=1.2)
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(style.with_count("mean |SHAP| on held-out rows", whole["kind"], shown))
    style.add_legend(ax, legend)
    return ax


def ranks(
    stability: pd.DataFrame, *, max_features: int | None = 20, ax: Axes | None = None
) -> Axes:
    """Draw each feature's and probe's mean rank over seeds, from its best to its worst.

    Parameters
    ----------
    stability : DataFrame
        The result of `sklshap.seed_stability` or `sklshap.summarize_fits`.
    max_features : int or None, default=20
        How many of the best-ranked features to draw; None for all. Probes are always drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure, as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    if not {"kind", "rank_mean", "rank_min", "rank_max"} <= set(getattr(stability, "columns", ())):
        raise TypeError("Expected the table that seed_stability or summarize_fits returns.")
    whole = stability.sort_values("rank_mean", kind="stable")
    shown = style.shown_rows(whole["kind"], max_features)
    table = whole[shown]
    ax = _named_rows(ax, table["kind"])
    rows, legend = np.arange(len(table)), dict[str, Any]()
    for kind, name in {"feature": "feature", **style.PROBES}.items():
        own, look = (table["kind"] == kind).to_numpy(), style.LOOKS[name]
        if own.any():
            part = table[own]
            ax.hlines(rows[own], part["rank_min"], part["rank_max"], color=look.color, lw=2)
            (legend[name],) = ax.plot(part["rank_mean"], rows[own], look.marker, color=look.color)
    worst = table["rank_max"].max()
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True).tick_values(0, worst)
    ax.set_xticks(np.unique(np.clip(ticks, 1, None)))
    ax.set_xlim(0.6 - 0.03 * worst, 0.4 + 1.03 * worst)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_xlabel(style.with_count("rank: mean, and best to worst", whole["kind"], shown))
    style.add_legend(ax, legend)
    return ax


def methods(
    comparison: "ImportanceComparison", *, max_features: int | None = 15, ax: Axes | None = None
) -> Axes:
    """Draw several importance methods side by side, each as shares of its own total.

    Parameters
    ----------
    comparison : ImportanceComparison
        The result of `sklshap.inspection.compare_importances`.
    max_features : int or None, default=15
        How many features to draw; None for all. They are those that any method ranks best, so
        a feature that only one method favours is seen. Probes are always drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure, as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    if not hasattr(comparison, "shares"):
        raise TypeError("Expected the result of sklshap.inspection.compare_importances.")
    kinds = comparison.kinds
    order = np.argsort(comparison.ranks.astype(float).min(axis=1).to_numpy(), kind="stable")
    shown = np.empty(len(kinds), dtype=bool)
    shown[order] = style.shown_rows(kinds.iloc[order], max_features)
    shares = comparison.shares[shown].dropna(axis="columns", how="all")
    ax = _named_rows(ax, kinds[shown], spacing=1.4)
    rows, legend = np.arange(len(shares)), {}
    for row in rows[::2]:
        ax.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", lw=0, zorder=0)
    for i, (method, share) in enumerate(shares.items()):
        color, marker = style.SERIES[i]
        heights = rows + 0.8 * ((i + 0.5) / shares.shape[1] - 0.5)
        ax.hlines(heights, 0, share, color=color, lw=1)
        (legend[str(method)],) = ax.plot(share, heights, marker, color=color, markersize=4.5)
    ax.axvline(0, color=style.INK, lw=0.8)
    style.percent_ticks(ax.xaxis)
    ax.set_xlabel(style.with_count("share of the method's total", kinds, shown))
    style.add_legend(ax, legend, n_columns=4)
    return ax


def _named_rows(ax: Axes | None, kinds: pd.Series, spacing: float = 1) -> Axes:
    ax = style.axes_for(ax, style.height_for(round(spacing * len(kinds))))
    style.name_rows(ax, list(kinds.index), list(kinds != "feature"))
    return ax
