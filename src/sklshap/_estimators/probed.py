"""The estimator that predicts as its model does and says which importances to trust."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.docstrings import publish
from sklshap._models.fit_params import check_requested, route
from sklshap._models.frozen import as_estimator, is_frozen
from sklshap._models.responses import in_training_order
from sklshap._tables import Table
from sklshap._types import Model


def _model_of(probed: ProbedBase) -> Model:
    return probed.estimator_ if hasattr(probed, "estimator_") else as_estimator(probed.estimator)


def _model_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(_model_of(self), method)


@publish
class NoiseProbedEstimator(ProbedBase):
    """A regressor or classifier whose SHAP importances are measured beside known probes.

    It predicts with the model fitted on the real columns alone, so no prediction depends on
    a probe. Verdicts are at a false discovery rate of 0.1.

    Parameters
    ----------
    estimator : estimator
        Any unfitted regressor or classifier, Pipelines and searches included. A fitted one in a
        ``FrozenEstimator`` is judged as it is, without folds or probes.
    %(parameters)s

    Attributes
    ----------
    %(attributes)s

    See Also
    --------
    ShapImportanceTransformer : The same fit, as a feature selector.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = NoiseProbedEstimator(LinearRegression(), random_state=0).fit(X, y)
    >>> model.summary().loc[["bmi", "noise_0"], "verdict"].tolist()
    ['informative', 'no evidence']
    """

    __metadata_request__score: ClassVar = {"sample_weight": True}
    _routed_methods = (
        "fit",
        "predict",
        "predict_proba",
        "predict_log_proba",
        "decision_function",
        "score",
    )

    def _delegate(self, method: str, X: Table, *args: Any, **params: Any) -> Any:
        X = self._checked(X)
        X = in_training_order(self.estimator_, X)  # A frozen model may have another.
        check_requested(self.estimator, params, method)
        return getattr(self.estimator_, method)(X, *args, **route(self.estimator, params, method))

    def predict(self, X: Table, **params: Any) -> np.ndarray:
        """Return the predictions of ``estimator_``."""
        return self._delegate("predict", X, **params)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Table, **params: Any) -> np.ndarray:
        """Return the class probabilities of ``estimator_``."""
        return self._delegate("predict_proba", X, **params)

    @available_if(_model_has("predict_log_proba"))
    def predict_log_proba(self, X: Table, **params: Any) -> np.ndarray:
        """Return the log probabilities of ``estimator_``."""
        return self._delegate("predict_log_proba", X, **params)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Table, **params: Any) -> np.ndarray:
        """Return the decision function of ``estimator_``."""
        return self._delegate("decision_function", X, **params)

    @available_if(_model_has("score"))
    def score(
        self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> float:
        """Return the score of ``estimator_``."""
        return self._delegate("score", X, y, sample_weight=sample_weight, **params)

    @property
    def classes_(self) -> np.ndarray:
        """The class labels of a fitted classifier."""
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Tags:
        model = _model_of(self) if is_frozen(self.estimator) else self.estimator
        tags, inner = super().__sklearn_tags__(), get_tags(model)
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = copy.copy(inner.classifier_tags)
        tags.regressor_tags = copy.copy(inner.regressor_tags)
        return tags
