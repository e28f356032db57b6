"""Say which way each feature moves the model's output, from the held-out SHAP values."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from sklshap._models.responses import class_order
from sklshap._report.bench import Bench
from sklshap._report.lookups import quantile_bins
from sklshap._report.provenance import output_classes
from sklshap._report.wording import figure_text
from sklshap._tables import as_numbers, get_column, is_categorical

MAX_ROWS, MAX_BINS, ROWS_PER_BIN, MIN_ROWS = 20_000, 16, 25, 5
TURN = 0.1
"""A move against the trend counts from this share of the effect's range, beyond noise."""
SETBACK = 0.5
"""A curve has a direction on the whole while no such move exceeds this share of its net change."""
STRAIGHT, MOSTLY = 0.97, 0.75
UNEVEN, MIXED = 0.5, 0.9
"""Shares of the variance of a feature's values that lie between rows with the same cell."""
MISSING = "(missing)"


class Effect(NamedTuple):
    """How the output changes along one feature."""

    direction: str
    sentence: str
    curve: pd.DataFrame
    """The mean ``effect`` in each bin or label, its ``low`` and ``high`` deciles, and ``rows``."""
    has_labels: bool
    output: str
    """The class or target that is described, if there are several."""


def describe_effects(bench: Bench, features: Sequence[str]) -> dict[str, Effect]:
    """Describe those of ``features`` that are single columns with values of their own."""
    held_out, members = bench.fitted.held_out_, bench.players.members()
    entries = np.random.default_rng(bench.seed).permutation(len(held_out.rows))[:MAX_ROWS]
    places = held_out.player_of(np.arange(len(members)))
    is_alone = (np.bincount(places)[places] == 1) & (bench.players.sizes == 1)
    outputs = _output_names(bench, held_out.values.shape[2])
    effects = {}
    for name, k in zip(features, pd.Index(bench.names).get_indexer(features), strict=True):
        if not is_alone[k]:
            continue
        values, weights = held_out.values[entries, places[k]], held_out.weights[entries]
        sizes = weights @ np.abs(values)
        # Two classes mirror each other, and then the second is meant.
        chosen = np.flatnonzero(sizes >= 0.999 * sizes.max())[-1]
        column = get_column(bench.data.X, members[k][0]).iloc[held_out.rows[entries]]
        effects[name] = _describe(column, values[:, chosen].astype(float), weights, outputs[chosen])
    return effects


def _output_names(bench: Bench, n_outputs: int) -> list[str]:
    """Name each output, unless the report's units already do."""
    model, y = bench.fitted.estimator_, bench.data.y.reshape(len(bench.data.y), -1)
    labels = output_classes(model, n_outputs)
    if n_outputs == 1 or len(labels) == 2:
        return [""] * n_outputs
    names = [f"class {label}" for label in labels] or [f"target {k}" for k in range(y.shape[1])]
    if len(names) != n_outputs and is_classifier(model):
        names = [
            f"class {c} of target {k}" for k, own in enumerate(class_order(model, y)) for c in own
        ]
    return names if len(names) == n_outputs else [f"output {k}" for k in range(n_outputs)]


def _describe(column: pd.Series, values: np.ndarray, weights: np.ndarray, output: str) -> Effect:
    cells, has_labels = as_numbers(column), is_categorical(column)
    curve = _curve(column, cells, values, weights, has_labels)
    known = curve["effect"] if has_labels else curve["effect"].drop(MISSING, errors="ignore")
    # Neighbours in the column's order differ only by what the column does not decide.
    scatter = np.mean(np.diff(values[np.argsort(cells, kind="stable")]) ** 2) / 2
    scatter /= values.var() or np.inf
    if not values.any():
        direction, text = "none", "the model does not use it"
    elif scatter > MIXED:
        direction, text = "mixed", "no one direction: rows with the same value move both ways"
    elif len(curve) < 2:
        direction, text = "unclear", "too few rows share a value to show a direction"
    elif has_labels or len(known) < 2:
        direction, text = "by label", f"the output is {_extremes(curve['effect'], 'for')}"
    else:
        direction, text = _trend(known, _noise(curve))
        if (gap := curve["effect"].get(MISSING)) is not None:
            side = "above" if gap > 0 else "below"
            text += f"; where the value is missing, it is {figure_text(abs(gap))} {side} average"
    if UNEVEN < scatter <= MIXED:
        text += "; rows with the same value differ widely"
    text = f"For {output}: {text}." if output else f"{text[0].upper()}{text[1:]}."
    return Effect(direction, text, curve, has_labels or len(known) < 2, output)


def _curve(
    column: pd.Series, cells: np.ndarray, values: np.ndarray, weights: np.ndarray, has_labels: bool
) -> pd.DataFrame:
    """Bins of a few rows are left out: they are noisy, and would show single rows."""
    n_bins = int(np.clip(len(cells) // ROWS_PER_BIN, 4, MAX_BINS))
    bins = np.nan_to_num(cells, nan=-1) if has_labels else quantile_bins(cells, n_bins)
    order = np.argsort(cells)  # Each bin is then one run.
    bins, cells, values, weights = (each[order] for each in (bins, cells, values, weights))
    starts = np.flatnonzero(np.r_[True, bins[1:] != bins[:-1]])
    sizes = np.diff(starts, append=len(bins))

    def means(terms: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            return np.add.reduceat(weights * terms, starts) / np.add.reduceat(weights, starts)

    places = column.iloc[order[starts + sizes - 1 - sizes // 2]].astype(object).to_numpy(copy=True)
    if column.dtype.kind in "iuf":  # At its mean cell, a bin of a linear effect is on the line.
        centres = means(cells)
        is_spread = (cells[starts] < cells[starts + sizes - 1]) & np.isfinite(centres)
        places[is_spread] = centres[is_spread]
    places[bins[starts] < 0] = MISSING
    rising = values[np.lexsort((values, np.repeat(starts, sizes)))]
    low, high = np.interp(starts + np.outer([0.1, 0.9], sizes - 1), np.arange(len(rising)), rising)
    figures = {"effect": means(values), "low": low, "high": high, "rows": sizes}
    curve = pd.DataFrame(figures, pd.Index(places, dtype=object, name="value"))
    return curve[sizes >= max(MIN_ROWS, has_labels * len(cells) // 200)]


def _noise(curve: pd.DataFrame) -> float:
    """Return about three standard errors of a typical bin's mean."""
    low, high, rows = (curve[name].to_numpy() for name in ("low", "high", "rows"))
    return float(np.median((high - low) / np.sqrt(rows)) * 1.2)


def _trend(means: pd.Series, noise: float) -> tuple[str, str]:
    """Name the shape of a curve, and give its ends and any turning point."""
    heights = means.to_numpy()
    slack = min(TURN * np.ptp(heights) + noise, np.ptp(heights) / 2)

    def rises(part: np.ndarray) -> bool:
        return bool((np.maximum.accumulate(part) - part).max() <= slack)

    def stretch(start: int, end: int, verb: str) -> str:
        ends = map(cell_text, means.index[[start, end]])
        size = figure_text(abs(heights[end] - heights[start]))
        return f"between {' and '.join(ends)}, the output {verb} by {size}"

    shapes = ((heights, "rises", "falls"), (-heights, "falls", "rises"))
    for signed, verb, _ in shapes:
        if rises(signed):
            return verb, stretch(0, -1, verb) + _pace(means)
    for signed, verb, opposite in shapes:
        turn = int(signed.argmax())
        if rises(signed[: turn + 1]) and rises(-signed[turn:]):
            back, end = figure_text(signed[turn] - signed[-1]), cell_text(means.index[-1])
            text = f"{stretch(0, turn, verb)}; from there to {end}, it {opposite} by {back}"
            return f"{verb}, then {opposite}", text
    for signed, verb, _ in shapes:
        setback = (np.maximum.accumulate(signed) - signed).max()
        if setback <= SETBACK * (signed[-1] - signed[0]):
            return f"{verb} unevenly", f"{stretch(0, -1, verb)}, though not steadily"
    return "irregular", f"the output goes up and down, and is {_extremes(means, 'at')}"


def _pace(means: pd.Series) -> str:
    """Say if a steady trend is a line, or else where most of it happens."""
    heights, cells = (
        means.to_numpy(dtype=float),
        as_numbers(means.index.to_series().infer_objects()),
    )
    if len(means) < 4 or not (np.ptp(heights) and np.isfinite(cells).all()):
        return ""
    if np.corrcoef(cells, heights)[0, 1] ** 2 >= STRAIGHT:
        return ", close to a straight line"
    progress: np.ndarray = (heights - heights[0]) / (heights[-1] - heights[0])
    starts, ends = np.nonzero(np.triu(progress - progress[:, None] >= MOSTLY))
    shortest = (cells[ends] - cells[starts]).argmin()
    start, end = starts[shortest], ends[shortest]
    if 2 * (cells[end] - cells[start]) > cells[-1] - cells[0]:
        return ""
    return f", mostly between {cell_text(means.index[start])} and {cell_text(means.index[end])}"


def _extremes(means: pd.Series, joint: str) -> str:
    highest, lowest = map(cell_text, means.index[[means.argmax(), means.argmin()]])
    return f"highest {joint} {highest}, and {figure_text(np.ptp(means))} lower {joint} {lowest}"


def cell_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        number = float(cell)
        return (
            f"{number:z.0f}" if number.is_integer() and abs(number) < 1e15 else figure_text(number)
        )
    return str(cell).removesuffix(" 00:00:00")
