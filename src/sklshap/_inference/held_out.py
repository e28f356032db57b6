"""The out-of-fold explanations."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class HeldOut:
    """The out-of-fold explanations, one entry for each time that a row is explained.

    Attributes
    ----------
    rows : ndarray of shape (n_explained,)
        Position of the row in the training table.
    fold : ndarray of shape (n_explained,)
        The fold that held it out.
    values : ndarray of shape (n_explained, n_features, n_outputs)
        SHAP values.
    base : ndarray of shape (n_explained, n_outputs)
        Base value of the fold's model.
    outputs : ndarray of shape (n_explained, n_outputs)
        Raw output of the fold's model.
    weights : ndarray of shape (n_explained,)
        Sample weights, scaled to a mean of one.
    players : ndarray of shape (n_features,) or None
        Set if the table is so wide that its weak columns are pooled: ``values`` then has sums, and
        this gives each column's place among them.
    """

    rows: np.ndarray
    fold: np.ndarray
    values: np.ndarray
    base: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray
    players: np.ndarray | None = None

    def player_of(self, columns: np.ndarray) -> np.ndarray:
        """Return where on the second axis of ``values`` some columns are."""
        return columns if self.players is None else self.players[columns]

    def take(self, rows: np.ndarray) -> "HeldOut":
        names = ("rows", "fold", "values", "base", "outputs")
        weights = self.weights[rows] / self.weights[rows].mean()
        return replace(self, weights=weights, **{name: getattr(self, name)[rows] for name in names})

    def folds(self) -> list[slice]:
        """Return the entries of each fold."""
        return [slice(*ends) for ends in pairwise([0, *np.bincount(self.fold).cumsum()])]
