"""Give a library's bare Booster the methods of a fitted scikit-learn estimator."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target

from sklshap._libraries import library_of
from sklshap._models.outputs import classifies
from sklshap._tables import Table, as_table, take_rows
from sklshap._types import Model


@dataclass(eq=False, repr=False)
class BoosterModel(FrozenEstimator):
    """A Booster as a frozen regressor or, if it ``classifies``, classifier."""

    estimator: Model
    classifies: bool
    classes: np.ndarray | None = None

    @property
    def classes_(self) -> np.ndarray:
        if self.classes is None:
            raise AttributeError("classes_")
        return self.classes

    def fit(self, X: Table, y: Any, **params: Any) -> Self:
        return self

    def predict(self, X: Table) -> np.ndarray:
        if self.classifies:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        output = np.asarray(library_of(self.estimator).output(self.estimator, X, "predict"))
        return output.ravel() if output.size == X.shape[0] else output

    @available_if(lambda self: self.classifies)
    def predict_proba(self, X: Table) -> np.ndarray:
        return np.asarray(library_of(self.estimator).output(self.estimator, X, "predict_proba"))

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        metric = accuracy_score if self.classifies else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = BaseEstimator.__sklearn_tags__(self)
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        if self.classifies:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


def wrap_booster(booster: Model, X: Table = None, y: Any = None) -> BoosterModel:
    """Tell the task from the objective and, once there are rows, find the classes.

    A logistic objective also serves for shares and for several flags, which are regressions.
    """
    if not classifies(booster) or y is None:
        return BoosterModel(booster, classifies(booster))
    if type_of_target(y, "y") not in ("binary", "multiclass"):
        return BoosterModel(booster, False)
    n_classes = np.shape(
        library_of(booster).output(booster, take_rows(as_table(X), slice(1)), "predict_proba")
    )[1]
    return BoosterModel(booster, True, np.asarray(getattr(booster, "classes_", range(n_classes))))
