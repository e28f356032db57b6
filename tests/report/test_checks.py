"""Each check fires on data built to trip it, and stays quiet otherwise."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR

from sklshap import AdditivityWarning, ImportanceReport, NoiseProbedEstimator
from sklshap._models.scoring import skill_scorer
from sklshap._report.checks.noise import check_noise
from sklshap._report.ranking import shift

SMALL = {"n_estimators": 30, "num_leaves": 8, "learning_rate": 0.2, "n_jobs": 1, "verbose": -1}


def make_data(n_rows=1200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 7)), columns=list("abcdefg"))
    return X, X @ [3, 2, 1, 0, 0, 0, 0] + rng.normal(size=n_rows)


def run(model, X, y, **settings):
    probed = NoiseProbedEstimator(model, **{"cv": 3} | settings)
    return ImportanceReport(probed, X, y, n_seeds=2)


def fired(report):
    return report.summary().query("status != 'pass'")["status"].to_dict()


def decisions(report):
    return report.features.query("report != 'no'")["report"].to_dict()


@pytest.mark.parametrize("model", [LGBMRegressor(**SMALL), LGBMClassifier(**SMALL)])
def test_clean_data_passes_and_reports_the_true_features(model):
    X, y = make_data()
    report = run(model, X, y > 0 if isinstance(model, LGBMClassifier) else y)
    assert fired(report) == {}
    assert list(decisions(report).items()) == [("a", "yes"), ("b", "yes"), ("c", "yes")]
    assert "most important first: a, b and c." in report.conclusions[0]
    assert report.conclusions[1].startswith("Not shown to help")


def test_scores_are_those_of_cross_validation():
    X, y = make_data(300)
    table = run(Ridge(), X, y, cv=KFold(3)).checks["performance"].table
    expected = r2_score(y, cross_val_predict(Ridge(), X, y, cv=KFold(3)))
    assert table.loc["this model", "R²"] == pytest.approx(expected)

    labels, model = np.digitize(y, [-2, 2]), LogisticRegression()
    scores = run(model, X, labels, cv=KFold(3)).checks["performance"].table["ROC AUC"]
    shares = cross_val_predict(model, X, labels, cv=KFold(3), method="predict_proba")
    assert scores["this model"] == pytest.approx(roc_auc_score(labels, shares, multi_class="ovr"))
    assert scores["trivial baseline"] == 0.5


@pytest.mark.parametrize(("curved", "status"), [(2.5, "warn"), (6, "fail")])
def test_an_underfitted_model(curved, status):
    X, y = make_data()
    report = run(Ridge(), X, y + curved * X["d"] ** 2)
    assert report.checks["performance"].status == status
    assert bool(decisions(report)) == (status == "warn")
    assert any("random forest reaches" in sentence for sentence in report.conclusions)


def test_a_noisy_target_is_not_underfitting():
    X, y = make_data()
    report = run(Ridge(), X, y + 8 * np.random.default_rng(1).normal(size=len(y)))
    assert report.checks["performance"].table.loc["this model", "R²"] < 0.25
    assert report.checks["performance"].status == "pass"


def test_a_slight_gain_warns():
    X, y = make_data(10_000)
    report = run(Ridge(), X, y + 25 * np.random.default_rng(1).normal(size=len(y)))
    assert report.checks["performance"].status == "warn"
    assert "real but slight" in report.checks["performance"].message


def test_too_few_rows():
    report = run(LGBMRegressor(**SMALL, min_child_samples=5), *make_data(45))
    check = report.checks["training_size"]
    assert check.status == "warn"
    assert check.table.loc[["one half", "other half"], "rows"].sum() == check.table["rows"]["all"]
    assert report.conclusions[-1].startswith("Take care")


@pytest.mark.parametrize(("noise", "status"), [(15, "warn"), (1, "pass")])
def test_too_few_rows_where_no_few_columns_hold_much_importance(noise, status):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 100))
    report = run(Ridge(), X, X @ rng.normal(size=100) + noise * rng.normal(size=600))
    assert report.checks["training_size"].status == status


def test_a_model_that_cannot_be_fitted_on_half_the_rows():
    X, y = make_data(45)
    check = run(KNeighborsRegressor(20), X[["a"]], y).checks["training_size"]
    assert check.status == "warn" and "cannot be fitted on half" in check.message


def test_a_twin():
    X, y = make_data()
    X["g"] = 0.99 * X["a"] + np.sqrt(1 - 0.99**2) * X["g"]
    report = run(LGBMRegressor(**SMALL), X, y)
    assert fired(report) == {"partners": "warn"}
    assert decisions(report) == {"a": "in a group", "g": "in a group", "b": "yes", "c": "yes"}
    check = report.checks["partners"]
    pair = check.table.loc[("a", "g")]
    assert pair["association"] == pytest.approx(0.99, abs=0.005)
    assert pair["feature alone"] > pair["partner alone"] > 0.85 > 0.35 > pair["neither"]
    assert check.importances["without a"].idxmax() == "g"
    assert report.conclusions[0].startswith("Most important to the model: a, as one of a group.")
    assert "only as a group: a + g." in report.conclusions[1]


def test_categories_that_agree_on_just_what_matters():
    X, y = make_data()
    rng, is_high = np.random.default_rng(1), (X["a"] > 0).to_numpy()
    for name in "fg":
        X[name] = pd.Categorical(5 * is_high + rng.integers(5, size=len(X)))
    model = LGBMRegressor(**SMALL, colsample_bytree=0.6)
    report = run(model, X.drop(columns="a"), y)
    (pair,) = report.checks["partners"].table.query("`share credit`").itertuples()
    assert set(pair.Index) == {"f", "g"} and pair.association < 0.5


def test_a_refit_clears_columns_that_are_close_but_both_needed():
    X, y = make_data()
    X["g"] = 0.8 * X["a"] + 0.6 * X["g"]
    report = run(Ridge(), X, y - 3 * X["g"])
    assert report.checks["partners"].table["both"].notna().sum() == 1
    assert report.checks["partners"].status == "pass"
    assert decisions(report)["a"] == decisions(report)["g"] == "yes"


def test_a_loose_copy_is_not_reported_and_its_source_is():
    X, y = make_data()
    X["g"] = 0.75 * X["a"] + 0.66 * X["g"]
    report = run(LGBMRegressor(**SMALL, colsample_bynode=0.4), X, y)
    assert decisions(report) == dict.fromkeys("abc", "yes")
    assert report.features.loc["g", "reason"] == "Adds nothing beyond a."


def test_a_tiny_background():
    report = run(LGBMRegressor(**SMALL), *make_data(), background_size=2)
    assert fired(report) == {"background": "warn"}
    table = report.checks["background"].table
    assert table.index[table["used"]].tolist() == [len(report.estimator_.masker_.data)] == [2]
    assert table["distance"][2] > 0.1 > table["distance"][32]


@pytest.mark.parametrize(("size", "status"), [("auto", "pass"), (2, "warn")])
def test_sampling_noise_is_not_laid_on_the_background(size, status):
    X, y = make_data(700)
    model = FrozenEstimator(SVR(C=5).fit(X[:60], y[:60] * X["b"][:60]))
    check = run(model, X, y * X["b"], background_size=size, explain_size=200).checks["background"]
    assert check.status == status


def test_pure_noise():
    X, _ = make_data(400)
    report = run(LGBMRegressor(**SMALL), X, np.random.default_rng(1).normal(size=400))
    assert fired(report)["noise"] == fired(report)["performance"] == "fail"
    assert decisions(report) == {}
    assert report.conclusions[0] == "No feature can be reported as important."


def test_a_top_feature_no_larger_than_noise():
    X, _ = make_data()
    X["b"] = np.arange(len(X)) % 40 == 0
    y = 2 * X["a"] + 2 * X["b"] + np.random.default_rng(1).normal(size=len(X))
    report = run(LGBMRegressor(**SMALL | {"num_leaves": 63}, min_child_samples=5), X[["a", "b"]], y)
    assert report.checks["noise"].status == "warn"
    assert "within that of noise" in report.features.loc["b", "reason"]


@pytest.mark.parametrize(("probe", "named"), [("noise_1", "Pure noise"), ("copy_0", "copy")])
def test_the_noise_check_does_not_pass_while_a_probe_ranks_first(probe, named):
    table = run(Ridge(), *make_data(200))._consensus
    assert check_noise(table, 2).status == "pass"
    table.loc[probe, "rank_min"] = 1
    check = check_noise(table, 2)
    assert check.status == "warn" and named in check.message


def test_a_chain_of_close_pairs_does_not_become_one_group():
    rng, walk = np.random.default_rng(0), [0]
    for _ in range(12):
        walk.append(0.93 * walk[-1] + (0.37 if len(walk) > 1 else 1) * rng.normal(size=600))
    X = pd.DataFrame(np.transpose(walk[1:]))
    model = Ridge().fit(X, y := X.sum(axis=1) + rng.normal(size=600))
    groups = ImportanceReport(FrozenEstimator(model), X, y).features["group"]
    assert groups.notna().all() and groups.nunique() == 2 and groups["0"] != groups["11"]


@pytest.mark.usefixtures("shap_in_float32")
def test_shaps_float32_rows():
    X, y = make_data(400)
    is_marked, model = np.random.default_rng(1).random(400) < 0.15, LGBMRegressor(**SMALL)
    X, y = X.assign(mark=2.07 + 1e-9 * is_marked), y + is_marked  # One number in float32.
    with pytest.warns(AdditivityWarning):
        report = run(model, X, y, algorithm="shap", background_size=20)
    check = report.checks["additivity"]
    assert check.status == "warn" and "the ranking holds" in check.message
    assert check.table.loc[1, "rows that miss"] == report.estimator_.additivity_violations_
    assert not check.importances["all rows"].equals(check.importances["rows that add up"])
    assert run(model, X, y).checks["additivity"].status == "pass"


@pytest.mark.usefixtures("shap_in_float32")
def test_misses_that_change_the_ranking_fail():
    X, y = make_data(400)
    X["a"] += 1.7e9  # Seconds since 1970, which float32 rounds to two minutes.
    with pytest.warns(AdditivityWarning):
        report = run(LGBMRegressor(**SMALL), X, y, algorithm="shap", background_size=20)
    assert report.checks["additivity"].status == "fail"
    assert decisions(report) == {}


@pytest.mark.parametrize(
    ("other", "outcome"),
    [
        ([20, 18, 8, 2, 1], None),  # Only the scale differs.
        ([9, 10, 4, 1, 0.5], None),  # A near-tie.
        ([10, 9, 4, 0.5, 1], None),  # Too small to matter.
        ([10, 9, 2, 3, 0.5], "d overtakes c"),
        ([20, 6, 3, 1, 0.5], "25% of the importance moves"),
        ([0, 0, 0, 0, 0], "100% of the importance moves"),
    ],
)
def test_when_a_ranking_holds(other, outcome):
    reference = pd.Series([10, 9, 4, 1, 0.5], list("abcde"))
    result = shift(reference, pd.Series(other, reference.index), list("abcd"))
    assert (None if result.holds else str(result)) == outcome


@pytest.mark.parametrize(("kept", "holds"), [(0.9, True), (0.5, False)])
def test_a_ranking_can_break_where_importance_is_spread_thin(kept, holds):
    reference = pd.Series([4.0] * 5 + [1.0] * 400)
    assert shift(reference, reference.mask(reference > 1, 4 * kept), range(5)).holds == holds


@pytest.mark.parametrize("scale", [None, 1e-20, 3.0])
def test_the_area_under_the_curve_is_scikit_learns(scale):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(4, size=200), rng.dirichlet(np.ones(4), 20)[rng.integers(20, size=200)]
    weights = None if scale is None else scale * rng.random(200)
    expected = roc_auc_score(y, scores, multi_class="ovr", sample_weight=weights)
    found = skill_scorer(LogisticRegression(), y, None).score(y, scores, weights)
    assert found == pytest.approx(expected, abs=1e-12)
