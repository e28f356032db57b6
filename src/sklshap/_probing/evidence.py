"""Measure whether the model's use of each column helps on rows that it has not seen.

Each column is set against the residual that is left by the other columns that clearly help,
in three directions: its SHAP values, and the straight and the bent trend in them. The values
catch whatever the model has learned. The trends catch a weak effect that the model has found
but buried in overfitting.
"""

import numpy as np
from scipy import special
from sklearn.utils import gen_batches

from sklshap._probing.sample import Sample
from sklshap._probing.scores import cross_fit_spread, size_discount, tame, trend_shapes, z_scores

# How the error rate is shared among the values, the straight trend and the bent one.
_SHARES = np.array([0.4, 0.5, 0.1])
# A column with this z-score against the whole model's residual stays in the prediction.
_TRUSTED = 3.0
# A trend counts only when the column's SHAP values have this correlation with it.
_LEARNED = 0.2
_BATCH_CELLS = 2**18


def measure_evidence(sample: Sample) -> np.ndarray:
    """Return a z-score for each column and probe. One that the model never uses gets zero."""
    effects = sample.credited_effects()
    n_rows, n_columns, n_outputs = effects.shape
    batch_size = max(1, _BATCH_CELLS // (n_rows * n_outputs))
    sizes = np.einsum("ijk,ijk->j", effects, effects)
    used = sizes > 1e-18 * sizes.max()  # Below this, values are rounding errors.
    trusted = used & _find_trusted(sample, effects, batch_size)
    gain, output = sample.calibrate(effects[:, trusted].sum(axis=1))

    # A copy is judged as its source is, against what the source's effect leaves unexplained.
    stands_for = np.arange(n_columns)
    stands_for[list(sample.probes.copies)] = list(sample.probes.copies.values())
    evidence = np.zeros(n_columns)
    for in_output in (True, False):
        chosen = np.flatnonzero(used & (trusted[stands_for] == in_output))
        for start in range(0, len(chosen), batch_size):
            columns = chosen[start : start + batch_size]
            own = gain * effects[:, stands_for[columns]] if in_output else 0
            residuals = sample.targets[:, None] - sample.link.mean(output[:, None] - own)
            evidence[columns] = _test(sample, columns, effects[:, columns], tame(sample, residuals))
    return evidence * size_discount(sample)


def _find_trusted(sample: Sample, effects: np.ndarray, batch_size: int) -> np.ndarray:
    """Screen the real columns against the whole model, so that joint effects are seen."""
    real = effects[:, : sample.probes.n_real]
    gain, output = sample.calibrate(real.sum(axis=1))
    means = sample.link.mean(output)
    residuals = tame(sample, sample.targets - means)[:, None]
    slopes = gain * sample.link.slope(means)[:, None]
    trusted = np.zeros(effects.shape[1], dtype=bool)
    for batch in gen_batches(real.shape[1], batch_size):
        own = real[:, batch]
        trusted[batch] = z_scores(sample, own, residuals + slopes * own) > _TRUSTED
    return trusted


def _test(
    sample: Sample, columns: np.ndarray, effects: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    direct = z_scores(sample, effects, residuals) / cross_fit_spread(sample)
    trends = [
        _trend_test(sample, shape, effects, residuals) for shape in trend_shapes(sample, columns)
    ]
    log_p = np.array([special.log_ndtr(-direct), *trends])
    # Šidák's correction, with unequal shares, for taking the best of three tests.
    best = (_log_hazard(log_p) - np.log(_SHARES)[:, None]).min(axis=0)
    combined = np.where(best < -30, best, np.log(-np.expm1(-np.exp(np.clip(best, -30, 3)))))
    return -special.ndtri_exp(combined)


def _log_hazard(log_p: np.ndarray) -> np.ndarray:
    """Return ``log(-log(1 - p))``, also where ``p`` itself would underflow."""
    return np.where(log_p < -30, log_p, np.log(-np.log1p(-np.exp(np.clip(log_p, -30, -1e-12)))))


def _trend_test(
    sample: Sample, shapes: np.ndarray, effects: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Return the log p-value of each column's trend, in the output where it is clearest."""
    n_rows, _, n_outputs = effects.shape
    trend = np.einsum("ij,ijk->jk", shapes * sample.weights[:, None], effects) / n_rows
    spread = np.sqrt(np.tensordot(sample.weights, effects**2, axes=1) / n_rows)
    learned = np.sign(trend) * (np.abs(trend) > _LEARNED * spread)
    z = np.column_stack(
        [z_scores(sample, shapes[:, :, None], residuals[:, :, [k]]) for k in range(n_outputs)]
    )
    best = (learned * z).max(axis=1)
    # Two-sided, since the model took the sign from these same rows.
    return np.minimum(special.log_ndtr(-best) + np.log(2 * n_outputs), 0)
