"""Data with known SHAP values, and scores of any explanation against them."""

from sklshap.groundtruth._generator import GroundTruth, make_ground_truth
from sklshap.groundtruth._paired import PairedComparison, compare_paired
from sklshap.groundtruth._scores import (
    control_scores,
    distance,
    explainer_distance,
    score_explanation,
    score_importances,
)

__all__ = [
    "GroundTruth",
    "PairedComparison",
    "compare_paired",
    "control_scores",
    "distance",
    "explainer_distance",
    "make_ground_truth",
    "score_explanation",
    "score_importances",
]
