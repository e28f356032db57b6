"""The study's settings, its models, and the fits that experiments share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from xgboost import XGBRegressor

from sklshap import Explainer, NoiseProbedEstimator
from sklshap.groundtruth import GroundTruth, make_ground_truth, score_explanation

BOOSTERS = ("XGBoost", "LightGBM", "CatBoost")


@dataclass(frozen=True)
class Protocol:
    n_seeds: int = 10
    n_probe_seeds: int = 5
    n_train: int = 4000
    n_explained: int = 100
    n_background: int = 100
    n_reference: int = 4000
    n_kernel_rows: int = 20
    n_kernel_background: int = 25
    n_trees: int = 300
    probed_models: tuple[str, ...] = (*BOOSTERS, "Random forest", "Ridge", "MLP")
    training_sizes: tuple[int, ...] = (250, 500, 1000, 2000, 4000, 8000)
    correlations: tuple[float, ...] = (0, 0.5, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99)
    verdict_correlations: tuple[float, ...] = (0, 0.9, 0.99)
    background_sizes: tuple[int, ...] = (50, 100, 250, 500, 1000, 2000, 4000)

    def boosting(self, seed: int) -> dict:
        """Settings common to the three boosters. Fewer trees take longer steps."""
        rate = min(15 / self.n_trees, 0.5)
        return {
            "n_estimators": self.n_trees,
            "max_depth": 5,
            "learning_rate": rate,
            "random_state": seed,
        }


FULL = Protocol()
QUICK = Protocol(
    n_seeds=2,
    n_train=1000,
    n_explained=50,
    n_reference=1000,
    n_kernel_rows=5,
    n_kernel_background=10,
    n_trees=60,
    probed_models=("XGBoost", "Ridge"),
    training_sizes=(250, 1000, 4000),
    correlations=(0, 0.9, 0.95, 0.99),
    verdict_correlations=(0, 0.99),
    background_sizes=(50, 100, 250, 1000),
)


def make_models(protocol: Protocol, seed: int) -> dict:
    boosting = protocol.boosting(seed)
    return {
        "XGBoost": XGBRegressor(**boosting, n_jobs=1),
        "LightGBM": LGBMRegressor(**boosting, n_jobs=1, verbose=-1),
        "CatBoost": CatBoostRegressor(
            **boosting, thread_count=1, verbose=0, allow_writing_files=False
        ),
        "Random forest": RandomForestRegressor(
            protocol.n_trees // 3, min_samples_leaf=5, random_state=seed
        ),
        "Ridge": Ridge(),
        "MLP": MLPRegressor(
            hidden_layer_sizes=(32,),
            learning_rate_init=0.01,
            early_stopping=True,
            random_state=seed,
        ),
    }


class Fit:
    """One model on one data set. Each costly result is computed once."""

    def __init__(self, model, data: GroundTruth, protocol: Protocol, seed: int) -> None:
        self.model = model.fit(data.X_train, data.y_train)
        self.data, self.protocol, self.seed = data, protocol, seed
        self.rows = data.X_test[: protocol.n_explained]
        self.truth = data.interventional_values(self.rows)

    def explain(self, background: pd.DataFrame) -> np.ndarray:
        return Explainer(self.model, background, random_state=self.seed)(self.rows).values

    def training_rows(self, size: int) -> pd.DataFrame:
        return self.data.X_train.sample(frac=1, random_state=self.seed)[:size]

    def score(self, values) -> dict:
        return score_explanation(values, self.truth, reference=self.reference).to_dict()

    @cached_property
    def values(self) -> np.ndarray:
        """The study's explanation, against a small random background."""
        return self.explain(self.training_rows(self.protocol.n_background))

    @cached_property
    def reference(self) -> np.ndarray:
        """The model's own values, against a large independent background."""
        return self.explain(self.data.sample(self.protocol.n_reference, self.seed))

    @cached_property
    def probed(self) -> NoiseProbedEstimator:
        """The same model under sklshap's defaults."""
        probed = NoiseProbedEstimator(clone(self.model), random_state=self.seed)
        return probed.fit(self.data.X_train, self.data.y_train)


class Seed:
    """The data and fits of one seed."""

    def __init__(self, protocol: Protocol, number: int, data_sets: dict) -> None:
        self.protocol, self.number, self.data_sets = protocol, number, data_sets
        self.models = make_models(protocol, number)
        self._fits: dict[tuple, Fit] = {}

    def fit(self, model: str = "XGBoost", **changes) -> Fit:
        """Fit a model on the default data, or on the variant that ``changes`` describe."""
        settings = {"n_samples": self.protocol.n_train, "correlation": 0} | changes
        key = (model, *sorted(settings.items()))
        if key not in self._fits:
            data = make_ground_truth(**settings, random_state=self.number)
            self._fits[key] = Fit(clone(self.models[model]), data, self.protocol, self.number)
        return self._fits[key]
