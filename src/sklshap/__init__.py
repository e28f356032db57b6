"""SHAP feature importances that you can trust, inside scikit-learn."""

from importlib import import_module
from types import ModuleType

from sklshap._estimators import (
    NoiseProbedEstimator,
    ShapImportanceTransformer,
    seed_stability,
    summarize_fits,
)
from sklshap._explain.audit import AdditivityWarning
from sklshap._explain.explainer import Explainer
from sklshap._report import ImportanceReport

__all__ = [
    "AdditivityWarning",
    "Explainer",
    "ImportanceReport",
    "NoiseProbedEstimator",
    "ShapImportanceTransformer",
    "seed_stability",
    "summarize_fits",
]


def __getattr__(name: str) -> ModuleType:
    """Import the submodules on first use."""
    if name in ("groundtruth", "inspection", "plots"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
