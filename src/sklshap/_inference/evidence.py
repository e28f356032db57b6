"""Measure whether each column helps on rows that the model has not seen, and by how much.

`docs/statistics.md` states the hypotheses and gives the reason for each constant.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from sklshap._inference.harm import discount_harm
from sklshap._inference.observations import Observations
from sklshap._inference.scores import CLEAR, ScoreTest, cross_fit_inflation
from sklshap._inference.shapes import line_and_parabola, main_effect
from sklshap._inference.twins import join_twins

SHARES = np.array([0.5, 0.25, 0.25])
"""How the error rate is shared among the line, the parabola and the SHAP values."""
_MAX_CORRECTED, _ROWS_PER_CORRECTED = 50, 15
_UNEVEN_LOSSES = ("quantile", "gaussian", "custom", "custom score")


@dataclass(frozen=True)
class Evidence:
    """What the held-out rows say of each column."""

    z: np.ndarray
    pvalues: np.ndarray
    qvalues: np.ndarray
    loss_increase: np.ndarray

    def by_column(self, players: np.ndarray) -> "Evidence":
        """Give each column of a pool its share of the pool's worth, and no evidence of its own."""
        sizes = np.bincount(players)
        z, increase = self.z * (sizes == 1), self.loss_increase / sizes
        parts = z, self.pvalues, self.qvalues, increase
        return Evidence(*(part[players] for part in parts))


def measure_evidence(seen: Observations) -> Evidence:
    """Test each column against what the clearly helpful others leave of the target."""
    z, increase = np.full(seen.n_columns, -CLEAR), np.zeros(seen.n_columns)
    shapes = _Shapes(seen)
    gain, eta = seen.whole
    test = ScoreTest(seen, errors := seen.loss.residuals(eta))
    errors = test.residuals(errors)[None]
    # First each faces the whole model's residual, so that columns which only work together pass.
    for columns in seen.batches(np.flatnonzero(seen.used)):
        without = eta - gain * (effects := seen.effects(columns))
        own = shapes.of(columns)
        # The noise that a model fits into a weak effect can hide all that its trend is worth.
        trend = (own * seen.weighted_sum(own * effects)[:, :, None]).sum(axis=0) / len(eta)
        no_trend = np.where(own.any(axis=(0, 2, 3)), seen.loss.mean(eta - gain * trend), -np.inf)
        increase[columns] = seen.loss.increase(eta, np.maximum(seen.loss.mean(without), no_trend))
        residuals = test.residuals(seen.loss.residuals(without))
        z[columns] = _combine(seen, test, own, effects, residuals, errors)
    clear = _strongest(z)
    closeness = seen.closeness(clear)
    # Correlated useless columns get opposite weights, and then each helps to undo the other.
    confirmed = _survives_neighbours(seen, test, errors, clear, closeness)
    clear, closeness = clear[confirmed], closeness[confirmed]
    while True:
        stands_for = join_twins(seen, np.full(len(z), -1), clear, closeness)
        z = _retest(seen, shapes, clear, closeness, stands_for)
        # Columns that carry one signal hide each other, and would all fail. So those that fail
        # leave the prediction together, and are tested without it.
        leaders = stands_for[clear]
        is_related = ((closeness[:, clear] > 0) & (leaders[:, None] != leaders)).any(axis=1)
        if not (hidden := is_related & (z[leaders] <= CLEAR)).any():
            break
        clear, closeness = clear[~hidden], closeness[~hidden]
    later = _strongest(z * (stands_for < 0))
    stands_for = join_twins(seen, stands_for, later, seen.closeness(later))
    if seen.frozen:
        z, increase = discount_harm(seen, z, increase)
    return _conclude(seen, z, increase, stands_for)


def _strongest(z: np.ndarray) -> np.ndarray:
    return np.argsort(-z, kind="stable")[: (z > CLEAR).sum()]


def _survives_neighbours(
    seen: Observations,
    test: ScoreTest,
    errors: np.ndarray,
    columns: np.ndarray,
    closeness: np.ndarray,
) -> np.ndarray:
    """Flag the columns that related ones do not cancel, or that clearly help together with them."""
    survives, related = np.ones(len(columns), dtype=bool), (closeness > 0) & seen.used
    gain, eta = seen.whole
    for batch in seen.batches(np.flatnonzero(related.sum(axis=1) > 1)):
        own, together = seen.effects(columns[batch]), seen.total_effect(related[batch])
        products = (own * (together - own)).sum(axis=2)
        cancelled = products.sum(axis=1) < -CLEAR * np.linalg.norm(products, axis=1)
        if cancelled.any():
            together = together[cancelled]
            residuals = test.residuals(seen.loss.residuals(eta - gain * together))
            z = test.z_scores(*test.moments(test.prepare(together), residuals, errors, True))
            survives[batch[cancelled]] = z[:, 0] > CLEAR * np.sqrt(1 + seen.reuse)
    return survives


def _conclude(
    seen: Observations, z: np.ndarray, increase: np.ndarray, stands_for: np.ndarray
) -> Evidence:
    own, sizes = np.arange(len(z)), np.bincount(seen.players)
    is_tested = (seen.used | (stands_for >= 0)) & (sizes == 1)
    stands_for = np.where(stands_for < 0, own, stands_for)
    pvalues = np.where(is_tested, special.ndtr(-z[stands_for]), 1)
    # A set of twins is one discovery, or copies of one column would lower the bar for the rest.
    family = np.r_[np.where(stands_for == own, pvalues, 1), np.ones(sizes.sum() - len(z))]
    qvalues = stats.false_discovery_control(family)[stands_for]
    z = np.where(seen.used | is_tested, z[stands_for], 0)
    return Evidence(z, pvalues, qvalues, increase)


class _Shapes:
    """Each column's line and parabola. Ranking is slow, so they are kept where they are few."""

    def __init__(self, seen: Observations) -> None:
        self._seen = seen
        self._known: dict[int, np.ndarray] = {}

    def of(self, columns: np.ndarray) -> np.ndarray:
        if self._seen.cells.size > 2**22:
            return line_and_parabola(self._seen, columns)[..., None]
        if new := [j for j in columns.tolist() if j not in self._known]:
            found = line_and_parabola(self._seen, np.array(new))
            self._known.update(zip(new, found.swapaxes(0, 1), strict=True))
        return np.stack([self._known[j] for j in columns.tolist()], axis=1)[..., None]


def _retest(
    seen: Observations,
    shapes: _Shapes,
    clear: np.ndarray,
    closeness: np.ndarray,
    stands_for: np.ndarray,
) -> np.ndarray:
    """Test again with only the clear columns and their twins in the prediction."""
    is_clear = stands_for >= 0

    def predicted(columns: np.ndarray) -> np.ndarray:
        # A clear column's values hold half of any interaction fitted with a null one. It averages
        # out, unless the loss weighs rows very unequally.
        if seen.loss_name not in _UNEVEN_LOSSES:
            return seen.total_effect(columns)
        total = np.zeros_like(seen.offsets)
        for column in np.flatnonzero(columns).tolist():
            total += main_effect(seen, column)
        return total

    gain, eta = seen.predict(predicted(is_clear))
    test = ScoreTest(seen, errors := seen.loss.residuals(eta))
    errors = test.residuals(errors)
    leaders, corrections = _corrections(shapes, test, errors, clear, closeness)

    def unrelated(columns: np.ndarray) -> np.ndarray:
        return np.tensordot(closeness[leaders][:, columns].T == 0, corrections, axes=1)

    z = np.full(seen.n_columns, -CLEAR)
    for columns in seen.batches(np.flatnonzero(seen.used & ~is_clear)):
        left = errors - unrelated(columns)
        z[columns] = _combine(seen, test, shapes.of(columns), seen.effects(columns), left, left)
    set_sizes, corrected = np.bincount(stands_for[is_clear]), errors - corrections.sum(axis=0)
    for columns in seen.batches(np.unique(stands_for[is_clear])):
        effects = seen.effects(columns)
        for i in np.flatnonzero(set_sizes[columns] > 1):
            effects[i] = seen.total_effect(stands_for == columns[i])
        own = effects
        if seen.loss_name in _UNEVEN_LOSSES:
            own = np.array([predicted(stands_for == j) for j in columns])
        left = test.residuals(seen.loss.residuals(eta - gain * own)) - unrelated(columns)
        z[columns] = _combine(seen, test, shapes.of(columns), effects, left, corrected[None])
    return z


def _corrections(
    shapes: _Shapes,
    test: ScoreTest,
    errors: np.ndarray,
    clear: np.ndarray,
    closeness: np.ndarray,
) -> tuple[list[int], np.ndarray]:
    """Regress the errors on the shapes of clear columns that are unrelated to each other.

    An overfitted model leaves much of its strong effects in the errors, where they hide weak ones.
    """
    leaders: list[int] = []
    room = min(_MAX_CORRECTED, len(errors) // _ROWS_PER_CORRECTED, 2**24 // errors.size)
    for i, column in enumerate(clear):
        if len(leaders) < room and not closeness[leaders, column].any():
            leaders.append(i)
    if not leaders:
        return leaders, np.zeros((0, *errors.shape))
    design = test.prepare(shapes.of(clear[leaders]))[..., 0]
    flat = design.reshape(-1, len(errors))
    slopes = np.linalg.lstsq(flat @ flat.T, flat @ errors)[0].reshape(2, len(leaders), -1)
    return leaders, np.einsum("sjn,sjk->jnk", design, slopes)


def _combine(
    seen: Observations,
    test: ScoreTest,
    shapes: np.ndarray,
    effects: np.ndarray,
    residuals: np.ndarray,
    errors: np.ndarray,
) -> np.ndarray:
    """Return one z-score for the best of the three tests."""
    log_p = []
    spreads = np.sqrt(seen.weighted_sum(effects**2))
    for shape in shapes:
        # A shape counts only where the model has clearly learned it, and with the model's sign.
        learned = seen.weighted_sum(shape * effects)
        signs = np.sign(learned) * (np.abs(learned) > CLEAR * spreads)
        z = signs * test.z_scores(*test.moments(test.prepare(shape), residuals, errors, False))
        # Two-sided, since the model took the sign from these same rows.
        log_p.append(np.minimum(special.log_ndtr(-z.max(axis=1)) + np.log(2 * z.shape[1]), 0))
    scores, variances = test.moments(test.prepare(effects), residuals, errors, True)
    z = test.z_scores(scores, variances)[:, 0] / np.sqrt(cross_fit_inflation(seen))
    log_p.append(special.log_ndtr(-z) * (not seen.leaky))
    return np.maximum(-special.ndtri_exp(best_of(np.array(log_p), SHARES[:, None])), -CLEAR)


def best_of(log_p: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Take the least p along the first axis, under Šidák's correction with unequal shares."""
    with np.errstate(divide="ignore"):
        corrected = np.log(-np.expm1(np.log1p(-np.exp(log_p.clip(-30))) / shares))
    return (corrected + np.minimum(log_p + 30, 0)).min(axis=0)  # Where p is tiny, it is p / share.
