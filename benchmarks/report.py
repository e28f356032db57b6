"""Measure the report: how often each check fires, and what it costs. Also draws the README's plot.

python benchmarks/report.py checks [--runs 20]
python benchmarks/report.py time DATA_FOLDER
python benchmarks/report.py picture DATA_FOLDER docs/images/importances.png
"""

import argparse
import io
import time
import warnings

import numpy as np
import pandas as pd
from datasets import load_adult, load_communities
from lightgbm import LGBMClassifier, LGBMRegressor
from PIL import Image
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from sklshap import AdditivityWarning, ImportanceReport, NoiseProbedEstimator, plots

QUIET = {"n_jobs": 1, "verbose": -1}
NULL_COLUMNS = ["x7", "x8", "x9"]


def make_data(seed, n_rows=2000, twin=0.0, signal=1.0):
    """Ten normal columns, of which x0 to x5 act on the target. x6 can be a twin of x0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 10))
    X[:, 6] = twin * X[:, 0] + np.sqrt(1 - twin**2) * X[:, 6]
    effect = X[:, :5] @ [2, 1.3, 0, 0.6, 0.2] + 1.5 * np.tanh(X[:, 2]) + 0.5 * X[:, 4] * X[:, 5]
    return X, signal * effect + rng.normal(size=n_rows)


def booster(**settings):
    return LGBMRegressor(**{"n_estimators": 50, "num_leaves": 10} | QUIET | settings)


def two_classes(seed):
    X, y = make_data(seed)
    return LGBMClassifier(n_estimators=50, num_leaves=10, **QUIET), X, y > 0


def float32_rows(seed):
    """Values in hundredths, some of which fall on a threshold between their neighbours."""
    X, y = make_data(seed, 500)
    model = NoiseProbedEstimator(booster(), algorithm="shap", background_size=20)
    return model, X.round(2), y


CASES = {
    "clean, regression": lambda seed: (booster(), *make_data(seed)),
    "clean, two classes": two_classes,
    "clean, Ridge, 500 rows": lambda seed: (Ridge(), *make_data(seed, 500)),
    "three stumps": lambda seed: (booster(n_estimators=3, max_depth=1), *make_data(seed)),
    "60 rows": lambda seed: (booster(min_child_samples=5), *make_data(seed, 60)),
    "a 0.99 twin": lambda seed: (booster(), *make_data(seed, twin=0.99)),
    "3 background rows": lambda seed: (
        NoiseProbedEstimator(booster(), background_size=3),
        *make_data(seed),
    ),
    "pure noise": lambda seed: (booster(), *make_data(seed, 500, signal=0)),
    "shap's float32 rows": float32_rows,
}


def count_firings(arguments):
    warnings.simplefilter("ignore", AdditivityWarning)
    counts = {}
    for name, case in CASES.items():
        reports = [ImportanceReport(*case(seed)) for seed in range(arguments.runs)]
        counts[name] = sum(report.summary()["status"] != "pass" for report in reports)
        counts[name]["a null reported"] = sum(
            (report.features["report"][NULL_COLUMNS] != "no").any() for report in reports
        )
    print(f"Runs of {arguments.runs} that warn or fail")
    print(pd.DataFrame(counts).T.to_string())


def measure_time(arguments):
    adult = load_adult(arguments.data)
    X_train, X_test, y_train, y_test = train_test_split(*adult, test_size=0.4, random_state=0)
    frozen = FrozenEstimator(LGBMClassifier(**QUIET).fit(X_train, y_train))
    cases = {
        "iris, random forest": (RandomForestClassifier(), *load_iris(return_X_y=True)),
        "adult, LightGBM": (LGBMClassifier(**QUIET), *adult),
        "adult, LightGBM, 300 trees of depth 5": (
            LGBMClassifier(n_estimators=300, max_depth=5, **QUIET),
            *adult,
        ),
        "adult, LightGBM, frozen": (frozen, X_test, y_test),
        "communities, LightGBM": (LGBMRegressor(**QUIET), *load_communities(arguments.data)),
        "200,000 rows, LightGBM": (LGBMRegressor(**QUIET), *make_data(0, 200_000)),
    }
    ImportanceReport(booster(), *make_data(0, 200))  # Loads the compiled kernels.
    for name, (model, X, y) in cases.items():
        start = time.process_time()
        report = ImportanceReport(model, X, y)
        computed = time.process_time()
        size = len(report.to_html().encode())
        print(
            f"{name} {X.shape}: checks {computed - start:.1f} CPU s, "
            f"page {time.process_time() - computed:.1f} CPU s, {size / 1000:.0f} kB",
            flush=True,
        )


def draw_picture(arguments):
    X, y = load_adult(arguments.data)
    X = X.sample(8000, random_state=0)
    model = NoiseProbedEstimator(LGBMClassifier(**QUIET), random_state=0).fit(X, y[X.index])
    ax = plots.importances(model)
    ax.set_title("Adult income, 8,000 rows, LightGBM", loc="left", fontsize="medium")
    image = io.BytesIO()
    ax.figure.savefig(image, dpi=120)
    Image.open(image).convert("RGB").quantize(128).save(arguments.path, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for word, function in (
        ("checks", count_firings),
        ("time", measure_time),
        ("picture", draw_picture),
    ):
        command = commands.add_parser(word)
        command.set_defaults(run=function)
        if word == "checks":
            command.add_argument("--runs", type=int, default=20)
        else:
            command.add_argument("data", help="folder with adult.data and communities.csv")
        if word == "picture":
            command.add_argument("path", help="the PNG file to write")
    parsed = parser.parse_args()
    with threadpool_limits(1):
        parsed.run(parsed)
