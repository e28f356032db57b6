"""Permutation importance, ablation, interactions, partial dependence, ICE and ALE, beside SHAP."""

from sklshap.inspection._ablation import ablation_importance
from sklshap.inspection._ale import accumulated_local_effects
from sklshap.inspection._association import association_matrix, correlated_groups
from sklshap.inspection._compare import compare_importances
from sklshap.inspection._dependence import partial_dependence
from sklshap.inspection._interactions import InteractionImportance, interaction_importance
from sklshap.inspection._permutation import permutation_importance
from sklshap.inspection._results import ErrorIncrease, FeatureEffect, ImportanceComparison

__all__ = [
    "ErrorIncrease",
    "FeatureEffect",
    "ImportanceComparison",
    "InteractionImportance",
    "ablation_importance",
    "accumulated_local_effects",
    "association_matrix",
    "compare_importances",
    "correlated_groups",
    "interaction_importance",
    "partial_dependence",
    "permutation_importance",
]
