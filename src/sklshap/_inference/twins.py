"""Group the columns that are all but the same."""

import numpy as np
import pandas as pd

from sklshap._inference.observations import Observations
from sklshap._tables import associations

TWIN = 0.9
"""The association from which two columns count as one."""


def join_twins(
    seen: Observations, stands_for: np.ndarray, leaders: np.ndarray, closeness: np.ndarray
) -> np.ndarray:
    """Let each of ``leaders`` in turn stand for its twins, among the columns still on their own.

    ``stands_for`` gives each column the one that stands for it, or -1.
    """
    stands_for = stands_for.copy()
    for column, row in zip(leaders, closeness, strict=True):
        if stands_for[column] < 0:
            twins = np.flatnonzero((row >= TWIN) & (stands_for < 0))
            if len(twins) > 1:  # Two rare values can meet in a sample of the rows by chance.
                own = np.flatnonzero(twins == column)
                on_all_rows = associations(seen.cells[:, twins], seen.categorical[twins], own)[0]
                twins = twins[on_all_rows >= TWIN]
            if len(twins) > 1 and seen.categorical[twins].any():
                # Many categories predict a few that they are nested in, but not the other way.
                counts = np.array([len(pd.unique(seen.cells[:, j])) for j in twins])
                doublings = np.log2(counts / counts[twins == column])
                is_alike = (abs(doublings) if seen.categorical[column] else doublings) <= 1
                twins = twins[is_alike | ~(seen.categorical[twins] | seen.categorical[column])]
            stands_for[twins] = column
    return stands_for
