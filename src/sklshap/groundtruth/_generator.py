"""Gaussian data whose SHAP values have a closed form."""

from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_scalar

from sklshap._tables import Table, align_columns, as_table
from sklshap._types import Seed

# The six leading coefficients, and the factor by which each later one shrinks.
SPACINGS = {
    "spaced": ((2.0, 1.4, 1.0, 1.0, 0.28, 0.16), 0.8),
    "close": ((1.0, 0.5, 0.97, 2.15, 0.8, 0.75), 0.95),
}


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """Data from a known function, with its exact SHAP values.

    With coefficients ``c``, the function is::

        c0 x0 + c1 x1 + c2 tanh(2 x2) + c3 x1 x3 + c4 x4 + c5 x5 + ...

    Attributes
    ----------
    X_train, X_test : pandas.DataFrame
        Standard normal columns named ``x0``, ``x1``, ...
    y_train, y_test : pandas.Series
        The function plus noise.
    coefficients : ndarray of shape (n_features,)
        ``c`` above; zero for the null columns.
    correlation : float
        Correlation of ``twin`` with ``x0``. All other columns are independent.
    """

    X_train: pd.DataFrame = field(repr=False)
    y_train: pd.Series = field(repr=False)
    X_test: pd.DataFrame = field(repr=False)
    y_test: pd.Series = field(repr=False)
    coefficients: np.ndarray
    correlation: float

    @property
    def active(self) -> np.ndarray:
        """Mask of the columns that act on the target."""
        return self.coefficients != 0

    @property
    def twin(self) -> str | None:
        """Name of the first null column, the one that is correlated with ``x0``."""
        return next(iter(self.X_train.columns[~self.active]), None)

    def function(self, X: Table) -> np.ndarray:
        """Return the noiseless target of the rows ``X``."""
        return _terms(self._read(X), self.coefficients).sum(axis=1)

    def sample(self, n_samples: int, random_state: Seed = None) -> pd.DataFrame:
        """Draw rows that are independent of the training and test rows, whatever the seed."""
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        rng = _streams(random_state)[-1]
        return _draw(n_samples, self.coefficients, self.correlation, rng)

    def interventional_values(self, X: Table, background: Table = None) -> pd.DataFrame:
        """Return the function's SHAP values when absent columns ignore the present ones.

        Parameters
        ----------
        X : array-like or data frame
            The rows to explain.
        background : array-like or data frame, optional
            The rows that supply absent columns. By default the population itself, for which
            the base value is 0.

        Returns
        -------
        pandas.DataFrame
            Shaped like ``X``. Null columns get exactly 0.
        """
        x = self._read(X)
        # A row of zeros has the population's means of the columns and of all terms.
        rows = np.zeros_like(x[:1]) if background is None else self._read(background)
        values = _terms(x, self.coefficients) - _terms(rows, self.coefficients).mean(axis=0)
        if x.shape[1] > 3:
            means = rows.mean(axis=0)
            lead = self.coefficients[3] * (x[:, 1] * means[3] - x[:, 3] * means[1])
            first_share = (values[:, 3] + lead) / 2
            values[:, 1] += first_share
            values[:, 3] -= first_share
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(values, index=index, columns=self.X_train.columns)

    def conditional_values(self, X: Table) -> pd.DataFrame:
        """Return the function's SHAP values when absent columns follow from the present ones.

        The twin takes from ``x0`` half of what it reveals about that column's term.

        Parameters
        ----------
        X : array-like or data frame
            The rows to explain.

        Returns
        -------
        pandas.DataFrame
            Shaped like ``X``.
        """
        values = self.interventional_values(X)
        if self.correlation:
            revealed = self.coefficients[0] * self.correlation * self._read(X)[:, self.active.sum()]
            values[self.twin] += revealed / 2
            values["x0"] -= revealed / 2
        return values

    def _read(self, X: Table) -> np.ndarray:
        names = self.X_train.columns.tolist()
        return check_array(align_columns(as_table(X), names, len(names)), dtype=float)


def make_ground_truth(
    n_samples: int = 4000,
    *,
    n_test: int = 1000,
    n_features: int = 10,
    n_informative: int | None = None,
    spacing: str = "spaced",
    correlation: float = 0.0,
    noise: float = 1.0,
    random_state: Seed = None,
) -> GroundTruth:
    """Make a regression problem whose SHAP values are known.

    With one integer seed, settings share their random draws: a smaller training set is the
    start of a larger one, and ``correlation`` changes the twin alone. Compare them in pairs.

    Parameters
    ----------
    n_samples, n_test : int, default=4000 and 1000
        Numbers of training and test rows.
    n_features : int, default=10
        Number of columns.
    n_informative : int, optional
        How many of the first columns act on the target: six by default, or all if fewer.
    spacing : {"spaced", "close"}, default="spaced"
        Whether the true importances lie far apart or close together.
    correlation : float, default=0.0
        Correlation, strictly between -1 and 1, of the first null column with ``x0``, the
        strongest one.
    noise : float, default=1.0
        Standard deviation of the noise in the target.
    random_state : int, Generator, RandomState or None
        Seeds the data.

    Returns
    -------
    GroundTruth
    """
    for name, count in (("n_samples", n_samples), ("n_test", n_test), ("n_features", n_features)):
        check_scalar(count, name, Integral, min_val=1)
    if n_informative is None:
        n_informative = min(6, n_features)
    check_scalar(n_informative, "n_informative", Integral, min_val=1, max_val=n_features)
    if not (isinstance(noise, Real) and 0 <= noise < np.inf):
        raise ValueError(f"noise must be a finite number, at least 0, not {noise!r}.")
    if not (isinstance(correlation, Real) and -1 < correlation < 1):
        raise ValueError(f"correlation must lie strictly between -1 and 1, not {correlation!r}.")
    if correlation and n_informative == n_features:
        raise ValueError("correlation needs a null column: raise n_features above n_informative.")
    if spacing not in SPACINGS:
        raise ValueError(f"spacing must be one of {list(SPACINGS)}, not {spacing!r}.")

    leading, decay = SPACINGS[spacing]
    coefficients = np.append(leading, leading[-1] * decay ** np.arange(1, n_features))[:n_features]
    coefficients[n_informative:] = 0
    streams = iter(_streams(random_state))

    def draw(n_rows: int) -> tuple[pd.DataFrame, pd.Series]:
        X = _draw(n_rows, coefficients, correlation, next(streams))
        signal = _terms(X.to_numpy(), coefficients).sum(axis=1)
        return X, pd.Series(signal + noise * next(streams).standard_normal(n_rows), name="y")

    return GroundTruth(*draw(n_samples), *draw(n_test), coefficients, float(correlation))


def _streams(random_state: Seed) -> list[np.random.Generator]:
    """Separate generators for training rows, their noise, test rows, their noise and samples."""
    return np.random.default_rng(np.random.default_rng(random_state).integers(2**63)).spawn(5)


def _draw(
    n_rows: int, coefficients: np.ndarray, correlation: float, rng: np.random.Generator
) -> pd.DataFrame:
    x = rng.standard_normal((n_rows, len(coefficients)))
    if correlation:
        twin = np.count_nonzero(coefficients)
        x[:, twin] = correlation * x[:, 0] + np.sqrt(1 - correlation**2) * x[:, twin]
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(x.shape[1])])


def _terms(x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the function's terms, one for each column."""
    terms = x.copy()
    terms[:, 2:3] = np.tanh(2 * x[:, 2:3])
    if x.shape[1] > 3:
        terms[:, 3] *= x[:, 1]
    return terms * coefficients
