"""How one output of a model follows from the outputs of simpler ones."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from sklshap._libraries.ensemble import Ensemble
from sklshap._tables import Table, is_frame, take_columns
from sklshap._types import Model

Link = Callable[[np.ndarray], np.ndarray]
"""Maps one matrix of outputs to another, row by row."""


class Part(NamedTuple):
    """One method of a model, on rows that have passed through ``steps``."""

    model: Model
    method: str = "raw"
    steps: tuple[Model, ...] = ()


class Formula(NamedTuple):
    """An output as a function of one matrix ``(rows, outputs)`` for each part."""

    parts: Sequence[Part]
    combine: Callable[..., np.ndarray]
    is_affine: bool = False
    """Whether ``combine`` is a weighted sum plus a constant, which SHAP values pass through."""


@dataclass(frozen=True, eq=False)
class TreeSum:
    """A sum of trees that a model has no method for."""

    ensemble: Ensemble
    predict: Callable[[Table], np.ndarray]


@dataclass(frozen=True, eq=False)
class LinearSum:
    """A weighted sum of columns that a model has no method for."""

    coef_: np.ndarray
    predict: Callable[[Table], np.ndarray]


@dataclass(frozen=True, eq=False)
class ColumnSubset:
    """The step by which a bagging ensemble shows a member some columns of an array."""

    columns: np.ndarray

    def transform(self, X: Table) -> Table:
        return take_columns(np.asarray(X) if is_frame(X) else X, self.columns)

    def trace_columns(self, owners: np.ndarray, names: Sequence[Hashable] | None) -> np.ndarray:
        return owners[self.columns]


def identity(outputs: np.ndarray) -> np.ndarray:
    return outputs


def logistic(margins: np.ndarray) -> np.ndarray:
    """Do the work of `scipy.special.expit`, several times as fast."""
    with np.errstate(over="ignore"):
        odds = np.negative(margins, dtype=float)
        np.exp(odds, out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def both_classes(second: np.ndarray) -> np.ndarray:
    """Add the first class's probability where there is only that of the second."""
    if second.shape[1] > 1:
        return second
    both = np.empty((2, len(second)))  # Column by column, which is much quicker.
    both[1] = second[:, 0]
    np.subtract(1, both[1], out=both[0])
    return both.T


def each_class(margins: np.ndarray) -> np.ndarray:
    """Turn each margin into a probability of its own."""
    return both_classes(logistic(margins))


def class_shares(margins: np.ndarray) -> np.ndarray:
    """Turn one margin for two classes, or one for each class, into probabilities."""
    # NumPy reduces a short last axis slowly.
    return each_class(margins) if margins.shape[1] == 1 else special.softmax(margins.T.copy(), 0).T


def normalized(scores: np.ndarray) -> np.ndarray:
    """Scale each row to add up to one."""
    totals = scores @ np.ones((scores.shape[1], 1))
    return scores / np.where(totals == 0, 1, totals)


def scaled(link: Link, factor: float) -> Link:
    return link if factor == 1 else lambda margins: link(factor * margins)
