"""Score tests: does a direction go along with a residual?

Arrays have the shape ``(tests, rows, outputs)``, or broadcast to it.
"""

import numpy as np
from scipy import fft, ndimage, optimize, sparse

from sklshap._inference.observations import Observations
from sklshap._inference.shapes import winsorize

_PEAK_WIDTH = 25


class ScoreTest:
    """Standardizes sums of ``direction * residual``, whatever the weights and the dependence.

    On ordered rows, both are first passed through the filter that makes ``errors`` white.
    """

    def __init__(self, seen: Observations, errors: np.ndarray) -> None:
        self._seen, self._roots = seen, np.sqrt(seen.weights)[:, None]
        self._sums = self._gains = None
        if seen.clusters is not None:
            entries = np.ones(len(errors)), (seen.clusters, np.arange(len(errors)))
            self._sums = sparse.csr_array(entries)
        masses = self.cluster_sums(seen.weights[None, :, None])
        self.n_units = masses.sum() ** 2 / np.square(masses).sum()
        """Kish's effective number of independent observations."""
        if seen.ordered and len(errors) > 2:
            self._order = seen.held_out.rows.argsort(kind="stable")
            terms = fft.dct(self.residuals(errors)[self._order], axis=0, norm="ortho")[1:]
            power = (terms**2 / (np.square(terms).mean(axis=0) + 1e-300)).mean(axis=1)
            # The spectrum is taken to fall with the frequency, which needs no bandwidth.
            spectrum = optimize.isotonic_regression(power, increasing=False).x
            # A season that the model misses leaves a peak.
            spectrum = np.maximum(spectrum, ndimage.uniform_filter1d(power, _PEAK_WIDTH))
            floor = max(np.median(spectrum), 1e-12)
            self._gains = np.r_[0, np.maximum(spectrum, floor) ** -0.5][:, None]

    def prepare(self, values: np.ndarray) -> np.ndarray:
        """Center, weight and filter a direction."""
        values = self._seen.centered(values)
        values *= self._roots
        if self._gains is not None:
            terms = fft.dct(values[..., self._order, :], axis=-2, norm="ortho")
            values[..., self._order, :] = fft.idct(terms * self._gains, axis=-2, norm="ortho")
        return values

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Prepare residuals, with their outliers pulled in."""
        return self.prepare(values if self._seen.loss.is_bounded else winsorize(values, axis=-2))

    def cluster_sums(self, terms: np.ndarray) -> np.ndarray:
        if self._sums is None:
            return terms
        by_row = terms.transpose(1, 0, 2).reshape(terms.shape[1], -1)
        return (self._sums @ by_row).reshape(-1, len(terms), terms.shape[2]).transpose(1, 0, 2)

    def moments(
        self, directions: np.ndarray, residuals: np.ndarray, errors: np.ndarray, pooled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each score and its variance: one for each output or, if ``pooled``, their sum.

        ``errors`` is what remains of the residuals once the effect under test is predicted too.
        Without it, a rare column's own effect would count as noise.
        """
        scores, terms = (directions * residuals).sum(axis=1), directions * errors
        # The robust variance collapses when a rare value never meets a rare class. The variance
        # under independence does not, so it serves as a floor.
        floor = self._seen.weighted_sum(directions**2) * np.square(errors).mean(axis=1)
        if pooled:
            scores, terms, floor = (a.sum(axis=-1, keepdims=True) for a in (scores, terms, floor))
        sums = self.cluster_sums(terms)
        robust = sums.var(axis=1) * sums.shape[1] * self.n_units / max(self.n_units - 1, 1e-9)
        return scores, np.maximum(robust, floor)

    def z_scores(self, scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Turn Student's t into a normal score, by Wallace's approximation."""
        if self.n_units < 3:
            return np.zeros_like(scores)
        t = scores / np.sqrt(np.where(variances > 0, variances, np.inf))
        return np.sign(t) * np.sqrt((self.n_units - 1.5) * np.log1p(t**2 / (self.n_units - 1)))


def cross_fit_inflation(seen: Observations) -> float:
    """Return the most by which cross-fitting multiplies the variance of a score of fitted values.

    When each of two rows trains the model that explains the other, a chance agreement between
    them is counted twice. Where folds leak, such a score proves nothing.
    """
    return np.inf if seen.leaky else 1 + seen.reuse
