"""Score feature selectors on tables whose relevant columns are known.

Each ``run`` appends to one results file, so peers can run from environments of their own::

    python benchmarks/selection.py run results.jsonl --models small_lightgbm ridge
    python benchmarks/selection.py run results.jsonl --selectors grootcv --seeds 10
    python benchmarks/selection.py table results.jsonl
"""

import argparse
import itertools
import json
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from selection_methods import MODELS, SELECTORS, make_model, sklshap
from selection_scenarios import SCENARIOS, scenario


def score(selector, model, name, seed):
    """One record for each rule of the selector."""
    problem = scenario(name, seed)
    np.random.seed(seed)  # noqa: NPY002 - some peers draw from the global generator
    start = time.process_time()
    picks = SELECTORS[selector](problem, make_model(model, problem.task, seed), seed)
    seconds = time.process_time() - start
    for method, columns in picks.items():
        found = len(problem.relevant.intersection(columns))
        yield {
            "method": method,
            "model": model,
            "scenario": name,
            "seed": seed,
            "power": found / len(problem.relevant) if problem.relevant else None,
            "false_share": (len(columns) - found) / max(len(columns), 1),
            "cpu_seconds": seconds,
        }


def run(args):
    cases = itertools.product(args.selectors, args.models, args.scenarios, range(args.seeds))
    for case in cases:
        records = [json.dumps(record) + "\n" for record in score(*case)]
        with args.results.open("a") as results:
            results.writelines(records)


def describe(runs):
    """Power / false share, or for pure noise the runs that picked anything."""
    if runs["power"].isna().all():
        return f"{(runs['false_share'] > 0).sum()} of {len(runs)}"
    return f"{runs['power'].mean():.2f} / {runs['false_share'].mean():.2f} ({len(runs)})"


def table(args):
    runs = pd.read_json(args.results, lines=True)
    runs = runs.drop_duplicates(["method", "model", "scenario", "seed"], keep="last")
    for model, own in runs[runs["seed"] < args.seeds].groupby("model", sort=False):
        cells = own.groupby(["scenario", "method"], sort=False)
        print(f"\n{model}: power / false share (seeds)")
        print(cells.apply(describe).unstack(fill_value="").to_string())
        print(f"\n{model}: median CPU seconds")
        print(cells["cpu_seconds"].median().unstack().round(2).to_string(na_rep=""))


def reorder(args):
    """Count the columns whose selection changes with the column order, and with the seed."""
    for name, model in itertools.product(args.scenarios, args.models):
        changes = []
        for seed in range(args.seeds):
            problem = scenario(name, seed)
            backward = replace(problem, X=problem.X.iloc[:, ::-1])
            first, *others = (
                set(sklshap(case, make_model(model, case.task, state), state)["sklshap evidence"])
                for case, state in ((problem, seed), (backward, seed), (problem, seed + 1000))
            )
            changes.append([len(first ^ other) for other in others])
        by_order, by_seed = np.mean(changes, axis=0)
        print(f"{name}, {model}: {by_order:.2f} columns by order, {by_seed:.2f} by seed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["run", "table", "reorder"])
    parser.add_argument("results", type=Path, nargs="?", default=Path("results.jsonl"))
    parser.add_argument("--selectors", nargs="+", choices=SELECTORS, default=["sklshap"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["small_lightgbm"])
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Found that")  # The dependent rows are planted.
    {"run": run, "table": table, "reorder": reorder}[arguments.action](arguments)
