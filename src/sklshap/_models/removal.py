"""Take columns or steps away from a model."""

from collections.abc import Sequence

import numpy as np
from sklearn import preprocessing
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from sklshap._libraries import library_of, role_of
from sklshap._models.cloning import clone_model
from sklshap._models.wrappers import all_parts, named_parts
from sklshap._tables import Table, get_column, set_columns, take_columns
from sklshap._types import Model

_STEPS_FOR_ANY_COLUMNS = (
    SimpleImputer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.PolynomialFeatures,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
)


def without_columns(model: Model, X: Table, positions: Sequence[int]) -> tuple[Table, np.ndarray]:
    """Return a table that tells ``model`` nothing of some columns, and the columns that it has.

    They are dropped, unless the model may address columns by name or position. Then they are
    held constant, which takes away the same information and leaves the others in place.
    """
    everything = np.arange(X.shape[1])
    if _takes_any_columns(model):
        kept = np.delete(everything, list(positions))
        return take_columns(X, kept), kept
    return hold_constant(X, positions), everything


def hold_constant(X: Table, positions: Sequence[int]) -> Table:
    """Fill each of the given columns with its commonest value."""
    constants = {}
    for j in positions:
        column = get_column(X, j)
        codes = column.factorize()[0]
        commonest = np.bincount(codes[codes >= 0], minlength=1).argmax()
        constants[j] = column.iloc[np.full(len(column), (codes == commonest).argmax())]
    return set_columns(X, constants)


def _takes_any_columns(model: Model) -> bool:
    for key, value in model.get_params().items():
        is_default = value is None or (isinstance(value, str) and value in ("auto", "from_dtype"))
        if (role := role_of(key)) and role.is_tied_to_columns and not is_default:
            return False
    return all(
        type(part).__module__.partition(".")[0] == library_of(part).package
        and (hasattr(part, "predict") or isinstance(part, _STEPS_FOR_ANY_COLUMNS))
        for part in all_parts(model)
    )


def without_step(model: Model, name: str) -> Model:
    """Return a clone in which a step of a Pipeline, at any depth, passes its input through."""
    removable = [
        prefix + step
        for prefix, pipeline in named_parts(model).items()
        if isinstance(pipeline, Pipeline)
        for step, part in pipeline.steps
        if part is not pipeline.steps[-1][1] or not hasattr(part, "predict")
    ]
    if name not in removable:
        raise ValueError(f"{name!r} is not among the preprocessing steps, which are {removable}.")
    return clone_model(model).set_params(**{name: "passthrough"})
