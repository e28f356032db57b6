"""The public entry to all algorithms."""

from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from sklshap._explain import frames
from sklshap._explain.algorithm import FEW_ROWS, Attribution, Solver
from sklshap._explain.audit import warn_of_gaps
from sklshap._explain.background import is_masker, make_masker, read_background
from sklshap._explain.choice import Choice, Chooser, Solution, check_algorithm
from sklshap._explain.explanation import to_explanation
from sklshap._explain.intake import check_conversion, lacks_names, pair_tables
from sklshap._explain.interactions.interplay import Interplay, check_matrix_size
from sklshap._explain.lineup import Lineup
from sklshap._explain.service import Service
from sklshap._models.outputs import check_output
from sklshap._models.responses import in_training_order, training_names
from sklshap._models.wrappers import check_takes_tables, unwrap
from sklshap._tables import (
    Players,
    Table,
    as_table,
    column_names,
    copy_table,
    is_frame,
    take_rows,
    to_pandas,
)
from sklshap._types import Columns, Model, Seed

if TYPE_CHECKING:
    import shap


def check_n_jobs(n_jobs: int | None) -> None:
    """Refuse what joblib would, before any work is done."""
    if n_jobs is not None and check_scalar(n_jobs, "n_jobs", Integral) == 0:
        raise ValueError("n_jobs must not be 0.")


class Explainer:
    """Interventional SHAP values of a fitted model.

    Parameters
    ----------
    model : fitted estimator, Pipeline, search, Booster or function
        The model to explain, as it is at each call. It is not changed.
    background : table, shap.maskers.Independent or result of shap.kmeans
        The rows whose cells stand in for absent columns. Every row given is used. An array's
        columns are in the order that the model was fitted on.
    algorithm : str, default="auto"
        ``"auto"`` takes the first that is right for the model of ``"tree"`` and ``"linear"``
        (exact and fast), ``"compiled"`` (samples what is not exact in a model made of those),
        ``"exact"`` (all coalitions, for few columns) and ``"sampling"``. ``"shap"`` and
        ``"kernel"`` run shap's own explainers.
    n_jobs : int, default=None
        Threads. The values do not depend on it.
    random_state : int, Generator or RandomState, default=None
        Seeds the algorithms that sample.
    n_orders : int or "auto", default="auto"
        What sampling may spend on each row, in orders of the columns; an order takes one
        prediction for each column. ``"auto"`` is about 600, or for ``"compiled"`` enough for an
        error of 4% or less. ``1`` takes one order and its reverse for each background row.
    output : {"raw", "probability", "prediction", "loss"}, default="raw"
        What the values add up to. ``"raw"`` is the margin for boosters, else
        ``decision_function``, else ``predict_proba``, else ``predict``. ``"probability"`` is
        ``predict_proba``; of two classes, the second. ``"prediction"`` is a regressor's
        ``predict``. ``"loss"`` is the model's own loss on each row, and needs ``y``.
    tolerance : float, default=None
        Sample until the root mean square of the standard errors is at most this share of the
        values' standard deviation. An integer ``n_orders`` is then the most to spend.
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

    _service: Service | None = None

    def __init__(
        self,
        model: Model,
        background: Table,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        n_orders: int | str = "auto",
        *,
        output: str = "raw",
        tolerance: float | None = None,
        feature_groups: Columns | Players | None = None,
        background_weights: ArrayLike | None = None,
        missing: float | None = None,
        base_margin: float | None = None,
    ) -> None:
        check_algorithm(algorithm)
        if n_orders != "auto":
            check_scalar(n_orders, "n_orders", Integral, min_val=1)
        if tolerance is not None and not check_scalar(tolerance, "tolerance", Real) > 0:
            raise ValueError(f"tolerance must be above 0; got {tolerance!r}.")
        check_output(output)
        check_n_jobs(n_jobs)
        self.model, self.algorithm, self.n_jobs, self.n_orders = model, algorithm, n_jobs, n_orders
        seed = int(np.random.default_rng(random_state).integers(2**32))
        given = {"missing": missing, "base_margin": base_margin}
        options = {k: check_scalar(v, k, Real) for k, v in given.items() if v is not None}
        check_takes_tables(model)
        rows, self.background_weights_, is_typed = read_background(background, background_weights)
        self._masker = background if is_masker(background) and background_weights is None else None
        self.background_ = in_training_order(model, rows)
        self._is_typed = is_typed and not lacks_names(model, rows)
        self.feature_groups = feature_groups
        self.output, self.tolerance = output, tolerance
        self._lineup = Lineup(model, feature_groups, rows, self.background_)
        self._chooser = Chooser(
            model,
            algorithm,
            output,
            len(self._lineup.players),
            n_orders,
            tolerance,
            n_jobs,
            seed,
            options,
        )
        if self._is_typed:  # Otherwise the first rows to explain show what the model takes.
            self._current()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_service": None}

    def players(self, X: Table) -> Players:
        """Return the players in the order of the values of ``X``. It is for sklshap's own use."""
        return self._lineup.of(as_table(X))[0]

    @property
    def is_typed(self) -> bool:
        """Whether the background has the dtypes that the model takes, for sklshap's own use."""
        return self._is_typed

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

    def __call__(self, X: Table, y: ArrayLike | None = None) -> "shap.Explanation":
        """Explain rows.

        Parameters
        ----------
        X : table of shape (rows, columns)
            Frames are matched with the model and the background by column name.
        y : array-like of shape (rows,), default=None
            The target, by position. It is for ``output="loss"`` alone.

        Returns
        -------
        shap.Explanation
            ``values`` has shape ``(rows, players)`` for a one-dimensional output and
            ``(rows, players, outputs)`` otherwise, in the column order of ``X``. Where they
            are sampled, ``error_std`` holds their standard errors.

        Warns
        -----
        AdditivityWarning
            If the values miss the model's output on some rows: shap's own explainers may, and
            any does if a row's output is random or depends on the other rows.
        """
        if (service := self._ready(y)) and (explanation := service.explain(X)) is not None:
            return explanation
        X = as_table(X)
        attribution, final, rows = self.audited(X, y)
        return to_explanation(attribution, X if column_names(X) else rows, final, self.players(X))

    def audited(self, X: Table, y: ArrayLike | None = None) -> tuple[Attribution, Model, Table]:
        """Explain rows and warn of gaps. It is for sklshap's own use.

        Also returns the model that names the outputs, and the rows as the model got them.
        """
        (attribution, choice, loss), rows, _ = self._solve(as_table(X), y)
        if choice.name not in ("tree", "linear"):  # These two check themselves.
            outputs = choice.predict(copy_table(rows))
            warn_of_gaps(attribution, loss(np.arange(len(outputs)), outputs) if loss else outputs)
        return attribution, None if loss else choice.final, rows

    def attribute(self, X: Table, y: ArrayLike | None = None) -> Attribution:
        """Explain rows as plain arrays, without importing shap.

        Parameters
        ----------
        X : table of shape (rows, columns)
            As for a call.
        y : array-like of shape (rows,), default=None
            As for a call.

        Returns
        -------
        named tuple
            ``values`` of shape ``(rows, players, outputs)``, ``base`` of shape
            ``(outputs,)`` or for a loss ``(rows, 1)``, and standard ``errors`` or None.
        """
        if (service := self._ready(y)) and (attribution := service.attribute(X)):
            return attribution
        return self._solve(as_table(X), y)[0].attribution

    def interactions(self, X: Table, y: ArrayLike | None = None) -> "shap.Explanation":
        """Split each SHAP value into a main effect and interactions with the other players.

        They are exact unless `algorithm_` samples, or is one of shap's.

        Parameters
        ----------
        X : table of shape (rows, columns)
            As for a call. The result may take up to 4 GiB; for more, see
            `sklshap.inspection.interaction_importance`.
        y : array-like of shape (rows,), default=None
            As for a call.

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
        y = self._check_target(X, y)
        if X.shape[0] * len(players) ** 2 > 2**17:  # Large enough for the outputs to matter.
            first = self.attribute(take_rows(X, slice(1)), None if y is None else y[:1])
            check_matrix_size(X.shape[0], len(players), first.values.shape[2])
        interplay = self.interplay(X, y)
        shown = X if column_names(X) else interplay.rows
        return to_explanation(
            interplay.matrix(self.n_orders),
            shown,
            self._current().final if y is None else None,
            players,
        )

    def interplay(self, X: Table, y: ArrayLike | None = None) -> Interplay:
        """Explain rows, ready for their interactions. It is for sklshap's own use."""
        X = as_table(X)
        (attribution, choice, loss), rows, background = self._solve(X, y)
        players, order = self._lineup.players.of_column, self._lineup.of(X)[1]
        game = partial(choice.game, rows, background, players, loss)
        given = rows, background, self.background_weights_, players, order
        return Interplay(attribution, choice.solver, *given, game, self._chooser.seed, self.n_jobs)

    def to_frame(self, X: Table, y: Any = None) -> Table:
        """Return the SHAP values as a frame of the kind of ``X``, with its index.

        Parameters
        ----------
        X : table of shape (rows, columns), Dask frame or polars LazyFrame
            As for a call. An array or a sparse matrix gives a pandas frame, and a lazy frame a
            lazy one.
        y : column of X, array-like of shape (rows,) or Dask series, default=None
            The target, for ``output="loss"`` alone.

        Returns
        -------
        frame
            A column for each player, then ``base_value``. With several outputs, those columns
            for each in turn, named ``<player>_<output>`` and ``base_value_<output>``.
        """
        return frames.to_frame(self, X, y)

    def importances(self, X: Table, by: Any = None, *, y: Any = None) -> Table:
        """Return each player's mean absolute value, in memory that does not grow with the rows.

        Parameters
        ----------
        X : table of shape (rows, columns), Dask frame or polars LazyFrame
            As for `to_frame`.
        by : column of X, array-like of shape (rows,) or Dask series, default=None
            Each row's cohort or period, matched by position. All share the one background. The
            column need not be one that the model takes.
        y : column of X, array-like of shape (rows,) or Dask series, default=None
            As for `to_frame`.

        Returns
        -------
        pandas DataFrame, or a Dask frame that computes to it
            A row for each player, the most important first; with ``by``, for each cohort and
            player. ``importance`` is averaged over outputs. Its ``standard_error`` is that of a
            mean of ``n_rows`` independent rows, for this model and this background.
        """
        return frames.importances(self, X, by, y)

    def solver(self) -> Solver:
        """Return the object behind `algorithm_`. It is for sklshap's own use."""
        return self._current().solver

    def _ready(self, y: ArrayLike | None) -> Service | None:
        """Return what an earlier call has settled, if it still holds."""
        service = self._service
        given = self._choosing().unchanged(), self.background_, self.background_weights_
        return service if service and y is None and service.holds_for(*given) else None

    def _choosing(self) -> Chooser:
        """Follow the attributes that may be set between calls."""
        chooser = self._chooser
        if chooser.model is not self.model or chooser.n_jobs != self.n_jobs:
            self._chooser = chooser = replace(chooser, model=self.model, n_jobs=self.n_jobs)
        return chooser

    def _current(self) -> Choice:
        background = self.background_
        if lacks_names(self.model, background) and (
            unwrap(self.model)[0] or background.dtype == object
        ):
            background = to_pandas(background).set_axis(training_names(self.model), axis=1)
        return self._choosing().current(background)

    def _check_target(self, X: Table, y: ArrayLike | None) -> np.ndarray | None:
        if self.output != "loss":
            if y is not None:
                raise ValueError(f'y is only for output="loss", not output="{self.output}".')
            return None
        if y is None:
            raise ValueError('output="loss" needs the target: call explainer(X, y).')
        targets = np.asarray(y)
        if targets.ndim not in (1, 2) or len(targets) != X.shape[0]:
            raise ValueError(
                f"y must have one entry for each of the {X.shape[0]} rows; got {targets.shape}."
            )
        return targets

    def _solve(self, X: Table, y: ArrayLike | None) -> tuple[Solution, Table, Table]:
        """Also return the rows and the background as the model got them."""
        y, ordered = self._check_target(X, y), in_training_order(self.model, X)
        rows, background = pair_tables(self.model, ordered, self.background_, self.is_typed)
        chooser, shares = self._choosing(), self.background_weights_
        if is_frame(rows) != is_frame(X):
            check_conversion(chooser.predict_raw, unwrap(self.model)[1], ordered, rows)
        solution = chooser.solve(rows, background, shares, self._lineup.players.of_column, y)
        if X.shape[0] <= FEW_ROWS and not self._ready(None):
            self._service = Service(
                solution.choice, self.background_, background, shares, self._lineup
            )
        if (positions := self._lineup.of(X)[1]) is not None:
            values, base, errors = solution.attribution
            errors = None if errors is None else errors[:, positions]
            solution = solution._replace(
                attribution=Attribution(values[:, positions], base, errors)
            )
        return solution, rows, background
