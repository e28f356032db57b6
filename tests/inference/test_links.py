import numpy as np
import pytest
from estimators.toy_data import lightgbm, numbers
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.svm import SVC
from xgboost import XGBRegressor

from sklshap._inference.links import Link
from sklshap._models.responses import raw_output
from sklshap._models.targets import find_target

X, y = numbers()
CLASSES = np.digitize(y, [-1, 1])


@pytest.mark.parametrize(
    ("model", "target", "link"),
    [
        (Ridge(), y, "identity"),
        (PoissonRegressor(), np.exp(y / 2), "identity"),
        (lightgbm(objective="tweedie"), np.exp(y / 2), "log"),
        (lightgbm(objective="gamma"), 1e12 * np.exp(y / 2), "log"),
        (XGBRegressor(n_estimators=5, objective="reg:logistic", n_jobs=1), 1.0 * (y > 0), "logit"),
        (lightgbm(classify=True), y > 0, "logit"),
        (lightgbm(classify=True), CLASSES, "softmax"),
        (RandomForestClassifier(5, random_state=0), y > 0, "identity"),
        (RandomForestClassifier(5, random_state=0), CLASSES, "identity"),
        (SVC(), y > 0, "logit"),
        (SVC(decision_function_shape="ovo"), CLASSES, "softmax"),
    ],
)
def test_the_link_is_found_and_each_output_points_at_its_target(model, target, link):
    response = find_target(model.fit(X, target), X, target)
    assert response.link == link
    outputs = raw_output(model, X) @ response.mixing
    for output, wanted in zip(outputs.T, response.targets.T, strict=True):
        assert np.corrcoef(output, wanted)[0, 1] > 0.5


@pytest.mark.parametrize("name", ["identity", "log", "logit", "softmax"])
def test_calibration_recovers_the_gain(name):
    rng, link = np.random.default_rng(0), Link(name)
    signal, offsets = rng.normal(size=(2, 200, 3))
    output = offsets + np.array([0.3, -1, 0]) + 0.7 * signal
    gain, intercept = link.calibrate(signal, link.mean(output), rng.random(200), offsets)
    assert gain == pytest.approx(0.7, rel=1e-3)
    assert_allclose(link.mean(offsets + intercept + gain * signal), link.mean(output), rtol=1e-2)
