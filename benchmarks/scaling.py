"""Measure threads, memory, growth, start-up and Ctrl-C. Needs two idle cores and Unix.

python benchmarks/scaling.py [large_inputs] [nesting] [start_up] [interruption]
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial

import numpy as np
from sklearn.model_selection import cross_validate
from workloads import MODELS, synthetic

from sklshap import Explainer, NoiseProbedEstimator

IMPORT = """
import time, pandas, {}
start = time.perf_counter()
{}
print(time.perf_counter() - start)
"""
FOREST = """
import time, numpy, sklearn.ensemble, sklshap
X = numpy.random.default_rng(0).normal(size=(300_000, 20))
model = sklearn.ensemble.RandomForestRegressor(10).fit(X[:3000], X[:3000].sum(axis=1))
start = time.perf_counter()
sklshap.Explainer(model, X[:100])(X[:100])
print(time.perf_counter() - start, flush=True)
"""


def wall_seconds(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def large_inputs():
    X, y = synthetic(1_000_000, 50)
    X = np.ascontiguousarray(X)
    model = MODELS["LightGBM"](False).fit(X[:4000], y[:4000])
    one, two = (Explainer(model, X[:1000], n_jobs=n_jobs) for n_jobs in (1, 2))
    one(X[:100])
    tenth, _ = wall_seconds(lambda: one(X[:100_000]))
    serial, expected = wall_seconds(lambda: one(X))
    threaded, found = wall_seconds(lambda: two(X))
    np.testing.assert_array_equal(found.values, expected.values)
    print(f"100,000 rows {tenth:.2f} s; 1,000,000 rows {serial:.2f} s ({serial / tenth:.1f}x)")
    print(f"Two threads {threaded:.2f} s ({serial / threaded:.2f}x faster), same values")

    tracemalloc.start()  # The kernels allocate nothing, so NumPy accounts for everything.
    values = one(X).values
    peak = X.nbytes + tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"Peak memory {peak / (X.nbytes + values.nbytes):.2f}x the input plus the output")


def nesting():
    X, y = synthetic(10_000, 20)
    for outer, n_jobs in [(1, None), (2, None), (2, None), (2, -1)]:  # Workers start once.
        model = MODELS["LightGBM"](False).set_params(n_jobs=None)
        estimator = NoiseProbedEstimator(model, n_jobs=n_jobs, random_state=0)
        seconds, _ = wall_seconds(partial(cross_validate, estimator, X, y, cv=4, n_jobs=outer))
        print(f"cross_validate(n_jobs={outer}) around n_jobs={n_jobs}: {seconds:.1f} s")


def start_up():
    def run(code, **environment):
        command = [sys.executable, "-c", code]
        return float(subprocess.check_output(command, env=os.environ | environment))

    for before, statement in [
        ("sklearn", "import sklshap"),
        ("sklearn.ensemble", "from sklshap import ShapImportanceTransformer"),
    ]:
        seconds = min(run(IMPORT.format(before, statement)) for _ in range(3))
        print(f"After {before} and pandas, `{statement}` adds {seconds:.3f} s")
    with tempfile.TemporaryDirectory() as cache:
        first, later = (run(FOREST, NUMBA_CACHE_DIR=cache) for _ in range(2))
    print(f"First explanation {first:.1f} s; in a later process {later:.1f} s")


def interruption():
    for n_jobs in (1, 2):
        code = FOREST + f"sklshap.Explainer(model, X[:10_000], n_jobs={n_jobs})(X)"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
            process.stdout.readline()
            time.sleep(2)
            process.send_signal(signal.SIGINT)
            seconds, status = wall_seconds(process.wait)
        assert status != 0, "The run ended before it was interrupted."
        print(f"Ctrl-C ends the process in {seconds:.1f} s with n_jobs={n_jobs}")


if __name__ == "__main__":
    for part in (large_inputs, nesting, start_up, interruption):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
