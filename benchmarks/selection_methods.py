"""The selectors and models that the selection benchmark compares.

A selector takes a problem, a model and a seed, and returns the columns that it picks under
each of its rules. Each imports its own package, because the peers cannot share an environment.
"""

from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GroupKFold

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


def make_model(name, task, seed):
    regressor, classifier, settings = MODELS[name]
    return (regressor if task == "regression" else classifier)(random_state=seed, **settings)


def _group_splits(problem):
    if problem.groups is None:
        return None
    return list(GroupKFold(5).split(problem.X, groups=problem.groups))


def sklshap(problem, model, seed):
    from sklshap import ShapImportanceTransformer

    selector = ShapImportanceTransformer(model, min_features=0, random_state=seed)
    selector.fit(problem.X, problem.y, groups=problem.groups)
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


SELECTORS = {run.__name__: run for run in (sklshap, grootcv, powershap, boruta, feature_engine)}
