"""SHAP feature importances that you can trust, inside scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklshap._estimators import (
        NoiseProbedEstimator,
        ShapImportanceTransformer,
        seed_stability,
        shared_fits,
        summarize_fits,
    )
    from sklshap._estimators.notices import DependenceWarning
    from sklshap._explain.audit import AdditivityWarning
    from sklshap._explain.explainer import Explainer
    from sklshap._report import ImportanceReport

__all__ = [
    "AdditivityWarning",
    "DependenceWarning",
    "Explainer",
    "ImportanceReport",
    "NoiseProbedEstimator",
    "ShapImportanceTransformer",
    "seed_stability",
    "shared_fits",
    "summarize_fits",
]
_SUBMODULES = ("groundtruth", "inspection", "plots")
_HOMES = {
    "AdditivityWarning": "_explain.audit",
    "DependenceWarning": "_estimators.notices",
    "Explainer": "_explain.explainer",
    "ImportanceReport": "_report",
}


def __getattr__(name: str) -> Any:
    """Import each name on first use, since most of them pull in much of scikit-learn."""
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in __all__:
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, '_estimators')}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
