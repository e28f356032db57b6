"""The public entry to all algorithms."""

import warnings
from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from sklshap._errors import MisreadError, NotApplicableError
from sklshap._explain.agnostic.exact import ExactSolver, is_cheap_to_enumerate
from sklshap._explain.agnostic.game import Game
from sklshap._explain.agnostic.sampling import SamplingSolver
from sklshap._explain.algorithm import Attribution, Solver
from sklshap._explain.audit import AdditivityWarning, additivity_gaps, violations
from sklshap._explain.background import is_masker, make_masker, read_background
from sklshap._explain.checked import spaced_rows
from sklshap._explain.explanation import to_explanation
from sklshap._explain.importances import importances
from sklshap._explain.intake import check_conversion, lacks_names, pair_tables
from sklshap._explain.interactions.interplay import Interplay, check_matrix_size
from sklshap._explain.linear import LinearSolver
from sklshap._explain.shap_algorithms import KernelSolver, ShapSolver
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._libraries import library_of
from sklshap._models.responses import in_training_order, raw_output, training_names
from sklshap._models.wrappers import check_takes_tables, transform, unwrap
from sklshap._tables import (
    Players,
    Table,
    as_table,
    column_names,
    copy_table,
    feature_names,
    find_players,
    is_frame,
    take_rows,
    to_pandas,
)
from sklshap._types import Columns, Model, Seed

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


def _positions(source: Table, X: Table) -> np.ndarray | None:
    """Find the columns of ``X`` in ``source``; None if they are in the same places."""
    names, order = column_names(X), column_names(source)
    is_same = names is None or order is None or names == order
    return None if is_same else pd.Index(order).get_indexer(names)


class _Choice(NamedTuple):
    """An algorithm, and the parts of the model that it was set up for."""

    name: str
    solver: Solver
    parts: list[Model]


class Explainer:
    """Interventional SHAP values of a fitted model.

    The explained output is the model's raw one: the margin for boosters, else
    ``decision_function``, else ``predict_proba``, else ``predict``.

    Parameters
    ----------
    model : fitted estimator, Pipeline, search, Booster or function
        The model to explain, as it is at each call. It is not changed.
    background : table, shap.maskers.Independent or result of shap.kmeans
        The rows whose cells stand in for absent columns. Every row given is used. An array's
        columns are in the order that the model was fitted on.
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
    feature_groups : dict or list of lists, default=None
        Columns that are present or absent together, by name or by position in the background.
        Each group is one player, named by its key or after its columns, in the place of its first
        column. Other columns stay alone.
    background_weights : array-like of shape (background rows,), default=None
        One weight for each background row. The result of ``shap.kmeans`` brings its own.
    missing : float, default=None
        For an XGBoost Booster, the ``missing`` value of the DMatrix that it was trained on.
    base_margin : float, default=None
        For XGBoost, a margin that takes the place of its intercept. Pass 0 for a model that was
        trained with ``base_margin``: each row's margin plus its values then gives its output.

    Attributes
    ----------
    background_ : table
        A copy of the background rows.
    background_weights_ : ndarray or None
        Their weights, scaled to add up to one. None if all are equal.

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
        *,
        feature_groups: Columns | Players | None = None,
        background_weights: ArrayLike | None = None,
        missing: float | None = None,
        base_margin: float | None = None,
    ) -> None:
        check_algorithm(algorithm)
        if n_orders != "auto":
            check_scalar(n_orders, "n_orders", Integral, min_val=1)
        check_n_jobs(n_jobs)
        self.model, self.algorithm, self.n_jobs, self.n_orders = model, algorithm, n_jobs, n_orders
        self._seed = int(np.random.default_rng(random_state).integers(2**32))
        options = {"missing": missing, "base_margin": base_margin}
        self._options = {k: check_scalar(v, k, Real) for k, v in options.items() if v is not None}
        check_takes_tables(model)
        rows, self.background_weights_, is_typed = read_background(background, background_weights)
        self._masker = background if is_masker(background) and background_weights is None else None
        self.background_ = in_training_order(model, rows)
        self._is_typed = is_typed and not lacks_names(model, rows)
        self.feature_groups = feature_groups
        self._players = self._find_players(rows)
        self._chosen: _Choice | None = None
        if self._is_typed:  # Otherwise the first rows to explain show what the model takes.
            self._current(self.background_)

    def _find_players(self, given: Table) -> Players:
        """Read the groups on the background as it was given; return those of `background_`."""
        if lacks_names(self.model, given):
            given = pd.DataFrame(columns=training_names(self.model))
        players = find_players(self.feature_groups, given)
        positions = _positions(given, self.background_)
        return players if positions is None else players.take(positions)[0]

    def players(self, X: Table) -> Players:
        """Return the players in the order of the values of ``X``. It is for sklshap's own use."""
        return self._players_of(as_table(X))[0]

    def _players_of(self, X: Table) -> tuple[Players, np.ndarray | None]:
        """Also return the solver's number for each, unless that is the same."""
        players = self._players
        if not is_frame(X):
            return players, None
        ordered = self.background_
        if not is_frame(ordered):
            ordered = in_training_order(self.model, take_rows(X, slice(1)))
            if not lacks_names(self.model, self.background_):  # Only the rows have names.
                players = players.renamed(feature_names(self.background_), feature_names(ordered))
        positions = _positions(ordered, X)
        return (players, None) if positions is None else players.take(positions)

    @property
    def algorithm_(self) -> str:
        """The algorithm in use."""
        return self._current().name

    @property
    def masker_(self) -> "shap.maskers.Independent":
        """The background as a `shap.maskers.Independent`. shap's explainers ignore its weights."""
        if self._masker is None:
            self._masker = make_masker(self.background_, self.background_weights_)
        return self._masker

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_chosen": None}  # The algorithm is read from the model again.

    def __call__(self, X: Table) -> "shap.Explanation":
        """Explain rows.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Frames are matched with the model and the background by column name.

        Returns
        -------
        shap.Explanation
            ``values`` has shape ``(rows, players)`` for a one-dimensional raw output and
            ``(rows, players, outputs)`` otherwise, in the column order of ``X``. With
            ``"sampling"``, ``error_std`` holds their standard errors.

        Warns
        -----
        AdditivityWarning
            If the values miss the model's output on some rows: shap's own explainers may, and
            any does if a row's output is random or depends on the other rows.
        """
        X = as_table(X)
        attribution, rows, _ = self._attribute(X)
        if self.algorithm_ not in ("tree", "linear"):  # These two check themselves.
            outputs = self._predict(copy_table(rows))
            if n_missed := violations(additivity_gaps(attribution, outputs), outputs).sum():
                message = f"The values of {n_missed} rows do not add up to the model's output."
                warnings.warn(message, AdditivityWarning, stacklevel=2)
        shown = X if column_names(X) else rows
        return to_explanation(attribution, shown, unwrap(self.model)[1], self.players(X))

    def attribute(self, X: Table) -> Attribution:
        """Explain rows as plain arrays, without importing shap.

        Parameters
        ----------
        X : table of shape (rows, columns)
            As for a call.

        Returns
        -------
        named tuple
            ``values`` of shape ``(rows, players, outputs)``, ``base`` of shape
            ``(outputs,)``, and standard ``errors`` or None.
        """
        return self._attribute(as_table(X))[0]

    def interactions(self, X: Table) -> "shap.Explanation":
        """Split each SHAP value into a main effect and interactions with the other players.

        They are exact unless `algorithm_` samples, or is one of shap's.

        Parameters
        ----------
        X : table of shape (rows, columns)
            As for a call. The result may take up to 4 GiB; for more, see
            `sklshap.inspection.interaction_importance`.

        Returns
        -------
        shap.Explanation
            ``values`` has shape ``(rows, players, players[, outputs])``. It is symmetric, with
            half of a pair's Shapley interaction index on each side, and each line adds up to that
            player's SHAP value. Where they are sampled, ``error_std`` holds standard errors.
        """
        X = as_table(X)
        players = self.players(X)
        check_matrix_size(X.shape[0], len(players), 1)  # Before any work.
        n_outputs = len(self.attribute(take_rows(X, slice(1))).base)
        check_matrix_size(X.shape[0], len(players), n_outputs)
        interplay = self.interplay(X)
        shown = X if column_names(X) else interplay.rows
        return to_explanation(
            interplay.matrix(self.n_orders), shown, unwrap(self.model)[1], players
        )

    def interplay(self, X: Table) -> Interplay:
        """Explain rows, ready for their interactions. It is for sklshap's own use."""
        X = as_table(X)
        attribution, rows, background = self._attribute(X)
        players, order = self._players.of_column, self._players_of(X)[1]
        game = partial(Game, *self._unwrap(), rows, background, players)
        given = rows, background, self.background_weights_, players, order
        return Interplay(attribution, self.solver(), *given, game, self._seed, self.n_jobs)

    def importances(self, X: Table, by: Any = None) -> pd.DataFrame:
        """Return each player's mean absolute value, in memory that does not grow with the rows.

        Parameters
        ----------
        X : table of shape (rows, columns)
            As for a call.
        by : column of X or array-like of shape (rows,), default=None
            Each row's cohort or period, matched by position. All share the one background.

        Returns
        -------
        DataFrame
            A row for each player, the most important first; with ``by``, for each cohort and
            player. ``importance`` is averaged over outputs. Its ``standard_error`` is that of a
            mean of ``n_rows`` independent rows, for this model and this background.
        """
        X = as_table(X)

        def explain(rows: slice) -> np.ndarray:
            return self.attribute(take_rows(X, rows)).values

        return importances(explain, X, self.players(X).names, by)

    def solver(self) -> Solver:
        """Return the object behind `algorithm_`. It is for sklshap's own use."""
        return self._current().solver

    def _attribute(self, X: Table) -> tuple[Attribution, Table, Table]:
        """Also return the rows and the background as the model got them."""
        ordered = in_training_order(self.model, X)
        rows, background = pair_tables(self.model, ordered, self.background_, self._is_typed)
        if is_frame(rows) != is_frame(X):
            check_conversion(self._predict, unwrap(self.model)[1], ordered, rows)
        result = self._solve(rows, background)
        if (positions := self._players_of(X)[1]) is None:
            return result, rows, background
        errors = None if result.errors is None else result.errors[:, positions]
        return Attribution(result.values[:, positions], result.base, errors), rows, background

    def _solve(self, rows: Table, background: Table) -> Attribution:
        choice, is_reread = self._current(background), False
        while True:
            try:
                return choice.solver.attribute(
                    rows, background, self.background_weights_, self._players.of_column
                )
            except NotApplicableError as error:  # These rows show what the background did not.
                if isinstance(error, MisreadError) and not is_reread:  # Or the model was refitted.
                    choice, is_reread = self._choose(background), True
                else:
                    self._reject(choice.name, error, background)
                    choice = self._choose(background, after=choice.name)

    def _current(self, background: Table = None) -> _Choice:
        steps, final = unwrap(self.model)
        choice = self._chosen
        if choice and list(map(id, choice.parts)) == list(map(id, [*steps, final])):
            return choice
        if background is None:
            background = self.background_
            if lacks_names(self.model, background) and (steps or background.dtype == object):
                background = to_pandas(background).set_axis(training_names(self.model), axis=1)
        return self._choose(background)

    def _unwrap(self) -> tuple[list[Model], Model]:
        steps, final = unwrap(self.model)
        return steps, library_of(final).with_options(
            final, **self._options
        ) if self._options else final

    def _predict(self, rows: Table) -> np.ndarray:
        steps, final = self._unwrap()
        return raw_output(final, transform(steps, rows))

    def _candidates(self) -> Iterator[str]:
        if self.algorithm != "auto":
            yield self.algorithm
            return
        yield from ("tree", "linear")
        n_rows, n_players = self.background_.shape[0], len(self._players)
        yield "exact" if is_cheap_to_enumerate(n_players, n_rows) else "sampling"

    def _choose(self, background: Table, after: str | None = None) -> _Choice:
        steps, final = unwrap(self.model)
        names = list(self._candidates())
        for name in names[names.index(after) + 1 if after else 0 :]:
            try:
                self._chosen = choice = _Choice(
                    name, self._build(name, background), [*steps, final]
                )
                return choice
            except NotApplicableError as error:
                self._reject(name, error, background)
        raise AssertionError("The last candidate takes any model.")

    def _build(self, name: str, background: Table) -> Solver:
        steps, final = self._unwrap()
        shared = steps, final, background
        if name == "tree":
            return TreeSolver(*shared, self.n_jobs)
        if name == "linear":
            return LinearSolver(*shared)
        self._try_model(background)
        if name == "exact":
            return ExactSolver(steps, final, len(self._players), self.n_jobs)
        if name == "sampling":
            return SamplingSolver(*shared, self.n_jobs, self.n_orders, self._seed)
        return (ShapSolver if name == "shap" else KernelSolver)(steps, final, self._seed)

    def _try_model(self, background: Table) -> None:
        """Let an unfitted model, or one that rejects the background, say so itself."""
        self._predict(take_rows(background, spaced_rows(background)[:2]))

    def _reject(self, name: str, error: NotApplicableError, background: Table) -> None:
        if self.algorithm == "auto" and not isinstance(error, MisreadError):
            return
        self._try_model(background)
        message = f'algorithm="{name}" cannot explain this model, because {error}.'
        if self.algorithm != "auto":
            raise ValueError(f'{message} Use algorithm="auto".') from error
        warnings.warn(f"{message} A slower algorithm is used.", stacklevel=2)
