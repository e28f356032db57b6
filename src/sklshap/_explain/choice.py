"""Choose the algorithm for a model, and choose again when its rows or a refit call for it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from sklshap._errors import MisreadError, NotApplicableError
from sklshap._explain.agnostic.black_box import BlackBoxGame
from sklshap._explain.agnostic.exact import ExactSolver, check_enumerable, is_cheap_to_enumerate
from sklshap._explain.agnostic.game import Game
from sklshap._explain.agnostic.sampling import SamplingSolver, plan_effort
from sklshap._explain.agnostic.solver import GameSolver, Source
from sklshap._explain.algorithm import Attribution, Solver
from sklshap._explain.checked import spaced_rows
from sklshap._explain.linear import LinearSolver
from sklshap._explain.shap_algorithms import KernelSolver, ShapSolver
from sklshap._explain.structure import Structure
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._libraries import library_of
from sklshap._models.fit_state import FitState
from sklshap._models.outputs import output_model
from sklshap._models.responses import raw_output
from sklshap._models.row_loss import RowLoss, row_loss
from sklshap._models.wrappers import transform, unwrap
from sklshap._tables import Table, take_rows
from sklshap._types import Model, Params, Weights

ALGORITHMS = ("auto", "tree", "linear", "compiled", "exact", "sampling", "shap", "kernel")
_MOST_ENUMERATED = 5
"""With more players, the compiled sampler is many times as fast as enumeration."""


def check_algorithm(algorithm: str) -> None:
    """Refuse a name that is not an algorithm."""
    if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
        raise ValueError(f"algorithm must be one of {ALGORITHMS}; got {algorithm!r}.")


class Choice(NamedTuple):
    """An algorithm, set up for the model as it was."""

    name: str
    solver: Solver
    steps: list[Model]
    final: Model
    """Its raw output on the transformed rows is what is explained, or what the loss is of."""
    state: FitState
    """The model when it was read."""
    later: list[str]
    """The algorithms to fall back on."""

    def predict(self, rows: Table) -> np.ndarray:
        return raw_output(self.final, transform(self.steps, rows))

    def game(self, X: Table, background: Table, players: np.ndarray, loss: RowLoss | None) -> Game:
        """Return the game of the whole model."""
        if isinstance(self.solver, GameSolver) and self.solver.source.known is None:
            return self.solver.source.make_game(X, background, players, loss)
        return BlackBoxGame(self.steps, self.final, X, background, players, loss)


class Solution(NamedTuple):
    """Values, and what gave them."""

    attribution: Attribution
    choice: Choice
    loss: RowLoss | None


@dataclass
class Chooser:
    """An explainer's settings, and the algorithm that they have led to.

    Threads need no lock: each works with the whole `Choice` that it got, and checks its own rows.
    """

    model: Model
    algorithm: str
    output: str
    n_players: int
    n_orders: int | str
    tolerance: float | None
    n_jobs: int | None
    seed: int
    options: Params
    _chosen: Choice | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        if self.output == "loss" and self.algorithm in ("tree", "linear", "shap", "kernel"):
            raise ValueError(
                f'algorithm="{self.algorithm}" cannot explain output="loss". Use algorithm="auto".'
            )

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_chosen": None}  # The algorithm is read from the model again.

    def current(self, background: Table) -> Choice:
        """Return the choice for the model as it is now."""
        return self.unchanged() or self._choose(background, self._candidates(background))

    def unchanged(self) -> Choice | None:
        """Return the last choice, unless the model is seen to have changed since."""
        choice = self._chosen
        return choice if choice and choice.state.holds_for(self.model) else None

    def solve(
        self,
        rows: Table,
        background: Table,
        shares: Weights,
        players: np.ndarray,
        y: np.ndarray | None,
    ) -> Solution:
        choice, is_reread = self.current(background), False
        while True:
            loss = None
            if y is not None:
                n_outputs = choice.predict(take_rows(background, slice(1))).shape[1]
                loss = row_loss(choice.final, y, n_outputs)
            try:
                given = () if loss is None else (loss,)
                found = choice.solver.attribute(rows, background, shares, players, *given)
                return Solution(found, choice, loss)
            except NotApplicableError as error:  # These rows show what the background did not.
                if isinstance(error, MisreadError) and not is_reread:  # Or the model was refitted.
                    choice, is_reread = self._choose(background, self._candidates(background)), True
                else:
                    self._reject(choice.name, error, background)
                    choice = self._choose(background, _after(error, choice.later))

    def predict_raw(self, rows: Table) -> np.ndarray:
        steps, final = self._unwrap()
        return raw_output(final, transform(steps, rows))

    def _unwrap(self) -> tuple[list[Model], Model]:
        steps, final = unwrap(self.model)
        if self.options:
            final = library_of(final).with_options(final, **self.options)
        return steps, final

    def _candidates(self, background: Table) -> list[str]:
        if self.algorithm != "auto":
            return [self.algorithm]
        exact = [] if self.output == "loss" else ["tree", "linear"]
        return [*exact, "compiled", "exact" if self._is_cheap(background) else "sampling"]

    def _is_cheap(self, background: Table) -> bool:
        return is_cheap_to_enumerate(self.n_players, background.shape[0], self.n_orders)

    def _choose(self, background: Table, names: list[str]) -> Choice:
        steps, own = self._unwrap()
        few = take_rows(background, spaced_rows(background))
        final = output_model(own, self.output, lambda: transform(steps, few))
        structure = cache(partial(Structure, steps, final, background, self.n_jobs))
        while True:
            name, *names = names
            try:
                solver = self._build(name, steps, final, background, structure)
            except NotApplicableError as error:
                self._reject(name, error, background)
                names = _after(error, names)
                continue
            is_copied = name in ("tree", "linear", "compiled")
            name = "exact" if isinstance(solver, ExactSolver) else name
            # The other algorithms hold no copy of the model, and it may well count its calls.
            state = FitState(self.model, is_deep=is_copied)
            self._chosen = choice = Choice(name, solver, steps, final, state, names)
            return choice

    def _build(
        self,
        name: str,
        steps: list[Model],
        final: Model,
        background: Table,
        structure: Callable[[], Structure],
    ) -> Solver:
        if name in ("tree", "linear"):
            return structure().exact(TreeSolver if name == "tree" else LinearSolver)
        self._try_model(background)
        if name in ("shap", "kernel"):
            return (ShapSolver if name == "shap" else KernelSolver)(steps, final, self.seed)
        source = Source(partial(BlackBoxGame, steps, final))
        if name == "compiled":
            source = structure().source(is_whole=self.output == "loss")
        is_small = self.algorithm == "auto" and self.n_players <= _MOST_ENUMERATED
        if name == "exact" or (is_small and self._is_cheap(background)):
            check_enumerable(self.n_players)
            return ExactSolver(source, self.n_jobs)
        effort = plan_effort(self.n_orders, self.tolerance, name == "compiled", source.is_costly)
        return SamplingSolver(source, self.n_jobs, effort, self.seed)

    def _try_model(self, background: Table) -> None:
        """Let an unfitted model, or one that rejects the background, say so itself."""
        self.predict_raw(take_rows(background, spaced_rows(background)[:2]))

    def _reject(self, name: str, error: NotApplicableError, background: Table) -> None:
        if self.algorithm == "auto" and not isinstance(error, MisreadError):
            return
        self._try_model(background)
        message = f'algorithm="{name}" cannot explain this model, because {error}.'
        if self.algorithm != "auto":
            raise ValueError(f'{message} Use algorithm="auto".') from error
        warnings.warn(f"{message} A slower algorithm is used.", stacklevel=2)


def _after(error: NotApplicableError, names: list[str]) -> list[str]:
    """A model that was misread once is left to the algorithm that only asks for its output."""
    return names[-1:] if isinstance(error, MisreadError) else names
