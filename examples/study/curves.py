"""Draw the study's curves: means over seeds, with bands of two standard errors."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .published import PUBLISHED

BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"


def draw(scores: dict[str, pd.DataFrame], folder: Path) -> None:
    for curve in (training_size, correlation, background_size):
        if curve.__name__ in scores:
            figure = Figure(figsize=(6.4, 3.6), layout="constrained")
            ax = figure.subplots()
            curve(ax, scores[curve.__name__])
            ax.set_ylim(bottom=0)
            ax.minorticks_off()
            ax.spines[["top", "right"]].set_visible(False)
            figure.legend(loc="outside upper center", ncols=2, frameon=False)
            figure.savefig(folder / f"study_{curve.__name__}.png", dpi=100)


def training_size(ax: Axes, scores: pd.DataFrame) -> None:
    xgboost, ridge = (scores[scores["model"] == name] for name in ("XGBoost", "Ridge"))
    _line(ax, ridge, "rows", "model_side", "Ridge, model side", GREEN)
    _line(ax, xgboost, "rows", "model_side", "XGBoost, model side", BLUE)
    _line(ax, xgboost, "rows", "explainer_side", "XGBoost, explainer side", ORANGE)
    published = PUBLISHED["training_size"]
    ax.plot(published.loc["Ridge", "model_side"], "x", color=GREEN)
    ax.plot(published.loc["XGBoost", "model_side"], "x", color=BLUE, label="published")
    ax.plot(published.loc["XGBoost", "explainer_side"], "x", color=ORANGE)
    _rows_axis(ax, scores, "Training rows", "Distance")


def correlation(ax: Axes, scores: pd.DataFrame) -> None:
    scores = scores.assign(gap=1 - scores["correlation"])
    _line(ax, scores, "gap", "x4", "x4, weak", BLUE)
    _line(ax, scores, "gap", "x5", "x5, weakest", GREEN)
    _line(ax, scores, "gap", "x6", "x6, no effect", ORANGE)
    ax.set(xscale="log", xlabel="Correlation of x6 with x0", ylabel="Mean |SHAP|")
    levels = scores["correlation"].unique()
    ax.set_xticks(1 - levels, [f"{level:g}" for level in levels], fontsize="small")
    ax.invert_xaxis()


def background_size(ax: Axes, scores: pd.DataFrame) -> None:
    _line(ax, scores, "rows", "raw_array_explainer_side", "as a raw array given to shap", ORANGE)
    _line(ax, scores, "rows", "explainer_side", "every row used", BLUE)
    ax.plot(PUBLISHED["background_size"]["explainer_side"], "x", color=BLUE, label="published")
    _rows_axis(ax, scores, "Background rows", "Explainer-side distance")


def _line(ax: Axes, scores: pd.DataFrame, x: str, y: str, label: str, color: str) -> None:
    by_setting = scores.groupby(x)[y]
    mean, margin = by_setting.mean(), 2 * by_setting.sem()
    ax.plot(mean, "o-", color=color, label=label, markersize=4)
    ax.fill_between(mean.index, mean - margin, mean + margin, color=color, alpha=0.15, linewidth=0)


def _rows_axis(ax: Axes, scores: pd.DataFrame, xlabel: str, ylabel: str) -> None:
    ax.set(xscale="log", xlabel=xlabel, ylabel=ylabel)
    sizes = scores["rows"].unique()
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
