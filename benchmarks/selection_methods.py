"""The selectors and models that the selection benchmark compares.

A selector takes a problem, a model and a seed, and returns the columns that it picks under
each of its rules. Each imports its own package, because the peers cannot share an environment.
"""

import numpy as np
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

QUIET = {"n_jobs": 1, "verbose": -1}
MODELS = {
    "small_lightgbm": (LGBMRegressor, LGBMClassifier, {"num_leaves": 8, "max_bin": 63, **QUIET}),
    "lightgbm": (LGBMRegressor, LGBMClassifier, QUIET),
    "forest": (
        RandomForestRegressor,
        RandomForestClassifier,
        {"n_estimators": 40, "max_features": 0.3, "min_samples_leaf": 5, "max_samples": 0.7},
    ),
    "ridge": (Ridge, RidgeClassifier, {}),
}


def expectile_loss(y, prediction):
    """A custom objective: squared error that weighs rows above the prediction nine to one."""
    weight = np.where(y > prediction, 1.8, 0.2)
    return weight * (prediction - y), weight


OBJECTIVES = {
    "quantile": {"objective": "quantile", "alpha": 0.9},
    "absolute": {"objective": "l1"},
    "huber": {"objective": "huber"},
    "expectile": {"objective": expectile_loss},
}


def make_model(name, task, seed):
    """Return the named model or, for a task with a loss of its own, a small booster."""
    small = {**MODELS["small_lightgbm"][2], "random_state": seed}
    if task in OBJECTIVES:
        return LGBMRegressor(**OBJECTIVES[task], **small)
    if task == "ranking":
        return LGBMRanker(**small)
    if task == "cox":
        from xgboost import XGBRegressor

        return XGBRegressor(objective="survival:cox", n_estimators=60, max_depth=2, n_jobs=1)
    if task == "uncertainty":
        from catboost import CatBoostRegressor

        quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        return CatBoostRegressor(
            100, 0.1, 4, loss_function="RMSEWithUncertainty", border_count=63, **quiet
        )
    regressor, classifier, settings = MODELS[name]
    return (regressor if task == "regression" else classifier)(random_state=seed, **settings)


def _group_splits(problem):
    if problem.groups is None:
        return None
    return list(GroupKFold(5).split(problem.X, groups=problem.groups))


def sklshap(problem, model, seed):
    from sklshap import ShapImportanceTransformer

    cv = TimeSeriesSplit() if problem.cv == "time" else 5
    selector = ShapImportanceTransformer(model, cv=cv, min_features=0, random_state=seed)
    selector.fit(problem.X, problem.y, groups=problem.groups, **problem.fit_params)
    return {
        f"sklshap {rule}": selector.set_params(rule=rule).get_feature_names_out()
        for rule in ("evidence", "minimal", "probe_rank")
    }


def grootcv(problem, model, seed):
    """GrootCV builds its own early-stopped LightGBM; it gets the model's tree settings."""
    from arfs.feature_selection import GrootCV

    objective = "rmse" if problem.task == "regression" else problem.task
    settings = {key: model.get_params().get(key, 255) for key in ("num_leaves", "max_bin")}
    selector = GrootCV(objective, n_iter=5, n_jobs=1, lgbm_params={**settings, "seed": seed})
    if problem.groups is not None:
        from sklearn.model_selection import PredefinedSplit

        selector.folds = PredefinedSplit(problem.groups % 5)
    return {"GrootCV": selector.fit(problem.X, problem.y).get_feature_names_out()}


def powershap(problem, model, seed):
    from powershap import PowerShap

    selector = PowerShap(model, show_progress=False)
    selector.fit(problem.X, problem.y, groups=problem.groups)
    return {"powershap": problem.X.columns[selector.get_support()]}


def boruta(problem, model, seed):
    from boruta import BorutaPy

    selector = BorutaPy(model, n_estimators=model.n_estimators, random_state=seed)
    return {"BorutaPy": problem.X.columns[selector.fit(problem.X.to_numpy(), problem.y).support_]}


def feature_engine(problem, model, seed):
    from feature_engine.selection import ProbeFeatureSelection

    selector = ProbeFeatureSelection(
        model,
        scoring="r2" if problem.task == "regression" else "neg_log_loss",
        cv=_group_splits(problem) or 5,
        random_state=seed,
    )
    return {"feature-engine": selector.fit(problem.X, problem.y).get_feature_names_out()}


def ipss(problem, model, seed):
    """IPSS fits boosted stumps of its own."""
    from ipss import ipss

    qvalues = ipss(problem.X.to_numpy(), problem.y)["q_values"]
    return {"IPSS": [problem.X.columns[j] for j, q in qvalues.items() if q <= 0.1]}


def cfi(problem, model, seed):
    from hidimstat import CFICV

    selector = CFICV(model, cv=KFold(5), random_state=seed)
    selector.fit_importance(problem.X.to_numpy(), problem.y)
    return {"CFI": problem.X.columns[selector.fdr_selection(fdr=0.1) == 1]}


PEERS = (grootcv, powershap, boruta, feature_engine, ipss, cfi)
SELECTORS = {run.__name__: run for run in (sklshap, *PEERS)}
