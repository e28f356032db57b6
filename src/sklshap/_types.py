"""Types that all packages share."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

Model: TypeAlias = BaseEstimator
"""An estimator by its methods, whatever its class. To be explained, also a Booster or function."""
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
CrossValidator: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None
Scoring: TypeAlias = str | Callable[..., float] | None
Columns: TypeAlias = Hashable | Iterable[Hashable | Iterable[Hashable]]
"""Names or positions: one, a list, or a list or dict of groups."""
Params: TypeAlias = dict[str, Any]
Split: TypeAlias = tuple[np.ndarray, np.ndarray]
"""The positions of the training rows and of the held-out ones."""
Weights: TypeAlias = np.ndarray | None


class Objective(NamedTuple):
    """What a regressor minimizes: a name from `sklshap._inference.losses`, and its setting."""

    name: str
    parameter: Any = None


SQUARED, ABSOLUTE, UNKNOWN = (
    Objective("squared"),
    Objective("quantile", (0.5,)),
    Objective("unknown"),
)
