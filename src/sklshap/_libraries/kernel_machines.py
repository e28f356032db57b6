"""scikit-learn's models that compare each row with their training rows."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC, SVR, NuSVC, NuSVR
from sklearn.utils import gen_batches

from sklshap._tables import Table
from sklshap._types import Model

_KERNEL_CELLS = 2**18


def product_predictor(model: Model, X: Table) -> Callable[[Table], np.ndarray] | None:
    """Evaluate a support vector machine with one output by matrix products."""
    is_machine = type(model) in (SVC, SVR, NuSVC, NuSVR) and isinstance(model.kernel, str)
    if not is_machine or model.kernel == "precomputed" or model.dual_coef_.shape[0] > 1:
        return None
    if sparse.issparse(X) or sparse.issparse(model.dual_coef_) or not len(model.support_):
        return None
    settings = {"gamma": model._gamma, "degree": model.degree, "coef0": model.coef0}

    def predict(X: Table) -> np.ndarray:
        X, vectors = np.asarray(X, dtype=float), model.support_vectors_
        with config_context(assume_finite=True, skip_parameter_validation=True):
            sums = [
                pairwise_kernels(X[block], vectors, model.kernel, filter_params=True, **settings)
                @ model.dual_coef_.T
                for block in gen_batches(len(X), max(_KERNEL_CELLS // len(vectors), 128))
            ]
        return np.vstack(sums) + model.intercept_

    return predict


def kernel_cost(model: Model) -> float | None:
    """Estimate the nanoseconds for a row, if the model compares it with each training row."""
    if hasattr(model, "n_samples_fit_"):
        return 1000 + model.n_samples_fit_ * (1 + 0.05 * model.n_features_in_)
    # A Gaussian process classifier keeps its rows one level down.
    model = getattr(model, "base_estimator_", model)
    for name, per_row in (("X_fit_", 7), ("X_", 7), ("X_train_", 40)):
        rows: Table = getattr(model, name, None)
        if getattr(rows, "ndim", 0) == 2:
            return rows.shape[0] * (per_row + 0.1 * rows.shape[1])
    return None
