"""Read the importance that a model reports for itself."""

import numpy as np
from sklearn.preprocessing import StandardScaler

from sklshap._explain.encoding import column_owners
from sklshap._models.wrappers import transform, unwrap
from sklshap._tables import Table
from sklshap._types import Model


def builtin_importance(fitted: Model, X: Table) -> tuple[np.ndarray, str] | None:
    """Return a value for each column of ``X`` and its unit, or None if the model has none.

    The encoded columns of one input are added up. Steps that mix inputs leave nothing to report.
    """
    steps, final = unwrap(fitted)
    encoded = transform(steps, X)
    if hasattr(final, "feature_importances_"):
        values, unit = np.asarray(final.feature_importances_), "the model's feature_importances_"
    elif hasattr(final, "coef_"):
        # A bare coefficient would change with the unit of its column.
        spread = np.sqrt(StandardScaler(with_mean=False).fit(encoded).var_)
        values = np.asarray(abs(final.coef_).reshape(-1, len(spread)).mean(axis=0)).ravel() * spread
        unit = "|coefficient| times the column's standard deviation"
    else:
        return None
    if not steps:
        return values.astype(float), unit
    owners = column_owners(steps, X, encoded)
    if owners is None:
        return None
    return np.bincount(owners[owners >= 0], values[owners >= 0], X.shape[1]), unit
