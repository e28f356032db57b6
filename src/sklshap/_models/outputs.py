"""The outputs of a model that can be explained besides its raw one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier

from sklshap._libraries import library_of
from sklshap._libraries.formula import Formula, Part
from sklshap._models.responses import as_matrix, output_labels, raw_output
from sklshap._models.wrappers import is_model, transform, unwrap
from sklshap._tables import Table
from sklshap._types import Model

OUTPUTS = ("raw", "probability", "prediction", "loss")


def check_output(output: str) -> None:
    """Refuse a name that is not an output."""
    if not isinstance(output, str) or output not in OUTPUTS:
        raise ValueError(f"output must be one of {OUTPUTS}; got {output!r}.")


def part_output(part: Part, X: Table) -> np.ndarray:
    """Ask the model itself for the output of a part, as floats."""
    steps, final = unwrap(part.model)
    X = transform([*part.steps, *steps], X)
    if part.method == "raw":
        return raw_output(final, X)
    library = library_of(final)
    is_own = library.overridden(final) is not None
    output = getattr(final, part.method)(X) if is_own else library.output(final, X, part.method)
    return as_matrix(output, X.shape[0]).astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class StandIn:
    """A function that takes the same rows as a model."""

    model: Model


@dataclass(frozen=True, eq=False)
class Output(StandIn):
    """A function that stands for one method of a model. Of two classes, it gives the second."""

    method: str
    is_binary: bool = False

    def __call__(self, X: Table) -> np.ndarray:
        return self._select(part_output(Part(self.model, self.method), X))

    def formula(self) -> Formula:
        return Formula([Part(self.model, self.method)], self._select, True)

    def _select(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 1:] if self.is_binary and outputs.shape[1] == 2 else outputs


def classifies(model: Model) -> bool:
    """Tell whether an estimator is a classifier, or a Booster was trained as one."""
    if hasattr(model, "predict_proba"):
        return True
    if is_model(model) and hasattr(model, "__sklearn_tags__") and is_classifier(model):
        return True
    library = library_of(model)
    objective = library.objective(model) if library.is_booster(model) else None
    return objective is not None and objective.name in ("logistic", "softmax")


def output_model(final: Model, output: str, sample: Callable[[], Table]) -> Model:
    """Return the model or function whose raw output is ``output``, or what its loss is of.

    ``sample`` gives a few rows as ``final`` takes them.
    """
    if output == "raw":
        return final
    name = getattr(final, "__name__", type(final).__name__)
    if not hasattr(final, "predict") and not hasattr(final, "predict_proba"):
        raise ValueError(
            f'output="{output}" needs a model, and {name} is not one. The result of a function '
            'is explained as it is, with output="raw".'
        )
    if not classifies(final):
        if output == "probability":
            raise ValueError(
                f'output="probability" needs a classifier, and {name} is not one. Use '
                'output="prediction".'
            )
        is_raw = library_of(final).raw_method(final) == "predict"
        return final if is_raw and output == "prediction" else Output(final, "predict")
    is_booster = library_of(final).is_booster(final)
    if output == "prediction" and is_booster:
        return Output(final, "predict")
    if output == "prediction":
        raise ValueError(
            f'output="prediction" is for regressors, and {name} predicts classes. Use '
            'output="probability".'
        )
    if not (hasattr(final, "predict_proba") or is_booster):
        raise ValueError(
            f'output="{output}" needs predict_proba, which this {name} lacks. Wrap it in '
            'CalibratedClassifierCV, or use output="raw".'
        )
    shares = Output(final, "predict_proba")(sample())
    # Two probabilities may also be those of two yes-or-no targets.
    is_binary = shares.shape[1] == 2 and np.allclose(shares.sum(axis=1), 1, rtol=0, atol=1e-6)
    return Output(final, "predict_proba", is_binary)


def output_names(model: Model, n_outputs: int) -> list[str] | str | None:
    """Name several outputs of what `output_model` returned, or the class of one probability."""
    is_output = isinstance(model, Output)
    given = (model.model, n_outputs, model.method) if is_output else (model, n_outputs)
    if (labels := output_labels(*given)) is None:
        return None
    if n_outputs > 1:
        return list(map(str, labels))
    return str(labels[0]) if is_output and model.is_binary else None
