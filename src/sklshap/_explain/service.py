"""Answer an explainer's later calls on a few rows by the shortcut, where the model has one."""

import pickle
from functools import cached_property
from typing import TYPE_CHECKING

from sklshap._explain.algorithm import FEW_ROWS, Attribution
from sklshap._explain.choice import Choice
from sklshap._explain.encoding import encode_alone
from sklshap._explain.explanation import Shown, dress, shown_in_form, to_explanation
from sklshap._explain.lineup import Lineup
from sklshap._explain.shortcut import Shortcut, find_shortcut
from sklshap._explain.trees.algorithm import TreeSolver
from sklshap._models.fit_state import pickled_steps
from sklshap._models.outputs import output_names
from sklshap._models.wrappers import transform
from sklshap._tables import Form, Players, Reading, Table, column_names, form_of, is_like
from sklshap._types import Weights

if TYPE_CHECKING:
    import shap


class Service:
    """What a call has settled for one choice. It costs little until the next call uses it.

    ``background`` is the ``given`` one as the model got it. Each method returns None for the long
    way to be taken.
    """

    def __init__(
        self, choice: Choice, given: Table, background: Table, shares: Weights, lineup: Lineup
    ) -> None:
        self._choice, self._background, self._shares = choice, background, shares
        self._given, self._lineup = given, lineup
        self._players: dict[type, Players] = {}
        self._blanks: dict[type, bytes] = {}
        self._steps = choice.solver.steps if isinstance(choice.solver, TreeSolver) else []
        self._pickled: bytes | None = None

    def holds_for(self, choice: Choice | None, given: Table, shares: Weights) -> bool:
        """The self-check is blind to changes of the background, and of a Pipeline's steps."""
        is_same = choice is self._choice and given is self._given and shares is self._shares
        return is_same and (not self._pickled or self._pickled == pickled_steps(self._steps))

    def attribute(self, X: Table) -> Attribution | None:
        found = self._attribute(X)
        return found[0] if found else None

    def explain(self, X: Table) -> "shap.Explanation | None":
        if not (found := self._attribute(X)):
            return None
        if (players := self._players.get(type(X))) is None:  # All frames have the same names.
            players = self._players[type(X)] = self._lineup.of(X)[0]
        (attribution, reading), form = found, self._form
        if self._steps and form:
            reading = form.read(X, FEW_ROWS)  # type: ignore[assignment]
        if not (form and reading):
            return to_explanation(attribution, X, self._choice.final, players)
        return self._dress(attribution, shown_in_form(form, reading, players), type(X))

    def _attribute(self, X: Table) -> tuple[Attribution, Reading] | None:
        if self._steps and not (is_like(X, self._background) and 0 < X.shape[0] <= FEW_ROWS):
            return None
        return self._shortcut.attribute(transform(self._steps, X)) if self._shortcut else None

    def _dress(self, attribution: Attribution, shown: Shown, kind: type) -> "shap.Explanation":
        """For one row, refill a copy of the first: shap's constructor takes twice as long."""
        values, base, _ = attribution
        if len(values) > 1 or values.shape[2] > 1:
            return dress(attribution, shown, self._players[kind], self._output_names)
        if kind not in self._blanks:
            first = dress(attribution, shown, self._players[kind], self._output_names)
            self._blanks[kind] = pickle.dumps(first, pickle.HIGHEST_PROTOCOL)
        explanation = pickle.loads(self._blanks[kind])
        explanation.values, explanation.base_values, explanation.data = (
            values[..., 0],
            base,
            shown[0],
        )
        if shown[1] is not None:
            explanation.display_data = shown[1]
        return explanation

    @cached_property
    def _shortcut(self) -> Shortcut | None:
        solver, players = self._choice.solver, self._lineup.players
        if not isinstance(solver, TreeSolver):
            return None
        if self._steps:
            self._pickled = pickled_steps(self._steps)
            if not self._pickled:
                return None
        encoded = encode_alone(self._steps, self._background, players.of_column)
        return encoded and find_shortcut(
            solver, self._choice.final, encoded, self._shares, len(players)
        )

    @cached_property
    def _form(self) -> Form | None:
        """That of the rows as they come."""
        if self._steps or not self._shortcut:
            return form_of(self._background, column_names(self._background))
        return self._shortcut.form

    @cached_property
    def _output_names(self) -> list[str] | str | None:
        assert self._shortcut
        return output_names(self._choice.final, self._shortcut.solver.n_outputs)
