"""Where the probes rank on adult and magic, for five kinds of model.

Both estimators run in a Pipeline under ``cross_validate(n_jobs=2)``, over several seeds::

    python benchmarks/selection_probe_ranks.py DATA_FOLDER
"""

import argparse

import pandas as pd
from catboost import CatBoostClassifier
from datasets import load_adult, load_magic
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

from sklshap import NoiseProbedEstimator, ShapImportanceTransformer, summarize_fits


def make_models(labels):
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return {
        "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1),
        "XGBoost": XGBClassifier(
            n_estimators=300, max_depth=5, learning_rate=0.05, enable_categorical=True, n_jobs=1
        ),
        "CatBoost": CatBoostClassifier(
            100, cat_features=labels, thread_count=1, verbose=0, allow_writing_files=False
        ),
        "forest": make_pipeline(
            make_column_transformer((ordinal, list(labels)), remainder="passthrough"),
            RandomForestClassifier(50, min_samples_leaf=3),
        ),
        "linear": make_pipeline(
            make_column_transformer((one_hot, list(labels)), remainder=StandardScaler()),
            LogisticRegression(max_iter=500),
        ),
    }


def probe_ranks(model, X, y, n_rows, n_seeds):
    """Fit each estimator once for each seed, on its own sample of the rows."""
    folds = StratifiedShuffleSplit(n_seeds, train_size=n_rows, test_size=2000, random_state=0)
    fits, auc = [], {}
    # The model after a selector must find its categories by dtype: a named one may be gone.
    after_selection = ("model", LGBMClassifier(n_jobs=1, verbose=-1))
    for name, last in (("probed", []), ("selector", [after_selection])):
        kind = ShapImportanceTransformer if last else NoiseProbedEstimator
        scores = []
        for seed, split in enumerate(folds.split(X, y)):
            pipeline = Pipeline(
                [(name, kind(model, random_state=seed + n_seeds * len(last))), *last]
            )
            result = cross_validate(
                pipeline,
                X,
                y,
                cv=[split],
                scoring="roc_auc",
                return_estimator=True,
                n_jobs=2,
                error_score="raise",
            )
            fits.extend(result["estimator"])
            scores.extend(result["test_score"])
        auc[f"auc_{name}"] = round(sum(scores) / n_seeds, 3)
    table = summarize_fits(fits)
    row = {}
    for kind in ("noise", "copy"):
        probes = table[table["kind"] == kind]
        row[f"{kind}_rank"] = f"{probes['rank_min'].min()} to {probes['rank_max'].max()}"
        row[f"{kind}_share"] = round(probes["importance"].mean() / table["importance"].sum(), 3)
    row["violations"] = sum(fit[0].additivity_violations_ for fit in fits)
    return {**row, **auc, "algorithm": fits[0][0].algorithm_}


def broken_rows(X, y):
    """Count the rows whose values miss LightGBM's output, with shap's explainer and with ours."""
    for algorithm in ("shap", "auto"):
        model = NoiseProbedEstimator(
            make_models(())["LightGBM"], algorithm=algorithm, explain_size=5000, random_state=0
        ).fit(X, y)
        print(
            f"magic, algorithm={algorithm!r}: {model.additivity_violations_} of "
            f"{model.n_explained_} rows miss, by up to {model.additivity_gaps_.max():.2g}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--rows", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()

    for title, load in (("adult", load_adult), ("magic", load_magic)):
        X, y = load(args.folder)
        models = make_models(tuple(X.select_dtypes("category")))
        rows = {
            name: probe_ranks(model, X, y, args.rows, args.seeds) for name, model in models.items()
        }
        print(f"{title}, {X.shape[1]} columns\n{pd.DataFrame(rows).T.to_string()}\n", flush=True)
    broken_rows(*load_magic(args.folder))
