"""Ranks with their intervals, and rankings by several methods."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sklshap._drawing import style

if TYPE_CHECKING:
    from sklshap.inspection import ImportanceComparison


def ranks(stability: Any, *, max_features: int | None = 20, ax: Axes | None = None) -> Axes:
    """Draw each feature's rank with its 95% interval, and each probe's from best to worst.

    A probe that ranks far below the features drawn is put at the edge, with its rank beside it.

    Parameters
    ----------
    stability : NoiseProbedEstimator, ShapImportanceTransformer or DataFrame
        A fitted estimator, its ``summary()``, or the result of `sklshap.seed_stability` or
        `sklshap.summarize_fits`.
    max_features : int or None, default=20
        How many of the best-ranked features to draw; None for all. Probes are always drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure, as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    whole = _rank_spans(stability)
    shown = style.shown_rows(whole["kind"], max_features)
    table = whole[shown]
    ax = style.named_rows(ax, table["kind"])
    is_feature = table["kind"] == "feature"
    reach = table["high"][is_feature].max()
    edge = min(table["high"].max(), np.ceil(1.25 * reach) + 1)
    names = {"feature": "feature", **style.PROBES}
    rows, legend = np.arange(len(table)), dict[str, Any]()
    for kind, name in names.items():
        own, look = (table["kind"] == kind).to_numpy(), style.LOOKS[name]
        if own.any():
            part = table.loc[own, ["middle", "low", "high"]].clip(upper=edge)
            ax.hlines(rows[own], part["low"], part["high"], color=look.color, lw=2)
            (legend[name],) = ax.plot(part["middle"], rows[own], look.marker, color=look.color)
    for row in np.flatnonzero(table["high"] > edge).tolist():
        span = "\N{EN DASH}".join(
            dict.fromkeys(f"{table[end].iloc[row]:.0f}" for end in ("low", "high"))
        )
        ax.annotate(
            f"→ {span}", (edge, row), (7, 0), textcoords="offset points", va="center", size="small"
        )
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10], integer=True).tick_values(0, edge)
    ax.set_xticks(np.unique(np.clip(ticks[ticks <= edge], 1, None)))
    ax.set_xlim(0.6 - 0.03 * edge, 0.4 + 1.03 * edge)
    ax.grid(axis="y", color="#EEEEEE")
    label = "rank" + ", with its 95% interval" * bool(table["has_interval"].any())
    if (~table["has_interval"] & (table["low"] < table["high"])).any():
        label += "\nprobes: " if table["has_interval"].any() else ": "
        label += "best to worst over the fits"
    ax.set_xlabel(style.with_count(label, whole["kind"], shown))
    style.add_legend(ax, legend)
    return ax


def _rank_spans(fitted: Any) -> pd.DataFrame:
    """Return the ``middle``, ``low`` and ``high`` of each rank, the best first."""
    table = fitted.summary() if hasattr(fitted, "summary") else fitted
    columns = set(getattr(table, "columns", ()))
    if "kind" not in columns or columns.isdisjoint({"rank", "rank_mean"}):
        raise TypeError(
            "Expected a fitted NoiseProbedEstimator or ShapImportanceTransformer, its summary(), "
            "or the table that seed_stability or summarize_fits returns."
        )

    def first_of(*names: str) -> pd.Series:
        return table.reindex(columns=names).astype(float).bfill(axis=1).iloc[:, 0]

    return table.assign(
        middle=first_of("rank", "rank_mean"),
        low=first_of("rank_low", "rank_min", "rank").round(),
        high=first_of("rank_high", "rank_max", "rank").round(),
        has_interval=first_of("rank_low").notna(),
    ).sort_values("middle", kind="stable")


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
    ax = style.named_rows(ax, kinds[shown], spacing=1.4)
    rows, legend = np.arange(len(shares)), {}
    style.stripe_rows(ax, len(shares))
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
