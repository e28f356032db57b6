"""A fitted model is judged as it is."""

import pickle

import numpy as np
import pytest
from estimators.toy_data import LIGHT, SpyRidge, informative, lightgbm, numbers, passed, table
from lightgbm import LGBMRanker, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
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


@pytest.mark.parametrize("model", [Ridge(), LGBMRegressor(**LIGHT)])
def test_a_model_gone_stale_has_no_evidence_for_the_column_that_it_leans_on(model):
    (old, rng), (new, _) = table(1000, 3), table(1000, 3, 1)
    model.fit(old, 3 * old.c0 + rng.normal(size=1000))
    y = 3 * new.c1 + rng.normal(size=1000)
    fit = judge(model, new, y)
    assert fit.score(new, y) < -0.7
    assert (fit.summary().index[0], fit.verdicts_[0]) == ("c0", "no evidence")
    assert fit.loss_increase_[0] == pytest.approx(-9 / 19, abs=0.06)
    # The model's slight use of c1 is chance, and helps or harms as chance has it.
    errors = y.to_numpy() - fit.predict(new)
    helps = (errors[:, None] + fit.explain(new).values).var(axis=0) > errors.var()
    assert not (passed(fit) & ~helps).any()


@pytest.mark.parametrize(("slope", "verdict"), [(0.6, "no evidence"), (2.4, "informative")])
def test_an_effect_in_the_right_direction_harms_if_it_is_over_twice_too_large(slope, verdict):
    (old, rng), (new, _) = table(1000, 2), table(1000, 2, 1)
    model = Ridge().fit(old, 3 * old.c0 + old.c1)
    fit = judge(model, new, slope * new.c0 + new.c1 + rng.normal(size=1000))
    assert fit.verdicts_.tolist() == [verdict, "informative"]
    assert (fit.qvalues_[0] <= 0.1) == (verdict == "informative")


def test_related_columns_that_overshoot_together_keep_their_evidence():
    X, rng = table(4000, 10)
    X = X / 2 + rng.normal(size=(4000, 1))
    model = Ridge().fit(X, 1.3 * X.mean(axis=1))
    assert (judge(model, X, X.mean(axis=1) + rng.normal(size=4000) / 2).qvalues_ < 0.1).all()


def test_an_overconfident_classifier_keeps_its_evidence():
    model = LogisticRegression().fit(OLD[0], OLD[1] > 0)
    model.coef_ *= 10
    assert informative(judge(model, NEW[0], NEW[1] > 0)) == {"a", "b"}


def test_a_class_may_be_absent_from_the_new_rows():
    model = lightgbm(True).fit(OLD[0], np.digitize(OLD[1], [-1, 1]))
    y = np.digitize(NEW[1], [-1, 1])
    assert informative(judge(model, NEW[0][y > 0], y[y > 0])) == {"a", "b"}


def test_rows_of_no_weight_do_not_count():
    model, (X, y) = Ridge().fit(*OLD), NEW
    weights = np.arange(400) % 2
    fit = NoiseProbedEstimator(FrozenEstimator(model), background=OLD[0])
    expected = clone(fit).fit(X[1::2], y[1::2]).summary()
    assert_frame_equal(fit.fit(X, np.where(weights, y, 99), weights).summary(), expected)


def test_an_overconfident_model_of_counts_keeps_its_evidence():
    rng = np.random.default_rng(0)
    model = lightgbm(objective="poisson", n_estimators=40).fit(OLD[0], np.exp(OLD[0]["a"] * 1.5))
    assert "a" in informative(judge(model, NEW[0], rng.poisson(np.exp(NEW[0]["a"] / 2))))


def test_a_ranker_is_judged_within_its_queries():
    grades = [np.digitize(y, [-1, 1]) for _, y in (OLD, NEW)]
    model = LGBMRanker(**LIGHT).fit(OLD[0], grades[0], group=[10] * 30)
    fit = NoiseProbedEstimator(FrozenEstimator(model), random_state=0)
    assert informative(fit.fit(NEW[0], grades[1], group=[10] * 40)) == {"a", "b"}
    with pytest.raises(ValueError, match="within queries"):
        fit.fit(NEW[0], grades[1])
