"""Compare the model-agnostic sampler with its peers at equal CPU time, on one thread.

    pip install shapiq lightshap
    python benchmarks/other_models.py

Each peer gets a small and a large budget. sklshap then gets the most orders that fit in the peer's
time, on the model's bare ``predict``. A cell is our error over the peer's, both as the RMSE from
the true values; the peer's error and time follow it. The true values come from enumeration, or with
10,000 background rows from six orders for each of them. There, the peers' small budget is on a
sample of 100 rows, as they advise, and their large one on all.
"""

import time
import warnings

import lightshap
import numpy as np
import shap
import shapiq
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits
from workloads import synthetic
from xgboost import XGBRegressor

from sklshap import Explainer

N_COLUMNS, N_ROWS = 14, 3
BUDGETS = {1: (300, 3000), 100: (150, 1500), 10_000: (150, 60)}
"""Coalitions for each row, by the size of the background."""


def permutation(predict, rows, background, budget):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.PermutationExplainer(predict, masker, seed=0)
    return explainer(rows, max_evals=budget, silent=True).values


def kernel(predict, rows, background, budget):
    explainer = shap.KernelExplainer(predict, background)
    return explainer.shap_values(rows, nsamples=budget, l1_reg=False, silent=True)


def odd(predict, rows, background, budget):
    def values(row):
        def game(coalitions):
            mixes = np.where(coalitions[:, None], row, background).reshape(-1, N_COLUMNS)
            return predict(mixes).reshape(len(coalitions), -1).mean(axis=1)

        found = shapiq.OddSHAP(N_COLUMNS, random_state=0).approximate(budget, game)
        return found.get_n_order_values(1)

    return np.array([values(row) for row in rows])


def light(predict, rows, background, budget):
    """Its default method, the hybrid kernel one, run for about the budget."""
    n_rounds = max(budget // (2 * N_COLUMNS), 2)
    how = "h2" if budget > 1000 else "h1"
    settings = {"how": how, "max_iter": n_rounds, "tol": 1e-12, "random_state": 0, "verbose": False}
    return lightshap.explain_any(predict, rows, background, **settings).shap_values


PEERS = {"Permutation": permutation, "Kernel": kernel, "OddSHAP": odd, "lightshap": light}


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def ours(predict, rows, background, n_orders):
    return (
        Explainer(predict, background, "sampling", None, 0, n_orders).attribute(rows).values[..., 0]
    )


def ladder(predict, rows, background, longest):
    """List our time and values at growing budgets, until the slowest peer's time is passed."""
    runs, n_orders = [], 16
    while not runs or (
        runs[-1][0] < longest / 1.3 and n_orders * N_COLUMNS < 2**17 * len(background)
    ):
        runs.append(timed(ours, predict, rows, background, n_orders))
        n_orders = round(n_orders * 2**0.5)
    return runs


def compare(predict, rows, background):
    size = len(background)
    algorithm, n_orders = ("exact", "auto") if size <= 100 else ("sampling", 6 * size)
    truth = (
        Explainer(predict, background, algorithm, None, 1, n_orders).attribute(rows).values[..., 0]
    )

    def error(values):
        return np.sqrt(np.mean((values - truth) ** 2)) / truth.std()

    small, large = BUDGETS[size]
    settings = {"small": (background[:100], small), "large": (background, large)}
    results = {
        name: [timed(peer, predict, rows, *given) for peer in PEERS.values()]
        for name, given in settings.items()
    }
    longest = max(seconds for runs in results.values() for seconds, _ in runs)
    own = ladder(predict, rows, background, longest)
    for name, runs in results.items():
        cells = []
        for seconds, values in runs:
            affordable = [found for spent, found in own if spent <= seconds]
            ratio = f"{error(affordable[-1]) / error(values):.2f}" if affordable else "too slow"
            cells.append(f"{ratio} ({error(values):.2%}, {seconds:.2f} s)")
        yield f"{size:,} | {name} | {' | '.join(cells)}"


def main():
    warnings.simplefilter("ignore")
    X, y = synthetic(12_000 + N_ROWS, N_COLUMNS, seed=7)
    X = X.to_numpy()
    rows, pool = X[-N_ROWS:], X[2000:12_000]
    print(f"| model | background | budget | {' | '.join(PEERS)} |\n" + "|---" * 7 + "|")
    for model, n_train in (
        (XGBRegressor(n_jobs=1), 2000),
        (MLPRegressor(hidden_layer_sizes=(64, 64), random_state=0), 2000),
        (KNeighborsRegressor(algorithm="brute"), 300),
    ):
        model.fit(X[:n_train], y[:n_train])
        for peer in (*PEERS.values(), ours):  # Leaves compilation out.
            peer(model.predict, rows[:1], pool[:2], 200)
        for size in BUDGETS:
            for line in compare(model.predict, rows, pool[:size]):
                print(f"| {type(model).__name__} | {line} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
