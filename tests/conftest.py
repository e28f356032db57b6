import os

# Set before any library starts its thread pool: test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def shap_in_float32(monkeypatch):
    """Have any release of shap miss the rows that single precision breaks, as those to 0.54 do."""
    from sklshap._explain import shap_algorithms

    exact = shap_algorithms.numeric_view
    monkeypatch.setattr(
        shap_algorithms, "numeric_view", lambda X: exact(X).astype(np.float32).astype(float)
    )
