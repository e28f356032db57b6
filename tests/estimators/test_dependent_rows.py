"""Rows that depend on each other fool no verdict, whether or not they are declared."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from estimators.toy_data import LIGHT, kept, passed, select, table
from imblearn.over_sampling import ADASYN, SMOTE
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import signal
from sklearn.datasets import load_wine
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit

from sklshap import DependenceWarning

pytestmark = pytest.mark.filterwarnings("error")


def drift(rng, shape, persistence):
    steps = rng.normal(size=(shape[0] + 500, *shape[1:]))
    scale = np.sqrt(1 - persistence**2) or 0.05
    return signal.lfilter([scale], [1, -persistence], steps, axis=0)[500:]


def repeated():
    X, rng = table(600, 20)
    y = X.c0 + X.c1 + rng.normal(size=600)
    rows = rng.permutation(np.tile(np.arange(600), 3))
    return LGBMRegressor(verbose=-1, n_jobs=1), X.iloc[rows], y.iloc[rows]


def test_repeated_rows_stay_in_one_fold():
    model, X, y = repeated()
    with pytest.warns(DependenceWarning, match="1,200 of the 1,800 rows repeat.*one fold"):
        fit = select(model, X, y)
    assert passed(fit)[:2].all() and passed(fit)[2:].sum() <= 1
    assert pd.Series(fit.held_out_.fold).groupby(X.index[fit.held_out_.rows]).nunique().max() == 1


def test_a_declared_splitter_wins_and_its_leak_is_named():
    model, X, y = repeated()
    splitter = KFold(3, shuffle=True, random_state=0)
    with pytest.warns(DependenceWarning, match="cv trains on rows that belong"):
        fit = select(model, X, y, cv=splitter)
    assert fit.held_out_.rows.tolist() == [row for _, test in splitter.split(X) for row in test]
    assert passed(fit)[:2].all() and passed(fit)[2:].sum() <= 1


def test_declared_groups_win():
    model, X, y = repeated()
    fit = select(model.set_params(**LIGHT), X, y, groups=X.index % 100)
    assert fit.dependence_["message"] == ""


def test_an_oversampled_class():
    X, rng = table(1000, 20)
    y = (X.c0 + X.c1 + rng.normal(size=1000) > 2.3).to_numpy()
    rows = np.r_[np.arange(1000), rng.choice(np.flatnonzero(y), 1000 - 2 * y.sum())]
    with pytest.warns(DependenceWarning):
        found = passed(select(LGBMClassifier(**LIGHT), X.iloc[rows], y[rows]))
    assert found[:2].all() and found[2:].sum() <= 1


@pytest.mark.parametrize("cv", [TimeSeriesSplit(), 5])
def test_drifting_columns(cv):
    false_runs = true = 0
    for seed in range(21):
        rng, persistence = np.random.default_rng(seed), (0.95, 0.99, 1)[seed % 3]
        X = drift(rng, (2000, 12), persistence)
        X[:, 0], X[:, 1] = rng.normal(size=2000), drift(rng, (2000,), 0.9)
        y = X[:, :2] @ [0.5, 0.7] + drift(rng, (2000,), persistence) + 0.3 * rng.normal(size=2000)
        with pytest.warns(DependenceWarning, match="runs of rows") if cv == 5 else nullcontext():
            fit = select(LGBMRegressor(**LIGHT), X, y, seed, cv)
        false_runs, true = false_runs + passed(fit)[2:].any(), true + passed(fit)[:2].sum()
    assert false_runs <= 4 and true >= 40
    assert fit.dependence_["serial_columns"] == [f"x{j}" for j in range(1, 12)]


def test_repeated_visits_in_row_order():
    X, rng = table(1200, 14)
    patient = np.arange(1200) // 12
    X.iloc[:, 1:] = X.iloc[patient, 1:].to_numpy() + 0.3 * rng.normal(size=(1200, 13))
    y = X.c0 + X.c1 + rng.normal(size=100)[patient] + 0.5 * rng.normal(size=1200)
    with pytest.warns(DependenceWarning, match="alike in c1, c2, c3 and 10 more"):
        fit = select(LGBMRegressor(**LIGHT), X.assign(id=pd.Categorical(patient)), y)
    assert passed(fit)[:2].all() and passed(fit)[2:].sum() <= 1
    assert "id" in kept(fit)  # No fold could learn it, so nothing shows that it can go.


@pytest.mark.parametrize("order", ["shuffled", "by time"])
def test_repeated_visits_out_of_order(order):
    X, rng = table(1000, 12)
    patient = rng.permutation(1000) % 200 if order == "shuffled" else np.arange(1000) % 200
    X.iloc[:, 1:8] = X.iloc[patient, 1:8].to_numpy().round(1)
    y = X.c0 + X.c1 + rng.normal(size=200)[patient] + 0.5 * rng.normal(size=1000)
    with pytest.warns(DependenceWarning, match="200 subjects.*c1, c2, c3 and 4 more"):
        fit = select(LGBMRegressor(**LIGHT), X, y)
    assert passed(fit)[:2].all() and fit.get_support()[2:].sum() <= 1
    assert pd.Series(fit.held_out_.fold).groupby(patient[fit.held_out_.rows]).nunique().max() == 1


def test_sorted_rows_are_no_time_series():
    X, rng = table(1500, 10)
    y = X.c0 + 0.5 * X.c1 + 0.2 * X.c2 + rng.normal(size=1500)
    for order in (np.argsort(y), np.argsort(X.c0), np.argsort(X.c9)):
        found = passed(select(LGBMRegressor(**LIGHT), X.iloc[order], y.iloc[order]))
        assert found[:3].all() and found[3:].sum() <= 1


def test_rows_sorted_by_class_keep_their_evidence_although_they_drift():
    with pytest.warns(DependenceWarning, match="color_intensity"):
        fit = select(LGBMClassifier(**LIGHT), *load_wine(return_X_y=True, as_frame=True))
    assert {"flavanoids", "proline"} <= set(fit.feature_names_in_[passed(fit)])
    assert not fit.dependence_["folds_leak"]


@pytest.mark.parametrize("dtype", ["category", int])
def test_the_subject_that_a_panel_is_sorted_by_is_kept(dtype):
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(40), 25)
    X = pd.DataFrame({"subject": subject, "x": rng.normal(size=1000)}).astype({"subject": dtype})
    X["drifting"] = drift(rng, (1000,), 0.95)
    y = X["x"] + 2 * rng.normal(size=40)[subject] + rng.normal(size=1000)
    with pytest.warns(DependenceWarning):
        selector = select(LGBMRegressor(**LIGHT), X, y)
    assert {"subject", "x"} <= set(selector.get_feature_names_out())


def test_infinities_in_a_drifting_column():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "drifting": drift(rng, (600,), 0.95)})
    X.loc[100:105, "drifting"] = np.inf
    with pytest.warns(DependenceWarning):
        selector = select(LGBMRegressor(**LIGHT), X, X["x"] + rng.normal(size=600))
    assert list(selector.get_feature_names_out()) == ["x"]


@pytest.mark.parametrize("oversampler", [SMOTE, ADASYN])
def test_interpolated_rows_fool_no_verdict(oversampler):
    X, rng = table(1000, 20)
    X, y = oversampler(random_state=0).fit_resample(X, X.c0 + X.c1 + rng.normal(size=1000) > 2.3)
    rows = rng.permutation(len(y))
    with pytest.warns(DependenceWarning, match="SMOTE"):
        fit = select(LGBMClassifier(**LIGHT), X.iloc[rows], y.iloc[rows])
    assert passed(fit)[:2].all() and fit.get_support()[2:].sum() <= 1
    assert (rows[fit.held_out_.rows] < 1000).mean() > 0.99


@pytest.mark.parametrize("blur", [0, 0.3])
def test_rows_in_the_order_of_the_target_beside_drifting_nulls(blur):
    kept_columns = []
    for seed in range(10):
        X, rng = table(800, 10, seed)
        y = X.c0 + 0.5 * X.c1 + rng.normal(size=800)
        order = np.argsort(y + blur * rng.normal(size=800))
        X, y = X.iloc[order].copy(), y.iloc[order]
        X.iloc[:, 6:] = drift(rng, (800, 4), 0.95)
        with pytest.warns(DependenceWarning):
            kept_columns.append(select(Ridge(), X, y, seed).get_support())
    shares = np.mean(kept_columns, axis=0)
    assert shares[:2].mean() >= 0.9 and shares[2:].mean() <= 0.05
