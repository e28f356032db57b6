import numpy as np
import pytest
from explain.zoo import CASES
from reference import brute_force

from sklshap import Explainer


@pytest.mark.filterwarnings("error:algorithm=")
@pytest.mark.filterwarnings("ignore:.*booster=dart")
@pytest.mark.parametrize("name", CASES)
def test_values_match_brute_force(name):
    model, X, background, raw, route = CASES[name]()
    values, base = brute_force(raw, X, background)
    explainer = Explainer(model, background)
    explanation = explainer(X)

    tolerance = 1e-5 if "xgb" in name or "float32" in name else 1e-9
    assert explainer.algorithm_ == route
    assert explanation.values.shape == values.shape
    np.testing.assert_allclose(explanation.values, values, atol=tolerance, rtol=0)
    np.testing.assert_allclose(explanation.base_values[0], base, atol=tolerance, rtol=0)

    if route == "tree":  # Later calls read kept tables, and a booster's take the shortcut.
        for later in (explainer(X), explainer(X)):
            for name in ("values", "base_values", "data", "feature_names", "output_names"):
                np.testing.assert_equal(getattr(later, name), getattr(explanation, name))
            assert str(later.display_data) == str(explanation.display_data)
