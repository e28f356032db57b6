"""Probabilities, predictions and losses."""

import pickle
import runpy
from functools import partial
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from reference import brute_force
from sklearn import ensemble, linear_model, metrics
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklshap import Explainer

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 6)), columns=list("abcdef"))
SIGNAL = (2 * X.a + X.b * X.c - X.d.abs() + X.e * (X.a > 0) + rng.normal(size=300)).to_numpy()
COUNTS = rng.poisson(np.exp(SIGNAL / 4))
ROWS, BACKGROUND = X[:6], X[10:30]

lgb = partial(dict, n_estimators=8, learning_rate=0.4, n_jobs=1, verbose=-1)
xgb = partial(dict, n_estimators=8, max_depth=3, n_jobs=1)
cat = partial(dict, iterations=8, depth=3, verbose=0, thread_count=1, allow_writing_files=False)
CLASSIFIERS = {
    "lightgbm": lightgbm.LGBMClassifier(**lgb(sigmoid=0.7)),
    "lightgbm forest": lightgbm.LGBMClassifier(
        **lgb(boosting_type="rf", subsample=0.6, subsample_freq=1)
    ),
    "xgboost": xgboost.XGBClassifier(**xgb()),
    "catboost": catboost.CatBoostClassifier(**cat(learning_rate=0.5)),
    "histogram": ensemble.HistGradientBoostingClassifier(max_iter=8),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=8),
    "logistic": make_pipeline(StandardScaler(), linear_model.LogisticRegression()),
    "descent": linear_model.SGDClassifier("log_loss", alpha=0.1, random_state=0),
    "one against the rest": OneVsRestClassifier(linear_model.LogisticRegression()),
    "forest": ensemble.RandomForestClassifier(5, max_depth=4, random_state=0),
    "bayes": GaussianNB(),
}
ROUTES = {"forest": "tree", "bayes": "exact"}


def labels(n_classes):
    return pd.qcut(SIGNAL, n_classes, labels=False)


def assert_within_errors(found, expected):
    assert found.values.shape == expected.shape
    error = np.sqrt(np.mean((found.values - expected) ** 2))
    reported = 0 if found.error_std is None else np.sqrt(np.mean(found.error_std**2))
    assert error <= min(2 * reported + 1e-7, 0.05 * expected.std())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_probabilities(name, n_classes):
    model = pickle.loads(pickle.dumps(CLASSIFIERS[name])).fit(X, labels(n_classes))

    def shares(rows):
        return model.predict_proba(rows)[:, 1 if n_classes == 2 else slice(None)]

    explainer = Explainer(model, BACKGROUND, random_state=0, output="probability")
    found = explainer(ROWS)
    assert explainer.algorithm_ == ROUTES.get(name, "compiled")
    assert_within_errors(found, brute_force(shares, ROWS, BACKGROUND)[0])
    np.testing.assert_allclose(
        found.values.sum(axis=1) + found.base_values, shares(ROWS), atol=1e-6
    )
    assert found.output_names == ("1" if n_classes == 2 else ["0", "1", "2"])


@pytest.mark.parametrize(
    ("model", "route"),
    [
        (lightgbm.LGBMRegressor(**lgb(objective="poisson")), "compiled"),
        (lightgbm.LGBMRegressor(**lgb(reg_sqrt=True)), "compiled"),
        (lightgbm.LGBMRegressor(**lgb()), "tree"),
        (xgboost.XGBRegressor(**xgb(objective="reg:tweedie")), "compiled"),
        (catboost.CatBoostRegressor(**cat(loss_function="Poisson")), "compiled"),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=8), "compiled"),
        (linear_model.PoissonRegressor(), "compiled"),
        (linear_model.Ridge(), "linear"),
    ],
)
def test_predictions(model, route):
    explainer = Explainer(model.fit(X, COUNTS), BACKGROUND, random_state=0, output="prediction")
    assert_within_errors(explainer(ROWS), brute_force(model.predict, ROWS, BACKGROUND)[0])
    assert explainer.algorithm_ == route


@pytest.mark.parametrize("name", ["lightgbm", "xgboost"])
def test_a_bare_booster_has_the_probabilities_of_its_estimator(name):
    model = pickle.loads(pickle.dumps(CLASSIFIERS[name])).fit(X, labels(2))
    booster = model.booster_ if name == "lightgbm" else model.get_booster()
    own, bare = (
        Explainer(each, BACKGROUND, random_state=0, output="probability")(ROWS).values
        for each in (model, booster)
    )
    np.testing.assert_allclose(bare, own, atol=1e-6)


def log_loss(model, rows, y):
    return -np.log(model.predict_proba(rows)[:, list(model.classes_).index(y)])


def brier_score(model, rows, y):
    return (model.predict_proba(rows)[:, 1] - y) ** 2


def by_metric(metric):
    def losses(model, rows, y):
        predicted, positions = np.unique(model.predict(rows), return_inverse=True)
        return np.array([metric([y], [each]) for each in predicted])[positions]

    return losses


@pytest.mark.parametrize(
    ("model", "y", "loss"),
    [
        (lightgbm.LGBMClassifier(**lgb()), np.array(["z", "y", "x"])[labels(3)], log_loss),
        (GaussianNB(), labels(2) > 0, log_loss),
        (ensemble.RandomForestClassifier(5, random_state=0), labels(2), brier_score),
        (linear_model.Ridge(), SIGNAL, lambda model, rows, y: (y - model.predict(rows)) ** 2),
        (
            lightgbm.LGBMRegressor(**lgb(objective="poisson", n_estimators=2, num_leaves=6)),
            COUNTS,
            by_metric(metrics.mean_poisson_deviance),
        ),
        (
            lightgbm.LGBMRegressor(**lgb(objective="l1", n_estimators=2, num_leaves=6)),
            SIGNAL,
            by_metric(metrics.mean_absolute_error),
        ),
    ],
)
def test_losses(model, y, loss):
    explainer = Explainer(model.fit(X, y), BACKGROUND, random_state=0, output="loss")
    found = explainer(ROWS, pd.Series(y[:6], index=range(6, 0, -1)))
    values, bases = zip(
        *(brute_force(partial(loss, model, y=y[i]), ROWS[i : i + 1], BACKGROUND) for i in range(6)),
        strict=True,
    )
    assert_within_errors(found, np.vstack(values))
    np.testing.assert_allclose(found.base_values, bases)
    totals = explainer.interactions(ROWS, y[:6]).values.sum(axis=2)
    np.testing.assert_allclose(totals, found.values, atol=1e-9)


def test_standard_errors_of_probabilities_cover():
    model = lightgbm.LGBMClassifier(**lgb()).fit(X, labels(2))
    expected, _ = brute_force(lambda rows: model.predict_proba(rows)[:, 1], X[:50], X[200:250])
    found = Explainer(model, X[200:250], random_state=0, output="probability")(X[:50])
    assert 0.92 < np.mean(np.abs(found.values - expected) < 1.96 * found.error_std) < 0.98


def test_two_yes_or_no_targets_are_two_outputs():
    model = OneVsRestClassifier(linear_model.LogisticRegression()).fit(X, X[["a", "b"]] > 0)
    assert Explainer(model, BACKGROUND, output="probability")(ROWS).shape == (6, 6, 2)


@pytest.mark.parametrize(
    ("model", "settings", "y", "message"),
    [
        (linear_model.Ridge(), {"output": "probability"}, None, "needs a classifier"),
        (GaussianNB(), {"output": "prediction"}, None, "is for regressors"),
        (linear_model.RidgeClassifier(), {"output": "probability"}, None, "needs predict_proba"),
        (GaussianNB(), {"output": "proba"}, None, "output must be one of"),
        (GaussianNB(), {"output": "loss"}, None, "needs the target"),
        (GaussianNB(), {"output": "loss"}, [0, 1], "each of the 6 rows"),
        (GaussianNB(), {"output": "loss"}, [0, 1, 2] * 2, "label 2, which is not among"),
        (GaussianNB(), {"output": "loss"}, [0, 1, None] * 2, "missing values"),
        (GaussianNB(), {"output": "loss", "algorithm": "shap"}, None, "cannot explain output"),
        (GaussianNB(), {}, [0] * 6, 'only for output="loss"'),
        (
            CLASSIFIERS["histogram"],
            {"output": "probability", "algorithm": "tree"},
            None,
            "that output is not a sum of trees",
        ),
    ],
)
def test_refusals(model, settings, y, message):
    with pytest.raises(ValueError, match=message):
        Explainer(model.fit(X, labels(2)), BACKGROUND, **settings)(ROWS, y)


def test_the_example_names_each_customers_reasons(capsys):
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples/customer_reasons.py"), run_name="__main__"
    )
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 6 and all(
        "support calls = " in line or "contract" in line for line in lines[1:]
    )
