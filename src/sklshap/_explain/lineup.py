"""Keep track of the players while tables come with their columns in different orders."""

import numpy as np
import pandas as pd

from sklshap._explain.intake import lacks_names
from sklshap._models.responses import in_training_order, training_names
from sklshap._tables import (
    Players,
    Table,
    column_names,
    feature_names,
    find_players,
    is_frame,
    take_rows,
)
from sklshap._types import Columns, Model


class Lineup:
    """The groups, read on the background as it was ``given``.

    Attributes
    ----------
    players : those of ``background``, the same rows in the order of training, which solvers get.
    """

    def __init__(
        self,
        model: Model,
        feature_groups: Columns | Players | None,
        given: Table,
        background: Table,
    ) -> None:
        self._model, self._background = model, background
        if lacks_names(model, given):
            given = pd.DataFrame(columns=training_names(model))
        self._names = feature_names(given)
        self.players = _reordered(find_players(feature_groups, given), given, background)[0]

    def of(self, X: Table) -> tuple[Players, np.ndarray | None]:
        """Return the players of ``X``, and the solver's number for each unless that is the same."""
        players, ordered = self.players, self._background
        if is_frame(X) and not is_frame(ordered):
            ordered = in_training_order(self._model, take_rows(X, slice(1)))
            players = players.renamed(self._names, feature_names(ordered))
        return _reordered(players, ordered, X)


def _reordered(players: Players, source: Table, X: Table) -> tuple[Players, np.ndarray | None]:
    names, order = column_names(X), column_names(source)
    if names is None or order is None or names == order:
        return players, None
    return players.take(pd.Index(order).get_indexer(names))
