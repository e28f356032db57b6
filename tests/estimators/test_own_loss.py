"""Columns are judged, and the report scores, in the model's own loss."""

import pickle

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from estimators.toy_data import LIGHT, kept, select, table
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import HuberRegressor, PoissonRegressor, QuantileRegressor, Ridge
from sklearn.metrics import d2_pinball_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.svm import SVC, LinearSVR
from xgboost import XGBRanker, XGBRegressor

from sklshap import ImportanceReport, NoiseProbedEstimator

QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False, "border_count": 32}
SMALL = {"n_estimators": 40, "max_depth": 2, "n_jobs": 1}
X, rng = table(1000, 6)
NOISE, QUERY = rng.normal(size=1000), np.arange(1000) // 10
SPREAD = X.c0 + np.where(X.c1 > 0, 3, 0.5) * NOISE
"""Column c1 sets only the spread, so it matters to no model of the mean."""
MEAN = X.c0 + 0.7 * X.c1 + NOISE
OUTLYING, COUNTS = MEAN + rng.standard_cauchy(1000), rng.poisson(np.exp(0.5 * X.c0 + 0.4 * X.c1))
RELEVANCE, CLASSES = np.digitize(MEAN, [-1, 0.5, 2]), np.digitize(MEAN, [-1, 1])
TIME, END = rng.exponential(np.exp(-X.c0 - 0.7 * X.c1)), rng.exponential(3, 1000)
SIGNED = np.where(TIME <= END, TIME, -END)
RECORDS = np.rec.fromarrays([TIME <= END, np.minimum(TIME, END)], names="event,time")


def expectile(y, eta):
    weight = np.where(y > eta, 1.8, 0.2)
    return weight * (eta - y), weight


def expectile_with_setting(y, eta, level=0.9):
    weight = np.where(y > eta, level, 1 - level)
    return weight * (eta - y), weight


class Expectile:
    def calc_ders_range(self, eta, y, weights):
        shares = [1.8 if y[i] > eta[i] else 0.2 for i in range(len(y))]
        return [(shares[i] * (y[i] - eta[i]), -shares[i]) for i in range(len(y))]


class Survival(BaseEstimator):
    """Takes scikit-survival's records, and predicts a risk or a log time."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, X, y):
        self.coef_ = -self.sign * Ridge().fit(X, np.log(y["time"])).coef_
        return self

    def predict(self, X):
        return np.asarray(X) @ self.coef_


class OwnQuantile(RegressorMixin, BaseEstimator):
    """Nothing about it says what its loss is."""

    def fit(self, X, y):
        self.booster_ = LGBMRegressor(objective="quantile", alpha=0.9, **LIGHT).fit(X, y)
        return self

    def predict(self, X):
        return self.booster_.predict(X)


def catboost(loss, **settings):
    return CatBoostRegressor(40, 0.2, 3, loss_function=loss, **QUIET, **settings)


CASES = {
    "lightgbm quantile": (
        LGBMRegressor(objective="quantile", alpha=0.9, **LIGHT),
        SPREAD,
        "quantile",
    ),
    "xgboost quantiles": (
        XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9], **SMALL),
        SPREAD,
        "quantile",
    ),
    "catboost quantile": (catboost("Quantile:alpha=0.1"), SPREAD, "quantile"),
    "histogram quantile": (
        HistGradientBoostingRegressor(
            "quantile", quantile=0.9, max_iter=20, learning_rate=0.3, max_depth=2
        ),
        SPREAD,
        "quantile",
    ),
    "wrapped quantile": (
        TransformedTargetRegressor(QuantileRegressor(quantile=0.9, alpha=0)),
        SPREAD,
        "quantile",
    ),
    "uncertainty": (catboost("RMSEWithUncertainty"), SPREAD, "gaussian"),
    "lightgbm custom": (LGBMRegressor(objective=expectile, **LIGHT), SPREAD, "custom"),
    "xgboost custom": (XGBRegressor(objective=expectile_with_setting, **SMALL), SPREAD, "custom"),
    "catboost custom": (catboost(Expectile(), eval_metric="RMSE"), SPREAD, "custom score"),
    "absolute": (LGBMRegressor(objective="mae", **LIGHT), OUTLYING, "quantile"),
    "support vectors": (LinearSVR(random_state=0), OUTLYING, "quantile"),
    "linear huber": (HuberRegressor(), OUTLYING, "huber"),
    "boosted huber": (
        GradientBoostingRegressor(loss="huber", n_estimators=15, max_depth=2, learning_rate=0.3),
        MEAN,
        "huber",
    ),
    "xgboost cox": (XGBRegressor(objective="survival:cox", **SMALL), SIGNED, "cox"),
    "catboost cox": (catboost("Cox"), SIGNED, "cox"),
    "risk for records": (Survival(), RECORDS, "cox"),
    "time for records": (Survival(-1), RECORDS, "cox"),
    "lightgbm ranker": (LGBMRanker(**LIGHT), RELEVANCE, "ranking", {"group": [10] * 100}),
    "xgboost ranker": (
        XGBRanker(**SMALL),
        RELEVANCE,
        "ranking",
        {"qid": QUERY, "sample_weight": 1 + np.arange(100) % 2},
    ),
    "catboost ranker": (
        CatBoostRanker(40, 0.2, 3, **QUIET),
        RELEVANCE,
        "ranking",
        {"group_id": QUERY},
    ),
    "tweedie": (LGBMRegressor(objective="tweedie", **LIGHT), 1e6 * COUNTS, "tweedie"),
    "linear poisson": (PoissonRegressor(), COUNTS, "squared"),
    "shares": (XGBRegressor(objective="reg:logistic", **SMALL), 1.0 * (MEAN > 0), "logistic"),
    "margins": (LGBMClassifier(**LIGHT), CLASSES, "softmax"),
    "probabilities": (RandomForestClassifier(10, min_samples_leaf=20), CLASSES, "squared"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_columns_that_matter_to_the_loss_are_kept(case):
    model, y, loss, *params = CASES[case]
    fit = pickle.loads(pickle.dumps(select(model, X, y, cv=3, **dict(*params))))
    assert fit.loss_ == loss
    for rule in ("evidence", "minimal"):
        assert kept(fit.set_params(rule=rule, fdr=0.01)) == {"c0", "c1"}


def test_ties_in_the_target_let_no_null_pass_an_absolute_loss():
    X, rng = table(2000, 22)
    y = (X.c0 + X.c1 + rng.normal(size=2000)).clip(0)
    fit = select(LGBMRegressor(objective="l1", **LIGHT), X, y)
    assert {"c0", "c1"} <= kept(fit) and len(kept(fit)) <= 3


def test_a_modest_hazard_ratio_is_not_negligible():
    X, rng = table(8000, 3)
    records = np.rec.fromarrays(
        [np.ones(8000, bool), rng.exponential(np.exp(-0.12 * X.c0))], names="event,time"
    )
    fit = select(Survival(), X, records)
    assert fit.verdicts_[0] == "informative"
    assert fit.loss_increase_[0] == pytest.approx(0.12**2, rel=0.4)


def test_the_report_calibrates_a_model_of_unknown_loss():
    with pytest.warns(UserWarning, match="loss is not known"):
        assert performance(OwnQuantile(), MEAN).table["calibrated R²"]["this model"] > 0.4


def test_a_column_that_sets_the_spread_does_not_help_a_model_of_the_mean():
    assert kept(select(LGBMRegressor(**LIGHT), X, SPREAD).set_params(fdr=0.01)) == {"c0"}


@pytest.mark.parametrize("model", [OwnQuantile(), catboost("LogLinQuantile:alpha=0.9")])
def test_an_unknown_loss_drops_no_column_that_the_model_uses(model):
    with pytest.warns(UserWarning, match="loss is not known"):
        fit = select(model, X.iloc[:, :3].assign(constant=1), np.exp(SPREAD / 5), cv=2)
    assert kept(fit) == kept(fit.set_params(rule="minimal")) == {"c0", "c1", "c2"}


def performance(model, y, table=X, cv=2, **params):
    probed = NoiseProbedEstimator(model, cv=cv)
    return ImportanceReport(probed, table, y, n_seeds=2, params=params).checks["performance"]


@pytest.mark.parametrize(
    "case",
    [
        "uncertainty",
        "absolute",
        "xgboost cox",
        "risk for records",
        "lightgbm ranker",
    ],
)
def test_the_report_scores_in_the_models_own_loss(case):
    model, y, loss, *params = CASES[case]
    check = performance(model, y, **dict(*params))
    own, trivial, forest = check.table[f"{loss} D²"]
    assert trivial == 0 < forest and own > 0.7 * forest
    assert check.status != "fail"


def test_the_report_integrates_a_custom_objective():
    def loss(eta):
        return np.mean(expectile(SPREAD, eta)[1] * (SPREAD - eta) ** 2)

    model = CASES["lightgbm custom"][0]
    removed = 1 - loss(cross_val_predict(model, X, SPREAD, cv=KFold(2))) / loss(
        stats.expectile(SPREAD, 0.9)
    )
    found = performance(model, SPREAD, cv=KFold(2)).table["custom D²"]["this model"]
    assert found == pytest.approx(removed, abs=1e-3)


def test_the_reports_quantile_score_is_scikit_learns():
    model = CASES["lightgbm quantile"][0]
    expected = d2_pinball_score(SPREAD, cross_val_predict(model, X, SPREAD, cv=KFold(2)), alpha=0.9)
    found = performance(model, SPREAD, cv=KFold(2)).table["quantile D²"]["this model"]
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (CatBoostClassifier(50, class_weights={1: 2, 0: 1}, **QUIET), (MEAN > 0).astype(int)),
        (SVC(decision_function_shape="ovo"), CLASSES),
    ],
    ids=["classes in another order", "pairwise margins"],
)
def test_the_report_reads_a_classifier_as_it_answers(model, y):
    assert performance(model, y[:300], X.iloc[:300, :2]).table["ROC AUC"]["this model"] > 0.7
