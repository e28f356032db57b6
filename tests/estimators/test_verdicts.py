"""What the figures and the verdicts mean, through the estimators."""

import numpy as np
import pandas as pd
import pytest
import shap
from estimators.toy_data import LIGHT, SpyRidge, kept, passed, select, table
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer
from sklshap._probing import pooling

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "model",
    [
        ExtraTreesRegressor(10, min_samples_leaf=5),
        RandomForestRegressor(10, min_samples_leaf=5, max_features=0.3),
        Ridge(300),
        LGBMRegressor(colsample_bytree=0.5, **LIGHT),
        KNeighborsRegressor(),
    ],
)
def test_probes_change_no_figure_of_a_real_column(model):
    X, rng = table(400, 4)
    y = X @ [1.15, 1, 0.5, 0] + 0.5 * rng.normal(size=400)
    probed, plain = (
        NoiseProbedEstimator(model, explain_size=200, random_state=0, **probes).fit(X, y)
        for probes in ({}, {"n_noise": 0, "n_copies": 0})
    )
    assert_array_equal(probed.feature_importances_, plain.feature_importances_)
    assert_array_equal(probed.pvalues_, plain.pvalues_)
    copy = probed.summary().loc["copy_0"]
    assert copy["importance"] > probed.feature_importances_[3] and np.isnan(copy["pvalue"])
    assert (copy["verdict"], copy["echoes"]) == ("redundant", probed.copy_sources_["copy_0"])


def test_noise_ranks_among_useless_columns_as_one_of_them():
    ranks = []
    for seed in range(20):
        X, rng = table(300, 4, seed)
        fit = select(LGBMRegressor(**LIGHT), X, X.c0 + rng.normal(size=300), seed, cv=2)
        ranks.extend(fit.probe_rank_.filter(like="noise"))
    assert np.mean(ranks) == pytest.approx(3.5, abs=0.45)  # Even odds of 2, 3, 4 and 5.


@pytest.mark.parametrize("kind", ["linear", "boosted", "rare class", "related nulls"])
def test_null_pvalues_are_uniform_or_conservative(kind):
    pvalues = []
    for seed in range(15):
        X, rng = table(400, 42, seed)
        y = X.c0 + np.sin(2 * X.c1) + rng.normal(size=400)
        model = LGBMRegressor(**LIGHT) if kind == "boosted" else Ridge()
        if kind == "rare class":
            model, y = LogisticRegression(), y > 2
        if kind == "related nulls":
            X.iloc[:, 22:] = 0.85 * X.iloc[:, 2:22].to_numpy() + 0.53 * X.iloc[:, 22:]
        pvalues.extend(select(model, X, y, seed, cv=3).pvalues_[2:])
    for level in (0.01, 0.05, 0.2, 0.5):
        assert np.mean(np.less(pvalues, level)) < level + 2 * np.sqrt(level / len(pvalues))


@pytest.mark.parametrize("cv", [5, KFold(5)])
def test_a_large_table_has_tiny_pvalues_for_small_effects(cv):
    X, rng = table(50_000, 20)
    y = X.c0 + X.iloc[:, 1:11].sum(axis=1) * 7 / np.sqrt(len(X)) + rng.normal(size=len(X))
    fit = select(Ridge(), X, y, cv=cv)
    assert np.median(fit.pvalues_[1:11]) < 1e-10
    assert fit.loss_increase_[0] == pytest.approx(1, rel=0.03)
    for fdr, least in [(0.1, 0.001), (1e-11, 0.001), (0.1, 0.01)]:
        verdicts = fit.set_params(fdr=fdr, min_loss_increase=least).verdicts_
        assert_array_equal(verdicts != "no evidence", fit.qvalues_ <= fdr)
        assert_array_equal(
            verdicts == "negligible", (fit.qvalues_ <= fdr) & (fit.loss_increase_ < least)
        )
    assert (verdicts[1:11] == "negligible").all()


def test_twins_are_redundant_although_no_tree_splits_on_them():
    X, rng = table(2000, 5)
    X["cm"], X["exp"] = 100 * X.c0, np.exp(X.c1)
    fit = select(LGBMRegressor(**LIGHT), X, 2 * X.c0 + X.c1 + rng.normal(size=2000))
    assert sorted(map(sorted, fit.stands_for_.values())) == [["c0", "cm"], ["c1", "exp"]]
    assert fit.summary().loc[["c0", "c1", "cm", "exp"], "stands_for"].sum() == 4
    assert fit.feature_importances_[5] == 0 and fit.qvalues_[5] == fit.qvalues_[0]


@pytest.mark.parametrize("penalty", [0.01, 1])
def test_the_minimal_rule_keeps_the_accuracy_of_a_spectrum(penalty):
    rng, channels = np.random.default_rng(0), np.linspace(0, 1, 60)
    peaks = np.exp(-(((channels - np.linspace(0, 1, 6)[:, None]) / 0.25) ** 2))
    amounts = rng.normal(size=(250, 6))
    X = 10 * rng.normal(size=(250, 1)) + amounts @ peaks + 0.01 * rng.normal(size=(250, 60))
    y = amounts[:, 2] - amounts[:, 3] + 0.1 * X[:, 0] + 0.2 * rng.normal(size=250)
    model = make_pipeline(StandardScaler(), Ridge(penalty))
    selector = ShapImportanceTransformer(model, rule="minimal", random_state=0)
    whole, short = (cross_val_score(each, X, y) for each in (model, make_pipeline(selector, model)))
    assert short.mean() > whole.mean() - 0.02


def test_max_features_keeps_the_strongest_where_all_scores_are_huge():
    for seed in range(20):
        X, rng = table(1500, 8, seed)
        fit = select(Ridge(), X, X @ [4, 3, 2, 1, 0, 0, 0, 0] + rng.normal(size=1500), seed)
        assert kept(fit.set_params(max_features=1)) == {"c0"}


def test_max_features_keeps_a_strong_column_that_shares_its_credit():
    X, rng = table(500, 3)
    fit = select(Ridge(), X.assign(a=X.c0, b=X.c0), 2 * X.c0 + X.c1 + rng.normal(size=500))
    assert kept(fit.set_params(max_features=1)) < {"c0", "a", "b"}
    assert "c1" in kept(fit.set_params(max_features=2))


def test_always_keep(calls):
    X, rng = table(300, 4)
    y = 2 * X.c0 + X.c1 + rng.normal(size=300)
    with pytest.raises(ValueError, match="no column 'age'"):
        ShapImportanceTransformer(SpyRidge(), always_keep=["age"]).fit(X, y)
    assert not calls
    fit = select(Ridge(), X, y).set_params(fdr=0.01)
    assert kept(fit.set_params(always_keep=["c3"])) == {"c0", "c1", "c3"}
    assert kept(fit.set_params(always_keep=[2], max_features=2)) == {"c0", "c2"}
    assert fit.verdicts_[2] == "no evidence"
    with pytest.raises(ValueError, match="names 3 columns, but max_features=2"):
        kept(fit.set_params(always_keep=[1, 2, 3]))


def test_weights_that_leave_one_effective_row_support_no_verdict():
    X, rng = table(1000, 20)
    with pytest.warns(UserWarning, match="keeps 0 columns"):
        fit = select(
            Ridge(), X, X.c0 + rng.normal(size=1000), sample_weight=np.r_[1e6, np.ones(999)]
        )
    assert not passed(fit).any()


def test_weights_count_under_an_alias():
    X, rng = table(1000, 4)
    first = np.arange(1000) % 2 == 0
    y = np.where(first, X.c0, 3 * X.c1) + rng.normal(size=1000)
    X.loc[~first, "c0"] *= 5
    plain = select(Ridge(), X, y, sample_weight=1.0 * first)
    with config_context(enable_metadata_routing=True):
        aliased = select(Ridge().set_fit_request(sample_weight="w"), X, y, w=1.0 * first)
    pd.testing.assert_frame_equal(plain.summary(), aliased.summary())


def test_the_seed_reaches_a_target_encoder():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(40, size=(400, 3)).astype(str), columns=list("abc"))
    y = X.a.astype(int) / 20 + rng.normal(size=400)
    one, other = (select(make_pipeline(TargetEncoder(), Ridge()), X, y) for _ in range(2))
    assert_array_equal(one.evidence_, other.evidence_)


def test_a_stack_needs_no_final_estimator():
    X, rng = table(200, 2)
    fit = select(
        StackingRegressor([("ridge", Ridge())], cv=2), X, X.c0 + rng.normal(size=200), cv=2
    )
    assert fit.verdicts_[0] == "informative"


@pytest.mark.parametrize("kind", ["masker", "rows in another order", "weighted summary"])
def test_a_given_background_holds_in_the_folds_and_in_explain(kind):
    X, rng = table(600, 3)
    rows = X[X.c0 > 1]
    background = {
        "masker": shap.maskers.Independent(rows, max_samples=600),
        "rows in another order": rows.iloc[:, ::-1],
        "weighted summary": shap.kmeans(rows.to_numpy(), 4, round_values=False),
    }[kind]
    fit = NoiseProbedEstimator(Ridge(), background=background, random_state=0)
    fit.fit(X, X.c0 + 0.1 * rng.normal(size=600))
    assert fit.feature_importances_[0] == pytest.approx((X.c0 - rows.c0.mean()).abs().mean(), 0.02)
    assert_allclose(fit.explain(X[:3]).values, (X[:3] - rows.mean()) * fit.estimator_.coef_)
    assert fit.verdicts_[0] == "informative" and (fit.probe_importances_ > 0).all()
    assert fit.masker_ is fit.masker_

    fit.masker_ = shap.maskers.Independent(X[:1])
    assert_allclose(fit.explain(X[:1]).values, 0, atol=1e-12)


def test_the_weak_columns_of_a_very_wide_table_are_pooled(monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.random_array((600, 900), density=0.05, format="csr", random_state=rng)
    y = X[:, [7, 450, 899]] @ [9, -9, 9] + np.random.default_rng(1).normal(size=600)
    whole = select(Ridge(5), X, y)
    monkeypatch.setattr(pooling, "MAX_VALUES", 600 * 800)
    monkeypatch.setattr(pooling, "_POOLED_VALUES", 600 * 200)
    pooled = select(Ridge(5), X, y)
    assert pooled.held_out_.values.shape == (600, 203, 1) and pooled.additivity_violations_ == 0
    assert_allclose(pooled.feature_importances_, whole.feature_importances_)
    assert kept(pooled) == kept(whole) == {"x7", "x450", "x899"}
    assert (pooled.pvalues_ == 1).sum() >= 700
