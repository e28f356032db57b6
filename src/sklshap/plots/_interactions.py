"""The pairs that a model lets interact, and which of them are real."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sklshap._drawing import style
from sklshap._drawing.text import literal, shorten
from sklshap._inference.verdicts import INFORMATIVE, NO_EVIDENCE
from sklshap._types import Params

_NAME_WIDTH = 18


def interactions(result: Any, *, max_pairs: int | None = 15, ax: Axes | None = None) -> Axes:
    """Draw the strength of pairs as bars, marked by their verdicts.

    A long hollow bar is an interaction that the model uses without evidence that it helps.

    Parameters
    ----------
    result : InteractionImportance or DataFrame
        The result of `sklshap.inspection.interaction_importance`, or its ``summary()``.
    max_pairs : int or None, default=15
        How many pairs to draw; None for all. Those with evidence are taken first.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure, as tall as the rows need.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    whole = result.summary() if hasattr(result, "summary") else result
    if not {"first", "second", "importance", "verdict"} <= set(getattr(whole, "columns", ())):
        raise TypeError("Expected the result of sklshap.inspection.interaction_importance.")
    if max_pairs is not None and not (isinstance(max_pairs, Integral) and max_pairs > 0):
        raise ValueError(f"max_pairs must be a positive integer or None, got {max_pairs!r}.")
    if whole.empty:
        raise ValueError("The table has no pairs to draw.")
    whole = whole.sort_values("importance", ascending=False, kind="stable")
    first_taken = np.argsort(whole["verdict"].to_numpy() != INFORMATIVE, kind="stable")
    table = whole.iloc[np.sort(first_taken[:max_pairs])]

    ax = style.axes_for(ax, style.height_for(len(table)))
    names = pd.unique(table[["first", "second"]].to_numpy().ravel())
    short = dict(zip(names, shorten(names, _NAME_WIDTH), strict=True))
    labels = [
        f"{short[a]} \N{MULTIPLICATION SIGN} {short[b]}"
        for a, b in zip(table["first"], table["second"], strict=True)
    ]
    style.name_rows(ax, labels)
    ax.set_yticklabels(labels, **literal(labels))  # Each name is short already.
    legend = {}
    for verdict in (INFORMATIVE, NO_EVIDENCE):
        if len(rows := np.flatnonzero(table["verdict"] == verdict)):
            # Hollow bars, so that colour does not carry the verdict alone.
            look: Params = {
                "edgecolor": style.LOOKS[verdict].color,
                "linewidth": 1.5,
                "height": 0.66,
            }
            fill = style.LOOKS[verdict].color if verdict == INFORMATIVE else "white"
            legend[verdict] = ax.barh(rows, table["importance"].iloc[rows], color=fill, **look)
    ax.set_xlim(left=0)
    ax.locator_params(axis="x", nbins=5)
    count = f"\n{len(table)} of {len(whole):,} pairs" if len(table) < len(whole) else ""
    ax.set_xlabel(f"mean |SHAP interaction| on held-out rows{count}")
    style.add_legend(ax, legend)
    return ax
