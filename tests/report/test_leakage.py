"""A column that is made from the target draws a caution, and a strong cause does not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from sklshap import ImportanceReport
from sklshap._models.training import Training
from sklshap._report.checks.leakage import find_leaks

N_ROWS = 800


def weak_table(seed):
    """The columns give an R² of 0.12."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(N_ROWS, 4)), columns=list("abcd"))
    return X, (0.3 * X["a"] + 0.2 * X["b"]).to_numpy() + rng.normal(size=N_ROWS), rng


def suspects(X, y, weights=None, groups=None):
    table = find_leaks(Training(X, y, weights, groups), np.arange(X.shape[1]), y.dtype == bool, 0)
    return table.query("suspect").index.tolist()


@pytest.mark.parametrize(
    ("classifies", "plant"),
    [
        (False, lambda y, rng: y + 0.4 * rng.normal(size=N_ROWS)),
        (False, lambda y, rng: np.exp(-2 * y + 0.3 * rng.normal(size=N_ROWS))),
        (False, lambda y, rng: np.array(list("qzbka"))[pd.qcut(y, 5, labels=False)]),
        (False, lambda y, rng: np.where(rng.random(N_ROWS) < 0.3, y, np.nan)),
        (False, lambda y, rng: pd.Timestamp("2020") + pd.to_timedelta((9 * y).round(), "D")),
        (True, lambda y, rng: y ^ (rng.random(N_ROWS) < 0.02)),
        (True, lambda y, rng: np.where(y, rng.normal(size=N_ROWS), np.nan)),
        (True, lambda y, rng: y * (rng.random(N_ROWS) < 0.5) * rng.exponential(size=N_ROWS)),
    ],
)
def test_planted_leaks(classifies, plant):
    for seed in range(3):
        X, y, rng = weak_table(seed)
        y = y > 0.5 if classifies else y
        assert suspects(X, y) == []
        assert suspects(X.assign(leak=plant(y, rng)), y) == ["leak"]


def test_a_strong_cause_leaves_the_others_their_worth():
    X, _, rng = weak_table(0)
    y = (3 * X["a"] + X["b"] + 0.5 * rng.normal(size=N_ROWS)).to_numpy()
    assert suspects(X, y) == []  # a alone explains 0.88, as the leak below does.
    assert suspects(X.assign(a=y + 1.2 * rng.normal(size=N_ROWS)), y) == ["a"]


def test_a_flag_for_a_narrow_range_of_numbers_is_no_partial_copy():
    X, y, rng = weak_table(0)
    flag = rng.random(N_ROWS) < 0.06
    assert suspects(X.assign(flag=flag), np.where(flag, -2.5 + 0.3 * y, y)) == []


def test_identifiers_and_rows_without_weight_give_nothing_away():
    X, y, rng = weak_table(0)
    assert suspects(X.assign(key=rng.permutation(N_ROWS).astype(str)), y) == []
    groups = np.arange(N_ROWS) // 10
    by_group = X.assign(key=groups.astype(str)), y[groups] + 0.1 * y
    assert suspects(*by_group, groups=groups) == []
    weights = 1.0 * (rng.random(N_ROWS) < 0.1)
    assert suspects(X.assign(leak=np.where(weights, X["c"] * X["d"], y)), y, weights) == []


def test_the_report_cautions_only_if_the_model_uses_the_leak():
    X, y, rng = weak_table(0)
    X["leak"] = y + 0.37 * rng.normal(size=N_ROWS)
    report = ImportanceReport(Ridge(), X, y, n_seeds=2)
    assert report.conclusions[1].startswith("Take care (leakage): leak alone explains 8")
    assert report.features.loc["leak", "reason"].endswith("It may be a leak.")
    blind = make_pipeline(make_column_transformer(("passthrough", list("abcd"))), Ridge())
    report = ImportanceReport(FrozenEstimator(blind.fit(X, y)), X, y)
    assert report.checks["leakage"].status == "pass"
