import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from joblib import parallel_config
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import d2_pinball_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sklshap import (
    DependenceWarning,
    ImportanceReport,
    NoiseProbedEstimator,
    ShapImportanceTransformer,
)

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
X[:, 3] = X[:, 0] + 0.1 * X[:, 3]
y = 2 * X[:, 0] + X[:, 1] + 0.5 * rng.normal(size=300)


def run(model, X=X, y=y, **options):
    return ImportanceReport(NoiseProbedEstimator(model, cv=2), X, y, n_seeds=2, **options)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.features, other.features)
    for name, check in one.checks.items():
        pd.testing.assert_frame_equal(check.table, other.checks[name].table)


@pytest.fixture(scope="module")
def report():
    return run(Ridge())


def test_text_has_the_conclusions_and_every_check(report):
    text = " ".join(str(report).split())
    assert text.startswith(report.conclusions[0])
    assert all(f"[{c.status}] {c.title}: {c.message}" in text for c in report.checks.values())
    low, high = report.features.loc["x1", ["importance_low", "importance_high"]]
    assert f"({low:#.3g} to {high:#.3g}), rank" in text and report.features["effect"]["x1"] in text
    assert str(pickle.loads(pickle.dumps(report))) == str(report)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame(X, index=np.arange(300)[::-1] // 2).add_prefix("x"),
        pl.DataFrame(X, schema=["x0", "x1", "x2", "x3"]),
    ],
)
def test_every_kind_of_table_gives_the_same_report(report, table):
    assert_same(run(Ridge(), table), report)


def test_integer_labels_and_sparse_tables():
    report = run(Ridge(), pd.DataFrame(X, columns=[3, 0, 1, 2]))
    assert set(report.checks["partners"].table.index[0]) == {"3", "2"}
    report = run(LogisticRegression(), sparse.csr_matrix(X.clip(0)), y > 0)
    assert set(report.checks["partners"].table.index[0]) == {"x0", "x3"}


def test_repeatable_for_any_n_jobs_and_changes_nothing(capsys):
    model, table, state = DecisionTreeRegressor(max_depth=4), X.copy(), np.random.get_state()  # noqa: NPY002
    serial = run(model, table)
    with parallel_config("threading"):
        assert_same(run(model, table, n_jobs=2), serial)
    assert not run(model, random_state=1).features.equals(serial.features)
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002
    np.testing.assert_array_equal(table, X)
    assert model.random_state is None and not hasattr(model, "tree_")
    assert capsys.readouterr() == ("", "")


def test_takes_a_bare_model_and_shows_progress(capsys):
    report = ImportanceReport(Ridge(), X, y, n_seeds=2, verbose=True)
    assert "8/8" in capsys.readouterr().err
    assert len(report.estimator_.fold_importances_) == 5


def test_keeps_the_settings_of_a_selector():
    selector = ShapImportanceTransformer(Ridge(), cv=2, n_noise=5, random_state=3)
    report = ImportanceReport(selector, X, y, n_seeds=2)
    assert not hasattr(selector, "estimator_")
    pd.testing.assert_frame_equal(report.estimator_.summary(), selector.fit(X, y).summary())


def test_takes_splits_from_a_generator():
    probed = NoiseProbedEstimator(Ridge(), cv=KFold(3).split(X))
    report = ImportanceReport(probed, X, y, n_seeds=2)
    assert report.checks["training_size"].table["rows"]["all"] == 200


def test_pipeline_that_names_its_columns_with_a_text_twin():
    table = pd.DataFrame(X[:, :3], columns=["size", "age", "idle"], copy=True)
    table["band"] = pd.qcut(table["size"], 6, labels=list("uvwxyz")).astype(str)
    table.loc[::9, "age"] = np.nan
    encoder = make_column_transformer(
        (OneHotEncoder(), ["band"]), (SimpleImputer(), ["size", "age", "idle"])
    )
    pair = run(make_pipeline(encoder, Ridge()), table).checks["partners"].table.iloc[0]
    assert set(pair.name) == {"size", "band"} and pair["share credit"]
    assert pair["partner alone"] > 0.7 > 0.3 > pair["neither"]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_fit_parameters_that_address_columns_survive_a_refit():
    model = LGBMRegressor(n_estimators=10, n_jobs=1, verbose=-1)
    report = run(model, params={"feature_name": list("abcd")})
    assert report.checks["partners"].table["neither"].notna().any()


def test_a_model_that_needs_all_its_columns_still_has_its_twins_named():
    pair = run(PLSRegression(4)).checks["partners"].table.iloc[0]
    assert set(pair.name) == {"x0", "x3"} and pair["share credit"] and np.isnan(pair["neither"])


def test_rows_without_weight_do_not_count():
    weights = np.arange(300) % 2
    spoilt = np.where(weights, y, 50 * X[:, 2])
    report = run(Ridge(), y=spoilt, sample_weight=weights)
    assert report.checks["performance"].table.loc["this model", "R²"] > 0.9
    assert report.checks["training_size"].importances.loc["x2"].max() < 0.5


def test_groups_keep_a_memorised_target_from_passing():
    groups = np.arange(300) // 6
    table, target = X[groups, 1:3], np.random.default_rng(1).normal(size=50)[groups]
    with pytest.warns(DependenceWarning, match="250 of the 300 rows repeat"):
        undeclared = run(DecisionTreeRegressor(), table, target)
    assert undeclared.checks["performance"].status == "fail"
    assert undeclared.conclusions[-1].startswith("Take care (dependent rows)")
    grouped = run(DecisionTreeRegressor(), table, target, groups=groups)
    assert grouped.checks["performance"].status == "fail"


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (RidgeClassifier(), np.where(y > 0, "up", "down")),
        (LogisticRegression(), np.r_[["rare"] * 2, np.where(y > 0, "up", "down")[2:]]),
        (DecisionTreeClassifier(max_depth=4), np.c_[X[:, 0] > 0, X[:, 1] > 0].astype(int)),
        (Ridge(), np.c_[y, X[:, 1]]),
    ],
)
def test_kinds_of_target(model, target):
    report = run(model, X[:, :3], target)
    assert report.checks["performance"].status == "pass"
    assert report.features["report"][["x0", "x1"]].tolist() == ["yes", "yes"]


def test_a_metric_of_ones_own():
    table = run(Ridge(), metric=d2_pinball_score).checks["performance"].table
    assert 0.7 < table.loc["this model", "d2_pinball_score"] < 0.85


def test_columns_that_are_all_one_pair():
    table = run(Ridge(), X[:, [0, 0]]).checks["partners"].table
    assert table["share credit"].item() and table["neither"].item() == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"X": X[:10], "y": y[:10]}, ValueError, "at least 20 rows"),
        ({"y": y[:10]}, ValueError, "inconsistent"),
        ({"estimator": OneHotEncoder()}, TypeError, "regressor or classifier"),
        ({"estimator": "ridge"}, TypeError, "regressor or classifier"),
        ({"estimator": NoiseProbedEstimator(Ridge(), n_noise=0)}, ValueError, "noise probes"),
        ({"n_seeds": 1}, ValueError, "n_seeds"),
        ({"metric": "r2"}, TypeError, "function of y_true"),
        ({"params": {"init_score": y}}, ValueError, "offsets"),
    ],
)
def test_bad_input(changes, error, message):
    with pytest.raises(error, match=message):
        ImportanceReport(**{"estimator": Ridge(), "X": X, "y": y} | changes)


def test_text_needs_no_extra_and_the_page_names_it():
    code = """
import sys
sys.modules.update(matplotlib=None, jinja2=None)
import numpy as np, sklshap
from sklearn.linear_model import Ridge
X = np.random.default_rng(0).normal(size=(50, 2))
report = sklshap.ImportanceReport(Ridge(), X, X[:, 0], n_seeds=2)
print(report)
report.to_html()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "[pass] Performance" in result.stdout
    assert "sklshap[report]" in result.stderr.splitlines()[-1]
