"""Answer an explainer's later calls on a few rows by the shortcut, where the model has one."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sklshap._explain.algorithm import Attribution
from sklshap._explain.choice import Choice
from sklshap._explain.explanation import dress, shown_in_form
from sklshap._explain.lineup import Lineup
from sklshap._explain.shortcut import Shortcut, find_shortcut
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._models.outputs import output_names
from sklshap._tables import Players, Table
from sklshap._types import Weights

if TYPE_CHECKING:
    import shap


class Service:
    """What a call has settled for one choice. It costs nothing until the next call uses it.

    ``background`` is as the model got it. Each method returns None for the long way to be taken.
    """

    def __init__(self, choice: Choice, background: Table, shares: Weights, lineup: Lineup) -> None:
        self.choice, self._background, self._shares = choice, background, shares
        self._lineup = lineup
        self._players: dict[type, Players] = {}

    def attribute(self, X: Table) -> Attribution | None:
        found = self._attribute(X)
        return found[0] if found else None

    def explain(self, X: Table) -> "shap.Explanation | None":
        if not (self._shortcut and (found := self._attribute(X))):
            return None
        if (players := self._players.get(type(X))) is None:  # All frames have the same names.
            players = self._players[type(X)] = self._lineup.of(X)[0]
        shown = shown_in_form(self._shortcut.form, X, found[1], players)
        return dress(found[0], shown, players, self._output_names)

    def _attribute(self, X: Table) -> tuple[Attribution, np.ndarray] | None:
        return self._shortcut.attribute(X) if self._shortcut else None

    @cached_property
    def _shortcut(self) -> Shortcut | None:
        if not isinstance(solver := self.choice.solver, TreeSolver):
            return None
        players = self._lineup.players.of_column
        return find_shortcut(solver, self.choice.final, self._background, self._shares, players)

    @cached_property
    def _output_names(self) -> list[str] | str | None:
        assert self._shortcut
        return output_names(self.choice.final, self._shortcut.solver.n_outputs)
