"""The published figures, indexed like the tables that they belong beside."""

import pandas as pd

TRAINING_SIZES = (250, 500, 1000, 2000, 4000, 8000)
BACKGROUND_SIZES = (50, 100, 250, 500, 1000, 2000, 4000)

PUBLISHED = {
    "models": pd.DataFrame(
        {
            "r2": [0.976, 0.976, 0.990, 0.951, 0.856],
            "total": [0.166, 0.167, 0.141, 0.215, 0.392],
            "model_side": [0.124, 0.125, 0.087, 0.185, 0.377],
            "explainer_side": [0.108, 0.109, 0.110, 0.106, 0.103],
            "rank_correlation": [1.0, 1.0, 1.0, 1.0, 0.73],
            "null_share": [0.041, 0.042, 0.023, 0.013, 0.016],
        },
        index=["XGBoost", "LightGBM", "CatBoost", "Random forest", "Ridge"],
    ),
    "training_size": pd.DataFrame(
        {
            "model_side": [0.314, 0.251, 0.189, 0.152, 0.124, 0.103, 0.395, 0.376],
            "explainer_side": [0.065, 0.108, 0.107, 0.105, 0.108, 0.075, None, None],
        },
        index=pd.MultiIndex.from_tuples(
            [*(("XGBoost", size) for size in TRAINING_SIZES), ("Ridge", 250), ("Ridge", 8000)]
        ),
    ),
    "correlation": pd.DataFrame(
        {"null_share": [0.041, 0.042, 0.043, 0.071]}, index=[0, 0.5, 0.9, 0.99]
    ),
    "background_size": pd.DataFrame(
        {"explainer_side": [0.093, 0.076, 0.051, 0.054, 0.034, 0.035, 0.027]},
        index=BACKGROUND_SIZES,
    ),
    "probes": pd.DataFrame(
        {
            "noise_share": [0.042, 0.021],
            "copy_share": [0.057, 0.031],
            "source_share": [0.145, 0.233],
        },
        index=pd.MultiIndex.from_product([["adult", "magic"], [0.05]]),
    ),
}
