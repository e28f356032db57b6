"""The accuracy guard: keep the doubtful columns that a model could miss."""

import numpy as np
from scipy import special

from sklshap._inference.observations import Observations
from sklshap._tables import associations

# A loss is negligible below this share of the loss of predicting a constant.
_NEGLIGIBLE = 0.003
# Standard errors between an estimate and what it could plausibly be.
_MARGIN = 2.0


def guard_accuracy(seen: Observations, evidence: np.ndarray, passes: np.ndarray) -> np.ndarray:
    """Return the mask of the real columns that pass, and of those that accuracy needs besides."""
    negligible = _NEGLIGIBLE * _losses(seen, np.zeros_like(passes))[0].sum()
    passing_loss = _losses(seen, passes)[0].sum()
    # A column with z-score z removes a share z^2 / n of the loss.
    at_stake = passing_loss * np.maximum(evidence + _MARGIN, 0) ** 2 / seen.n_units
    kept = passes | _related(seen, (at_stake > negligible) & (evidence != 0), passes)
    return _restore_loss(seen, kept, evidence != 0, negligible)


def _related(seen: Observations, doubtful: np.ndarray, passes: np.ndarray) -> np.ndarray:
    """Return the doubtful columns that are correlated with a passing one, and so not noise.

    On a small table the evidence cannot rule out that they matter, and a refit often needs them.
    """
    related = np.zeros_like(passes)
    n_pairs = doubtful.sum() * passes.sum()
    if n_pairs:
        by_chance = -special.ndtri(0.005 / n_pairs) / np.sqrt(seen.n_units)
        closeness = associations(seen.cells, seen.categorical, np.flatnonzero(passes))
        related = doubtful & (closeness.max(axis=0)[: len(passes)] > by_chance)
    return related


def _restore_loss(
    seen: Observations, kept: np.ndarray, used: np.ndarray, negligible: float
) -> np.ndarray:
    """If the kept effects predict clearly worse than all do, add the most helpful in turn."""
    with_all = _losses(seen, np.ones_like(kept))[0]
    losses, residuals = _losses(seen, kept)
    excess = seen.cluster_sums(losses - with_all)
    if excess.sum() <= _MARGIN * excess.std() * np.sqrt(len(excess)):
        return kept
    kept, values = kept.copy(), seen.held_out.values[:, : len(kept)]
    sizes = np.sqrt(np.einsum("ijk,ijk->j", values, values))
    left = used & (sizes > 0)
    while (losses - with_all).sum() > negligible and (left := left & ~kept).any():
        helps = np.einsum("ijk,ik->j", values, residuals @ seen.mixing.T)[left] / sizes[left]
        # Larger steps as the selection grows, so that a wide table takes few of them.
        kept[np.flatnonzero(left)[np.argsort(-helps, kind="stable")[: 1 + kept.sum() // 20]]] = True
        losses, residuals = _losses(seen, kept)
    return kept


def _losses(seen: Observations, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted loss and residual of each row, when predicted from the kept effects."""
    output = seen.calibrate(seen.total_effect(kept))[1]
    residuals = seen.targets - seen.link.mean(output)
    losses = seen.link.loss(output, seen.targets)
    return seen.weights * losses, seen.weights[:, None] * residuals
