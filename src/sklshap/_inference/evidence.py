"""Measure whether the model's use of each column helps on rows that it has not seen.

Each column is set against the residual that is left by the other columns that clearly help,
in three directions: its SHAP values, and the straight and the bent trend in them. The values
catch whatever the model has learned. The trends catch a weak effect that the model has found
but buried in overfitting.
"""

import numpy as np
from scipy import special

from sklshap._inference.observations import Observations
from sklshap._inference.scores import (
    clip_residuals,
    cross_fit_spread,
    size_discount,
    trend_shapes,
    z_scores,
)

# How the error rate is shared among the values, the straight trend and the bent one.
_SHARES = np.array([0.4, 0.5, 0.1])
# A column with this z-score against the whole model's residual stays in the prediction.
_TRUSTED = 3.0
# A trend counts only when the column's SHAP values have this correlation with it.
_LEARNED = 0.2


def measure_evidence(seen: Observations) -> np.ndarray:
    """Return a z-score for each column and probe. One that the model never uses gets zero."""
    n_real, n_columns = seen.n_real, len(seen.categorical)
    used, trusted = _screen(seen)
    gain, output = seen.calibrate(seen.total_effect(trusted[:n_real]))

    # A copy is judged as its source is, against what the source's effect leaves unexplained.
    stands_for = np.arange(n_columns)
    stands_for[list(seen.copies)] = list(seen.copies.values())
    evidence = np.zeros(n_columns)
    errors = clip_residuals(seen, seen.targets - seen.link.mean(output))[:, None]
    for in_output in (True, False):
        for columns in seen.batches(np.flatnonzero(used & (trusted[stands_for] == in_output))):
            own = gain * seen.effects(stands_for[columns]) if in_output else 0
            residuals = seen.targets[:, None] - seen.link.mean(output[:, None] - own)
            evidence[columns] = _test(seen, columns, clip_residuals(seen, residuals), errors)
    return evidence * size_discount(seen)


def _screen(seen: Observations) -> tuple[np.ndarray, np.ndarray]:
    """Find the columns that are used, and the real ones that clearly help.

    Here each faces the whole model's residual, so that columns which only work together pass.
    """
    gain, output = seen.calibrate(seen.total_effect(np.ones(seen.n_real, bool)))
    means = seen.link.mean(output)
    residuals = clip_residuals(seen, seen.targets - means)[:, None]
    slopes = gain * seen.link.slope(means)[:, None]
    sizes, z = np.zeros((2, len(seen.categorical)))
    for columns in seen.batches(np.arange(len(seen.categorical))):
        effects = seen.effects(columns)
        sizes[columns] = np.einsum("ijk,ijk->j", effects, effects)
        z[columns] = z_scores(seen, effects, residuals + slopes * effects, residuals)
    used = sizes > 1e-18 * sizes.max()  # Below this, values are rounding errors.
    is_real = np.arange(len(z)) < seen.n_real
    return used, is_real & used & (z > _TRUSTED)


def _test(
    seen: Observations, columns: np.ndarray, residuals: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    effects = seen.effects(columns)
    direct = z_scores(seen, effects, residuals, errors) / cross_fit_spread(seen)
    trends = [_trend_test(seen, shape, effects, residuals) for shape in trend_shapes(seen, columns)]
    log_p = np.array([special.log_ndtr(-direct), *trends])
    # Šidák's correction, with unequal shares, for taking the best of three tests.
    best = (_log_hazard(log_p) - np.log(_SHARES)[:, None]).min(axis=0)
    combined = np.where(best < -30, best, np.log(-np.expm1(-np.exp(np.clip(best, -30, 3)))))
    return -special.ndtri_exp(combined)


def _log_hazard(log_p: np.ndarray) -> np.ndarray:
    """Return ``log(-log(1 - p))``, also where ``p`` itself would underflow."""
    return np.where(log_p < -30, log_p, np.log(-np.log1p(-np.exp(np.clip(log_p, -30, -1e-12)))))


def _trend_test(
    seen: Observations, shapes: np.ndarray, effects: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Return the log p-value of each column's trend, in the output where it is clearest."""
    n_rows, _, n_outputs = effects.shape
    trend = np.einsum("ij,ijk->jk", shapes * seen.weights[:, None], effects) / n_rows
    spread = np.sqrt(np.tensordot(seen.weights, effects**2, axes=1) / n_rows)
    learned = np.sign(trend) * (np.abs(trend) > _LEARNED * spread)
    z = np.column_stack(
        [z_scores(seen, shapes[:, :, None], residuals[:, :, [k]]) for k in range(n_outputs)]
    )
    best = (learned * z).max(axis=1)
    # Two-sided, since the model took the sign from these same rows.
    return np.minimum(special.log_ndtr(-best) + np.log(2 * n_outputs), 0)
