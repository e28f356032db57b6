"""Experiments on Adult (Becker and Kohavi) and MAGIC Gamma Telescope (Bock), both from UCI."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMClassifier
from sklearn.model_selection import ShuffleSplit, train_test_split
from xgboost import XGBClassifier

from sklshap import Explainer, NoiseProbedEstimator

from .protocol import Seed

ADULT_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week"),
    *("native-country", "target"),
]


def load(folder: Path | None) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    """Read both data sets from a folder or else from PMLB, with labels as integer codes."""
    if folder is None:
        from pmlb import fetch_data

        frames = {name: fetch_data(name) for name in ("adult", "magic")}
    else:
        frames = {
            "adult": pd.read_csv(folder / "adult.data", names=ADULT_COLUMNS, skipinitialspace=True),
            "magic": _read_magic(folder / "magic04.data"),
        }
    for frame in frames.values():
        for name in frame.select_dtypes(exclude="number"):
            frame[name] = pd.factorize(frame[name], sort=True)[0]
    return {name: (frame.drop(columns="target"), frame["target"]) for name, frame in frames.items()}


def _read_magic(path: Path) -> pd.DataFrame:
    """Read the file with a header row or, as UCI serves it, without."""
    names = "fLength fWidth fSize fConc fConc1 fAsym fM3Long fM3Trans fAlpha fDist target"
    has_header = pd.read_csv(path, nrows=0).columns[-1] == "class"
    return pd.read_csv(path, names=names.split(), skiprows=int(has_header))


def probes(seed: Seed) -> Iterator[dict]:
    if seed.number >= seed.protocol.n_probe_seeds:
        return
    # XGBoost's own learning rate, 0.3, shows how much the figures owe to overfitting.
    slow = seed.protocol.boosting(seed.number)
    for (name, (X, y)), settings in product(
        seed.data_sets.items(), (slow, slow | {"learning_rate": 0.3})
    ):
        probed = NoiseProbedEstimator(
            XGBClassifier(**settings, n_jobs=1),
            n_noise=1,
            n_copies=1,
            cv=ShuffleSplit(1, test_size=0.2, random_state=seed.number),
            background_size=seed.protocol.n_background,
            explain_size=seed.protocol.n_explained,
            random_state=seed.number,
        ).fit(X, y)
        importance = probed.summary()["importance"]
        shares, ranks = importance / importance.sum(), importance.rank(ascending=False)
        source = probed.copy_sources_["copy_0"]
        yield {
            "data": name,
            "learning_rate": settings["learning_rate"],
            "source": source,
            "noise_share": shares["noise_0"],
            "noise_rank": ranks["noise_0"],
            "copy_share": shares["copy_0"],
            "copy_rank": ranks["copy_0"],
            "source_share": shares[source],
        }


def additivity(seed: Seed) -> Iterator[dict]:
    X_train, X_test, y_train, _ = train_test_split(
        *seed.data_sets["magic"], test_size=0.2, random_state=seed.number
    )
    model = LGBMClassifier(**seed.protocol.boosting(seed.number), n_jobs=1, verbose=-1)
    model.fit(X_train, y_train)
    rows, background = X_test[: seed.protocol.n_explained], X_train[: seed.protocol.n_background]
    output = model.predict(rows, raw_score=True)
    explanations = {
        "shap": shap.TreeExplainer(model, background)(rows, check_additivity=False),
        "sklshap": Explainer(model, background)(rows),
    }
    for name, explanation in explanations.items():
        gaps = np.abs(explanation.base_values + explanation.values.sum(axis=1) - output)
        missed = gaps > 0.01 + 0.01 * np.abs(output)
        yield {"explainer": name, "rows_that_miss": missed.sum(), "largest_gap": gaps.max()}


EXPERIMENTS = {"probes": probes, "additivity": additivity}
