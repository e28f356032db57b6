"""The model's response along one feature or two."""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D

from sklshap._drawing import style
from sklshap._drawing.text import literal, shorten

if TYPE_CHECKING:
    from sklshap.inspection import FeatureEffect

_MAX_CATEGORIES = 30
_RESPONSES = {
    "predict": "prediction",
    "predict_proba": "probability",
    "decision_function": "decision function",
    "raw": "raw output",
}


def effects(
    *results: "FeatureEffect", output: Hashable = None, n_curves: int = 60, ax: Axes | None = None
) -> Axes:
    """Draw the partial dependence (PDP), its ICE curves and the ALE of one feature together.

    ALE is shifted by the mean response, so that all share one scale. Ticks along the bottom
    mark the feature's deciles. Categories are drawn as rows, with dots for ICE: at most the 30
    whose response is furthest from the mean.

    Parameters
    ----------
    *results : FeatureEffect
        The result of `sklshap.inspection.partial_dependence`, that of
        `sklshap.inspection.accumulated_local_effects`, or both, for the same feature.
    output : class label or target position, optional
        The class or target to draw. By default all of them, up to six, and then without ICE.
    n_curves : int, default=60
        How many ICE curves to draw, spread evenly over the rows; 0 for none.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    results = _check_results(results, n_features=1)
    first = results[0]
    chosen = _choose_outputs(first, output, at_most=len(style.SERIES))
    if n_curves < 0:
        raise ValueError(f"n_curves must be 0 or more, got {n_curves!r}.")
    as_rows = first.categorical[0]
    levels = first.grid_values[0][_shown_points(first, chosen, 0)] if as_rows else None
    ax = style.axes_for(ax, 4.4 if levels is None else style.height_for(len(levels) + 2))
    legend: dict[str, Any] = {}
    for result in results:
        is_ale = result.method == "accumulated local effects"
        curves = result.average + is_ale * result.mean_response[:, None]
        grid, points = _positions(result, levels)
        for series, k in enumerate(chosen):
            color, marker = style.SERIES[int(is_ale) if len(chosen) == 1 else series]
            look: dict[str, Any] = {"color": color, "lw": 2.2, "ls": "--" if is_ale else "-"}
            if as_rows or len(chosen) > 1 or len(grid) == 1:
                look |= {"marker": marker, "mfc": "none" if is_ale else color, "mew": 1.5}
            if as_rows:
                look["ls"] = "none"
                (line,) = ax.plot(curves[k, points], grid, **look, zorder=3)
            else:
                (line,) = ax.plot(grid, curves[k], **look, markevery=0.15, zorder=3)
            method = "ALE" if is_ale else "PDP"
            legend[method if len(chosen) == 1 else f"{_output_names(first)[k]}: {method}"] = line
        if result.individual is not None and len(chosen) == 1 and n_curves:
            ice = result.individual[chosen[0]][:, points]
            legend["ICE (single rows)"] = _draw_ice(ax, grid, ice, n_curves, as_rows)
    response = _response_label(first, chosen)
    if levels is None:
        ax.set_ylabel(response, **literal([response]))
        _label_axis(ax, "x", first, 0)
    else:
        style.name_rows(ax, _level_names(levels))
        total = len(first.grid_values[0])
        response += f"\n{len(levels)} of {total} categories" if len(levels) < total else ""
        ax.set_xlabel(response, **literal([response]))
        (name,) = shorten(first.features, 3 * len(levels) + 16)
        ax.set_ylabel(name, **literal([name]))
    if len(chosen) > 1:  # Each output's lines next to each other.
        keys = np.reshape(list(legend), (len(results), -1)).T.ravel()
        legend = {key: legend[key] for key in keys}
    style.add_legend(ax, legend)
    return ax


def contour(result: "FeatureEffect", *, output: Hashable = None, ax: Axes | None = None) -> Axes:
    """Draw the partial dependence on two features: contours, or cells if one is categorical.

    Of many categories, the 30 whose response is furthest from the mean are drawn.

    Parameters
    ----------
    result : FeatureEffect
        The result of `sklshap.inspection.partial_dependence` for a pair of features.
    output : class label or target position, optional
        The class or target to draw. Needed when there are several.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes.
    """
    (result,) = _check_results((result,), n_features=2)
    chosen = _choose_outputs(result, output, at_most=1)
    ax = style.axes_for(ax, 4.8)
    shown = [_shown_points(result, chosen, i) for i in range(2)]
    surface = result.average[chosen[0]][np.ix_(*shown)].T
    grids = [grid[points] for grid, points in zip(result.grid_values, shown, strict=True)]
    as_cells = [result.categorical[i] or len(grids[i]) == 1 for i in range(2)]
    x, y = (np.arange(len(grids[i])) if as_cells[i] else grids[i] for i in range(2))
    colours: Any
    if any(as_cells) or np.ptp(surface) == 0:
        colours = ax.pcolormesh(_edges(x), _edges(y), surface, cmap="viridis")
    else:
        colours = ax.contourf(x, y, surface, levels=10, cmap="viridis")
    for i, axis in enumerate((ax.xaxis, ax.yaxis)):
        _label_axis(ax, "xy"[i], result, i, tick_color="white")
        if as_cells[i]:
            labels, total = shorten(_level_names(grids[i]), 20), len(result.grid_values[i])
            if len(labels) < total:
                axis.label.set_text(f"{axis.get_label_text()}\n{len(labels)} of {total} categories")
            look = literal(labels)
            if len(labels) > 15:
                look["fontsize"] = "x-small"
            if axis is ax.xaxis and sum(map(len, labels)) > 30:
                look |= {
                    "rotation": 90 if len(labels) > 15 else 45,
                    "ha": "right",
                    "va": "center",
                    "rotation_mode": "anchor",
                }
            axis.set_ticks(range(len(labels)), labels, **look)
    response = _response_label(result, chosen)
    ax.figure.colorbar(colours, ax=ax).set_label(f"mean {response}", **literal([response]))
    return ax


def _check_results(
    results: tuple["FeatureEffect", ...], n_features: int
) -> tuple["FeatureEffect", ...]:
    if not results or not all(hasattr(result, "grid_values") for result in results):
        raise TypeError(
            "Expected results of sklshap.inspection.partial_dependence or "
            "accumulated_local_effects."
        )
    first = results[0]
    if len(first.features) != n_features:
        other = "contour" if n_features == 1 else "effects"
        raise ValueError(f"Use plots.{other} for the effect of {list(first.features)}.")
    for field in ("features", "categorical", "response", "outputs"):
        values = [getattr(result, field) for result in results]
        if len(set(values)) > 1:
            raise ValueError(f"The results cannot share axes. They differ in {field}: {values}.")
    if len({result.method for result in results}) < len(results):
        raise ValueError("Pass at most one partial dependence and one ALE.")
    return tuple(map(_with_days, results))


def _choose_outputs(result: "FeatureEffect", output: Hashable, at_most: int) -> list[int]:
    outputs = list(result.outputs)
    if output is None and len(outputs) <= at_most:
        return list(range(len(outputs)))
    if output not in outputs:
        raise ValueError(f"Set output to one of {np.array(outputs).tolist()}, got {output!r}.")
    return [outputs.index(output)]


def _output_names(result: "FeatureEffect") -> list[str]:
    is_target = result.response == "predict"
    return [f"target {name}" if is_target else name for name in shorten(result.outputs, 16)]


def _response_label(result: "FeatureEffect", chosen: list[int]) -> str:
    response = _RESPONSES[result.response]
    if len(chosen) > 1 or (len(result.outputs) == 1 and result.response in ("predict", "raw")):
        return response
    kind = "class " if result.response in ("predict_proba", "decision_function") else ""
    return f"{response} of {kind}{_output_names(result)[chosen[0]]}"


def _level_names(levels: np.ndarray) -> list[str]:
    return ["(missing)" if level is None else str(level) for level in levels]


def _shown_points(result: "FeatureEffect", chosen: list[int], i: int) -> np.ndarray:
    """Return the grid points of feature ``i`` to draw: of many categories, the most unusual."""
    curves = np.moveaxis(result.average[chosen], i + 1, 0)
    distance = np.abs(curves - curves.mean(axis=0)).reshape(len(curves), -1).max(axis=1)
    limit = _MAX_CATEGORIES if result.categorical[i] else None
    return np.sort(np.argsort(-distance, kind="stable")[:limit])


def _with_days(result: "FeatureEffect") -> "FeatureEffect":
    """Express durations in days, since matplotlib would show their raw ticks."""
    names, grids, deciles = list(result.features), list(result.grid_values), list(result.deciles)
    for i, grid in enumerate(grids):
        if grid.dtype.kind == "m" and not result.categorical[i]:
            names[i] += " (days)"
            grids[i], deciles[i] = (part / np.timedelta64(1, "D") for part in (grid, deciles[i]))
    return replace(result, features=tuple(names), grid_values=tuple(grids), deciles=tuple(deciles))


def _positions(result: "FeatureEffect", levels: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return where to draw, and which points of the result's grid go there."""
    grid = result.grid_values[0]
    if levels is None:
        return grid, np.arange(len(grid))
    # ALE orders categories by likeness, so the two methods' grids need not agree.
    points = pd.Index(grid, dtype=object).get_indexer(pd.Index(levels, dtype=object))
    return np.flatnonzero(points >= 0), points[points >= 0]


def _draw_ice(ax: Axes, grid: np.ndarray, ice: np.ndarray, n_curves: int, as_rows: bool) -> Artist:
    ice = ice[np.linspace(0, len(ice) - 1, min(n_curves, len(ice))).astype(int)]
    if as_rows:  # Labels have no order, and nothing lies between them for a line to show.
        heights = grid + np.linspace(-0.25, 0.25, len(ice))[:, None]
        return ax.scatter(ice, heights, 5, "#777777", alpha=0.45, linewidths=0)
    along = np.asarray(ax.convert_xunits(grid), dtype=float)
    curves = [np.column_stack((along, curve)) for curve in ice]
    ax.add_collection(LineCollection(curves, color="#777777", alpha=0.3, lw=0.6))
    ax.autoscale_view()
    return Line2D([], [], color="#999999", lw=0.8)


def _label_axis(
    ax: Axes, which: str, result: "FeatureEffect", i: int, tick_color: str = style.INK
) -> None:
    """Name the axis of feature ``i`` and mark its deciles."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    (name,) = shorten([result.features[i]], 44)
    axis.set_label_text(name, **literal([name]))
    if result.grid_values[i].dtype.kind == "M":
        locator = AutoDateLocator(maxticks=7)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))
    if len(result.deciles[i]):
        low, high = axis.get_view_interval()
        deciles = np.asarray(axis.convert_units(result.deciles[i]), dtype=float)
        draw = ax.axvline if which == "x" else ax.axhline
        for decile in np.unique(deciles[(low <= deciles) & (deciles <= high)]):
            draw(decile, 0, 0.03, color=tick_color, lw=1)


def _edges(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return np.array([-0.5, 0.5])
    half = np.diff(centres) / 2
    return np.concatenate([centres[:1] - half[:1], centres[:-1] + half, centres[-1:] + half[-1:]])
