"""The out-of-fold explanations."""

from dataclasses import dataclass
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
    """

    rows: np.ndarray
    fold: np.ndarray
    values: np.ndarray
    base: np.ndarray
    outputs: np.ndarray
    weights: np.ndarray

    def importances(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean absolute value of each column, over all rows and within each fold."""
        weights = np.bincount(self.fold, self.weights)
        sums = np.array(
            [self.weights[rows] @ np.abs(self.values[rows]).mean(axis=2) for rows in self.folds()]
        )
        return sums.sum(axis=0) / weights.sum(), sums / weights[:, None]

    def folds(self) -> list[slice]:
        """Return the entries of each fold."""
        return [slice(*ends) for ends in pairwise([0, *np.bincount(self.fold).cumsum()])]
