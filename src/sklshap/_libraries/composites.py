"""scikit-learn's models whose output is a function of their members' outputs."""

import copy
from collections.abc import Sequence
from functools import singledispatch

import numpy as np
from sklearn import ensemble, linear_model, preprocessing
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from sklshap._libraries.formula import (
    ColumnSubset,
    Formula,
    LinearSum,
    Part,
    both_classes,
    identity,
    normalized,
)
from sklshap._types import Model

GLMS = (linear_model.PoissonRegressor, linear_model.GammaRegressor, linear_model.TweedieRegressor)
_AFFINE_SCALERS = (
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


@singledispatch
def composite_formula(model: Model, method: str) -> Formula | None:
    """Return the formula of a named method, or None if the model is not made of others."""
    return None


def _mean(parts: Sequence[Part], weights: Sequence[float] | None = None) -> Formula:
    shares = np.ones(len(parts)) if weights is None else np.asarray(weights, dtype=float)
    shares = shares / shares.sum()
    return Formula(parts, lambda *outputs: np.tensordot(shares, outputs, axes=1), True)


def _side_by_side(members: Sequence[Model], method: str) -> Formula:
    return Formula([Part(each, method) for each in members], lambda *all: np.hstack(all), True)


@composite_formula.register
def _(model: ensemble.VotingRegressor | ensemble.VotingClassifier, method: str) -> Formula | None:
    if getattr(model, "voting", None) == "hard":
        return None
    return _mean([Part(each, method) for each in model.estimators_], model._weights_not_none)


@composite_formula.register
def _(model: ensemble.BaggingRegressor | ensemble.BaggingClassifier, method: str) -> Formula | None:
    n_classes = getattr(model, "n_classes_", 0)
    for member in model.estimators_:
        if not hasattr(member, method) or len(getattr(member, "classes_", ())) != n_classes:
            return None
    members = zip(model.estimators_, model.estimators_features_, strict=True)
    return _mean([Part(each, method, (ColumnSubset(columns),)) for each, columns in members])


@composite_formula.register
def _(model: MultiOutputRegressor | MultiOutputClassifier, method: str) -> Formula | None:
    return _side_by_side(model.estimators_, method)


@composite_formula.register
def _(model: OneVsRestClassifier, method: str) -> Formula | None:
    if method != "predict_proba" or len(model.estimators_) == 1:
        return _side_by_side(model.estimators_, method)

    def combine(*outputs: np.ndarray) -> np.ndarray:
        second = np.column_stack([each[:, 1] for each in outputs])
        return second if model.multilabel_ else normalized(second)

    return Formula([Part(each, method) for each in model.estimators_], combine, model.multilabel_)


@composite_formula.register
def _(
    model: ensemble.StackingRegressor | ensemble.StackingClassifier, method: str
) -> Formula | None:
    final, parts = model.final_estimator_, list(map(Part, model.estimators_, model.stack_method_))
    is_linear = type(final).__module__.startswith("sklearn.linear_model.") and (
        hasattr(final, "coef_") and not isinstance(final, GLMS) and method != "predict_proba"
    )
    if model.passthrough and not is_linear:
        return None
    is_binary = len(getattr(model, "classes_", ())) == 2

    def stacked(outputs: Sequence[np.ndarray]) -> np.ndarray:
        return np.hstack([each[:, -1:] if is_binary else each for each in outputs])

    if not is_linear:

        def predict(*outputs: np.ndarray) -> np.ndarray:
            return np.reshape(getattr(final, method)(stacked(outputs)), (len(outputs[0]), -1))

        return Formula(parts, predict)
    weights = np.atleast_2d(final.coef_)
    if not model.passthrough:
        return Formula(
            parts, lambda *outputs: stacked(outputs) @ weights.T + final.intercept_, True
        )
    weights, direct = np.hsplit(weights, [-model.n_features_in_])
    return Formula(
        [Part(LinearSum(direct, lambda X: X @ direct.T + final.intercept_)), *parts],
        lambda own, *outputs: own + stacked(outputs) @ weights.T,
        True,
    )


@composite_formula.register
def _(model: TransformedTargetRegressor, method: str) -> Formula | None:
    step = model.transformer_
    is_plain = type(step) is preprocessing.FunctionTransformer and step.inverse_func is None

    def restore(outputs: np.ndarray) -> np.ndarray:
        return np.reshape(step.inverse_transform(outputs.copy()), (len(outputs), -1))

    is_affine = is_plain or type(step) in _AFFINE_SCALERS
    return Formula([Part(model.regressor_, method)], restore, is_affine)


class _Scores(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier whose scores are given in place of rows."""

    classes_: np.ndarray

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0] if X.shape[1] == 1 else X


class _Probabilities(ClassifierMixin, BaseEstimator):
    """The same for its probabilities."""

    classes_: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return both_classes(X)


@composite_formula.register
def _(model: CalibratedClassifierCV, method: str) -> Formula | None:
    parts, calibrators = [], []
    for member in model.calibrated_classifiers_:
        has_scores = hasattr(member.estimator, "decision_function")
        parts.append(Part(member.estimator, "decision_function" if has_scores else "predict_proba"))
        calibrator = copy.copy(member)
        calibrator.estimator = _Scores() if has_scores else _Probabilities()
        calibrator.estimator.classes_ = member.estimator.classes_
        calibrators.append(calibrator)

    def combine(*scores: np.ndarray) -> np.ndarray:
        pairs = zip(calibrators, scores, strict=True)
        return np.mean([calibrator.predict_proba(each) for calibrator, each in pairs], axis=0)

    return Formula(parts, combine)


@composite_formula.register
def _(
    model: linear_model.RANSACRegressor | FixedThresholdClassifier | TunedThresholdClassifierCV,
    method: str,
) -> Formula | None:
    return Formula([Part(getattr(model, "estimator_", model.estimator), method)], identity, True)


def _glm(model: Model, method: str) -> Formula | None:
    link = model._base_loss.link
    is_affine = type(link).__name__ == "IdentityLink"
    return Formula([Part(LinearSum(model.coef_, model._linear_predictor))], link.inverse, is_affine)


for _kind in GLMS:
    composite_formula.register(_kind, _glm)
