"""Find the columns that a fixed model uses to its harm.

The tests of evidence ask whether an effect points the right way. A model that is not refitted can
have the direction right and the size so wrong that it would be better off without the column.
"""

import numpy as np

from sklshap._inference.calibration import calibrate
from sklshap._inference.losses import Location
from sklshap._inference.observations import Observations
from sklshap._inference.scores import CLEAR, ScoreTest


def discount_harm(
    seen: Observations, z: np.ndarray, increase: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Take the evidence from each harmful column, and give it its own negative loss increase."""
    gain, eta = _as_it_is(seen)
    test = ScoreTest(seen, errors := seen.loss.residuals(eta))
    errors = test.residuals(errors)[None]

    def harms(effects: np.ndarray, without: np.ndarray) -> np.ndarray:
        # The fall of the loss along an effect is the score at its midpoint.
        halfway = test.prepare(seen.loss.residuals(without + effects / 2))
        found = test.z_scores(*test.moments(test.prepare(effects), halfway, errors, True))
        return found[:, 0] < -CLEAR

    z, increase = z.copy(), increase.copy()
    for columns in seen.batches(np.flatnonzero(seen.used)):
        effects = gain * seen.effects(columns)
        if not (suspect := harms(effects, eta - effects)).any():
            continue
        columns, effects = columns[suspect], effects[suspect]
        # Where related columns overshoot together, each seems to harm, though it helps on its own.
        related = (seen.closeness(columns) > 0) | (columns[:, None] == np.arange(seen.n_columns))
        own = seen.loss.increase(eta, seen.loss.mean(eta - effects))
        # On ordered rows the test is filtered, and so can disagree with the loss itself.
        harmful = harms(effects, eta - gain * seen.total_effect(related)) & (own < 0)
        columns = columns[harmful]
        z[columns], increase[columns] = np.minimum(z[columns], 0), own[harmful]
    return z, increase


def _as_it_is(seen: Observations) -> tuple[float, np.ndarray]:
    """Return the gain and the prediction of the model itself. Only its level is corrected."""
    # Behind a link, mere overconfidence would make even the best column seem harmful.
    if not isinstance(seen.loss, Location):
        return seen.whole
    signal = seen.total_effect(seen.used)
    outputs = seen.held_out.outputs @ seen.mixing
    return 1.0, calibrate(seen.loss, 0 * signal, seen.offsets + signal, outputs - signal).eta
