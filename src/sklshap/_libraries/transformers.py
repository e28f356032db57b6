"""scikit-learn's transformers: which input column each output comes from, and what a row costs.

Classes are matched exactly, since a subclass may transform in any way.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

import numpy as np
from sklearn import compose, get_config, impute, pipeline, preprocessing
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator

from sklshap._errors import NotApplicableError
from sklshap._libraries.cells import plain_floats, without_names
from sklshap._libraries.kernel_machines import kernel_cost
from sklshap._tables import Table
from sklshap._types import Model

Names: TypeAlias = Sequence[Hashable] | None
MIXES_COLUMNS = "its preprocessing combines several columns into one"
_SCALERS = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def trace_columns(steps: Sequence[Model], owners: np.ndarray, names: Names) -> np.ndarray | None:
    """Given an owner for each input column of fitted steps, return one for each output column.

    One owner of all outputs may come as a 0-d array. None means that the structure does not
    tell, and `NotApplicableError` that it is known to mix owners.
    """
    for step in steps:
        if np.ptp(owners) == 0:
            return np.asarray(owners.flat[0])
        if step is None or isinstance(step, str):
            continue
        # A step that picks columns by name may get them in another order than it was fitted on.
        if names is not None and list(getattr(step, "feature_names_in_", names)) != list(names):
            return None
        traced = _trace_step(step, owners, names)
        if traced is None or not traced.size:
            return None
        owners, names = traced, names if type(step) is preprocessing.FunctionTransformer else None
    return owners


def _trace_step(step: Model, owners: np.ndarray, names: Names) -> np.ndarray | None:
    kind = type(step)
    if kind is FrozenEstimator:
        return trace_columns([step.estimator], owners, names)
    if hasattr(kind, "trace_columns"):
        return step.trace_columns(owners, names)
    if kind is pipeline.Pipeline:
        return trace_columns([part for _, part in step.steps], owners, names)
    if kind is compose.ColumnTransformer:
        return _trace_branches(step, owners)
    if kind is pipeline.FeatureUnion:
        parts = [part for _, part in step.transformer_list if part != "drop"]
        found = [trace_columns([part], owners, names) for part in parts]
        return np.concatenate(found) if all(map(np.ndim, found)) else None  # type: ignore[arg-type]
    if kind is preprocessing.FunctionTransformer:
        is_cellwise = isinstance(step.func, np.ufunc) and step.func.nin == step.func.nout == 1
        return owners if step.func is None or (is_cellwise and not step.kw_args) else None
    if kind is preprocessing.PolynomialFeatures and np.max(step.degree) > 1:
        raise NotApplicableError(MIXES_COLUMNS)
    if getattr(step, "n_features_in_", None) != len(owners):
        return None
    if kind in _WIDTHS:
        return owners.repeat(_WIDTHS[kind](step))
    if kind is impute.SimpleImputer:
        kept = (step.statistics_ == step.statistics_) | step.keep_empty_features
        return np.r_[owners[kept], owners[step.indicator_.features_ if step.add_indicator else []]]
    if kind is impute.MissingIndicator:
        return owners[step.features_]
    if isinstance(step, SelectorMixin) and kind.__module__.startswith("sklearn."):
        return owners[step.get_support()]
    return owners if kind in (*_SCALERS, preprocessing.OrdinalEncoder) else None


def _trace_branches(step: compose.ColumnTransformer, owners: np.ndarray) -> np.ndarray | None:
    if step.n_features_in_ != len(owners):
        return None
    traced = np.empty(max(part.stop for part in step.output_indices_.values()), dtype=owners.dtype)
    for name, branch, _ in step.transformers_:
        if (outputs := traced[step.output_indices_[name]]).size:
            # No public attribute has the positions that names, masks and callables selected.
            found = trace_columns([branch], owners[step._transformer_to_input_indices[name]], None)
            if found is None or found.shape not in ((), outputs.shape):
                return None
            outputs[:] = found
    return traced


def array_for(step: Model, X: Table) -> np.ndarray | None:
    """Return a copy of a frame's floats, if that serves a scaler or imputer as well; else None."""
    if type(step) not in (*_SCALERS, impute.SimpleImputer):
        return None
    wants_frames = hasattr(step, "_sklearn_output_config")
    if wants_frames or get_config()["transform_output"] != "default":
        return None
    return None if (cells := plain_floats(X)) is None else np.array(cells)


def apply_step(step: Model, X: Table) -> Table:
    """Return ``step.transform(X)``."""
    step, X = without_names(step, X, array_for(step, X))
    return step.transform(X)


def transform_cost(step: Model) -> float:
    """Estimate the nanoseconds that one row takes, with a cell missing."""
    parts = (getattr(step, name, ()) for name in ("steps", "transformers_", "transformer_list"))
    if entries := next(filter(None, parts), ()):
        return sum(transform_cost(entry[1]) for entry in entries)
    if isinstance(step, impute.KNNImputer):
        return len(step._fit_X) * (20 + 0.9 * step.n_features_in_)
    if hasattr(step, "imputation_sequence_"):
        return 50.0 * len(step.imputation_sequence_)
    return kernel_cost(step) or 0.0


def _one_hot_widths(step: preprocessing.OneHotEncoder) -> np.ndarray:
    widths = np.array([len(labels) for labels in step.categories_])
    for j, rare in enumerate(getattr(step, "infrequent_categories_", ())):
        widths[j] -= 0 if rare is None else len(rare) - 1
    return widths if step.drop_idx_ is None else widths - [j is not None for j in step.drop_idx_]


_WIDTHS: dict[type, Callable[[Model], int | np.ndarray]] = {
    preprocessing.OneHotEncoder: _one_hot_widths,
    preprocessing.KBinsDiscretizer: lambda step: 1 if step.encode == "ordinal" else step.n_bins_,
    preprocessing.SplineTransformer: lambda step: step.n_features_out_ // step.n_features_in_,
    preprocessing.TargetEncoder: lambda step: len(step.encodings_) // step.n_features_in_,
}
