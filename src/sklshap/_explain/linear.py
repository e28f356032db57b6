"""The closed form for linear models: coefficient times distance from the background's mean."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from sklshap._errors import MisreadError, NotApplicableError
from sklshap._explain.checked import CheckedSolver
from sklshap._explain.encoding import Encoded
from sklshap._tables import Table, is_frame, take_rows, to_pandas
from sklshap._types import Model, Weights

_BLOCK_CELLS = 2**20


class LinearSolver(CheckedSolver):
    """Exact values for any model whose raw output is ``X @ coef_.T`` plus a constant."""

    def __init__(self, steps: list[Model], final: Model, background: Table) -> None:
        coefficients = getattr(final, "coef_", None)
        if coefficients is None:
            raise NotApplicableError(f"{type(final).__name__} has no coef_")
        coefficients = coefficients.toarray() if sparse.issparse(coefficients) else coefficients
        self.coefficients = np.atleast_2d(coefficients).T
        try:
            super().__init__(steps, final, background)
        except MisreadError as error:  # Usual with a link function, so no cause for alarm.
            raise NotApplicableError("its output is not linear in its columns") from error

    def _rows_to_check(self, X: Table, sample: Callable[[Table], np.ndarray]) -> np.ndarray:
        """A class from elsewhere may have ``coef_`` and yet, say, clip a few of its outputs."""
        is_known = type(self._final).__module__.startswith("sklearn.")
        return sample(X) if is_known else np.arange(X.shape[0])

    def _predict(self, rows: Table) -> np.ndarray:
        if rows.shape[1] != len(self.coefficients):
            raise NotApplicableError("it does not have one coefficient per column")
        return floats(rows) @ self.coefficients

    def _explain(
        self, encoded: Encoded, shares: Weights, n_players: int
    ) -> tuple[np.ndarray, np.ndarray]:
        n_encoded, n_outputs = self.coefficients.shape
        targets = encoded.owners[:, None] * n_outputs + np.arange(n_outputs)
        to_values = sparse.csr_array(
            (self.coefficients.ravel(), (np.arange(n_encoded).repeat(n_outputs), targets.ravel())),
            shape=(n_encoded, n_players * n_outputs),
        )
        background = floats(encoded.background)
        mean = np.ravel(background.mean(axis=0)) if shares is None else shares @ background
        if sparse.issparse(encoded.X):  # Centring first would fill every cell.
            values = (floats(encoded.X) @ to_values).toarray()
            values -= mean @ to_values
        else:
            values = np.empty((encoded.X.shape[0], n_players * n_outputs))
            for block in gen_batches(len(values), max(_BLOCK_CELLS // n_encoded, 1)):
                values[block] = (floats(take_rows(encoded.X, block)) - mean) @ to_values
        return values.reshape(-1, n_players, n_outputs), mean @ self.coefficients

    def _tolerance(self, rows: Table, magnitude: float) -> float:
        terms = (abs(floats(rows)) @ np.abs(self.coefficients)).max()
        is_single = self.coefficients.dtype == np.float32
        precision = np.float32 if is_single else np.float64
        return self._rounding(precision, rows.shape[1], max(magnitude, terms))


def floats(X: Table) -> Any:
    return to_pandas(X).to_numpy(float, na_value=np.nan) if is_frame(X) else X.astype(float)
