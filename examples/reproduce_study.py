"""Score SHAP against a known truth, and print the study's tables.

    python examples/reproduce_study.py --quick            # synthetic part, small, under a minute
    python examples/reproduce_study.py --data FOLDER      # adult.data and magic04.data from UCI
    python examples/reproduce_study.py                    # fetches the two data sets with pmlb

Needs sklshap[all]. The scores of every seed, the tables and the curves go to --output.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed
from study import curves, real_data, synthetic, tables
from study.protocol import FULL, QUICK, Protocol, Seed
from tqdm.auto import tqdm

EXPERIMENTS = synthetic.EXPERIMENTS | real_data.EXPERIMENTS


def run_seed(protocol: Protocol, number: int, names: list[str], data_sets: dict) -> dict:
    """Run the experiments on one seed, where they share their fitted models."""
    seed = Seed(protocol, number, data_sets)
    return {name: [row | {"seed": number} for row in EXPERIMENTS[name](seed)] for name in names}


def run(protocol: Protocol, names: list[str], data_sets: dict, n_jobs: int) -> dict:
    """Return each experiment's scores, with a row for every setting and seed."""
    seeds = Parallel(n_jobs, return_as="generator")(
        delayed(run_seed)(protocol, number, names, data_sets) for number in range(protocol.n_seeds)
    )
    results = list(tqdm(seeds, total=protocol.n_seeds, unit="seed"))
    return {name: pd.DataFrame([row for seed in results for row in seed[name]]) for name in names}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--quick", action="store_true", help="smaller models, two seeds")
    parser.add_argument("--data", type=Path, help="folder with adult.data and magic04.data")
    parser.add_argument("--output", type=Path, default=Path("study_results"))
    parser.add_argument("--only", nargs="+", choices=list(EXPERIMENTS), help="experiments to run")
    parser.add_argument("--seeds", type=int, help="number of seeds (10, or 2 with --quick)")
    parser.add_argument("--jobs", type=int, default=1, help="seeds to run at once")
    args = parser.parse_args()

    protocol = QUICK if args.quick else FULL
    if args.seeds is not None:
        if args.seeds < 1:
            parser.error("--seeds must be at least 1")
        protocol = replace(protocol, n_seeds=args.seeds)
    names = args.only or list(synthetic.EXPERIMENTS if args.quick else EXPERIMENTS)
    try:
        data_sets = real_data.load(args.data) if real_data.EXPERIMENTS.keys() & names else {}
    except (ImportError, OSError) as error:
        parser.error(f"cannot load the real data ({error}). Pass --data FOLDER, or install pmlb.")
    args.output.mkdir(parents=True, exist_ok=True)

    scores = run(protocol, names, data_sets, args.jobs)
    for name, frame in scores.items():
        frame.to_csv(args.output / f"{name}.csv", index=False)
    text = tables.render(scores)
    (args.output / "tables.md").write_text(text, encoding="utf-8")
    curves.draw(scores, args.output)
    print(text)


if __name__ == "__main__":
    main()
