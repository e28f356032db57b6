"""Count how often a frozen model's training rows are noticed, and how often new rows are mistaken.

python benchmarks/seen_rows.py
"""

import warnings

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from real_tables import TABLES, load
from sklearn import ensemble
from xgboost import XGBClassifier, XGBRegressor

from sklshap import Explainer
from sklshap._probing.seen_rows import were_seen

CATBOOST = {"iterations": 10, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
MODELS = {
    "LightGBM": (LGBMRegressor, LGBMClassifier, {"n_estimators": 10, "n_jobs": 1, "verbose": -1}),
    "XGBoost": (XGBRegressor, XGBClassifier, {"n_estimators": 2, "n_jobs": 1}),
    "CatBoost": (CatBoostRegressor, CatBoostClassifier, CATBOOST),
    "HistGradientBoosting": (
        ensemble.HistGradientBoostingRegressor,
        ensemble.HistGradientBoostingClassifier,
        {"max_iter": 10},
    ),
    "Random forest": (
        ensemble.RandomForestRegressor,
        ensemble.RandomForestClassifier,
        {"n_estimators": 10},
    ),
}
"""Only the first trees are looked at, so more would change nothing."""


def trials(name, rng):
    X, y, _ = load(name)
    classifies = len(np.unique(y)) == y.max() + 1 <= 20 and y.dtype.kind == "i"
    X = X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(float)[:4000, :40]
    cut = len(X) * 3 // 4
    for split, rows in {"random": rng.permutation(len(X)), "in order": np.arange(len(X))}.items():
        train, test = rows[:cut], rows[cut:]
        target = pd.factorize(y[train])[0] if classifies else y[train]
        for library, (*kinds, settings) in MODELS.items() if np.ptp(target) else ():
            model = kinds[bool(classifies)](random_state=0, **settings).fit(X[train], target)
            solver = Explainer(model, X[:20]).solver()
            passed = {f"new rows, {split}": test}
            if split == "random":
                passed |= {"training rows": train, "both": rows, "half of them": train[::2]}
            for case, chosen in passed.items():
                yield name, library, case, were_seen(model, solver, X[chosen])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    found = [trial for name in TABLES for trial in trials(name, rng)]
    found = pd.DataFrame(found, columns=["table", "model", "case", "warns"])
    print(f"Warnings in {len(TABLES)} tables")
    print(found.pivot_table("warns", "model", "case", "sum").to_string())
    mistaken = found[found["warns"] & found["case"].str.startswith("new")]
    print("Mistaken:", mistaken["table"].value_counts().to_dict())
