"""Importances as bars, and side by side for cohorts or periods."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from sklshap._drawing import style
from sklshap._drawing.text import literal, shorten
from sklshap._explain.importances import importance_table, sums

_INTERVAL, _MAX_TICKS = "95% interval", 12


def importances(fitted: Any, *, max_features: int | None = 20, ax: Axes | None = None) -> Axes:
    """Draw importances with their 95% intervals, and any verdicts, probes and noise level.

    Up to six cohorts are drawn side by side. More are drawn along an axis, as suits periods,
    with a line for each of the top six features.

    Parameters
    ----------
    fitted : estimator, DataFrame, shap.Explanation or ErrorIncrease
        A fitted `NoiseProbedEstimator` or `ShapImportanceTransformer`, or its ``summary()``; the
        result of `sklshap.inspection.permutation_importance` or of an ablation; that of
        `Explainer.importances`; or SHAP values of several rows. For the last two, the intervals
        take the rows to be independent, and the model and the background to be fixed.
    max_features : int or None, default=20
        How many of the most important features to draw; None for all. Probes are always drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure, as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    if hasattr(fitted, "difference"):
        table = fitted.summary().rename(
            columns=lambda name: name.replace("difference", "importance")
        )
        label = f"{fitted.method} importance: rise in {fitted.metric}"
        return _bars(table.assign(kind="feature", look="feature"), label, max_features, ax)
    if hasattr(fitted, "base_values"):
        fitted = _of_explanation(fitted)
    if not {"standard_error", "n_rows"} <= set(getattr(fitted, "columns", ())):
        return _bars(style.summary_of(fitted), "mean |SHAP| on held-out rows", max_features, ax)
    margin = stats.t.ppf(0.975, fitted["n_rows"] - 1) * fitted["standard_error"]
    low, high = (fitted["importance"] - margin).clip(lower=0), fitted["importance"] + margin
    table = fitted.assign(kind="feature", look="feature", importance_low=low, importance_high=high)
    if table.index.nlevels > 1:
        return _cohorts(table, max_features, ax)
    table = table.sort_values("importance", ascending=False, kind="stable")
    return _bars(table, "mean |SHAP|", max_features, ax)


def _of_explanation(explanation: Any) -> pd.DataFrame:
    values, base = np.asarray(explanation.values), np.asarray(explanation.base_values)
    # Base values have the axes of the values but for the features', unless they are shared.
    is_of_rows = values.ndim in (2, 3) and base.shape in ((), values.shape[:1] + values.shape[2:])
    if not (is_of_rows and np.ndim(explanation.data) in (0, 2) and len(values)):
        raise ValueError(
            "Expected SHAP values of shape (rows, features) or (rows, features, outputs), with "
            f"base values to match; got {values.shape} and {base.shape}."
        )
    names = explanation.feature_names
    names = [f"x{j}" for j in range(values.shape[1])] if names is None else list(names)
    return importance_table(sums(np.atleast_3d(values)), names, by_cohort=False)


def _bars(whole: pd.DataFrame, label: str, max_features: int | None, ax: Axes | None) -> Axes:
    shown = style.shown_rows(whole["kind"], max_features)
    table = whole[shown]
    ax = style.named_rows(ax, table["kind"])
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
    legend.pop("feature", None)
    low, high = table.reindex(columns=["importance_low", "importance_high"]).to_numpy().T
    if (known := ~np.isnan(low)).any():
        legend[_INTERVAL] = ax.hlines(rows[known], low[known], high[known], color=style.INK, lw=1)
    noise = table["importance"][table["kind"] == "noise"]
    if len(noise):
        legend["noise level"] = ax.axvline(noise.max(), color=style.VERMILION, ls="--", lw=1.2)
    _finish(ax, style.with_count(label, whole["kind"], shown), legend)
    return ax


def _cohorts(table: pd.DataFrame, max_features: int | None, ax: Axes | None) -> Axes:
    places, cohorts = pd.factorize(table.index.get_level_values(0), use_na_sentinel=False)
    labels = shorten(["(missing)" if pd.isna(each) is True else each for each in cohorts], 20)
    table = table.assign(place=places, name=table.index.get_level_values(1))
    # A feature that leads in one small cohort is what a comparison is for.
    peaks = table["importance"].groupby(level=1, sort=False).max()
    kinds = pd.Series("feature", peaks.sort_values(ascending=False, kind="stable").index)
    shown = style.shown_rows(kinds, max_features)
    # The interval of a cohort of a few rows would squeeze all the others.
    highest = table[["importance", "importance_high"]].max(axis=None)
    reach = 1.05 * min(highest, 1.5 * peaks.max()) or 1
    if len(cohorts) > len(style.SERIES):
        shown[len(style.SERIES) :] = False
        ax = _along_cohorts(style.axes_for(ax), table, kinds.index[shown], labels)
        ax.set_ylim(0, reach)
        ax.set_ylabel(style.with_count(f"mean |SHAP|, with its {_INTERVAL}", kinds, shown))
        return ax
    names, legend = kinds.index[shown], {}
    ax = style.named_rows(ax, kinds[shown], spacing=max(1, 0.45 * len(cohorts)))
    style.stripe_rows(ax, len(names))
    for i, (label, (color, marker)) in enumerate(zip(labels, style.SERIES, strict=False)):
        own = table[(places == i) & table["name"].isin(names)]
        heights = names.get_indexer(own["name"]) + 0.8 * ((i + 0.5) / len(labels) - 0.5)
        ax.hlines(heights, own["importance_low"], own["importance_high"], color=color, lw=1.2)
        key = f"{label} (n = {table['n_rows'][places == i].max():,})"
        (legend[key],) = ax.plot(own["importance"], heights, marker, color=color, markersize=4.5)
    _finish(ax, style.with_count(f"mean |SHAP|, with its {_INTERVAL}", kinds, shown), legend, 2)
    ax.set_xlim(right=reach)
    return ax


def _along_cohorts(ax: Axes, table: pd.DataFrame, names: pd.Index, labels: list[str]) -> Axes:
    # Only numbers, times and ordered categories have anything between them for a line to show.
    cohorts, legend = table.index.levels[0], {}
    is_ordered = getattr(cohorts, "ordered", cohorts.inferred_type not in ("string", "mixed"))
    for i, (name, key) in enumerate(zip(names, shorten(names, 24), strict=True)):
        own, (color, marker) = table[table["name"] == name], style.SERIES[i]
        along = own["place"] + (0 if is_ordered else 0.6 * ((i + 0.5) / len(names) - 0.5))
        ax.vlines(along, own["importance_low"], own["importance_high"], color=color, lw=1)
        (legend[key],) = ax.plot(
            along, own["importance"], marker + "-" * is_ordered, color=color, markersize=4, lw=1.2
        )
    ticks = range(0, len(labels), -(-len(labels) // (_MAX_TICKS if is_ordered else 3 * _MAX_TICKS)))
    texts = [labels[i].removesuffix(" 00:00:00") for i in ticks]
    is_crowded = sum(map(len, texts)) > 40
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, texts, **literal(texts), **(slant if is_crowded else {}))
    (title,) = shorten([table.index.names[0] or "cohort"], 44)
    ax.set_xlabel(title, **literal([title]))
    style.add_legend(ax, legend, extra_lines=0.45 * max(map(len, texts)) * is_crowded)
    return ax


def _finish(ax: Axes, label: str, legend: dict[str, Any], n_columns: int = 3) -> None:
    if ax.dataLim.x0 < 0:  # An error can fall.
        ax.axvline(0, color=style.INK, lw=0.8)
    else:
        ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel(label)
    if legend:
        style.add_legend(ax, legend, n_columns)
