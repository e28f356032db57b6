"""Read SHAP values out of whatever holds them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sklshap._tables import column_names, is_frame, numeric_view


def read_values(explanation: ArrayLike, name: str) -> tuple[np.ndarray, list[str] | None]:
    """Return finite values of shape (rows, columns, outputs), and the column names if any."""
    if is_frame(explanation):
        values, names = numeric_view(explanation), column_names(explanation)
    elif isinstance(explanation, pd.Series):
        values, names = explanation.to_numpy(dtype=float), explanation.index.tolist()
    else:
        values = np.asarray(getattr(explanation, "values", explanation), dtype=float)
        names = getattr(explanation, "feature_names", None)
    if not 1 <= values.ndim <= 3 or not values.size:
        raise ValueError(f"{name} must have shape (rows, columns[, outputs]), not {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} has missing or infinite values.")
    return np.atleast_3d(values), None if names is None else list(map(str, names))


def read_like(
    explanation: ArrayLike, name: str, truth: np.ndarray, labels: list[str] | None
) -> np.ndarray:
    """Read values that must line up with ``truth``, matching columns by name where both can."""
    values, names = read_values(explanation, name)
    if values.shape != truth.shape:
        own, other = (a.shape[:2] if a.shape[2] == 1 else a.shape for a in (values, truth))
        raise ValueError(
            f"{name} has shape {own}, but the values to compare it with have {other}. "
            "Both must cover the same rows, columns and outputs."
        )
    if names is None or labels is None or names == labels or _are_made_up(names, labels):
        return values
    if sorted(names) != sorted(labels):
        raise ValueError(f"{name} has other columns: {sorted(set(names) ^ set(labels))} differ.")
    return values[:, pd.Index(names).get_indexer(labels)]


def _are_made_up(names: list[str], labels: list[str]) -> bool:
    """Tell whether one side has only the names that libraries give to an array's columns."""
    numbered = [[f"{stem}{j}" for j in range(len(names))] for stem in ("", "x", "Feature ")]
    return set(names) != set(labels) and (names in numbered or labels in numbered)
