"""Ask a fitted model for its output on rows with some cells replaced."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import gen_batches
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from sklshap._libraries import library_of
from sklshap._libraries.formula import Link, identity
from sklshap._models.responses import in_training_order, output_labels, response
from sklshap._tables import Table, set_columns, take_rows
from sklshap._types import Model
from sklshap.inspection._inputs import bare_model, rows_per_call

Places = Mapping[int, tuple[pd.Series, np.ndarray]]
"""For some columns, a grid and a list of places on it."""


def link_to(final: Model, method: str) -> Link | None:
    """Return what may turn the raw output into a method's. The caller must check that it does."""
    library = library_of(final)
    return identity if method in ("raw", library.raw_method(final)) else library.link(final, method)


class WhatIf:
    """One output method of a model, on the rows of ``X``. Two classes give one output."""

    def __init__(self, estimator: Model, X: Table, method: str, n_jobs: int | None) -> None:
        estimator = bare_model(estimator)
        check_is_fitted(estimator)
        self.estimator, self.X, self.n_jobs = estimator, X, n_jobs
        self.classes = getattr(estimator, "classes_", None) if is_classifier(estimator) else None
        if self.classes is not None and np.ndim(self.classes[0]):
            raise ValueError("Classifiers with several targets are not supported.")
        usable = ["predict"] if self.classes is None else ["predict_proba", "decision_function"]
        offered = [name for name in usable if hasattr(estimator, name)]
        if not offered:
            raise TypeError(f"{type(estimator).__name__} has no {' or '.join(usable)} method.")
        if method not in (choices := ["auto", "raw", *offered]):
            raise ValueError(f"response_method must be one of {choices} here, not {method!r}.")
        self.method = offered[0] if method == "auto" else method

    def labels(self, n_outputs: int) -> tuple[object, ...]:
        """Name the outputs."""
        return tuple(output_labels(self.estimator, n_outputs, self.method) or range(n_outputs))

    def at(self, rows: np.ndarray, cells: Places) -> np.ndarray:
        """Return the outputs on ``X[rows]``. ``cells[j]`` is a grid and each row's place on it."""

        def predict(batch: slice) -> np.ndarray:
            own = {j: (grid, places[batch]) for j, (grid, places) in cells.items()}
            return self.outputs(self.table(rows[batch], own))

        batches = gen_batches(len(rows), rows_per_call(self.X))
        return np.concatenate(
            Parallel(self.n_jobs, prefer="threads")(map(delayed(predict), batches))
        )

    def table(self, rows: np.ndarray, cells: Places) -> Table:
        """Return the rows of `at`, as the model takes them."""
        X = take_rows(self.X, rows)
        columns = {j: grid.iloc[places] for j, (grid, places) in cells.items()}
        return in_training_order(self.estimator, set_columns(X, columns) if columns else X)

    def outputs(self, X: Table) -> np.ndarray:
        """Ask the model about a `table`."""
        return self.select(response(self.estimator, X, self.method).astype(float, copy=False))

    def select(self, outputs: np.ndarray) -> np.ndarray:
        """Keep the second of two classes."""
        is_binary = self.classes is not None and len(self.classes) == 2
        return outputs[:, -1:] if is_binary else outputs
