"""How often the report's leakage check fires: on planted leaks, and on tables without one.

python benchmarks/leakage.py [--runs 20] [--first-seed 0] [--tables tuning|held-back|all]
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
import real_tables
from sklearn.base import is_classifier
from threadpoolctl import threadpool_limits

from sklshap._models.training import Training
from sklshap._report.checks.leakage import find_leaks


def standard(y):
    return (y - y.mean()) / y.std()


def in_some_rows(cells, share, rng, other=np.nan):
    return np.where(rng.random(len(cells)) < share, cells, other)


OF_NUMBERS = {
    "noisy copy": lambda y, rng: standard(y) + 0.37 * rng.normal(size=len(y)),
    "very noisy copy": lambda y, rng: standard(y) + 0.65 * rng.normal(size=len(y)),
    "curved copy": lambda y, rng: np.exp(standard(y).clip(-9, 9) + 0.2 * rng.normal(size=len(y))),
    "band as a label": lambda y, rng: pd.Categorical(
        rng.permutation(5)[pd.qcut(y, 5, labels=False, duplicates="drop")]
    ),
    "copy in 30% of rows": lambda y, rng: in_some_rows(y, 0.3, rng),
}
OF_CLASSES = {
    "label, 10% shuffled": lambda y, rng: in_some_rows(y, 0.9, rng, rng.permutation(y)),
    "noisy score": lambda y, rng: y + 0.25 * rng.normal(size=len(y)),
    "filled for one class": lambda y, rng: np.where(y == 1, rng.random(len(y)), np.nan),
    "for half of one class": lambda y, rng: in_some_rows(y == 1, 0.5, rng, 0) * rng.random(len(y)),
}


def generated(seed, n_rows, strength, classifies):
    """Ten normal columns, of which five act on the target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 10))).add_prefix("x")
    effect = X.iloc[:, :5].to_numpy() @ [2, 1.3, 0.8, 0.6, 0.2] + np.abs(X["x2"].to_numpy())
    y = strength * standard(effect) + rng.normal(size=n_rows)
    return X, (y > np.quantile(y, 0.7)).astype(int) if classifies else y


def suspects(X, y, classifies, seed=0):
    """The report passes the columns in order of importance; here a planted one goes first."""
    columns = np.argsort(X.columns != "leak", kind="stable")
    table = find_leaks(Training(X, y, None, None), columns, classifies, seed)
    return table.loc[table["suspect"], "alone"].round(2).to_dict()


def planted(X, y, classifies, seed):
    """Tell for each kind of leak whether the check names it."""
    rng, kinds = np.random.default_rng([seed, 1]), OF_CLASSES if classifies else OF_NUMBERS
    tables = {kind: X.copy().assign(leak=plant(y, rng)) for kind, plant in kinds.items()}
    return {kind: "leak" in suspects(X, y, classifies, seed) for kind, X in tables.items()}


def main(arguments):
    seeds, counts = range(arguments.first_seed, arguments.first_seed + arguments.runs), {}
    for n_rows in (300, 2000):
        for name, strength in (("R² 0.12", 0.37), ("R² 0.8", 2)):
            runs = []
            for seed, classifies in product(seeds, (False, True)):
                data = *generated(seed, n_rows, strength, classifies), classifies
                clean = {
                    f"no leak, {'classes' if classifies else 'numbers'}": bool(suspects(*data))
                }
                runs.append(planted(*data, seed) | clean)
            counts[f"{n_rows} rows, {name}"] = pd.DataFrame(runs).sum()
    print(f"Runs of {len(seeds)} that fire\n{pd.DataFrame(counts).to_string()}\n")

    halves = {"tuning": real_tables.TUNING, "held-back": real_tables.HELD_BACK}
    runs = []
    for name in halves.get(arguments.tables, real_tables.TABLES):
        X, y, model = real_tables.load(name)
        print(f"{name}: {suspects(X, y, is_classifier(model)) or 'quiet'}", flush=True)
        runs.append(planted(X, y, is_classifier(model), arguments.first_seed))
    print("\nLeaks planted in those tables")
    print(pd.DataFrame(runs).agg(["sum", "count"]).T.set_axis(["named", "of"], axis=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--tables", choices=["tuning", "held-back", "all"], default="all")
    with threadpool_limits(1):
        main(parser.parse_args())
