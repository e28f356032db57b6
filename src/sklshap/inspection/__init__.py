"""Permutation importance, ablation, partial dependence, ICE and ALE, beside SHAP."""

from sklshap.inspection._results import ErrorIncrease, FeatureEffect, ImportanceComparison

__all__ = ["ErrorIncrease", "FeatureEffect", "ImportanceComparison"]
