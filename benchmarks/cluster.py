"""Explain a Parquet data set on a local Dask cluster of one worker, then two. Needs two idle cores.

python benchmarks/cluster.py [--rows 20000000] [--folder DIR]

Each worker has one thread. The values are written to Parquet: 2.5 GB of scratch files in all.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from lightgbm import LGBMRegressor

from sklshap import Explainer

PARTITION_ROWS, N_NUMBERS, BACKGROUND_ROWS = 250_000, 9, 100
TOWNS = [f"town {k}" for k in range(8)]


def table(n_rows, seed):
    """Nine numbers, one with gaps, and a category."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((n_rows, N_NUMBERS), np.float32)).add_prefix("x")
    X["town"] = pd.Categorical.from_codes(rng.integers(len(TOWNS), size=n_rows), TOWNS)
    y = X["x0"] * X["x1"] + np.sin(2 * X["x2"]) + X["x3"] * (X["town"].cat.codes % 3) + X["x4"]
    X["x4"] = X["x4"].mask(rng.random(n_rows) < 0.05)
    return X, y + rng.normal(size=n_rows)


def peak_gigabytes():
    """Return the most memory that this process has ever held."""
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def run(explainer, folder, n_workers):
    """Return the seconds that the values took, and each worker's peak memory."""
    cluster = LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit="2GB",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client:
        started = client.run(lambda dask_worker: dask_worker.id)
        client.run(lambda: len(explainer.to_frame(table(50_000, 0)[0])))  # Imports and kernels.
        start = time.perf_counter()
        values = explainer.to_frame(dd.read_parquet(folder / "rows"))
        values.to_parquet(folder / "values", overwrite=True)
        seconds = time.perf_counter() - start
        assert client.run(lambda dask_worker: dask_worker.id) == started, "A worker was restarted."
        return seconds, list(client.run(peak_gigabytes).values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--folder", help="where to put the scratch files")
    arguments = parser.parse_args()
    X, y = table(20_000, 0)
    model = LGBMRegressor(n_jobs=1, verbose=-1).fit(X, y)
    explainer = Explainer(model, X[:BACKGROUND_ROWS])
    with tempfile.TemporaryDirectory(dir=arguments.folder) as scratch:
        (folder := Path(scratch)).joinpath("rows").mkdir()
        for k, start in enumerate(range(0, arguments.rows, PARTITION_ROWS)):
            last = table(min(PARTITION_ROWS, arguments.rows - start), k + 1)[0]
            last.to_parquet(folder / "rows" / f"part.{k}.parquet")
        print(f"{arguments.rows:,} rows in {k + 1} partitions", flush=True)
        times = {}
        for n_workers in (1, 2):
            times[n_workers], peaks = run(explainer, folder, n_workers)
            print(
                f"workers: {n_workers}, seconds: {times[n_workers]:.1f}, "
                f"rows a second: {arguments.rows / times[n_workers]:,.0f}, "
                f"peak GB of each (target 2): {', '.join(f'{peak:.2f}' for peak in peaks)}",
                flush=True,
            )
        print(f"speed over one worker's (target 1.8): {times[1] / times[2]:.2f}")
        values = dd.read_parquet(folder / "values")
        gap = np.abs(values.tail(1000).to_numpy() - explainer.to_frame(last[-1000:]).to_numpy())
        print(f"rows written: {len(values):,}; largest gap from one process: {gap.max():.1e}")


if __name__ == "__main__":
    main()
