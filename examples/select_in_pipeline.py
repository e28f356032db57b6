"""Select columns inside a Pipeline, and cross-validate the whole of it over several seeds.

The selector sees only each split's training rows, so the scores are not flattered by it.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklshap import ShapImportanceTransformer, summarize_fits

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
junk = pd.DataFrame(np.random.default_rng(0).normal(size=(len(X), 20))).add_prefix("junk ")
X = X.join(junk)

model = make_pipeline(StandardScaler(), LogisticRegression())
fits, scores = [], {"all columns": [], "selected columns": []}
for seed in range(3):
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    pipeline = make_pipeline(ShapImportanceTransformer(model, random_state=seed), model)
    result = cross_validate(pipeline, X, y, cv=folds, scoring="roc_auc", return_estimator=True)
    fits.extend(result["estimator"])
    scores["selected columns"].extend(result["test_score"])
    scores["all columns"].extend(
        cross_validate(model, X, y, cv=folds, scoring="roc_auc")["test_score"]
    )

print("AUC")
print(pd.DataFrame(scores).agg(["mean", "std"]).round(4).to_string())

table = summarize_fits(fits)
print("\nThe ten most important columns, and the probes")
shown = table[(table["kind"] != "feature") | (np.arange(len(table)) < 10)]
columns = ["importance", "rank_min", "rank_median", "rank_max", "selection_frequency"]
print(shown[columns].round(2).to_string())
print(f"\nShare of junk columns kept: {table.loc[junk.columns, 'selection_frequency'].mean():.1%}")
