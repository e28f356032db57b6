"""Fill the templates. Jinja escapes every value, and pictures are SVG images that cannot run."""

import base64
import io
import warnings
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sklshap._models.wrappers import unwrap
from sklshap._report import pictures
from sklshap._report.conclusions import MAX_LISTED, YES
from sklshap._report.wording import figure_text, span_text

if TYPE_CHECKING:
    from sklshap._report.report import ImportanceReport

WIDTH = 4.9
"""Inches. Narrow enough for a phone to show the picture at three quarters of its size."""
OPEN_ROWS, MAX_TABLE_ROWS, MAX_EFFECTS = 20, 500, 6
_SVG_STYLE = {
    # Text stays text, so the reader's browser finds a font for any script.
    "svg.fonttype": "none",
    "svg.hashsalt": "sklshap",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
}


def render(report: "ImportanceReport", title: str, template: str) -> str:
    """Return the whole page ("page.html") or the part that a notebook shows ("report.html")."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sklshap._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": _cell, "span": span_text}
    is_yes = report.features["report"] == YES
    return environment.get_template(template).render(
        report=report,
        title=title,
        model=type(unwrap(report.estimator_.estimator_)[1]).__name__,
        picture=partial(_picture, report),
        # Every feature that the opening names as reportable is in sight, wherever it ranks.
        is_shown=(np.arange(len(is_yes)) < OPEN_ROWS)
        | (is_yes & (is_yes.cumsum() <= MAX_LISTED + 1)),
        pictured=_pictured(report),
        max_rows=MAX_TABLE_ROWS,
    )


def _pictured(report: "ImportanceReport") -> list[str]:
    """List the features whose effects are drawn: of a group, only the first."""
    groups = report.features["group"][list(report._effects)]
    return groups.index[groups.isna() | ~groups.duplicated()][:MAX_EFFECTS].tolist()


def _picture(report: "ImportanceReport", name: str, feature: str | None = None) -> str:
    image = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        figure = Figure((WIDTH, pictures.height(report, name)), layout="constrained")
        pictures.draw(report, name, figure.subplots(), feature)
        figure.savefig(
            image, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _cell(value: Any, column: str = "") -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, float):
        return str(value)
    if column in ("importance moved", "distance", "alone", "where filled", "beside the first"):
        return f"{value:.1%}"
    if column == "qvalue":
        return f"{value:.2g}"
    if column in ("evidence", "rank_mean"):
        return f"{value:z.1f}"
    if column in ("importance", "largest gap"):  # In the model's units, which have any scale.
        return figure_text(value)
    return f"{value:z.3f}"
