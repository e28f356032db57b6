"""The public entry to all algorithms."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from sklshap._errors import MisreadError, NotApplicableError
from sklshap._explain.agnostic.exact import ExactSolver, is_cheap_to_enumerate
from sklshap._explain.agnostic.sampling import SamplingSolver
from sklshap._explain.algorithm import Attribution, Solver
from sklshap._explain.audit import AdditivityWarning, additivity_gaps, violations
from sklshap._explain.background import is_masker, make_masker, rows_of_masker
from sklshap._explain.checked import spaced_rows
from sklshap._explain.explanation import to_explanation
from sklshap._explain.linear import LinearSolver
from sklshap._explain.shap_algorithms import KernelSolver, ShapSolver
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._models.responses import in_training_order, raw_output
from sklshap._models.wrappers import unwrap
from sklshap._tables import (
    Table,
    align_columns,
    as_table,
    column_names,
    convert_like,
    copy_table,
    take_rows,
)
from sklshap._types import Model, Seed

if TYPE_CHECKING:
    import shap

ALGORITHMS = ("auto", "tree", "linear", "exact", "sampling", "shap", "kernel")


def check_algorithm(algorithm: str) -> None:
    """Refuse a name that is not an algorithm."""
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {ALGORITHMS}; got {algorithm!r}.")


def check_n_jobs(n_jobs: int | None) -> None:
    """Refuse what joblib would, before any work is done."""
    if n_jobs is not None and check_scalar(n_jobs, "n_jobs", Integral) == 0:
        raise ValueError("n_jobs must not be 0.")


class Explainer:
    """Interventional SHAP values of a fitted model.

    The explained output is the model's raw one: the margin for boosters, else
    ``decision_function``, else ``predict_proba``, else ``predict``.

    Parameters
    ----------
    model : fitted estimator, Pipeline, search, Booster or function
        The model to explain. It is not changed.
    background : table or shap.maskers.Independent
        The rows whose cells stand in for absent columns. Every row given is used.
    algorithm : {"auto", "tree", "linear", "exact", "sampling", "shap", "kernel"}, default="auto"
        ``"auto"`` takes the first that is right for the model of ``"tree"`` and
        ``"linear"`` (exact and fast), ``"exact"`` (all coalitions, for few columns) and
        ``"sampling"``. ``"shap"`` and ``"kernel"`` run shap's own explainers.
    n_jobs : int, default=None
        Threads. The values do not depend on it.
    random_state : int, Generator or RandomState, default=None
        Seeds the algorithms that sample.
    n_orders : int or "auto", default="auto"
        Column orders that ``"sampling"`` draws for each row, rounded up to a multiple of
        twice the background's size. ``"auto"`` draws four for each background row, and at
        least 600. Standard errors need more than two for each background row.

    Attributes
    ----------
    background_ : table
        A copy of the background rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.ensemble import HistGradientBoostingRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> explainer = Explainer(HistGradientBoostingRegressor().fit(X, y), X)
    >>> explainer(X[:5]).shape, explainer.algorithm_
    ((5, 10), 'tree')
    """

    def __init__(
        self,
        model: Model,
        background: Table,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        n_orders: int | str = "auto",
    ) -> None:
        check_algorithm(algorithm)
        if n_orders != "auto":
            check_scalar(n_orders, "n_orders", Integral, min_val=1)
        check_n_jobs(n_jobs)
        self.model, self.algorithm, self.n_jobs, self.n_orders = model, algorithm, n_jobs, n_orders
        self._seed = int(np.random.default_rng(random_state).integers(2**32))
        self._masker = background if is_masker(background) else None
        rows, self._dtypes_guessed = (
            (background, False) if self._masker is None else rows_of_masker(background)
        )
        self.background_ = in_training_order(model, copy_table(as_table(rows, "background")))
        # A masker forgets a frame's dtypes, so they wait for the first rows to explain.
        self._chosen = None if self._dtypes_guessed else self._choose()

    @property
    def algorithm_(self) -> str:
        """The algorithm in use."""
        return self._current()[0]

    @property
    def masker_(self) -> "shap.maskers.Independent":
        """The background as a `shap.maskers.Independent`."""
        if self._masker is None:
            self._masker = make_masker(self.background_)
        return self._masker

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_chosen": None}  # The algorithm is read from the model again.

    def __call__(self, X: Table) -> "shap.Explanation":
        """Explain rows.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Frames are matched with the background by column name.

        Returns
        -------
        shap.Explanation
            ``values`` has shape ``(rows, columns)`` for a one-dimensional raw output and
            ``(rows, columns, outputs)`` otherwise, in the column order of ``X``. With
            ``"sampling"``, ``error_std`` holds their standard errors.

        Warns
        -----
        AdditivityWarning
            If shap's own explainers miss the model's output on some rows.
        """
        X = as_table(X)
        attribution = self.attribute(X)
        rows = self._conform(X)
        if self.algorithm in ("shap", "kernel"):  # The other algorithms check themselves.
            outputs = raw_output(self.model, rows)
            if n_missed := violations(additivity_gaps(attribution, outputs), outputs).sum():
                message = f"The values of {n_missed} rows do not add up to the model's output."
                warnings.warn(message, AdditivityWarning, stacklevel=2)
        return to_explanation(attribution, X if column_names(X) else rows, unwrap(self.model)[1])

    def attribute(self, X: Table) -> Attribution:
        """Explain rows as plain arrays, without importing shap.

        Parameters
        ----------
        X : table of shape (rows, columns)
            As for a call.

        Returns
        -------
        named tuple
            ``values`` of shape ``(rows, columns, outputs)``, ``base`` of shape
            ``(outputs,)``, and standard ``errors`` or None.
        """
        X = as_table(X)
        rows = self._conform(X)
        name, solver = self._current()
        while True:
            try:
                result = solver.attribute(rows)
                break
            except NotApplicableError as error:  # These rows show what the background did not.
                self._reject(name, error)
                name, solver = self._chosen = self._choose(after=name)
        names, order = column_names(X), column_names(self.background_)
        if names is None or order is None or names == order:
            return result
        positions = pd.Index(order).get_indexer(names)
        errors = None if result.errors is None else result.errors[:, positions]
        return Attribution(result.values[:, positions], result.base, errors)

    def solver(self) -> Solver:
        """Return the object behind `algorithm_`. It is for sklshap's own use."""
        return self._current()[1]

    def _current(self) -> tuple[str, Solver]:
        if self._chosen is None:
            self._chosen = self._choose()
        return self._chosen

    def _conform(self, X: Table) -> Table:
        X = align_columns(X, column_names(self.background_), self.background_.shape[1])
        if self._dtypes_guessed and column_names(X):
            self.background_ = convert_like(self.background_.to_numpy(dtype=object), X)
            self._dtypes_guessed, self._chosen = False, None
        return convert_like(X, self.background_)

    def _candidates(self) -> Iterator[str]:
        if self.algorithm != "auto":
            yield self.algorithm
            return
        yield from ("tree", "linear")
        n_rows, n_columns = self.background_.shape
        yield "exact" if is_cheap_to_enumerate(n_columns, n_rows) else "sampling"

    def _choose(self, after: str | None = None) -> tuple[str, Solver]:
        steps, final = unwrap(self.model)
        names = list(self._candidates())
        for name in names[names.index(after) + 1 if after else 0 :]:
            try:
                return name, self._build(name, steps, final)
            except NotApplicableError as error:
                self._reject(name, error)
        raise AssertionError("The last candidate takes any model.")

    def _build(self, name: str, steps: list[Model], final: Model) -> Solver:
        shared = steps, final, self.background_
        if name == "tree":
            return TreeSolver(*shared, self.n_jobs)
        if name == "linear":
            return LinearSolver(*shared)
        self._try_model()
        if name == "exact":
            return ExactSolver(*shared, self.n_jobs)
        if name == "sampling":
            return SamplingSolver(*shared, self.n_jobs, self.n_orders, self._seed)
        return (ShapSolver if name == "shap" else KernelSolver)(*shared, self._seed)

    def _try_model(self) -> None:
        """Let an unfitted model, or one that rejects the background, say so itself."""
        raw_output(self.model, take_rows(self.background_, spaced_rows(self.background_)[:2]))

    def _reject(self, name: str, error: NotApplicableError) -> None:
        self._try_model()
        message = f'algorithm="{name}" cannot explain this model, because {error}.'
        if self.algorithm != "auto":
            raise ValueError(f'{message} Use algorithm="auto".') from error
        if isinstance(error, MisreadError):
            warnings.warn(f"{message} A slower algorithm is used.", stacklevel=2)
