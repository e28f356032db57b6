"""Pictures of importances, evidence and effects.

Each function draws results that are already computed, on ``ax`` or on a new figure, returns
the axes and never calls ``show``. Needs the ``plots`` extra.
"""

from sklshap._optional import require

require("matplotlib", "plots")

from sklshap.plots._effects import contour, effects  # noqa: E402
from sklshap.plots._evidence import evidence  # noqa: E402
from sklshap.plots._importances import importances  # noqa: E402
from sklshap.plots._interactions import interactions  # noqa: E402
from sklshap.plots._rankings import methods, ranks  # noqa: E402

__all__ = ["contour", "effects", "evidence", "importances", "interactions", "methods", "ranks"]
