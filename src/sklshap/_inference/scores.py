"""Score tests: does a direction go along with a residual?"""

import numpy as np

from sklshap._inference.observations import Observations

_FULL_CREDIT_ROWS = 2000


def winsorize(values: np.ndarray) -> np.ndarray:
    """Center along the rows and pull in outliers, so that a few cannot drown the rest."""
    values = values - values.mean(axis=0)
    for _ in range(2):
        bound = 3 * np.sqrt(np.einsum("i...,i...->...", values, values) / len(values))
        np.clip(values, -bound, bound, out=values)
        values -= values.mean(axis=0)
    return values


def clip_residuals(seen: Observations, residuals: np.ndarray) -> np.ndarray:
    """Winsorize the residuals of an unbounded target; those of a class are left as they are."""
    return residuals if np.isin(seen.targets[:, 0], (0, 1)).all() else winsorize(residuals)


def trend_shapes(seen: Observations, columns: np.ndarray) -> list[np.ndarray]:
    """Return a straight line in each column and a parabola at right angles to it."""
    cells = np.nan_to_num(seen.cells[:, columns]).astype(float)
    # The codes of more than two labels have no order.
    categorical = np.flatnonzero(seen.categorical[columns])
    codes = cells[:, categorical]
    between = (codes > codes.min(axis=0)) & (codes < codes.max(axis=0))
    cells[:, categorical[between.any(axis=0)]] = 0
    line = _unit(seen, winsorize(cells))
    square = line**2
    return [line, _unit(seen, square - line * (seen.weights @ (square * line) / len(line)))]


def _unit(seen: Observations, shapes: np.ndarray) -> np.ndarray:
    shapes = shapes - seen.weights @ shapes / len(shapes)
    spreads = np.sqrt(seen.weights @ shapes**2 / len(shapes))
    return shapes / np.where(spreads > 1e-6, spreads, np.inf)


def z_scores(
    seen: Observations,
    directions: np.ndarray,
    residuals: np.ndarray,
    errors: np.ndarray | None = None,
) -> np.ndarray:
    """Standardize the weighted sum of ``direction * residual`` over rows and outputs.

    ``directions`` has shape (rows, tests, outputs) and mean zero. ``residuals`` has the same
    shape, or one entry on the second axis for all tests. ``errors`` is what remains of them
    once the effect under test is predicted too. Without it, a rare column's own effect counts
    as noise, and holds its z-score below the root of the number of rows that have it.
    """
    weights, n_rows, n_units = seen.weights, len(directions), seen.n_units
    if n_units < 3:
        return np.zeros(directions.shape[1])

    def centered(values: np.ndarray) -> np.ndarray:
        return values - np.tensordot(weights, values, axes=1) / n_rows

    def unit_sums(values: np.ndarray) -> np.ndarray:
        return seen.cluster_sums(np.einsum("ijk,ijk->ij", directions, values) * weights[:, None])

    residuals = centered(residuals)
    sums = unit_sums(residuals)
    total = sums.sum(axis=0)
    robust = n_units * (sums if errors is None else unit_sums(centered(errors))).var(axis=0, ddof=1)
    # The robust variance collapses when a rare value never meets a rare class. The variance
    # under independence does not, so it serves as a floor.
    residual_variance = np.tensordot(weights, residuals**2, axes=1) / n_rows
    pooled = (np.tensordot(weights**2, directions**2, axes=1) * residual_variance).sum(axis=1)
    variance = np.maximum(robust, pooled)
    t = total / np.sqrt(np.where(variance > 0, variance, np.inf))
    if seen.clusters is None:
        return t
    # Wallace's normal approximation to Student's t, for when the clusters are few.
    return np.sign(t) * np.sqrt((n_units - 1.5) * np.log1p(t**2 / (n_units - 1)))


def cross_fit_spread(seen: Observations) -> float:
    """Return the largest spread that a null z-score of fitted values can have.

    When each of two rows trains the model that explains the other, a chance agreement between
    them is counted twice, which up to doubles the variance.
    """
    return float(np.sqrt(1 + seen.reuse))


def size_discount(seen: Observations) -> float:
    """Return the factor by which z-scores from a large table are shrunk.

    Given enough rows, almost any real column is significant, however little it helps. Past
    2,000 independent rows a z-score therefore grows as their fourth root, not their square root.
    """
    return float(min(1, _FULL_CREDIT_ROWS / seen.n_units) ** 0.25)
