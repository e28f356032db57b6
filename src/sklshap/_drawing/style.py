"""The look and the layout that all plots share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from sklshap._drawing.text import literal, shorten
from sklshap._types import Params

# Okabe and Ito's palette for colour-blind readers. Colour never carries a meaning alone:
# a hatch, a marker or a line style repeats it.
BLUE, ORANGE, GREEN, PURPLE = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, VERMILION, GREY, INK = "#56B4E9", "#D55E00", "#B8B8B8", "#222222"
SERIES = tuple(zip((BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION), "os^DvP", strict=True))


class Look(NamedTuple):
    color: str
    marker: str
    hatch: str


PROBES = {"noise": "noise probe", "copy": "copy probe (meant to count)"}
LOOKS = {
    "feature": Look(BLUE, "o", ""),
    "informative": Look(BLUE, "o", ""),
    "redundant": Look(SKY, "s", "///"),
    "negligible": Look(ORANGE, "P", "\\\\\\"),
    "no evidence": Look(GREY, "v", ""),
    "noise probe": Look(VERMILION, "X", "xxx"),
    "copy probe (meant to count)": Look(PURPLE, "D", "..."),
}


def summary_of(fitted: Any) -> pd.DataFrame:
    """Return the summary of one of the estimators, with the ``look`` of each row."""
    table = fitted.summary() if hasattr(fitted, "summary") else fitted
    if not (isinstance(table, pd.DataFrame) and {"kind", "verdict"} <= set(table.columns)):
        raise TypeError(
            "Expected a fitted NoiseProbedEstimator or ShapImportanceTransformer, or its "
            f"summary(); got {type(fitted).__name__}. From a Pipeline, pass the step."
        )
    look = table["kind"].astype(object).map(PROBES).fillna(table["verdict"].astype(object))
    return table.assign(look=look).sort_values("importance", ascending=False, kind="stable")


def shown_rows(kinds: pd.Series, max_features: int | None) -> np.ndarray:
    """Mark every probe and the first ``max_features`` features."""
    if max_features is not None and not (isinstance(max_features, Integral) and max_features > 0):
        raise ValueError(f"max_features must be a positive integer or None, got {max_features!r}.")
    is_feature = (kinds == "feature").to_numpy()
    return ~is_feature | (is_feature.cumsum() <= (max_features or len(kinds)))


def with_count(label: str, kinds: pd.Series, shown: np.ndarray) -> str:
    """Add to an axis label how many features are drawn, if some are not."""
    is_feature = kinds == "feature"
    count = f"\ntop {is_feature[shown].sum()} of {is_feature.sum()} features"
    return label if shown.all() else label + count


def height_for(n_rows: int) -> float:
    """Return the inches that a plot with ``n_rows`` named rows needs."""
    return 1.5 + 0.23 * max(n_rows, 4)


def axes_for(ax: Axes | None, height: float = 4.4) -> Axes:
    """Return ``ax``, or the axes of a new figure."""
    if ax is None:
        # pyplot picks a backend and keeps figures alive, which callers with axes are spared.
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(6.4, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def named_rows(ax: Axes | None, kinds: pd.Series, spacing: float = 1) -> Axes:
    """Return axes with a row for each feature and probe."""
    ax = axes_for(ax, height_for(round(spacing * len(kinds))))
    name_rows(ax, list(kinds.index), list(kinds != "feature"))
    return ax


def name_rows(ax: Axes, names: Sequence[object], is_probe: Sequence[bool] = ()) -> None:
    """Label rows 0, 1, ... from the top, in type small enough for the axes."""
    labels = shorten(names)
    points_per_row = ax.bbox.height / ax.figure.dpi * 72 / len(labels)
    size = np.clip(points_per_row, 6, max(mpl.rcParams["font.size"], 6))
    ax.set_yticks(range(len(labels)), labels, fontsize=size, **literal(labels))
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    for label, probe in zip(ax.get_yticklabels(), is_probe, strict=False):
        label.set_fontstyle("italic" if probe else "normal")


def stripe_rows(ax: Axes, n_rows: int) -> None:
    """Shade every other row, so that the marks of one row are seen together."""
    for row in range(0, n_rows, 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#F3F3F3", lw=0, zorder=0)


def percent_ticks(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):zg}%")


def add_legend(ax: Axes, entries: Params, n_columns: int = 3, extra_lines: float = 0) -> None:
    """Put a legend under the x label, where it covers neither the data nor a title."""
    lines = 3.3 + extra_lines + 1.3 * ax.get_xlabel().count("\n")
    below = ScaledTranslation(0, -lines * mpl.rcParams["font.size"] / 72, ax.figure.dpi_scale_trans)
    legend = ax.legend(
        list(entries.values()),
        [" "] * len(entries),  # Set below: matplotlib treats a leading underscore as "hide".
        loc="upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=ax.transAxes + below,
        ncols=n_columns,
        fontsize="small",
        frameon=False,
        columnspacing=1.2,
        handletextpad=0.5,
    )
    for text, label in zip(legend.get_texts(), entries, strict=True):
        text.set(text=label, **literal([label]))
