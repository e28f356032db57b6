"""SHAP feature importances that you can trust, inside scikit-learn."""

from sklshap._explain.audit import AdditivityWarning
from sklshap._explain.explainer import Explainer

__all__ = ["AdditivityWarning", "Explainer"]
