"""Dress an attribution as a `shap.Explanation`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from sklshap._explain.route import Attribution
from sklshap._tables import Table, feature_labels, label_columns, numeric_view, to_pandas

if TYPE_CHECKING:
    import shap


def to_explanation(attribution: Attribution, X: Table, model: Any) -> "shap.Explanation":
    """shap's plots colour by ``data``, which must be numbers, and print ``display_data``."""
    import shap

    values, base, errors = attribution
    base_values = np.tile(base, (len(values), 1))
    classes = getattr(model, "classes_", None)
    output_names = None
    if len(base) == 1:
        values, base_values = values[:, :, 0], base_values[:, 0]
        errors = None if errors is None else errors[:, :, 0]
    elif isinstance(classes, np.ndarray) and classes.shape == base.shape:
        output_names = list(map(str, classes))
    return shap.Explanation(
        values,
        base_values=base_values,
        data=numeric_view(X),
        display_data=to_pandas(X).to_numpy(dtype=object) if label_columns(X).any() else None,
        feature_names=feature_labels(X),
        output_names=output_names,
        error_std=errors,
    )
