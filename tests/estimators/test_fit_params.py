"""What is tied to rows is split with the folds, and what is tied to columns covers the probes."""

import lightgbm as lgb
import numpy as np
import pytest
from catboost import CatBoostRegressor
from estimators.toy_data import SpyRidge, informative, lightgbm, mixed, numbers
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer

X, y = numbers()
X_val, y_val = numbers(seed=1)
ROW_OF = {value: row for row, value in enumerate(y)}
GROUPS = np.arange(300) % 30


def rows_of(call):
    return np.array([ROW_OF[value] for value in call["y"]])


def catboost(**settings):
    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    return CatBoostRegressor(15, learning_rate=0.4, depth=3, **quiet, **settings)


def xgboost(**settings):
    return XGBRegressor(n_estimators=15, max_depth=3, n_jobs=1, **settings)


def histogram(**settings):
    return HistGradientBoostingRegressor(
        max_iter=10, learning_rate=0.3, max_leaf_nodes=6, **settings
    )


WRAPPERS = {
    "bare": lambda model, scaler: model,
    "pipeline": lambda model, scaler: make_pipeline(scaler, model),
    "target": lambda model, scaler: TransformedTargetRegressor(make_pipeline(scaler, model)),
    "search": lambda model, scaler: GridSearchCV(model, {"alpha": [1]}, cv=GroupKFold(2)),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_weights_and_groups_follow_their_rows(wrapper, routing, calls):
    weights = 1.0 + np.arange(300)
    with config_context(enable_metadata_routing=routing):
        model, scaler = SpyRidge(), StandardScaler()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            scaler.set_fit_request(sample_weight=False)
        fitted = NoiseProbedEstimator(WRAPPERS[wrapper](model, scaler), cv=3, background_size=8)
        fitted.fit(X, y, sample_weight=weights, groups=GROUPS)
    for call in calls:
        assert_array_equal(call["sample_weight"], weights[rows_of(call)])
    for fold, call in enumerate(calls[-4:-1]):
        held_out = fitted.held_out_.rows[fitted.held_out_.fold == fold]
        assert set(GROUPS[held_out]).isdisjoint(GROUPS[rows_of(call)])


def test_other_metadata_is_split_too(calls):
    model = Pipeline([("scale", StandardScaler()), ("spy", SpyRidge())])
    NoiseProbedEstimator(model).fit(X, y, spy__tag=list(range(300)))
    with config_context(enable_metadata_routing=True):
        model["spy"].set_fit_request(tag="row_number")
        NoiseProbedEstimator(model).fit(X, y, row_number=np.arange(300))
    assert len(calls) == 14
    for call in calls:
        assert_array_equal(call["tag"], rows_of(call))


@config_context(enable_metadata_routing=True)
def test_routing_from_outside(calls):
    metadata = {"sample_weight": 1.0 + np.arange(300), "groups": GROUPS}
    with pytest.raises(UnsetMetadataPassedError):
        NoiseProbedEstimator(SpyRidge()).fit(X, y, tag=GROUPS)
    model = SpyRidge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    selector = ShapImportanceTransformer(model, cv=GroupKFold(2))
    pipeline = make_pipeline(selector, NoiseProbedEstimator(model, cv=2))
    scores = cross_validate(pipeline, X, y, cv=GroupKFold(2), params=metadata, error_score="raise")
    assert scores["test_score"].min() > 0.9
    for call in calls:
        assert_array_equal(call["sample_weight"], 1 + rows_of(call))


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("library", ["scikit-learn", "catboost"])
def test_weights_decide_which_rows_count(library, routing):
    heavy = np.arange(300) < 150
    shifted = X.assign(a=np.where(heavy, X["a"], 10 * X["a"] + 50))
    with config_context(enable_metadata_routing=routing):
        model = catboost() if library == "catboost" else Ridge()
        if routing and library != "catboost":
            model.set_fit_request(sample_weight=True)
        fitted = NoiseProbedEstimator(model, cv=3, n_copies=0, random_state=0)
        fitted.fit(shifted, np.where(heavy, y, 20 * X["c"]), sample_weight=np.where(heavy, 1, 1e-7))
    assert informative(fitted) == {"a", "b"}
    assert fitted.feature_importances_[0] == pytest.approx(2 * X["a"][heavy].abs().mean(), rel=0.2)
    assert fitted.background_["a"].max() < 5


def test_rows_of_zero_weight_are_not_explained():
    fitted = NoiseProbedEstimator(Ridge()).fit(X, y, sample_weight=np.arange(300) % 2)
    assert sorted(fitted.held_out_.rows) == list(range(1, 300, 2))


def test_a_time_series_split_never_trains_on_the_future(calls):
    fitted = NoiseProbedEstimator(SpyRidge(), cv=TimeSeriesSplit(3), random_state=0).fit(X, y)
    for fold, call in zip([0, 1, 2, 2], calls[1:], strict=True):
        assert rows_of(call).max() < fitted.held_out_.rows[fitted.held_out_.fold == fold].min()
    assert informative(fitted) == {"a", "b"}


def early_stopping():
    return {"callbacks": [lgb.early_stopping(2, verbose=False)]}


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")
@pytest.mark.parametrize(
    ("model", "params"),
    [
        (
            lightgbm(),
            {
                "eval_set": [(X_val, y_val)],
                "eval_sample_weight": [np.ones(300)],
                **early_stopping(),
            },
        ),
        (lightgbm(), {"eval_X": X_val, "eval_y": y_val, **early_stopping()}),
        (
            xgboost(early_stopping_rounds=2),
            {"eval_set": [(X, y), (X_val, y_val)], "verbose": False},
        ),
        (catboost(early_stopping_rounds=2), {"eval_set": (X_val, y_val)}),
        (histogram(early_stopping=True), {"X_val": X_val, "y_val": y_val}),
        (
            make_pipeline(StandardScaler(), xgboost(early_stopping_rounds=2)),
            {"xgbregressor__eval_set": [(X_val.to_numpy(), y_val)], "xgbregressor__verbose": False},
        ),
    ],
    ids=["lightgbm", "eval_X", "xgboost", "catboost", "histogram", "pipeline"],
)
def test_validation_sets_get_probes(model, params):
    fitted = NoiseProbedEstimator(model, cv=2, random_state=0).fit(X, y, **params)
    assert informative(fitted) == {"a", "b"}
    assert fitted.feature_importances_[0] + fitted.probe_importances_["copy_0"] > 1.2
    assert X_val.shape == (300, 4)


@config_context(enable_metadata_routing=True)
def test_a_pipeline_transforms_its_validation_set_in_each_fold():
    model = histogram(early_stopping=True, n_iter_no_change=1).set_fit_request(
        X_val=True, y_val=True
    )
    pipeline = make_pipeline(StandardScaler(), model, transform_input=["X_val"])
    fitted = NoiseProbedEstimator(pipeline, cv=2, random_state=0)
    fitted.fit(X + 100, y, X_val=X_val + 100, y_val=y_val)
    assert fitted.feature_importances_[0] > 1.2  # Unscaled rows would stop it after two trees.


@pytest.mark.parametrize(
    "model",
    [
        lightgbm(monotone_constraints=[0, 1, 0, 0]),
        lightgbm(monotone_constraints="0,1,0,0"),
        xgboost(monotone_constraints="(0,1,0,0)"),
        xgboost(monotone_constraints={"b": 1}),
        catboost(monotone_constraints=[0, 1, 0, 0]),
        histogram(monotonic_cst=np.array([0, 1, 0, 0])),
        make_pipeline(StandardScaler(), lightgbm(monotone_constraints=[0, 1, 0, 0])),
    ],
    ids=range(7),
)
def test_a_monotone_constraint_holds_in_the_folds(model):
    fitted = clone(NoiseProbedEstimator(model, cv=2, n_copies=0, random_state=0)).fit(X, y)
    a, b, *_ = fitted.feature_importances_
    assert b < 0.1 < 1 < a  # Column b lowers the target, which the constraint forbids.


@pytest.mark.parametrize(
    "model",
    [
        lightgbm(interaction_constraints=[[0], [1, 2, 3]]),
        xgboost(interaction_constraints="[[0], [1, 2, 3]]"),
        xgboost(interaction_constraints=[["a"], ["b", "c", "d"]]),
        histogram(interaction_cst=[{0}, {1}]),
    ],
    ids=range(4),
)
def test_interaction_constraints_let_the_model_use_the_probes(model):
    fitted = NoiseProbedEstimator(model, cv=3, random_state=0).fit(
        X, np.random.default_rng(0).permutation(y)
    )
    assert (fitted.probe_importances_ > 0).all()


def test_categories_may_be_declared_in_fit():
    table, target = mixed()
    fitted = NoiseProbedEstimator(catboost(), cv=2, random_state=0)
    assert informative(fitted.fit(table, target, cat_features=["city", "colour"])) == {
        "city",
        "size",
    }
    codes = table.rank(method="dense").to_numpy()
    fitted = NoiseProbedEstimator(lightgbm(), cv=2, random_state=0)
    assert informative(fitted.fit(codes, target, categorical_feature=[1, 3])) == {"x1", "x2"}


def test_an_exposure_offset_is_not_credited_to_a_column():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(X["c"] + 0.7 * X["a"]))
    fitted = NoiseProbedEstimator(lightgbm(objective="poisson"), random_state=0)
    assert informative(fitted.fit(X, counts, init_score=X["c"].to_numpy())) == {"a"}
