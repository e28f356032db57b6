"""Let other tools work with an estimator's settings, probes and folds."""

import copy
from collections.abc import Iterator
from typing import Any

from sklearn.base import clone

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.probed import NoiseProbedEstimator
from sklshap._models.cloning import fold_model, seed_model
from sklshap._probing.wrapping import probed_model, probed_table
from sklshap._tables import Table, column_names
from sklshap._types import Model


def as_probed(estimator: Model, **settings: Any) -> ProbedBase:
    """Return an unfitted probed estimator of its own, with the settings that are not None."""
    is_ours = isinstance(estimator, ProbedBase)
    estimator = copy.copy(estimator) if is_ours else NoiseProbedEstimator(estimator)
    estimator.set_params(**{name: value for name, value in settings.items() if value is not None})
    if isinstance(estimator.cv, Iterator):  # The splits are needed twice.
        estimator.cv = list(estimator.cv)
    return clone(estimator)


def with_probes(fitted: ProbedBase, X: Table) -> tuple[Model, Table]:
    """Return an unfitted model that expects the probes, and the training table with them."""
    X, probes = fitted._checked(X), fitted._result.probes
    model = fold_model(seed_model(fitted.estimator, fitted.seed_), fitted.estimator_)
    X = probed_table(model, X, probes, {})
    return probed_model(model, probes, column_names(X)), X
