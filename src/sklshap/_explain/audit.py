"""Check that SHAP values add up to the model's own output."""

import warnings

import numpy as np

from sklshap._explain.algorithm import Attribution


class AdditivityWarning(UserWarning):
    """Base value plus SHAP values misses the model's own output on some rows."""


def additivity_gaps(attribution: Attribution, outputs: np.ndarray) -> np.ndarray:
    """Return how far each row's sum is from ``outputs``, shaped ``(rows, outputs)``."""
    return np.abs(attribution.values.sum(axis=1) + attribution.base - outputs)


def violations(gaps: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Flag the rows with a gap that is too wide, or not a number, on any output."""
    return ~(gaps <= 0.01 + 0.01 * np.abs(outputs)).all(axis=1)


def warn_of_gaps(attribution: Attribution, outputs: np.ndarray) -> None:
    """Warn the explainer's caller of rows whose values miss ``outputs``."""
    if n_missed := violations(additivity_gaps(attribution, outputs), outputs).sum():
        message = f"The values of {n_missed} rows do not add up to the model's output."
        warnings.warn(message, AdditivityWarning, stacklevel=4)
