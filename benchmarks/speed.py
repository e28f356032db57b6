"""Time tree SHAP beside shap, shapiq, woodelf and CatBoost's own, on one thread each.

    python benchmarks/speed.py [--quick] [--data FOLDER] [--only TEXT]

Times are CPU seconds from the fitted model to the values, model reading included. A peer
that would need more than the time limit is timed on fewer rows and scaled, marked "~".
A peer whose values differ from ours on most rows is marked "wrong", and one that explains a
single class of several is marked "one class". Both still compete.

A booster's own path-dependent values are another quantity, and have no model to read. So they are
set beside a kept Explainer, which has been called twice on other rows. A summary comes last.
"""

import argparse
import contextlib
import io
import os
import sys
import warnings
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
import shap
import shapiq
from threadpoolctl import threadpool_limits
from woodelf.explainer import WoodelfExplainer
from workloads import (
    BOOSTERS,
    MODELS,
    adult_problem,
    cpu_seconds,
    path_dependent,
    synthetic_problem,
)

from sklshap import Explainer
from sklshap._models.responses import raw_output

LADDER = (1, 10, 100, 1000, 10_000, 100_000)
REPORTED = (1, 100, 1000, 100_000)
LIMIT = 5
"""Seconds. woodelf gets twelve times as many, since scaling would overstate its time."""


def by_shap(model, X, background):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    return shap.TreeExplainer(model, masker).shap_values(X, check_additivity=False)


def by_shapiq(model, X, background):
    per_class = []
    n_classes = len(getattr(model, "classes_", []))
    for k in range(n_classes) if n_classes > 2 else [None]:
        explainer = shapiq.TreeExplainer(
            model,
            mode="interventional",
            reference_dataset=background.to_numpy(),
            index="SV",
            class_index=k,
        )
        rows = explainer.explain_X(X.to_numpy())
        per_class.append([row.get_n_order_values(1) for row in rows])
    return np.stack(per_class, axis=-1)


def by_woodelf(model, X, background):
    return WoodelfExplainer(model, background).shap_values(X, verbose=False)


def by_catboost(model, X, background):
    labels = model.get_cat_feature_indices()
    X, background = (
        catboost.Pool(T, np.arange(len(T)), cat_features=labels) for T in (X, background)
    )
    return model.get_feature_importance(
        X, type="ShapValues", reference_data=background, thread_count=1
    )[:, :-1]


@contextlib.contextmanager
def silenced():
    """The peers print progress, some of it from C."""
    saved = os.dup(2)
    with open(os.devnull, "w") as sink, contextlib.redirect_stdout(io.StringIO()):
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)


def time_peer(peer, model, X, background, limit):
    """Climb the ladder of row counts. Returns seconds by rows, the scaled counts and values."""
    seconds, scaled, values = {}, set(), None
    for n_rows in (n for n in LADDER if n <= len(X)):
        if peer is by_woodelf and n_rows == 10:
            continue
        measured = [n for n in seconds if n not in scaled]
        if len(measured) >= 2:
            few, many = measured[-2:]
            per_row = (seconds[many] - seconds[few]) / (many - few)
            estimate = seconds[many] + per_row * (n_rows - many)
            # The slope means something only once the rows outweigh the fixed cost.
            # woodelf's cost per row falls as rows grow, so it always runs 10,000 of them.
            is_settled = seconds[many] > 1.5 * seconds[few]
            is_settled &= peer is not by_woodelf or many >= 10_000
            if scaled or (estimate > limit * (12 if peer is by_woodelf else 1) and is_settled):
                seconds[n_rows] = estimate
                scaled.add(n_rows)
                continue
        with silenced():
            seconds[n_rows], found = cpu_seconds(lambda n=n_rows: peer(model, X[:n], background))
        values = np.asarray(found) if n_rows <= 100 else values
    return seconds, scaled, values


def judge(values, ours):
    """Return the mark of a peer's values: none if they are ours on most rows."""
    values, ours = (array.reshape(*ours.shape[:2], -1) for array in (values, ours))
    agrees = np.median(np.abs(values - ours).max(axis=1), axis=0) < 1e-4
    if values.shape == ours.shape:
        return "" if agrees.all() else " wrong"
    return " one class" if agrees.any() else " wrong"


def check_values(model, X, background, ours, confirmed):
    """Values must add up on every row, and agree with a peer or else with sampling."""
    outputs = raw_output(model, X)
    total = ours.values.sum(axis=1) + ours.base_values
    np.testing.assert_allclose(total.reshape(outputs.shape), outputs, atol=1e-4)
    if not confirmed:
        sampled = Explainer(model, background, "sampling", random_state=0)(X[:1])
        gap = np.linalg.norm(sampled.values - ours.values[:1])
        assert gap < 3 * np.linalg.norm(sampled.error_std) + 1e-5


def beside_own(model, X, background, limit):
    """Return for each row count the seconds of a kept Explainer, and of the booster's own."""
    kept = Explainer(model, background)
    kept(background[:1]), kept(background[1:2])
    own, scaled, _ = time_peer(lambda m, T, _: path_dependent(m, T), model, X, background, limit)
    for n_rows in (n for n in REPORTED[1:] if n <= len(X)):
        seconds = cpu_seconds(lambda n=n_rows: kept(X[:n]))[0]
        cells = {"kept": f"{seconds:.4f}", "own": f"{'~' * (n_rows in scaled)}{own[n_rows]:.3f}"}
        yield n_rows, cells | {"kept ratio": f"{own[n_rows] / seconds:.1f}"}


def summarize(cells):
    """Print for each kind of model the median ratios, and the worst cells."""
    cells = cells.assign(**cells[["ratio", "kept ratio"]].apply(pd.to_numeric))

    def worst(part, column):
        if part[column].isna().all():
            return ""
        cell = part.loc[part[column].idxmin()]
        variant = "".join(f"; {text}" for text in cell["case"].split(", ")[1:])
        return f"{cell[column]:.1f} ({cell['rows']:,} against {cell['background']:,}{variant})"

    print("\n| Model | Cells | Median | Worst | One row | Kept, median | Kept, worst |")
    print("|---" * 7 + "|")
    for kind, part in [*cells.groupby("model", sort=False), ("All", cells)]:
        many, one = part[part["rows"] > 1], part["ratio"][part["rows"] == 1]
        print(
            f"| {kind} | {len(many)} | {many['ratio'].median():.0f} | {worst(many, 'ratio')} "
            f"| {one.min():.1f} to {one.max():.1f} | {many['kept ratio'].median():.0f} "
            f"| {worst(many, 'kept ratio')} |".replace(" nan ", " ")
        )


def compare(name, model, X, background, limit):
    """Yield one table row per reported row count."""
    ours = {}
    for n_rows in (n for n in REPORTED if n <= len(X)):
        ours[n_rows], explanation = cpu_seconds(
            lambda n=n_rows: Explainer(model, background, algorithm="tree")(X[:n])
        )
    peers = {"shap": by_shap, "shapiq": by_shapiq, "woodelf": by_woodelf}
    if isinstance(model, catboost.CatBoost):
        peers["catboost"] = by_catboost
    timings, notes = {}, {}
    for label, peer in peers.items():
        try:
            *timings[label], values = time_peer(peer, model, X, background, limit)
        except Exception as error:  # noqa: BLE001 - each peer refuses with an error of its own
            print(f"{label} refused: {error!r}", file=sys.stderr)
            continue
        notes[label] = judge(values, explanation.values[: len(values)])
    check_values(model, X[: max(ours)], background, explanation, "" in notes.values())

    for n_rows, own in ours.items():
        row = {"case": name, "rows": n_rows, "background": len(background), "sklshap": f"{own:.3f}"}
        for label in ("shap", "shapiq", "woodelf", "catboost"):
            if label not in timings:
                row[label] = "fails" if label in peers else ""
                continue
            seconds, scaled = timings[label]
            mark, note = "~" * (n_rows in scaled), notes[label]
            row[label] = f"{mark}{seconds[n_rows]:.{2 if seconds[n_rows] < 100 else 0}f}{note}"
        fastest = min((seconds[n_rows] for seconds, _ in timings.values()), default=np.nan)
        yield row | {"ratio": f"{fastest / own:.1f}"}


def cases(quick, data):
    """Yield a name, a model's name, a problem maker and the background sizes."""
    for model in MODELS:
        if not (quick and model == "LightGBM 255"):
            yield model, model, synthetic_problem, (100,) if quick else (100, 1000)
    if quick:
        return
    yield "XGBoost", "XGBoost", synthetic_problem, (10_000,)
    for width in (10, 100, 1000):
        yield f"XGBoost, {width} columns", "XGBoost", lambda d=width: synthetic_problem(d), (1000,)
    yield "Random forest, 1000 columns", "Random forest", lambda: synthetic_problem(1000), (100,)
    yield "LightGBM, 5 classes", "LightGBM", lambda: synthetic_problem(n_classes=5), (1000,)
    yield "LightGBM, categories", "LightGBM", lambda: synthetic_problem(n_labelled=5), (1000,)
    for model in ("XGBoost", "LightGBM", "Random forest") if data else ():
        yield f"{model}, adult", model, lambda: adult_problem(data), (1000,)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a few cells, in a few minutes")
    parser.add_argument("--data", type=Path, help="folder that holds adult.data")
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")

    cells = []
    for name, model_name, make, sizes in cases(arguments.quick, arguments.data):
        if arguments.only not in name:
            continue
        problem = make()
        model = MODELS[model_name](problem.is_classification).fit(problem.X, problem.y)
        Explainer(model, problem.rows[:100])(problem.rows[:100])  # Loads the compiled kernels.
        n_rows = 1000 if model_name == "Random forest" or arguments.quick else 100_000
        X = problem.rows[:n_rows]
        for size in sizes:
            background = pd.DataFrame(problem.rows[-size:])
            is_booster = model_name.split()[0] in BOOSTERS
            own = dict(beside_own(model, X, background, LIMIT)) if is_booster else {}
            for row in compare(name, model, X, background, LIMIT):
                row |= own.get(row["rows"], dict.fromkeys(("kept", "own", "kept ratio"), ""))
                if not cells:
                    print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
                print("| " + " | ".join(map(str, row.values())) + " |", flush=True)
                cells.append(row | {"model": model_name})
    summarize(pd.DataFrame(cells))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
