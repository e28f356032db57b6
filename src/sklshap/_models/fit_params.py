"""Hand the arguments of ``fit`` to the model, cut to the rows that it is fitted on."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from sklshap._libraries import Role, role_of
from sklshap._models.wrappers import all_parts
from sklshap._types import Model, Params


def routing_enabled() -> bool:
    return get_config()["enable_metadata_routing"]


def base_name(key: str) -> str:
    """Strip the step names from a key such as ``model__eval_set``."""
    return key.rpartition("__")[2]


def _takes_routing(model: Model) -> bool:
    """CatBoost knows nothing of routing, and so is handed everything."""
    return routing_enabled() and hasattr(model, "get_metadata_routing")


def _router(model: Model, method: str) -> MetadataRouter:
    mapping = MethodMapping().add(caller=method, callee=method)
    return MetadataRouter(owner="sklshap").add(model=model, method_mapping=mapping)


def check_requested(model: Model, metadata: Params, method: str) -> None:
    """With metadata routing on, refuse what the model has not asked for."""
    if _takes_routing(model):
        given = {key: value for key, value in metadata.items() if value is not None}
        process_routing(_router(model, method), method, **given)


def check_fit_params(params: Params) -> None:
    for key, value in params.items():
        if role_of(key) is Role.STARTING_MODEL and value is not None:
            raise ValueError(
                f"{key} continues a model that has seen neither the probes nor the folds. "
                "Fit from scratch, or judge the fitted model in a FrozenEstimator."
            )


def route(model: Model, metadata: Params, method: str = "fit") -> Params:
    """Return the part of ``metadata`` that is meant for a method of ``model``."""
    metadata = {key: value for key, value in metadata.items() if value is not None}
    if _takes_routing(model):
        router = _router(model, method)
        wanted = {key: metadata[key] for key in router.consumes(method, metadata)}
        return dict(process_routing(router, method, **wanted)["model"][method])
    if method != "fit":
        return metadata
    for name, locate in (("sample_weight", _weight_key), ("groups", _groups_key)):
        if name in metadata:
            value = metadata.pop(name)
            if key := locate(model):
                metadata[key] = value
    return metadata


def _weight_key(model: Model) -> str:
    if isinstance(model, Pipeline):
        name, final = model.steps[-1]
        return f"{name}__{_weight_key(final)}"
    if has_fit_parameter(model, "sample_weight"):
        return "sample_weight"
    if isinstance(model, TransformedTargetRegressor):
        return _weight_key(model.regressor) if model.regressor is not None else "sample_weight"
    if hasattr(model, "estimator") and hasattr(model, "scoring"):
        return _weight_key(model.estimator)
    if any(has_fit_parameter(model, name) for name in ("fit_params", "params", "kwargs")):
        return "sample_weight"
    raise ValueError(f"sample_weight was given, but {type(model).__name__}.fit does not take it.")


def _groups_key(model: Model) -> str | None:
    if isinstance(model, Pipeline):
        name, final = model.steps[-1]
        key = _groups_key(final)
        return key and f"{name}__{key}"
    splitter = get_routing_for_object(getattr(model, "cv", None))
    wanted = has_fit_parameter(model, "groups") or splitter.consumes("split", ["groups"])
    return "groups" if wanted else None


def take_params(params: Params, rows: np.ndarray, n_rows: int) -> Params:
    """Cut what is tied to the training rows, and give the fit callbacks of its own."""
    taken, queries = {}, row_queries(params, n_rows)
    for key, value in params.items():
        name = base_name(key)
        if name == "callbacks":
            value = copy.deepcopy(value)
        elif role_of(name) is Role.SNAPSHOTS:
            value = False
        elif (offsets := row_offsets({key: value}, n_rows)) is not None:
            value = offsets[rows, 0] if offsets.shape[1] == 1 else offsets[rows]
        elif queries is not None and role_of(name) is Role.QUERY_SIZES:
            value = np.unique_counts(queries[rows]).counts
        elif _is_tied_to_rows(name, value, n_rows):
            value = _safe_indexing(value, rows)
        elif queries is not None and name == "sample_weight":  # One for each query.
            value = np.asarray(value)[np.unique(queries[rows])]
        taken[key] = value
    return taken


def _is_tied_to_rows(name: str, value: Any, n_rows: int) -> bool:
    role = role_of(name)
    if (role and role.is_tied_to_columns) or {"eval", "val"} & set(name.split("_")):
        return False
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[:1] == (n_rows,)


def find_param(metadata: Params, wanted: str | Role) -> Any:
    """Return the first value given under a name or for a role, to any step."""
    given = (value for key, value in metadata.items() if wanted in (base_name(key), role_of(key)))
    return next((value for value in given if value is not None), None)


def find_weights(model: Model, metadata: Params) -> ArrayLike | None:
    """Return the sample weights that reach the model, under whatever name they are routed."""
    for part in all_parts(model) if routing_enabled() else ():
        if hasattr(part, "predict") and hasattr(request := get_routing_for_object(part), "fit"):
            alias = request.fit.requests.get("sample_weight")
            if isinstance(alias, str) and metadata.get(alias) is not None:
                return metadata[alias]
    return find_param(metadata, "sample_weight")


def row_queries(metadata: Params, n_rows: int) -> np.ndarray | None:
    """Number each row's query in order of appearance, if a ranker's queries are given."""
    if (ids := find_param(metadata, Role.QUERY_IDS)) is not None:
        return pd.factorize(np.asarray(ids))[0]
    sizes = np.asarray(find_param(metadata, Role.QUERY_SIZES))
    # Another model may use the same name for a label on each row.
    are_sizes = sizes.ndim == 1 and sizes.dtype.kind in "iuf" and sizes.sum() == n_rows
    return np.repeat(np.arange(len(sizes)), sizes.astype(int)) if are_sizes else None


def row_offsets(metadata: Params, n_rows: int) -> np.ndarray | None:
    """Return the part of each row's raw output that a booster was given rather than learned."""
    if (offsets := find_param(metadata, Role.OFFSETS)) is not None:
        return np.asarray(offsets, dtype=float).reshape(n_rows, -1)
    offsets = find_param(metadata, Role.OFFSETS_BY_OUTPUT)
    return None if offsets is None else np.asarray(offsets, float).reshape(n_rows, -1, order="F")
