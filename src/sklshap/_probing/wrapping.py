"""Fit any model, however it is wrapped, so that the probes reach what finally predicts."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from sklshap._libraries import Role, role_of
from sklshap._models.cloning import clone_model
from sklshap._models.fit_params import base_name, route, routing_enabled
from sklshap._models.wrappers import all_parts, map_members
from sklshap._probing.carrier import ProbeCarrier
from sklshap._probing.column_settings import declared_categories, extend_settings
from sklshap._probing.columns import Probes, add_probes
from sklshap._tables import Table, as_table, column_names
from sklshap._types import Model, Params


def probed_table(model: Model, X: Table, probes: Probes, params: Params) -> Table:
    """Append the probes, copying as labels the columns that the model reads as labels."""
    if _has_pipeline(model):
        return add_probes(X, probes)
    settings = {**model.get_params(), **params}
    return add_probes(X, probes, declared_categories(settings, probes, column_names(X)))


def probed_model(model: Model, probes: Probes, names: list[Hashable] | None) -> Model:
    """Return a clone that expects the probes after the real columns, all named in ``names``."""
    model = clone_model(model)
    if isinstance(model, Pipeline):
        return ProbedPipeline(model.steps, transform_input=model.transform_input, probes=probes)
    map_members(model, partial(probed_model, probes=probes, names=names))
    # The members have seen to their own settings; a kernel's are the model's to extend.
    settings = model.get_params(deep=False)
    settings.update({k: v for k, v in model.get_params().items() if k.startswith("kernel__")})
    changes = extend_settings(settings, probes, names)
    return model.set_params(**changes) if changes else model


def probed_params(
    model: Model, params: Params, probes: Probes, names: list[Hashable] | None
) -> Params:
    """Extend the arguments of ``fit`` to the probes. A Pipeline does so itself, once it encodes."""
    if not params or _has_pipeline(model):
        return params
    other_draws = replace(probes, seed=probes.seed + 1)
    extend = partial(probed_table, model, probes=other_draws, params=params)
    tables = [base_name(key) for key in params if role_of(key) is Role.VALIDATION_TABLES]
    return {
        **params,
        **extend_settings(params, probes, names),
        **_map_validation_tables(params, tables, extend, probes),
    }


def _has_pipeline(model: Model) -> bool:
    return any(isinstance(part, Pipeline) for part in all_parts(model))


def _map_validation_tables(
    params: Params, names: Sequence[str], change: Callable[[Table], Table], probes: Probes
) -> Params:
    """Apply ``change`` to each table under the given names, keeping pairs and lists as they are."""

    def table(name: str, X: Table) -> Table:
        X = as_table(X, name)
        if X.shape[1] != probes.n_real:
            raise ValueError(
                f"{name} has {X.shape[1]} columns, but the model is fitted on {probes.n_real}."
            )
        return change(X)

    def walk(name: str, value: Any) -> Any:
        if name == "eval_set":
            if isinstance(value, list):
                return [walk(name, pair) for pair in value]
            if not isinstance(value, tuple):
                raise TypeError(f"eval_set must hold (X, y) pairs, got {type(value).__name__}.")
            return (table(name, value[0]), *value[1:])
        if isinstance(value, tuple):
            return tuple(table(name, X) for X in value)
        return table(name, value)

    return {
        key: walk(base_name(key), value)
        for key, value in params.items()
        if base_name(key) in names and value is not None
    }


class ProbedPipeline(Pipeline):
    """A Pipeline whose input ends in probes that its steps do not know of.

    Until it is fitted it has the user's steps, so that searches and metadata routing find the
    names they expect. Fitting replaces them with a `ProbeCarrier` and the final model.
    """

    steps: list[tuple[str, Model]]

    def __init__(
        self,
        steps: list[tuple[str, Model]],
        *,
        transform_input: list[str] | None = None,
        memory: str | None = None,
        verbose: bool = False,
        probes: Probes | None = None,
    ) -> None:
        super().__init__(steps, transform_input=transform_input, memory=memory, verbose=verbose)
        self.probes = probes

    def fit(self, X: Table, y: ArrayLike | None = None, **params: Any) -> "ProbedPipeline":
        probes = self.probes
        if probes is None or X.shape[1] != probes.width:
            # Bagging and chains change the columns, so their members cannot depend on them.
            return super().fit(X, y, **params)
        *steps, (final_name, final) = self.steps
        final_params = _step_params(final_name, final, params)
        carriers = []
        for stage in _stages(steps):
            name, first = stage[0]
            if hasattr(first, "fit_resample"):
                X, y = probed_model(first, probes, column_names(X)).fit_resample(X, y)
                continue
            preprocessing = Pipeline(stage)
            carrier = ProbeCarrier(preprocessing, probes, final)
            X = carrier.fit_transform(X, y, **_stage_params(preprocessing, params))
            raw = self.transform_input or ()
            encode = carrier.real_steps_.transform
            final_params.update(_map_validation_tables(final_params, raw, encode, probes))
            carriers.append((name, carrier))
            probes = carrier.probes_
        names = column_names(X)
        fitted = probed_model(final, probes, names)
        fitted.fit(X, y, **probed_params(final, final_params, probes, names))
        self.steps = [*carriers, (final_name, fitted)]
        return self


def _stages(steps: list[tuple[str, Model]]) -> list[list[tuple[str, Model]]]:
    """Cut the steps into runs of transformers, and single steps that resample the rows."""
    active = [(name, step) for name, step in steps if step is not None and step != "passthrough"]
    stages = []
    for resamples, run in groupby(active, key=lambda entry: hasattr(entry[1], "fit_resample")):
        entries = list(run)
        stages += [[entry] for entry in entries] if resamples else [entries]
    return stages


def _step_params(name: str, step: Model, params: Params) -> Params:
    if routing_enabled():
        return route(step, params) if hasattr(step, "get_metadata_routing") else {}
    prefix = f"{name}__"
    return {key.removeprefix(prefix): v for key, v in params.items() if key.startswith(prefix)}


def _stage_params(stage: Pipeline, params: Params) -> Params:
    if routing_enabled():
        wanted = get_routing_for_object(stage).consumes("fit_transform", params)
        return {key: params[key] for key in wanted}
    return {key: v for key, v in params.items() if key.partition("__")[0] in stage.named_steps}
