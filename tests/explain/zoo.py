"""Small fitted models, each with a trait that makes SHAP easy to get wrong."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import ensemble, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

N_TRAIN, N_EXPLAIN, N_BACKGROUND = 400, 8, 20
LEVELS = np.array(list("abcdefgh"))
LEVEL_EFFECTS = np.array([2.0, -2.0, 1.0, -3.0, 3.0, -1.0, 0.0, 2.5])


class Case(NamedTuple):
    model: Any
    X: Any
    background: Any
    raw: Callable
    route: str = "tree"


CASES = {}


# Data


def _numeric(n=N_TRAIN):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    y = 2 * X[:, 0] + X[:, 1] * X[:, 2] - np.abs(X[:, 3]) + 0.3 * rng.normal(size=n)
    return X, y


def _classes(y, k=2):
    """Cut ``y`` into ``k`` classes of unequal size."""
    return np.digitize(y, np.quantile(y, np.linspace(0, 1, k + 1)[1:-1] ** 1.5))


def _counts(y):
    return np.random.default_rng(1).poisson(np.exp(1 + y / 3))


def _holes(X, fill=np.nan, share=0.25):
    return np.where(np.random.default_rng(2).random(X.shape) < share, fill, X)


def _frame(X):
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])


def _coded(k=8):
    """Numeric data whose column 2 holds codes with a non-monotone effect."""
    X, y = _numeric()
    codes = np.random.default_rng(3).integers(k, size=len(X))
    X[:, 2] = codes
    return X, y + LEVEL_EFFECTS[codes]


def _labelled(labels=LEVELS):
    """As ``_coded``, in a DataFrame whose column ``x2`` has category dtype."""
    X, y = _coded(len(labels))
    return _frame(X).assign(x2=pd.Categorical(labels[X[:, 2].astype(int)])), y


def _relabelled(X):
    """The same column with reversed category order and one missing entry."""
    column = X["x2"].cat.reorder_categories(list(X["x2"].cat.categories)[::-1])
    return X.assign(x2=column.mask(np.arange(len(X)) == 1))


def _case(model, X, raw, n_background=N_BACKGROUND):
    rows = X.iloc if isinstance(X, pd.DataFrame) else X
    return Case(model, rows[:N_EXPLAIN], rows[N_EXPLAIN : N_EXPLAIN + n_background], raw)


def case(build):
    CASES[build.__name__] = build
    return build


# XGBoost


def _xgb(kind, X, y, *, fit=None, explain=None, **params):
    params = {"n_estimators": 10, "max_depth": 3, "n_jobs": 1, "random_state": 0} | params
    model = getattr(xgboost, f"XGB{kind}")(**params).fit(X, y, **(fit or {}))
    raw = partial(model.predict, output_margin=True)
    return _case(model, X if explain is None else explain, raw)


@case
def xgb_binary_base_score():
    X, y = _numeric()
    return _xgb("Classifier", X, _classes(y), base_score=0.2)


@case
def xgb_multiclass():
    X, y = _numeric()
    return _xgb("Classifier", X, _classes(y, 3))


@case
def xgb_tweedie():
    X, y = _numeric()
    return _xgb("Regressor", X, _counts(y), objective="reg:tweedie")


@case
def xgb_dart():
    return _xgb("Regressor", *_numeric(), booster="dart", rate_drop=0.3)


@case
def xgb_early_stopping():
    """The estimator keeps later trees but predicts up to ``best_iteration``."""
    X, y = _numeric()
    fit = {"eval_set": [(X[200:], y[200:])], "verbose": False}
    params = {"n_estimators": 200, "learning_rate": 0.9, "early_stopping_rounds": 5}
    built = _xgb("Regressor", X[:200], y[:200], fit=fit, **params)
    assert built.model.best_iteration + 1 < built.model.get_booster().num_boosted_rounds()
    return built


@case
def xgb_booster_early_stopping():
    """A bare Booster predicts with all trees, whatever its ``best_iteration``."""
    built = xgb_early_stopping()
    booster = built.model.get_booster()
    raw = partial(booster.inplace_predict, predict_type="margin")
    return Case(booster, built.X, built.background, raw)


@case
def xgb_multi_output():
    X, y = _numeric()
    return _xgb("Regressor", X, np.c_[y, 5 + X[:, 1] ** 2])


@case
def xgb_vector_leaf():
    X, y = _numeric()
    return _xgb("Regressor", X, np.c_[y, 5 + X[:, 1] ** 2], multi_strategy="multi_output_tree")


@case
def xgb_nan():
    X, y = _numeric()
    return _xgb("Regressor", _holes(X), y)


@case
def xgb_categorical():
    """Category order at prediction differs from the order in training."""
    X, y = _labelled()
    return _xgb("Regressor", X, y, enable_categorical=True, explain=_relabelled(X))


@case
def xgb_sparse():
    """Absent entries are missing values, not zeros."""
    X, y = _numeric()
    return _xgb("Regressor", sparse.csr_matrix(_holes(X, 0.0, 0.5)), y)


@case
def xgb_rounded_values():
    """One-decimal float64 values equal thresholds after the float32 cast."""
    X, y = _numeric()
    return _xgb("Regressor", X.round(1), y)


@case
def xgb_missing_sentinel():
    X, y = _numeric()
    return _xgb("Regressor", _holes(X, -999.1), y, missing=-999.1)


@case
def xgb_parallel_trees():
    X, y = _numeric()
    return _xgb("Classifier", X, _classes(y, 3), num_parallel_tree=2, subsample=0.7)


@case
def xgb_pruned():
    return _xgb("Regressor", *_numeric(), tree_method="exact", gamma=20, max_depth=6)


@case
def xgb_no_splits():
    return _xgb("Regressor", *_numeric(), gamma=1e9)


@case
def xgb_infinite_cells():
    X, y = _numeric()
    return _xgb("Regressor", X, y, explain=_holes(_holes(X, np.inf), -np.inf, 0.1))


@case
def xgb_odd_codes():
    X, y = _coded()
    odd = X.copy()
    odd[:6, 2] = [-1, -0.5, 1.5, 99, np.nan, 3.99]
    kinds = ["q", "q", "c", "q"]
    return _xgb("Regressor", X, y, feature_types=kinds, enable_categorical=True, explain=odd)


@case
def xgb_integer_categories():
    X, y = _labelled(np.array([50, 3, 20, 700]))
    return _xgb("Regressor", X, y, enable_categorical=True, explain=_relabelled(X))


@case
def xgb_japanese_categories():
    X, y = _labelled(np.array(["東京", "大阪", "é", "z"]))
    return _xgb("Regressor", X, y, enable_categorical=True)


@case
def xgb_quantiles():
    levels = np.array([0.2, 0.8])
    return _xgb("Regressor", *_numeric(), objective="reg:quantileerror", quantile_alpha=levels)


@case
def xgb_linear_booster():
    """Its coef_ is rounded to six digits, so the closed form would not be exact."""
    return _xgb("Regressor", *_numeric(), booster="gblinear", max_depth=None)._replace(
        route="exact"
    )


# LightGBM


def _lgb(kind, X, y, *, fit=None, explain=None, **params):
    params = {
        "n_estimators": 10,
        "num_leaves": 8,
        "learning_rate": 0.3,
        "min_data_per_group": 5,
        "n_jobs": 1,
        "random_state": 0,
        "verbose": -1,
    } | params
    model = getattr(lightgbm, f"LGBM{kind}")(**params).fit(X, y, **(fit or {}))
    raw = partial(model.predict, raw_score=True)
    return _case(model, X if explain is None else explain, raw)


@case
def lgb_multiclass_dart():
    X, y = _numeric()
    return _lgb("Classifier", X, _classes(y, 3), boosting_type="dart", drop_rate=0.5)


@case
def lgb_poisson():
    X, y = _numeric()
    return _lgb("Regressor", X, _counts(y), objective="poisson")


@case
def lgb_random_forest():
    """The raw score is the sum of the trees; ``predict`` is their mean."""
    return _lgb("Regressor", *_numeric(), boosting_type="rf", subsample=0.6, subsample_freq=1)


@case
def lgb_linear_tree():
    """Leaves hold linear models, so the trees are not piecewise constant."""
    return _lgb("Regressor", *_numeric(), linear_tree=True)._replace(route="exact")


@case
def lgb_nan():
    X, y = _numeric()
    return _lgb("Regressor", _holes(X), y)


@case
def lgb_zero_as_missing():
    X, y = _numeric()
    return _lgb("Regressor", _holes(X, 0.0), y, zero_as_missing=True)


@case
def lgb_categorical_strings():
    """Category order at prediction differs from the order in training."""
    X, y = _labelled()
    return _lgb("Regressor", X, y, explain=_relabelled(X))


@case
def lgb_categorical_codes():
    return _lgb("Regressor", *_coded(), fit={"categorical_feature": [2]})


@case
def lgb_nan_unseen_in_training():
    X, y = _numeric()
    return _lgb("Regressor", X, y, explain=_holes(X))


@case
def lgb_sparse_zero_as_missing():
    X, y = _numeric()
    return _lgb("Regressor", sparse.csr_matrix(_holes(X, 0.0, 0.5)), y, zero_as_missing=True)


@case
def lgb_tiny_cells():
    X, y = _numeric()
    return _lgb("Regressor", _holes(X, 0.0), y, zero_as_missing=True, explain=_holes(X, 1e-36))


@case
def lgb_large_integers():
    """Integer arrays are rounded to float32, which changes cells this large."""
    X, y = _numeric()
    return _lgb("Regressor", (2**26 + 10 * X).astype(np.int64), y)


@case
def lgb_odd_codes():
    X, y = _coded()
    odd = X.copy()
    odd[:6, 2] = [-1, -0.5, 1.5, 99, np.nan, 3.99]
    return _lgb("Regressor", X, y, fit={"categorical_feature": [2]}, explain=odd)


@case
def lgb_many_categories():
    X, y = _numeric(2000)
    X[:, 2] = np.random.default_rng(4).integers(90, size=len(X))
    return _lgb("Regressor", X, y + X[:, 2] % 3, fit={"categorical_feature": [2]})


@case
def lgb_unseen_label():
    X, y = _labelled()
    renamed = X.assign(x2=X["x2"].cat.rename_categories({"a": "new", "g": "newer"}))
    return _lgb("Regressor", X, y, explain=renamed)


@case
def lgb_ordered_and_nullable():
    X, y = _labelled()
    counts = (3 * X["x0"]).round().astype("Int64").mask(X["x1"] > 1)
    return _lgb("Regressor", X.assign(x0=counts, x2=X["x2"].cat.as_ordered(), x3=X["x3"] > 0), y)


@case
def lgb_booster_early_stopping():
    X, y = _numeric()
    booster = lightgbm.train(
        {"learning_rate": 0.9, "verbose": -1, "num_threads": 1, "early_stopping_round": 5},
        lightgbm.Dataset(X[:200], y[:200]),
        valid_sets=[lightgbm.Dataset(X[200:], y[200:])],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    return _case(booster, X, partial(booster.predict, raw_score=True))


@case
def lgb_no_splits():
    return _lgb("Regressor", *_numeric(), min_child_samples=1000)


# CatBoost


def _cat(kind, X, y, *, explain=None, **params):
    params = {
        "iterations": 10,
        "depth": 3,
        "learning_rate": 0.3,
        "thread_count": 1,
        "random_seed": 0,
        "verbose": False,
        "allow_writing_files": False,
    } | params
    model = getattr(catboost, f"CatBoost{kind}")(**params).fit(X, y)
    raw = partial(model.predict, prediction_type="RawFormulaVal", thread_count=1)
    return _case(model, X if explain is None else explain, raw)


@case
def cat_regression():
    X, y = _numeric()
    return _cat("Regressor", X, y + 10)


@case
def cat_multiclass():
    X, y = _numeric()
    return _cat("Classifier", X, _classes(y, 3))


@case
def cat_bare_classifier():
    """It has classes but no predict_proba, and yet its output is a margin."""
    X, y = _numeric()
    settings = {"iterations": 5, "loss_function": "Logloss", "allow_writing_files": False}
    return _sk(catboost.CatBoost(settings | {"verbose": False, "thread_count": 1}), X, _classes(y))


@case
def cat_depthwise():
    return _cat("Regressor", *_numeric(), grow_policy="Depthwise")


@case
def cat_one_hot():
    """Integer categories split by equality; no counter features."""
    X, y = _coded(4)
    X = _frame(X).astype({"x2": int})
    return _cat("Regressor", X, y, cat_features=["x2"], one_hot_max_size=8)


@case
def cat_ctr():
    """Splits on target statistics (CTRs) of one categorical feature."""
    return _cat("Regressor", *_labelled(), cat_features=["x2"], max_ctr_complexity=1)


@case
def cat_ctr_combinations():
    """Some splits depend on several input features at once."""
    X, y = _labelled()
    X["x3"] = pd.cut(X["x3"], 5, labels=list("vwxyz")).cat.as_unordered()
    y = y + X["x2"].cat.codes * X["x3"].cat.codes % 3
    params = {"max_ctr_complexity": 4, "iterations": 60, "depth": 5}
    return _cat("Regressor", X, y, cat_features=["x2", "x3"], **params)._replace(route="exact")


@case
def cat_nan_max():
    X, y = _numeric()
    return _cat("Regressor", _holes(X), y, nan_mode="Max")


@case
def cat_nan_unseen_in_training():
    X, y = _numeric()
    return _cat("Regressor", X, y, nan_mode="Max", explain=_holes(X))


@case
def cat_nan_min():
    X, y = _numeric()
    return _cat("Regressor", _holes(X), y)


@case
def cat_lossguide_with_labels():
    X, y = _labelled()
    X = X.assign(x0=np.where(X["x0"] > 0, "high", "low"), x2=X["x2"].astype(str))
    unseen = X.assign(x2=X["x2"].replace("a", "unseen"))
    params = {"grow_policy": "Lossguide", "cat_features": ["x0", "x2"]}
    return _cat("Classifier", X, _classes(y, 3), explain=unseen, **params)


@case
def cat_object_array():
    X, y = _labelled()
    return _cat("Regressor", X.to_numpy(dtype=object), y, cat_features=[2])


@case
def cat_numbers_as_text():
    X, y = _numeric()
    return _cat("Regressor", _frame(X).round(2).astype(str), y)


@case
def cat_scale_and_bias():
    built = cat_regression()
    built.model.set_scale_and_bias(-2.5, [3.0])
    return built


@case
def cat_poisson():
    X, y = _numeric()
    return _cat("Regressor", X, _counts(y), loss_function="Poisson", learning_rate=0.05)


@case
def cat_multi_output():
    X, y = _numeric()
    return _cat("Regressor", X, np.c_[y, X[:, 1] ** 2], loss_function="MultiRMSE")


@case
def cat_sparse_with_unused_column():
    X, y = _numeric()
    return _cat("Regressor", sparse.csr_matrix(_holes(X, 0.0, 0.5) * [0, 1, 1, 1]), y)


@case
def cat_deep():
    return _cat("Regressor", *_numeric(), depth=10, iterations=3)


# scikit-learn

_FOREST = {"n_estimators": 5, "max_depth": 4, "random_state": 0}
_HIST = {"max_iter": 10, "max_depth": 3, "learning_rate": 0.3, "random_state": 0}


def _need_categorical_forests():
    if "categorical_features" not in ensemble.RandomForestRegressor().get_params():
        pytest.skip("categorical forests need scikit-learn 1.10")


def _sk(model, X, y, method="predict", **kwargs):
    return _case(model.fit(X, y), X, getattr(model, method), **kwargs)


@case
def rf_nan():
    X, y = _numeric()
    model = ensemble.RandomForestClassifier(**_FOREST)
    return _sk(model, _holes(X), _classes(y), "predict_proba")


@case
def rf_multi_output():
    X, y = _numeric()
    return _sk(ensemble.RandomForestRegressor(**_FOREST), X, np.c_[y, 5 + X[:, 1] ** 2])


@case
def rf_background_300():
    return _sk(ensemble.RandomForestRegressor(**_FOREST), *_numeric(), n_background=300)


@case
def tree_40k_nodes():
    """Node indices do not fit in 16 bits."""
    built = _sk(DecisionTreeRegressor(random_state=0), *_numeric(20_000))
    assert built.model.tree_.node_count > 2**15
    return built


@case
def rf_categorical():
    """Categorical splits stored as bitsets."""
    _need_categorical_forests()
    return _sk(ensemble.RandomForestRegressor(categorical_features=[2], **_FOREST), *_coded())


@case
def extra_trees_categorical():
    """Categorical splits stored as hash seeds."""
    _need_categorical_forests()
    return _sk(ensemble.ExtraTreesRegressor(categorical_features=[2], **_FOREST), *_coded())


@case
def gb_binary():
    X, y = _numeric()
    model = ensemble.GradientBoostingClassifier(**_FOREST)
    return _sk(model, X, _classes(y), "decision_function")


@case
def hgb_rounded_held_out():
    """Two-decimal data, so held-out rows can equal a threshold too."""
    X, y = _numeric(2000)
    X = X.round(2)
    model = ensemble.HistGradientBoostingRegressor(random_state=0).fit(X[100:], y[100:])
    return _case(model, X, model.predict)


@case
def hgb_categorical():
    """The model moves categorical columns to the front internally."""
    model = ensemble.HistGradientBoostingRegressor(categorical_features=[2], **_HIST)
    return _sk(model, *_coded())


@case
def pipeline_one_hot():
    """Values refer to the input columns, not to the encoded ones."""
    encode = ColumnTransformer(
        [("levels", OneHotEncoder(sparse_output=False), ["x2"])], remainder=StandardScaler()
    )
    return _sk(make_pipeline(encode, ensemble.RandomForestRegressor(**_FOREST)), *_labelled())


@case
def rf_multi_label():
    X, y = _numeric()
    model = ensemble.RandomForestClassifier(**_FOREST).fit(X, np.c_[_classes(y), _classes(-y, 3)])
    return _case(model, X, lambda rows: np.hstack(model.predict_proba(rows)))


@case
def rf_sparse():
    X, y = _numeric()
    model = ensemble.ExtraTreesRegressor(**_FOREST)
    return _sk(model, sparse.csr_array(_holes(X, 0.0, 0.5)), y)


@case
def gb_multiclass():
    X, y = _numeric()
    model = ensemble.GradientBoostingClassifier(**_FOREST)
    return _sk(model, X, _classes(y, 3), "decision_function")


@case
def gb_custom_init():
    model = ensemble.GradientBoostingRegressor(init=linear_model.Ridge(), **_FOREST)
    return _sk(model, *_numeric())._replace(route="exact")


@case
def hgb_labels_and_nan_multiclass():
    X, y = _labelled()
    X = _relabelled(X).assign(x0=X["x0"].mask(y > 2))
    return _sk(
        ensemble.HistGradientBoostingClassifier(**_HIST), X, _classes(y, 3), "decision_function"
    )


@case
def hgb_poisson():
    """Its only public output is the exponential of the trees' sum."""
    X, y = _numeric()
    model = ensemble.HistGradientBoostingRegressor(loss="poisson", **_HIST).fit(X, _counts(y))
    return _case(model, X, lambda rows: np.log(model.predict(rows)))


# Wrapped models


@case
def bagged_trees_on_column_subsets():
    X, y = _numeric()
    model = ensemble.BaggingClassifier(DecisionTreeClassifier(), 4, max_features=3, random_state=0)
    return _sk(model, X, _classes(y), "predict_proba")


@case
def frozen_search_over_pipeline():
    X, y = _numeric()
    steps = make_pipeline(
        SimpleImputer(add_indicator=True),
        preprocessing.FunctionTransformer(np.tanh),
        "passthrough",
        DecisionTreeRegressor(random_state=0),
    )
    search = GridSearchCV(steps, {"decisiontreeregressor__max_depth": [3, 5]}, cv=2)
    search.fit(_holes(X), y)
    return _case(FrozenEstimator(search), _holes(X), search.predict)


@case
def pipeline_sparse_one_hot_xgboost():
    X, y = _labelled()
    encode = ColumnTransformer(
        [("levels", OneHotEncoder(), ["x2"]), ("keep", "passthrough", ["x0"])], sparse_threshold=1
    )
    return _sk(make_pipeline(encode, xgboost.XGBRegressor(n_estimators=5, n_jobs=1)), X, y)


@case
def pipeline_linear():
    X, y = _labelled()
    encode = ColumnTransformer(
        [("levels", OneHotEncoder(), ["x2"])], remainder=preprocessing.SplineTransformer()
    )
    model = make_pipeline(encode, linear_model.LogisticRegression())
    return _sk(model, X, _classes(y, 3), "decision_function")._replace(route="linear")


@case
def pipeline_pca():
    model = make_pipeline(PCA(3), DecisionTreeRegressor(max_depth=4, random_state=0))
    return _sk(model, *_numeric())._replace(route="exact")


@case
def pipeline_product_of_rare_flags():
    """The product is zero on every explained and background row, but not on their mixes."""
    X, _ = _numeric()
    X[:, :2] = X[:, :2] > 0.5
    model = make_pipeline(
        preprocessing.PolynomialFeatures(interaction_only=True), linear_model.Ridge()
    )
    model.fit(X, 5 * X[:, 0] * X[:, 1])
    return _case(model, X[X[:, 0] * X[:, 1] == 0], model.predict)._replace(route="exact")


@case
def pipeline_mixes_only_when_cells_are_missing():
    """The background is complete, so only the explained rows reveal the mixing."""
    X, y = _numeric()
    X[3, 0] = np.nan
    model = make_pipeline(KNNImputer(), DecisionTreeRegressor(max_depth=4, random_state=0))
    return _sk(model, X, y)._replace(route="exact")


@case
def transformed_target():
    model = TransformedTargetRegressor(linear_model.Ridge(), func=np.arcsinh, inverse_func=np.sinh)
    return _sk(model, *_numeric())._replace(route="exact")


@case
def poisson_regression():
    X, y = _numeric()
    return _sk(linear_model.PoissonRegressor(), X, _counts(y))._replace(route="exact")


@case
def float32_ridge():
    X, y = _numeric()
    return _sk(linear_model.Ridge(), X.astype(np.float32), y)._replace(route="linear")


@case
def stacking():
    members = [("tree", DecisionTreeRegressor(max_depth=3, random_state=0)), ("svm", SVR())]
    return _sk(ensemble.StackingRegressor(members, cv=2), *_numeric())._replace(route="exact")


@case
def calibrated():
    X, y = _numeric()
    model = CalibratedClassifierCV(linear_model.RidgeClassifier(), cv=2)
    return _sk(model, X, _classes(y), "predict_proba")._replace(route="exact")


@case
def svm_binary():
    X, y = _numeric()
    model = make_pipeline(StandardScaler(), SVC())
    return _sk(model, X, _classes(y), "decision_function")._replace(route="exact")


@case
def svm_linear_multiclass():
    """It has one row of coef_ per output, yet its output also counts votes."""
    X, y = _numeric()
    return _sk(SVC(kernel="linear"), X, _classes(y, 3), "decision_function")._replace(route="exact")


@case
def neighbours_sparse():
    X, y = _numeric(100)
    X = sparse.csr_matrix(_holes(X, 0.0, 0.3))
    return _sk(KNeighborsClassifier(), X, _classes(y), "predict_proba")._replace(route="exact")


# Sums of exact models


def _booster(kind="Regressor"):
    return getattr(lightgbm, f"LGBM{kind}")(n_estimators=5, num_leaves=6, n_jobs=1, verbose=-1)


def _members():
    scaled = make_pipeline(StandardScaler(), linear_model.Ridge())
    forest = ensemble.RandomForestRegressor(**_FOREST)
    return [("booster", _booster()), ("gone", "drop"), ("scaled", scaled), ("forest", forest)]


@case
def voting_with_weights():
    return _sk(ensemble.VotingRegressor(_members(), weights=[3, 9, 1, 2]), *_numeric())


@case
def voting_of_forests():
    X, y = _numeric()
    members = [
        ("random", ensemble.RandomForestClassifier(**_FOREST)),
        ("extra", ensemble.ExtraTreesClassifier(**_FOREST)),
    ]
    return _sk(
        ensemble.VotingClassifier(members, voting="soft"), X, _classes(y, 3), "predict_proba"
    )


@case
def stacking_with_passthrough():
    X, y = _numeric()
    return _sk(ensemble.StackingRegressor(_members(), cv=2, passthrough=True), _frame(X), y + 1e3)


@case
def stacking_of_margins():
    X, y = _numeric()
    members = [
        ("forest", ensemble.RandomForestClassifier(**_FOREST)),
        ("ridge", linear_model.RidgeClassifier()),
    ]
    return _sk(ensemble.StackingClassifier(members, cv=2), X, _classes(y), "decision_function")


@case
def bagged_boosters_on_repeated_columns():
    X, y = _numeric()
    member = ensemble.HistGradientBoostingRegressor(**_HIST)
    model = ensemble.BaggingRegressor(member, 3, bootstrap_features=True, random_state=0)
    return _sk(model, _frame(X), y)


@case
def bagged_linear_margins():
    X, y = _numeric()
    model = ensemble.BaggingClassifier(linear_model.RidgeClassifier(), 3, max_features=3)
    built = _sk(model.set_params(random_state=0), X, _classes(y, 3), "decision_function")
    return built._replace(route="linear")


@case
def one_booster_for_each_output():
    X, y = _labelled()
    return _sk(MultiOutputRegressor(_booster()), X, np.c_[y, X["x1"] ** 2])


@case
def one_forest_for_each_target():
    X, y = _numeric()
    model = MultiOutputClassifier(ensemble.RandomForestClassifier(**_FOREST))
    model.fit(X, np.c_[_classes(y), _classes(-y, 3)])
    return _case(model, X, lambda rows: np.hstack(model.predict_proba(rows)))


@case
def one_booster_for_each_class():
    X, y = _numeric()
    model = OneVsRestClassifier(ensemble.GradientBoostingClassifier(**_FOREST))
    return _sk(model, X, _classes(y, 3), "decision_function")


@case
def adaboost_binary():
    X, y = _numeric()
    model = ensemble.AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=6)
    return _sk(model.set_params(random_state=0), X, _classes(y), "decision_function")


@case
def adaboost_multiclass():
    X, y = _numeric()
    model = ensemble.AdaBoostClassifier(n_estimators=8, random_state=0)
    return _sk(model, X, _classes(y, 3), "decision_function")


@case
def scaled_target_of_a_vote():
    X, y = _numeric()
    vote = ensemble.VotingRegressor(_members())
    return _sk(TransformedTargetRegressor(vote, transformer=StandardScaler()), X, 50 * y + 1e3)


# Links on exact models


@case
def isolation_forest():
    X, _ = _numeric()
    model = ensemble.IsolationForest(n_estimators=5, max_features=3, random_state=0)
    return _sk(model, X, None, "decision_function")._replace(route="exact")


@case
def soft_voting():
    X, y = _numeric()
    members = [
        ("booster", _booster("Classifier")),
        ("linear", linear_model.LogisticRegression()),
        ("forest", ensemble.RandomForestClassifier(**_FOREST)),
    ]
    model = ensemble.VotingClassifier(members, voting="soft", weights=[1, 2, 3])
    return _sk(model, X, _classes(y, 3), "predict_proba")._replace(route="exact")


@case
def calibrated_forest():
    X, y = _numeric()
    forest = ensemble.RandomForestClassifier(**_FOREST)
    model = CalibratedClassifierCV(forest, method="isotonic", cv=2)
    return _sk(model, X, _classes(y), "predict_proba")._replace(route="exact")


@case
def calibrated_booster_multiclass():
    X, y = _labelled()
    model = CalibratedClassifierCV(_booster("Classifier"), cv=2)
    return _sk(model, X, _classes(y, 3), "predict_proba")._replace(route="exact")


@case
def cat_combinations_multiclass():
    X, y = _labelled()
    X = X.assign(x2=X["x2"].astype(str), x3=pd.cut(X["x3"], 5, labels=list("vwxyz")).astype(str))
    y = _classes(y + pd.factorize(X["x2"] + X["x3"])[0] % 3 * 2, 3)
    params = {"max_ctr_complexity": 4, "iterations": 30, "depth": 4}
    return _cat("Classifier", X, y, cat_features=["x2", "x3"], **params)._replace(route="exact")
