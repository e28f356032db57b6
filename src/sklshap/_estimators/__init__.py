"""The two scikit-learn estimators, and their stability over seeds."""

from sklshap._estimators.probed import NoiseProbedEstimator
from sklshap._estimators.selector import ShapImportanceTransformer
from sklshap._estimators.sharing import shared_fits
from sklshap._estimators.stability import seed_stability, summarize_fits

__all__ = [
    "NoiseProbedEstimator",
    "ShapImportanceTransformer",
    "seed_stability",
    "shared_fits",
    "summarize_fits",
]
