"""Time every public call on each kind of table, in CPU seconds on one thread.

    python benchmarks/public.py [--only TEXT] [--inputs NAME ...] [--seed N]

The models are cheap, so that sklshap's own work shows. "In the model" is the part of the first
figure that was spent in the model's own fits and predictions. "Peer" is the counterpart in
scikit-learn, shap or pandas, on the same table. Calls that take no table are timed once. An array
holds categories as codes, which the model then takes for numbers.
"""

import argparse
import pickle
import time
import warnings
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial, wraps
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import shap
from growth import correlated_blocks
from scipy import sparse
from sklearn import inspection as sklearn_inspection
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import sklshap
from sklshap import groundtruth, inspection, plots

KINDS = {
    "array": lambda X: X.apply(lambda c: c.cat.codes if c.dtype == "category" else c).to_numpy(),
    "pandas": lambda X: X,
    "polars": pl.from_pandas,
    "sparse": lambda X: sparse.csr_array(X.to_numpy()),
}
HEADINGS = (*KINDS, "in the model", "peer")


def numbers(n_rows, n_columns, rng):
    return Ridge(n_columns), *correlated_blocks(n_rows, n_columns, rng), None


def labels(rng):
    """Six classes, columns of 4 to 200 categories, missing cells, and groups of five rows."""
    _, X, signal, _ = numbers(3000, 10, rng)
    for name, count in {"x2": 4, "x3": 40, "x8": 200}.items():
        X[name] = pd.qcut(X[name], count, labels=False).map("level {}".format).astype("category")
    X["x4"] = X["x4"].mask(rng.random(len(X)) < 0.1)
    model = HistGradientBoostingClassifier(max_iter=4, max_leaf_nodes=8, learning_rate=0.3)
    return model, X, pd.qcut(signal, 6, labels=False), rng.permutation(len(X)) // 5


INPUTS = {
    "small": partial(numbers, 300, 8),
    "long": partial(numbers, 100_000, 10),
    "wide": partial(numbers, 400, 400),
    "labels": labels,
}


class Setting:
    """One table, and what the calls need before they can be timed."""

    def __init__(self, model, X, y, groups):
        self.model, self.X, self.y, self.groups = model, X, y, groups
        self.data = X, y
        self.seeded = {"groups": groups, "random_state": 0}
        self.fitted = clone(model).fit(X, y)
        self.output = 0 if is_classifier(model) else None

    def probed(self, kind=sklshap.NoiseProbedEstimator, frozen=False):
        return kind(FrozenEstimator(self.fitted) if frozen else self.model, random_state=0)

    @cached_property
    def selector(self):
        return self.probed(sklshap.ShapImportanceTransformer).fit(*self.data, groups=self.groups)

    @cached_property
    def estimator(self):
        return self.probed().fit(*self.data, groups=self.groups)

    @cached_property
    def explainer(self):
        explainer = sklshap.Explainer(self.fitted, self.X[:100])
        for row in range(3):
            explainer(self.X[row : row + 1])
        return explainer

    @cached_property
    def report(self):
        return sklshap.ImportanceReport(self.model, *self.data, n_seeds=2, **self.seeded)

    def inspect(self, function, *features, **settings):
        return partial(function, self.fitted, *self.data, *features, **settings, **self.seeded)

    def curve(self, function, features=3):
        return partial(function, self.fitted, self.X, features, random_state=0)

    @cached_property
    def truth(self):
        n_rows, n_columns = self.X.shape
        return groundtruth.make_ground_truth(n_test=n_rows, n_features=n_columns, random_state=0)

    @cached_property
    def values(self):
        return self.truth.interventional_values(self.truth.X_test)


def drawn(plot, *results, **settings):
    def draw():
        plot(*results, **settings).figure.canvas.draw()
        plt.close("all")

    return draw


def shap_values(s):
    is_taken = not is_classifier(s.model)  # shap does not read these trees.
    return is_taken and (lambda: shap.Explainer(s.fitted, s.X[:100])(s.X))


def sklearn_curve(s, features, size):
    settings = {"method": "brute", "grid_resolution": size}
    return partial(
        sklearn_inspection.partial_dependence, s.fitted, s.X[:2000], features, **settings
    )


# Each entry makes what its call needs, and returns the call, or False where there is none.
ON_TABLES = {
    "NoiseProbedEstimator.fit": lambda s: lambda: s.estimator,
    "fit, frozen": lambda s: partial(s.probed(frozen=True).fit, *s.data, groups=s.groups),
    "predict": lambda s: partial(s.estimator.predict, s.X),
    **{
        name: lambda s, name=name: (
            hasattr(s.model, name) and partial(getattr(s.estimator, name), s.X)
        )
        for name in ("predict_proba", "predict_log_proba", "decision_function")
    },
    "score": lambda s: partial(s.estimator.score, *s.data),
    "explain": lambda s: partial(s.estimator.explain, s.X),
    "explain_held_out": lambda s: partial(s.estimator.explain_held_out, s.X),
    "pickle and load": lambda s: partial(lambda e: pickle.loads(pickle.dumps(e)), s.estimator),
    "ShapImportanceTransformer.fit": lambda s: lambda: s.selector,
    "transform": lambda s: partial(s.selector.transform, s.X),
    "inverse_transform": lambda s: partial(s.selector.inverse_transform, s.selector.transform(s.X)),
    "Explainer, new and called": lambda s: lambda: sklshap.Explainer(s.fitted, s.X[:100])(s.X),
    "Explainer, kept, one row": lambda s: partial(s.explainer, s.X[:1]),
    "Explainer.to_frame": lambda s: partial(s.explainer.to_frame, s.X),
    "Explainer.attribute": lambda s: partial(s.explainer.attribute, s.X),
    "Explainer.interactions, 20 rows": lambda s: partial(s.explainer.interactions, s.X[:20]),
    "Explainer.importances": lambda s: partial(s.explainer.importances, s.X),
    "Explainer.importances, 100 cohorts": lambda s: partial(
        s.explainer.importances, s.X, np.arange(len(s.y)) % 100
    ),
    "permutation_importance": lambda s: s.inspect(inspection.permutation_importance),
    "permutation_importance, a scorer": lambda s: s.inspect(
        inspection.permutation_importance, [0, 1, 2, 3], scoring=SCORERS[is_classifier(s.model)]
    ),
    "ablation_importance, 4 columns": lambda s: s.inspect(
        inspection.ablation_importance, [0, 1, 2, 3]
    ),
    "interaction_importance": lambda s: s.inspect(inspection.interaction_importance),
    "compare_importances": lambda s: s.inspect(inspection.compare_importances, cv=2),
    "partial_dependence": lambda s: s.curve(inspection.partial_dependence),
    "partial_dependence, two columns": lambda s: s.curve(inspection.partial_dependence, [0, 2]),
    "accumulated_local_effects": lambda s: s.curve(inspection.accumulated_local_effects),
    "association_matrix": lambda s: partial(inspection.association_matrix, s.X),
    "correlated_groups": lambda s: partial(inspection.correlated_groups, s.X),
    "explainer_distance": lambda s: partial(
        groundtruth.explainer_distance, s.explainer.attribute(s.X).values, s.fitted, s.X, s.X[:200]
    ),
    "ImportanceReport, 2 seeds": lambda s: lambda: s.report,
    "ImportanceReport, frozen": lambda s: partial(
        sklshap.ImportanceReport, FrozenEstimator(s.fitted), *s.data, **s.seeded
    ),
}
ONCE = {
    "seed_stability, 2 seeds": lambda s: partial(
        sklshap.seed_stability, s.model, *s.data, 2, groups=s.groups
    ),
    "summarize_fits, 10 fits": lambda s: partial(sklshap.summarize_fits, [s.selector] * 10),
    "summary": lambda s: s.selector.summary,
    "get_feature_names_out": lambda s: s.selector.get_feature_names_out,
    "get_support, at a new fdr": lambda s: s.selector.set_params(fdr=0.05).get_support,
    "ImportanceReport, as text": lambda s: s.report.__repr__,
    "ImportanceReport.plot": lambda s: drawn(s.report.plot),
    "ImportanceReport.to_html": lambda s: s.report.to_html,
    "plots.importances": lambda s: drawn(plots.importances, s.selector),
    "plots.importances, of values": lambda s: drawn(plots.importances, s.explainer(s.X)),
    "plots.evidence": lambda s: drawn(plots.evidence, s.selector),
    "plots.ranks": lambda s: drawn(plots.ranks, s.selector),
    "plots.methods": lambda s: drawn(plots.methods, ON_TABLES["compare_importances"](s)()),
    "plots.interactions": lambda s: drawn(
        plots.interactions, ON_TABLES["interaction_importance"](s)()
    ),
    "plots.effects": lambda s: drawn(
        plots.effects, s.curve(inspection.partial_dependence)(), output=s.output
    ),
    "plots.contour": lambda s: drawn(
        plots.contour, s.curve(inspection.partial_dependence, [0, 2])(), output=s.output
    ),
    "make_ground_truth": lambda s: lambda: s.truth,
    "GroundTruth.sample": lambda s: partial(s.truth.sample, len(s.y)),
    "GroundTruth.function": lambda s: partial(s.truth.function, s.truth.X_test),
    "GroundTruth.interventional_values": lambda s: lambda: s.values,
    "GroundTruth.conditional_values": lambda s: partial(s.truth.conditional_values, s.truth.X_test),
    "distance": lambda s: partial(groundtruth.distance, s.values / 2, s.values),
    "score_explanation": lambda s: partial(groundtruth.score_explanation, s.values / 2, s.values),
    "score_importances": lambda s: partial(groundtruth.score_importances, s.values.std(), s.values),
    "control_scores": lambda s: partial(groundtruth.control_scores, s.values),
    "compare_paired": lambda s: partial(groundtruth.compare_paired, s.y[:50], s.y[50:100]),
}
CALLS = ON_TABLES | ONCE
SCORERS = {False: "r2", True: "neg_log_loss"}
PEERS = {
    "Explainer, new and called": shap_values,
    "permutation_importance": lambda s: partial(
        sklearn_inspection.permutation_importance, s.fitted, s.X[:10_000], s.y[:10_000]
    ),
    "partial_dependence": lambda s: sklearn_curve(s, [3], 100),
    "partial_dependence, two columns": lambda s: sklearn_curve(s, [0, 2], 20),
    "association_matrix": lambda s: partial(pd.DataFrame(s.X[:10_000]).corr, "spearman"),
}


def seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


@contextmanager
def watch(kind):
    """Yield a list that gathers the time of each outermost fit and prediction of a class."""
    spent, inside = [], []

    def timed(method):
        @wraps(method)
        def run(*args, **kwargs):
            inside.append(time.process_time())
            try:
                return method(*args, **kwargs)
            finally:
                start = inside.pop()
                spent.append(0 if inside else time.process_time() - start)

        return run

    with ExitStack() as stack:
        for name in {"fit", "predict", "predict_proba"} & set(dir(kind)):
            owner = next(base for base in kind.__mro__ if name in vars(base))
            stack.enter_context(mock.patch.object(owner, name, timed(vars(owner)[name])))
        yield spent


def measure(name, settings):
    """Return the cells of one table row."""
    make, times = CALLS[name], {}
    first = "array" if name in ON_TABLES else "pandas"
    if not (call := make(settings[first])):
        return None
    with watch(type(settings[first].model)) as spent:
        times[first] = seconds(call)
    times["in the model"] = sum(spent)
    for kind in list(settings)[1:] if name in ON_TABLES else ():
        times[kind] = seconds(make(settings[kind]))
    if name in PEERS and (peer := PEERS[name](settings[first])):
        times["peer"] = seconds(peer)
    return [f"{times[key]:.3f}" if key in times else "" for key in HEADINGS]


def settings_of(name, seed):
    model, X, y, groups = INPUTS[name](np.random.default_rng(seed))
    kinds = list(KINDS)[: -1 if name == "labels" else None]
    return {kind: Setting(model, KINDS[kind](X), y, groups) for kind in kinds}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", default="", help="time the calls whose name contains this")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = [name for name in CALLS if options.only in name]
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in {"labels" if name == "labels" else "small" for name in options.inputs}:
            setting = settings_of(name, options.seed + 1)["pandas"]
            for call in names:  # Imports, and loads the compiled kernels.
                if run := CALLS[call](setting):
                    run()
        for name in options.inputs:
            settings = settings_of(name, options.seed)
            n_rows, n_columns = settings["array"].X.shape
            print(f"\n| {name}: {n_rows:,} by {n_columns} | {' | '.join(HEADINGS)} |")
            print("|---" * (1 + len(HEADINGS)) + "|")
            for call in names:
                if cells := measure(call, settings):
                    print(f"| {call} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
