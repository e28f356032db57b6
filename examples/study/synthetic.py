"""Experiments on data with a known truth. Each yields one row of scores per setting."""

import logging
from collections.abc import Callable, Iterator
from itertools import product

import joblib
import numpy as np
import pandas as pd
import shap

from sklshap import Explainer
from sklshap.groundtruth import control_scores, distance, score_explanation, score_importances
from sklshap.inspection import permutation_importance

from .protocol import Seed

# shap logs each time that it cuts a background, which these experiments make it do on purpose.
logging.getLogger("shap").setLevel(logging.ERROR)


def models(seed: Seed) -> Iterator[dict]:
    for name in seed.models:
        fit = seed.fit(name)
        r2 = fit.model.score(fit.data.X_test, fit.data.function(fit.data.X_test))
        yield {"model": name, "r2": r2} | fit.score(fit.values)


def controls(seed: Seed) -> Iterator[dict]:
    scores = control_scores(seed.fit("Ridge").truth, random_state=seed.number)
    yield from scores.reset_index(names="control").to_dict("records")


def training_size(seed: Seed) -> Iterator[dict]:
    for name, size in product(("XGBoost", "Ridge"), seed.protocol.training_sizes):
        fit = seed.fit(name, n_samples=size)
        yield {"model": name, "rows": size} | fit.score(fit.values)


def correlation(seed: Seed) -> Iterator[dict]:
    for level in seed.protocol.correlations:
        fit = seed.fit(correlation=level)
        importance = np.abs(fit.values).mean(axis=0)
        yield score_explanation(fit.values, fit.truth).to_dict() | {
            "correlation": level,
            "total_conditional": distance(fit.values, fit.data.conditional_values(fit.rows)),
            "x4": importance[4],
            "x5": importance[5],
            "x6": importance[6],
            "x6_above_x5": importance[6] > importance[5],
            "x6_above_x4": importance[6] > importance[4],
        }


def background_size(seed: Seed) -> Iterator[dict]:
    fit = seed.fit()
    for size in seed.protocol.background_sizes:
        rows = fit.training_rows(size)
        # Given a raw array, shap's explainers wrap it in this masker with its defaults.
        kept = shap.maskers.Independent(rows.to_numpy()).data
        yield {
            "rows": size,
            "explainer_side": fit.score(fit.explain(rows))["explainer_side"],
            "raw_array_rows": len(kept),
            "raw_array_explainer_side": fit.score(fit.explain(kept))["explainer_side"],
        }


def tree_explainers(seed: Seed) -> Iterator[dict]:
    fit = seed.fit()
    everything = shap.TreeExplainer(fit.model, fit.data.X_train.to_numpy())
    path_dependent = shap.TreeExplainer(fit.model, feature_perturbation="tree_path_dependent")
    second = fit.data.sample(seed.protocol.n_reference, [seed.number, 1])
    explanations = {
        "shap, all training rows as a raw array": everything(fit.rows, check_additivity=False),
        "sklshap, the rows that shap kept": fit.explain(everything.data),
        "shap, path-dependent": path_dependent(fit.rows),
        "a second reference": fit.explain(second),
    }
    for name, values in explanations.items():
        yield {"explainer": name} | fit.score(values)


def kernel(seed: Seed) -> Iterator[dict]:
    for n_active, name in product((6, 20), ("XGBoost", "Ridge")):
        fit = seed.fit(name, n_features=20, n_informative=n_active)
        rows = fit.rows[: seed.protocol.n_kernel_rows]
        background = fit.training_rows(seed.protocol.n_kernel_background)
        explainer = shap.KernelExplainer(_remember(fit.model.predict, rows.columns), background)
        explanations = {"exact": Explainer(fit.model, background)(rows).values}
        for label, options in {"l1_reg=False": {"l1_reg": False}, "default": {}}.items():
            np.random.seed(seed.number)  # noqa: NPY002 (KernelExplainer has no other seed)
            explanations[label] = explainer.shap_values(rows, silent=True, **options)
        for label, values in explanations.items():
            scores = score_explanation(values, fit.truth[: len(rows)]).to_dict()
            yield scores | {
                "active": n_active,
                "model": name,
                "explainer": label,
                "from_exact": distance(values, explanations["exact"]),
            }


def close_importances(seed: Seed) -> Iterator[dict]:
    fit = seed.fit(spacing="close")
    X, y = fit.data.X_test, fit.data.y_test
    importances = {
        "SHAP": np.abs(fit.values).mean(axis=0),
        "total gain": list(
            fit.model.get_booster().get_score(importance_type="total_gain").values()
        ),
        "permutation": permutation_importance(fit.model, X, y, random_state=seed.number).difference,
    }
    # The explained rows favour SHAP, which alone is measured on them. The population does not.
    population = fit.data.interventional_values(fit.data.sample(100_000, seed.number))
    for name, importance in importances.items():
        yield score_importances(importance, fit.truth).to_dict() | {
            "method": name,
            "population_rank_correlation": score_importances(importance, population).iloc[0],
        }


def defaults(seed: Seed) -> Iterator[dict]:
    for name in seed.protocol.probed_models:
        fit = seed.fit(name)
        scores = fit.score(fit.probed.explain(fit.rows))
        yield scores | {
            "model": name,
            "background": fit.probed.background_size_,
            "study_explainer_side": fit.score(fit.values)["explainer_side"],
        }


def verdicts(seed: Seed) -> Iterator[dict]:
    for level in seed.protocol.verdict_correlations:
        table = seed.fit(correlation=level).probed.summary()
        informative = table["verdict"] == "informative"
        yield {
            "correlation": level,
            "x6_above_x5": table.loc["x6", "importance"] > table.loc["x5", "importance"],
            "x6_informative": informative["x6"],
            "x6_redundant": table.loc["x6", "verdict"] == "redundant",
            "x6_no_evidence": table.loc["x6", "verdict"] == "no evidence",
            "x0_informative": informative["x0"],
            "x4_informative": informative["x4"],
            "x5_informative": informative["x5"],
            "other_null_informative": informative[["x7", "x8", "x9"]].any(),
        }


def _remember(predict: Callable, columns: pd.Index) -> Callable:
    """Both l1_reg settings ask about the same rows, so predict those once."""
    answers = {}

    def remembered(X):
        key = joblib.hash(X)
        if key not in answers:
            answers[key] = predict(pd.DataFrame(X, columns=columns))
        return answers[key]

    return remembered


EXPERIMENTS = {
    experiment.__name__: experiment
    for experiment in (
        models,
        controls,
        training_size,
        correlation,
        background_size,
        tree_explainers,
        kernel,
        close_importances,
        defaults,
        verdicts,
    )
}
