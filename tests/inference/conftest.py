import numpy as np
import pytest

from sklshap._inference.held_out import HeldOut
from sklshap._inference.observations import Observations


@pytest.fixture
def observe():
    """Make observations of a squared loss from cells, SHAP values and a target, without a model."""

    def build(cells, values, y, weights=None, **options):
        n_rows = len(y)
        weights = np.ones(n_rows) if weights is None else weights / weights.mean()
        rows, zeros = np.arange(n_rows), np.zeros((n_rows, 1))
        outputs = values.sum(axis=1, keepdims=True)
        held_out = HeldOut(rows, rows * 5 // n_rows, values[:, :, None], zeros, outputs, weights)
        settings = {"clusters": None, "reuse": 0.0, "categorical": np.zeros(cells.shape[1], bool)}
        cells = ((cells - cells.mean(axis=0)) / cells.std(axis=0)).astype(np.float32)
        return Observations(
            held_out, "squared", None, y[:, None], np.eye(1), zeros, cells, **settings | options
        )

    return build
