"""A new library is one module and one line in the registry."""

import importlib
from importlib.metadata import requires, version
from pathlib import Path
from typing import ClassVar

import catboost
import numpy as np
import pytest
from reference import brute_force
from sklearn.base import is_regressor

import sklshap
from sklshap import Explainer, NoiseProbedEstimator, _libraries
from sklshap._libraries import Library, Role
from sklshap._libraries.ensemble import Cells, Ensemble


class ToyBoost(Library):
    package, oldest_version = "toyboost", "1.0"
    parameters: ClassVar = {Role.COLUMN_WEIGHTS: ("allowed",)}

    def raw_output(self, model, X):
        return model.margin(X)

    def read_trees(self, model):
        column, cut, step = np.transpose(model.stumps_)
        return Ensemble(
            encode=lambda X: Cells(np.asarray(X, dtype=float)),
            precision=np.float64,
            sizes=np.full(len(cut), 3),
            outputs=np.zeros(len(cut), dtype=int),
            left=np.tile([1, -1, -1], len(cut)),
            right=np.tile([2, -1, -1], len(cut)),
            column=column.astype(int).repeat(3),
            threshold=cut.repeat(3),
            missing_left=np.zeros(3 * len(cut), dtype=bool),
            category_set=np.full(3 * len(cut), -1),
            value=np.outer(step, [0, -1, 1]).reshape(-1, 1),
        )


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setattr(_libraries, "LIBRARIES", [ToyBoost(), *_libraries.LIBRARIES])
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    y = np.exp(np.sign(X[:, :3]) @ [0.6, 0.3, 0.3] + 0.3 * rng.normal(size=600))
    return importlib.import_module("toyboost").Stumps(allowed=[1, 1, 0, 1]), X, y


def test_a_new_library_is_explained_on_the_engine(toy):
    model, X, y = toy
    explainer = Explainer(model.fit(X, y), X[:40])
    expected = brute_force(model.margin, X[:9], X[:40])[0]
    np.testing.assert_allclose(explainer(X[:9]).values, expected, atol=1e-12)
    assert explainer.algorithm_ == "tree"


def test_a_new_library_is_probed(toy):
    model, X, y = toy
    fitted = NoiseProbedEstimator(model, random_state=0).fit(X, y)
    assert list(fitted.verdicts_) == ["informative"] * 2 + ["no evidence"] * 2
    assert fitted.algorithm_ == "tree"
    assert fitted.probe_importances_.filter(like="noise").max() > 0


def test_trees_that_cannot_be_read_are_reported(toy, monkeypatch):
    model, X, y = toy
    monkeypatch.setattr(ToyBoost, "read_trees", lambda self, model: model.renamed_)
    with pytest.warns(UserWarning, match="could not be read.*renamed_"):
        assert Explainer(model.fit(X, y), X[:40]).algorithm_ == "exact"


def test_a_booster_that_is_too_old_is_told_the_version_needed(monkeypatch):
    monkeypatch.setattr(catboost, "__version__", "1.2.8")
    Library.check_version.cache_clear()
    estimator = NoiseProbedEstimator(catboost.CatBoostRegressor())
    for use in (is_regressor, lambda model: model.fit(np.eye(9), np.arange(9))):
        with pytest.raises(ImportError, match=r"catboost 1\.2\.10 or later, but 1\.2\.8"):
            use(estimator)


def test_the_extras_name_xgboost_itself():
    named = {line.split(">=")[0] for line in requires("sklshap") if line.startswith("xgboost")}
    assert named == {"xgboost"}
    assert sklshap.__version__ == version("sklshap")
