"""Selection keeps the signal, refuses the noise and names the copies."""

import numpy as np
import pandas as pd
import pytest
from estimators.toy_data import SpyRidge, informative, lightgbm, numbers
from scipy.signal import lfilter
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

pytestmark = pytest.mark.filterwarnings("error")


def selector(model, seed=0, **settings):
    return ShapImportanceTransformer(model, **{"min_features": 0, "random_state": seed, **settings})


def kept(fitted, **settings):
    return set(fitted.set_params(**settings).get_feature_names_out())


def rates(picks, n_relevant):
    """Mean power and mean false share, where the relevant columns come first."""
    picks = np.array(picks)
    false = picks[:, n_relevant:].sum(axis=1) / np.maximum(picks.sum(axis=1), 1)
    return picks[:, :n_relevant].mean(), false.mean()


TASKS = {
    "regression": (lightgbm(), lambda f, rng: f + rng.normal(size=len(f))),
    "heavy tails": (Ridge(), lambda f, rng: f + rng.standard_t(2, size=len(f))),
    "counts": (lightgbm(objective="poisson"), lambda f, rng: rng.poisson(np.exp(f))),
    "binary": (LogisticRegression(), lambda f, rng: 2 * f + rng.logistic(size=len(f)) > 2),
    "multiclass": (
        LogisticRegression(),
        lambda f, rng: np.digitize(f + rng.normal(size=len(f)), [-1, 1]),
    ),
    "multi-output": (
        Ridge(),
        lambda f, rng: np.c_[f, 0 * f] + rng.normal(size=(len(f), 2)) * [1, 1e6],
    ),
}


@pytest.mark.parametrize("task", TASKS)
def test_power_and_false_share(task):
    model, draw = TASKS[task]
    picks = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(600, 16))
        y = draw(X[:, :4] @ [0.8, -0.5, 0.4, 0.3], rng)
        picks.append(selector(model, seed, cv=3).fit(X, y).get_support())
    power, false_share = rates(picks, 4)
    assert power >= 0.9
    assert false_share <= 0.1


@pytest.mark.parametrize("kind", ["plain", "rare values and rare class", "groups", "time series"])
def test_pure_noise_is_rarely_called_informative(kind):
    alarms = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = rng.normal(size=(400, 13))
        model, groups, cv = Ridge(), None, 3
        if kind == "groups":
            groups = np.arange(400) % 40
            table = table[groups]
        elif kind == "time series":
            table, cv = lfilter([1], [1, -0.8], table, axis=0), KFold(3)
        elif kind != "plain":
            table, model = 1.0 * (table > 1.7), LogisticRegression()
        fitted = selector(model, seed, cv=cv).fit(table[:, 1:], table[:, 0], groups=groups)
        alarms += fitted.get_support().any()
    assert alarms <= 2


def test_noise_probes_score_as_useless_columns_do():
    noise, useless = [], []
    for seed in range(10):
        fitted = selector(Ridge(), seed, n_noise=10).fit(*numbers(n_columns=12, seed=seed))
        noise.extend(fitted.summary().query("kind == 'noise'")["evidence"])
        useless.extend(fitted.evidence_[2:])
    assert np.quantile(noise, [0.5, 0.95]) == pytest.approx(
        np.quantile(useless, [0.5, 0.95]), abs=0.8
    )
    assert max(noise) < 3.5


def test_a_pure_interaction_is_found_and_survives_a_correlated_neighbour():
    X, _ = numbers(1000, 5)
    X["c"] = 0.7 * X["a"] + 0.7 * X["c"]
    y = X["a"] * X["b"] + 0.3 * np.random.default_rng(1).normal(size=1000)
    assert informative(selector(lightgbm(n_estimators=40, num_leaves=12)).fit(X, y)) == {"a", "b"}


def test_a_rare_column_is_kept_although_noise_outranks_it():
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(1500) < 0.02, rng.normal(size=(1500, 3))]
    fitted = selector(lightgbm(num_leaves=31, n_estimators=30), cv=3)
    fitted.fit(X, 1.5 * X[:, 0] + X[:, 1] + rng.normal(size=1500))
    assert kept(fitted) == {"x0", "x1"}
    assert "x0" not in kept(fitted, rule="probe_rank")


def test_a_strong_effect_in_eight_rows_is_evidence():
    rng = np.random.default_rng(0)
    X = 1.0 * (rng.random((1000, 200)).argsort(axis=0) < 8)
    y = 5 * X[:, :3].sum(axis=1) + rng.normal(size=1000)
    assert informative(selector(Ridge()).fit(X, y)) == {"x0", "x1", "x2"}


def twins(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(800, 8))
    y = 2 * X[:, 0] + 1.5 * np.sin(2 * X[:, 1]) + X[:, 2] ** 2 + 0.7 * rng.normal(size=800)
    X[:, 3:6] = 0.9 * X[:, :3] + np.sqrt(0.19) * X[:, 3:6]
    return X, y


def test_copies_are_redundant_and_name_their_sources():
    fits = [
        selector(lightgbm(colsample_bytree=0.5, n_estimators=30), seed, rule="minimal", cv=3).fit(
            *twins(seed)
        )
        for seed in range(5)
    ]
    power, false_share = rates([fit.get_support() for fit in fits], 3)
    assert power == 1 and false_share <= 0.1
    echoes = np.array([fit.echoes_[3:6] for fit in fits])
    unused = np.array([fit.verdicts_[3:6] == "no evidence" for fit in fits])
    assert ((echoes == ["x0", "x1", "x2"]) | unused).all() and not unused.all(axis=0).any()
    assert [fit.summary().loc["copy_0", "verdict"] for fit in fits] == ["redundant"] * 5


@pytest.mark.parametrize("model", [Ridge(), lightgbm(colsample_bytree=0.5)])
@pytest.mark.parametrize("n_twins", [2, 9])
def test_exactly_one_of_identical_columns_stays(model, n_twins):
    X, y = numbers()
    X = X.assign(**{f"a{i}": X["a"] for i in range(1, n_twins)})
    names = sorted(kept(selector(model, rule="minimal").fit(X, y)))
    assert [name[0] for name in names] == ["a", "b"]


def test_a_perfect_copy_probe_does_not_oust_its_source():
    fitted = selector(lightgbm(colsample_bytree=0.5), copy_correlation=1).fit(*numbers())
    assert informative(fitted) == {"a", "b"}


def test_a_correlated_column_with_an_effect_of_its_own_is_informative():
    X, y = numbers(n_columns=3)
    X["c"] = 0.8 * X["b"] + 0.6 * X["c"]
    assert informative(selector(Ridge()).fit(X, y + 0.4 * X["c"])) == {"a", "b", "c"}


def test_labels_and_their_codes_echo_each_other():
    rng = np.random.default_rng(0)
    level = rng.integers(12, size=600)
    X = pd.DataFrame({"code": level, "label": pd.Categorical(rng.permutation(12)[level])})
    y = rng.normal(size=12)[level] + 0.5 * rng.normal(size=600)
    fitted = selector(lightgbm(colsample_bytree=0.4, min_data_per_group=5)).fit(X, y)
    assert sorted(fitted.verdicts_) == ["informative", "redundant"]


def test_the_guard_keeps_weak_columns_that_matter_together():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 100))
    y = 0.055 * X.sum(axis=1) + rng.normal(size=2000)
    fitted = selector(Ridge(500), fdr=0.01).fit(X, y)
    assert len(informative(fitted)) < 30
    assert len(kept(fitted, rule="minimal")) > 40
    assert len(kept(fitted, rule="evidence")) > 40


def test_rules_and_limits_change_without_a_refit(calls):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 20))
    y = X[:, :10] @ np.geomspace(1, 0.05, 10) + rng.normal(size=500)
    fitted = selector(SpyRidge()).fit(X, y)
    strict, lax = kept(fitted, rule="minimal", fdr=1e-6), kept(fitted, fdr=0.5)
    assert {"x0", "x1"} <= strict < lax == informative(fitted)
    assert kept(fitted, max_features=2) == {"x0", "x1"}
    by_evidence = {f"x{j}" for j in np.argsort(-fitted.evidence_)[:15]}
    assert kept(fitted, max_features=None, min_features=15) == by_evidence
    above = fitted.feature_importances_ > fitted.probe_importances_.filter(like="noise").max()
    assert (fitted.set_params(rule="probe_rank", min_features=0).get_support() == above).all()
    assert len(calls) == 7
    assert kept(selector(Ridge(), rule="minimal", fdr=0.5).fit(X, y)) == lax


def test_filling_warns():
    with pytest.warns(UserWarning, match="keeps 2 columns.*min_features=3"):
        assert len(kept(selector(Ridge(), min_features=3).fit(*numbers()))) == 3


def test_the_order_of_the_columns_does_not_matter():
    X, y = twins(0)
    forward, backward = (
        NoiseProbedEstimator(Ridge(), random_state=0).fit(table, y) for table in (X, X[:, ::-1])
    )
    assert forward.evidence_ == pytest.approx(backward.evidence_[::-1], rel=1e-4)
    assert list(forward.verdicts_) == list(backward.verdicts_[::-1])
