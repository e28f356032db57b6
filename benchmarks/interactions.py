"""Time interaction values and partial dependence beside their peers, on one thread each.

    python benchmarks/interactions.py [--only TEXT] [--most-rows 100000] [--part values|curves]

Times are CPU seconds from the fitted model to the result, model reading included, with 20 columns
and 1,000 background rows. "~" marks a time that is scaled up from fewer rows or columns.
"""

import argparse
import copy
import warnings

import numpy as np
import shapiq
import xgboost
from speed import silenced
from threadpoolctl import threadpool_limits
from woodelf.explainer import WoodelfExplainer
from woodelf.pdp import woodelf_pdp
from workloads import MODELS, cpu_seconds, synthetic_problem

from sklshap import Explainer
from sklshap.inspection import partial_dependence

NAMES = ("XGBoost", "LightGBM", "CatBoost", "Random forest")
APART = ~np.eye(20, dtype=bool)


def by_woodelf(model, X, background):
    return WoodelfExplainer(model, background).shap_interaction_values(X, verbose=False)


def by_shapiq(model, X, background):
    explainer = shapiq.TreeExplainer(
        model,
        mode="interventional",
        reference_dataset=background.to_numpy(),
        index="SII",
        max_order=2,
        backend="shapiq",  # By default it hands these sizes to woodelf, which is timed on its own.
    )
    return np.array([row.get_n_order_values(2) / 2 for row in explainer.explain_X(X.to_numpy())])


def by_xgboost(model, X, _):
    """These are path-dependent values, and so another quantity."""
    return model.get_booster().predict(xgboost.DMatrix(X), pred_interactions=True)


def time_peer(peer, model, X, background, counts, ours):
    """Run on two row counts, and return the seconds for any number of rows, and a mark."""
    seconds = []
    for count in counts:
        with silenced():
            taken, values = cpu_seconds(lambda n=count: peer(model, X[:n], background))
        seconds.append(taken)
    shared = min(len(values), len(ours))
    is_right = peer is by_xgboost or (
        np.median(np.abs(values[:shared] - ours[:shared])[:, APART].max(axis=1)) < 1e-4
    )
    line = np.polyfit(counts, seconds, 1)
    return lambda n: (np.polyval(line, n), "~" * (n not in counts), " wrong" * (not is_right))


def time_values(name, model, rows, most_rows):
    background = rows[-1000:]
    ours = Explainer(model, background).interactions(rows[:100]).values  # Loads the kernels.
    is_deep = name == "Random forest"  # woodelf is slow on these, and is left out.
    most_rows = 1000 if is_deep else most_rows
    counts = {
        by_woodelf: None if is_deep else (100, most_rows),
        by_shapiq: (10, 100),
        by_xgboost: (100, 1000) if name == "XGBoost" else None,
    }
    peers = [n and time_peer(peer, model, rows, background, n, ours) for peer, n in counts.items()]
    for count in (n for n in (100, 1000, 10_000, 100_000) if n <= most_rows):
        own, _ = cpu_seconds(lambda n=count: Explainer(model, background).interactions(rows[:n]))
        cells = []
        for peer in peers:
            taken, mark, note = peer(count) if peer else (0, "", "")
            cells.append(f"{mark}{taken:.2f}{note} ({taken / own:.0f}x)" if peer else "")
        yield [name, f"{count:,}", f"{own:.3f}", *cells]


def time_curves(name, model, rows, _):
    X = rows[:2000]

    def all_columns():
        fresh = copy.copy(model)  # Its trees have not been read yet.
        return [partial_dependence(fresh, X, column) for column in X]

    def each_point(curve):
        (column,), (grid,) = curve.features, curve.grid_values
        return [model.predict(X.assign(**{column: value})).mean() for value in grid]

    all_columns()  # Loads the kernels.
    own, curves = cpu_seconds(all_columns)
    by_point, expected = cpu_seconds(lambda: list(map(each_point, curves[::5])))
    np.testing.assert_allclose([curve.average[0] for curve in curves[::5]], expected, atol=1e-5)
    with silenced():
        peer, _ = cpu_seconds(lambda: woodelf_pdp(model, X, verbose=False))
    cells = [f"{taken:.1f} ({taken / own:.0f}x)" for taken in (5 * by_point, peer)]
    yield [name, f"{own:.2f}", f"~{cells[0]}", cells[1]]


PARTS = {
    "values": (time_values, ["Model", "Rows", "sklshap", "woodelf", "shapiq", "XGBoost's own"]),
    "curves": (time_curves, ["Model", "sklshap", "Predicting each point", "woodelf"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="run the models whose name contains this")
    parser.add_argument("--most-rows", type=int, default=100_000, help="1,000 or more")
    parser.add_argument("--part", choices=PARTS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    problem = synthetic_problem()
    names = [name for name in NAMES if arguments.only in name]
    models = {name: MODELS[name](False).fit(problem.X, problem.y) for name in names}
    for part in [arguments.part] if arguments.part else PARTS:
        measure, header = PARTS[part]
        print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
        for name, model in models.items():
            for row in measure(name, model, problem.rows, arguments.most_rows):
                print("| " + " | ".join(row) + " |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
