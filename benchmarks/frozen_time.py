"""Time a frozen model's verdicts beside 10 repeats of scikit-learn's permutation importance.

python benchmarks/frozen_time.py
"""

import numpy as np
from catboost import CatBoostRegressor
from frozen import timed
from lightgbm import LGBMRegressor
from selection_scenarios import independent
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from sklshap import NoiseProbedEstimator

MODELS = {
    "LightGBM": LGBMRegressor(n_jobs=1, verbose=-1),
    "XGBoost": XGBRegressor(n_jobs=1),
    "CatBoost": CatBoostRegressor(300, thread_count=1, verbose=0, allow_writing_files=False),
    "HistGradientBoosting": HistGradientBoostingRegressor(),
    "Fully grown forest": RandomForestRegressor(50, max_features=0.3, random_state=0),
}

if __name__ == "__main__":
    old, new = (independent(np.random.default_rng(seed)) for seed in (1000, 1001))
    with threadpool_limits(1):
        for name, model in MODELS.items():
            judged = NoiseProbedEstimator(FrozenEstimator(model.fit(old.X, old.y)), random_state=0)
            judged.fit(new.X, new.y)  # The first call loads the compiled kernels.
            ours = timed(judged.fit, new.X, new.y)[1]
            theirs = timed(permutation_importance, model, new.X, new.y, n_repeats=10)[1]
            print(f"{name}: {ours:.2f} s against {theirs:.1f} s, {theirs / ours:.1f} times")
