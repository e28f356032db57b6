import lightgbm
import numpy as np
import pandas as pd
import pytest

from sklshap import Explainer
from sklshap._explain.background import choose_background


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_herding_halves_the_error_of_a_random_background(correlation):
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal(np.zeros(10), correlation + (1 - correlation) * np.eye(10), 6000)
    y = 2 * X[:, 0] + np.tanh(2 * X[:, 1]) + 0.5 * X[:, 2] * X[:, 3] + rng.normal(size=6000)
    model = lightgbm.LGBMRegressor(n_jobs=1, verbose=-1).fit(X, y)
    reference = Explainer(model, X).attribute(X[:100]).values

    def distance(rows):
        return (Explainer(model, X[rows]).attribute(X[:100]).values - reference).std()

    herded = [distance(choose_background(X, 100, None, rng)) for _ in range(8)]
    random = [distance(rng.choice(6000, 100, replace=False)) for _ in range(8)]
    assert np.mean(herded) < np.mean(random) / 2


def test_labels_and_missing_cells_keep_their_shares():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "label": rng.choice(["a", "b", "c"], 5000, p=[0.6, 0.35, 0.05]),
            "holes": np.where(rng.random(5000) < 0.2, np.nan, rng.normal(size=5000)),
        }
    )
    rows = choose_background(X, 100, None, rng)
    assert len(set(rows)) == 100
    for shares in (lambda T: T["label"].value_counts(normalize=True), lambda T: T.isna().mean()):
        np.testing.assert_allclose(shares(X.iloc[rows]), shares(X), atol=0.011)


@pytest.mark.parametrize("size", [100, 3000])
def test_weights_shape_the_background(size):
    X = np.repeat([[0.0], [1.0], [2.0]], 1000, axis=0)
    rows = choose_background(X, size, np.repeat([0, 1, 3.0], 1000), np.random.default_rng(0))
    assert len(rows) == size
    assert X[rows].min() == 1
    assert X[rows].mean() == pytest.approx(1.75, abs=0.02)
