"""The accuracy guard: check a selection as a whole, and add what its predictions lack.

A column that may be pure noise is added only on evidence of a loss. One that goes with the kept
columns is no such thing, and stays unless the rows show that little is lost without it. Where the
rows are too few to show anything, lack of evidence must not cost much of the model's skill either.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from sklshap._inference.imitation import ImitatedRefit
from sklshap._inference.observations import Observations, column_batches
from sklshap._inference.redundancy import MAX_ROWS
from sklshap._inference.scores import ScoreTest
from sklshap._inference.shapes import lines
from sklshap._inference.shortfall import Shortfall, Standard
from sklshap._inference.spectra import target_ignores_steps

_TOLERANCE, _SHORT_LIST_TOLERANCE = 0.005, 0.04
"""The share of the model's gain over a constant that a selection may give up."""
_GRAVE, _BEARABLE = 0.25, 0.1
"""A share so large that it must be ruled out, and the one that adding then stops at."""
_START, _START_FROM_NOTHING, _STOP = 2.0, 4.0, 1.0
"""The z-scores of a shortfall at which columns are first added, and at which adding stops."""
_FALSE_CORRELATES = 0.01
"""The share of fits in which an independent column is taken for a correlate."""


def complete_with_effects(seen: Observations, kept: np.ndarray) -> np.ndarray:
    """Add columns until their effects predict as well as all do."""
    if (correlates := _correlates(seen, kept)).any():
        kept = _grow(seen, kept, correlates, lambda found: found.most_signal > _TOLERANCE)
    if not (seen.used & ~kept).any():
        return kept
    standard = Standard(seen, seen.whole.eta)
    found, bar = (
        standard.shortfall(seen.total_effect(kept)),
        _START if kept.any() else _START_FROM_NOTHING,
    )
    # Where the target is smooth and the prediction is not, any drift would seem to be lacking.
    if _is_worse(found, bar) and not target_ignores_steps(seen):
        kept = _grow(seen, kept, seen.used, _is_worse)
        found = standard.shortfall(seen.total_effect(kept))
    may_be_grave = found.most_signal > _GRAVE and found.z > _STOP
    if may_be_grave and standard.shortfall(0 * seen.offsets).z > _START:
        return _grow(seen, kept, seen.used, lambda found: found.most_signal > _BEARABLE)
    return kept


def _grow(
    seen: Observations, kept: np.ndarray, pool: np.ndarray, lacks: Callable[[Shortfall], bool]
) -> np.ndarray:
    """Add columns of ``pool``, first those whose effects best match what is left of the target."""
    standard, kept = Standard(seen, seen.predict(seen.total_effect(pool | kept)).eta), kept.copy()
    while (rest := np.flatnonzero(pool & ~kept)).size:
        if not lacks(found := standard.shortfall(seen.total_effect(kept))):
            break
        test = ScoreTest(seen, found.residuals, may_reverse=False)
        left = test.residuals(found.residuals)[None]
        z = [
            test.z_scores(*test.moments(test.prepare(seen.effects(columns)), left, left, True))
            for columns in seen.batches(rest)
        ]
        step = 1 + kept.sum() // 10  # So that a wide table takes few steps.
        kept[rest[np.argsort(-np.concatenate(z)[:, 0], kind="stable")[:step]]] = True
    return kept


def _is_worse(found: Shortfall, bar: float = _STOP) -> bool:
    return found.extra_loss > _TOLERANCE and found.z > bar


def _correlates(seen: Observations, kept: np.ndarray) -> np.ndarray:
    """Flag the other columns in use that go with the prediction from the kept ones."""
    found, others = np.zeros_like(kept), np.flatnonzero(seen.used & ~kept)
    if not kept.any() or not len(others):
        return found
    seen = seen.thinned(MAX_ROWS)
    signals = seen.total_effect(kept)
    if seen.ordered:  # The evidence is weak on such rows, so any kept column will do.
        signals = np.hstack([signals, lines(seen, np.flatnonzero(kept)).T])
    test = ScoreTest(seen, signals)
    signals = test.residuals(signals)[None]
    bar = -special.ndtri(_FALSE_CORRELATES / (2 * seen.n_columns * signals.shape[2]))
    for columns in column_batches(others, signals.size):
        own = test.prepare(lines(seen, columns)[..., None])
        z = test.z_scores(*test.moments(own, signals, signals, False))
        found[columns] = np.abs(z).max(axis=1) > bar
    return found


def complete_with_columns(seen: Observations, kept: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Add columns of ``whole`` until a refit on the kept ones would predict as well."""
    if not (whole & ~kept).any():
        return kept
    seen, kept = seen.thinned(MAX_ROWS), kept.copy()
    target = seen.total_effect(whole)
    standard = Standard(seen, seen.predict(target).eta)
    refit, new = ImitatedRefit(seen, np.flatnonzero(whole)), np.flatnonzero(kept)
    # Held-out runs cannot show what a column is worth within a run.
    allowed = _TOLERANCE if seen.ordered else _SHORT_LIST_TOLERANCE

    def suffices(signal: np.ndarray) -> bool:
        # Collinear columns can carry together what a penalized refit on a few does not find.
        scale = np.vdot(signal, signal) * np.vdot(target, target)
        if np.vdot(signal, target) ** 2 < (1 - _TOLERANCE - refit.noise_share) * scale:
            return False
        found = standard.shortfall(signal)
        return found.most_signal <= allowed and not _is_worse(found)

    if new.size and suffices(seen.total_effect(kept)):
        return kept
    while (rest := np.flatnonzero(whole & ~kept)).size and refit.extend(new):
        if kept.any() and suffices(refit.signal()):
            return kept
        new = refit.most_wanted(rest, 1 + kept.sum() // 10)
        kept[new] = True
    return whole
