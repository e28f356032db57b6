"""SHAP feature importances that you can trust, inside scikit-learn."""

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
