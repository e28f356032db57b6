"""A fitted model is judged as it is."""

import pickle

import numpy as np
import pytest
from estimators.toy_data import SpyRidge, informative, lightgbm, numbers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

OLD, NEW = numbers(seed=1), numbers(400, seed=2)


def judge(model, X, y, kind=NoiseProbedEstimator, **settings):
    return kind(FrozenEstimator(model), random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize("kind", [NoiseProbedEstimator, ShapImportanceTransformer])
def test_the_figures_are_those_of_that_very_model(kind, calls):
    model, (X, y) = SpyRidge().fit(*OLD), NEW
    fit = judge(model, X, y, kind)
    assert len(calls) == 1
    assert_allclose(fit.feature_importances_, np.abs((X - X.mean()) * model.coef_).mean())
    assert informative(fit) == {"a", "b"}
    assert fit.probe_rank_.empty
    for other in (pickle.loads(pickle.dumps(fit)), clone(fit).fit(X, y)):
        assert other.summary().equals(fit.summary())


@pytest.mark.parametrize("model", [Ridge(), lightgbm()])
def test_columns_may_come_in_another_order(model):
    model, (X, y) = model.fit(*OLD), NEW
    fit, turned = judge(model, X, y), judge(model, X.iloc[:, ::-1], y)
    assert_allclose(turned.feature_importances_[::-1], fit.feature_importances_)
    assert_array_equal(turned.verdicts_[::-1], fit.verdicts_)
    assert_allclose(turned.predict(X.iloc[:, ::-1]), model.predict(X))


def test_what_cannot_apply_is_refused():
    model = Ridge().fit(*OLD)
    with pytest.raises(ValueError, match="needs probes"):
        judge(model, *NEW, ShapImportanceTransformer, rule="probe_rank")
    with pytest.raises(TypeError, match="no use for eval_set"):
        NoiseProbedEstimator(FrozenEstimator(model)).fit(*NEW, eval_set=[NEW])
    with pytest.raises(ValueError, match=r"classes \['no', 'yes'\], which the model does not"):
        judge(
            LogisticRegression().fit(OLD[0], OLD[1] > 0), NEW[0], np.where(NEW[1] > 0, "yes", "no")
        )
