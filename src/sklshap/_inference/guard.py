"""The accuracy guard: check a selection as a whole, and add what its predictions lack."""

import numpy as np

from sklshap._inference.imitation import ImitatedRefit
from sklshap._inference.observations import Observations
from sklshap._inference.redundancy import MAX_ROWS
from sklshap._inference.scores import ScoreTest

_TOLERANCE = 0.005
"""The share of the model's gain over a constant that a selection may give up."""
_UNLIKE_IF_ORDERED = 0.02
"""On ordered rows, the share of the predictions' variance that a short list may change."""
_START, _START_FROM_NOTHING, _STOP = 2.0, 4.0, 1.0
"""The z-scores of a shortfall at which columns are first added, and at which adding stops."""


class _Standard:
    """The held-out predictions that a selection is to match."""

    def __init__(self, seen: Observations, eta: np.ndarray) -> None:
        self._seen, self._eta = seen, eta
        loss, constant = seen.loss.mean(eta), seen.loss.mean(seen.predict(0 * eta).eta)
        self._allowed = loss + _TOLERANCE * max(constant - loss, 0) + 1e-12 * abs(constant)

    def is_missed_by(self, signal: np.ndarray, bar: float) -> bool:
        """Tell whether a signal predicts worse, and what it lacks has a z-score above ``bar``."""
        eta, loss = self._seen.predict(signal).eta, self._seen.loss
        if loss.mean(eta) <= self._allowed:
            return False
        test = ScoreTest(self._seen, residuals := loss.residuals(eta))
        lacking, residuals = test.prepare((self._eta - eta)[None]), test.prepare(residuals[None])
        errors = test.prepare(loss.residuals(self._eta)[None])
        return test.z_scores(*test.moments(lacking, residuals, errors, True)).item() > bar


def complete_with_effects(seen: Observations, kept: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Add columns, the best supported first, until their effects predict as well as all do."""
    rest = np.flatnonzero(seen.used & ~kept)
    if not len(rest):
        return kept
    standard = _Standard(seen, seen.whole.eta)
    rest, kept = rest[np.argsort(-z[rest], kind="stable")], kept.copy()
    bar = _START if kept.any() else _START_FROM_NOTHING
    while len(rest) and standard.is_missed_by(seen.total_effect(kept), bar):
        step = 1 + kept.sum() // 10  # So that a wide table takes few steps.
        kept[rest[:step]], rest, bar = True, rest[step:], _STOP
    return kept


def complete_with_columns(seen: Observations, kept: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Add columns of ``whole`` until a refit on the kept ones would predict as well."""
    if not (whole & ~kept).any():
        return kept
    seen, kept = seen.thinned(MAX_ROWS), kept.copy()
    target = seen.total_effect(whole)
    standard = _Standard(seen, seen.predict(target).eta)
    refit, new = ImitatedRefit(seen, np.flatnonzero(whole)), np.flatnonzero(kept)
    # The kept columns were picked on these rows, which flatters their loss but not their likeness
    # to the whole. And held-out runs cannot show what a column is worth within a run.
    most_unlike = min(_TOLERANCE + refit.noise_share, _UNLIKE_IF_ORDERED if seen.ordered else 1)

    def suffices(signal: np.ndarray) -> bool:
        scale = np.vdot(signal, signal) * np.vdot(target, target)
        is_alike = np.vdot(signal, target) ** 2 >= (1 - most_unlike) * scale
        return bool(is_alike) and not standard.is_missed_by(signal, _STOP)

    if new.size and suffices(seen.total_effect(kept)):
        return kept
    while (rest := np.flatnonzero(whole & ~kept)).size and refit.extend(new):
        if kept.any() and suffices(refit.signal()):
            return kept
        new = refit.most_wanted(rest, 1 + kept.sum() // 10)
        kept[new] = True
    return whole
