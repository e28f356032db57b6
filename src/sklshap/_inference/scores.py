"""Score tests: does a direction go along with a residual?

Arrays have the shape ``(tests, rows, outputs)``, or broadcast to it.
"""

import numpy as np

from sklshap._inference.observations import Observations
from sklshap._inference.shapes import winsorize
from sklshap._inference.spectra import Spectra, order_follows_target

CLEAR = 3.0
"""A z-score that chance seldom gives."""


class ScoreTest:
    """Standardizes sums of ``direction * residual``, whatever the weights and the dependence.

    On ordered rows, both are first passed through the filter that makes ``errors`` white. If the
    order follows the target and ``may_reverse``, it is the one that makes the direction white.
    """

    def __init__(self, seen: Observations, errors: np.ndarray, may_reverse: bool = True) -> None:
        self._seen, self._roots = seen, np.sqrt(seen.weights)[:, None]
        self._gains = None
        self._is_reversed = False
        if seen.ordered and len(errors) > 2:
            self._spectra = Spectra(seen.held_out.rows)
            if order_follows_target(seen):
                self._is_reversed = may_reverse
            else:
                self._gains = self._spectra.whitening(self.residuals(errors))

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Center, weight and filter a direction."""
        values = self._seen.centered(values)
        values *= self._roots
        return values if self._gains is None else self._spectra.filtered(values, self._gains)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Prepare residuals, with their outliers pulled in."""
        return self.prepare(values if self._seen.loss.is_bounded else winsorize(values, axis=-2))

    def moments(
        self, directions: np.ndarray, residuals: np.ndarray, errors: np.ndarray, pooled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each score and its variance: one for each output or, if ``pooled``, their sum.

        ``errors`` is what remains of the residuals once the effect under test is predicted too.
        Without it, a rare column's own effect would count as noise.
        """
        if self._is_reversed:
            gains = self._spectra.whitening_given(directions, residuals)
            directions, residuals, errors = (
                self._spectra.filtered(values, gains) for values in (directions, residuals, errors)
            )
        scores, terms = (directions * residuals).sum(axis=1), directions * errors
        # The robust variance collapses when a rare value never meets a rare class. The variance
        # under independence does not, so it serves as a floor.
        floor = self._seen.weighted_sum(directions**2) * np.square(errors).mean(axis=1)
        if pooled:
            scores, terms, floor = (a.sum(axis=-1, keepdims=True) for a in (scores, terms, floor))
        sums, n_units = self._seen.cluster_sums(terms), self._seen.n_units
        robust = sums.var(axis=1) * sums.shape[1] * n_units / max(n_units - 1, 1e-9)
        return scores, np.maximum(robust, floor)

    def z_scores(self, scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Turn Student's t into a normal score, by Wallace's approximation."""
        if (n_units := self._seen.n_units) < 3:
            return np.zeros_like(scores)
        t = scores / np.sqrt(np.where(variances > 0, variances, np.inf))
        return np.sign(t) * np.sqrt((n_units - 1.5) * np.log1p(t**2 / (n_units - 1)))


def cross_fit_inflation(seen: Observations) -> float:
    """Return the most by which cross-fitting multiplies the variance of a score of fitted values.

    When each of two rows trains the model that explains the other, a chance agreement between
    them is counted twice. Where folds leak, such a score proves nothing.
    """
    return np.inf if seen.leaky else 1 + seen.reuse
