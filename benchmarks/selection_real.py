"""Check the verdicts on real tables: planted nulls, accuracy, and refits without each column.

python benchmarks/selection_real.py nulls|accuracy|accuracy_on_runs|refits [--tables NAME ...]
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from real_tables import TABLES, TUNING, load
from sklearn.base import clone, is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit, cross_val_score

from sklshap import DependenceWarning, ShapImportanceTransformer

N_PLANTED, N_SEEDS, MAX_REFITTED = 10, 4, 35
RULES = ("evidence", "minimal")


def select(name, model, X, y, seed=0):
    cv = TimeSeriesSplit() if TABLES[name].in_time else 5
    return ShapImportanceTransformer(model, cv=cv, random_state=seed).fit(X, y)


def outer_splits(name, model, X, y):
    shuffled = (StratifiedKFold if is_classifier(model) else KFold)(shuffle=True, random_state=0)
    return list((TimeSeriesSplit() if TABLES[name].in_time else shuffled).split(X, y))


def scorer(model, y):
    if not is_classifier(model):
        return get_scorer("r2")
    return get_scorer("roc_auc" if y.max() == 1 else "roc_auc_ovr")


def plant(X, seed):
    """Add real columns that are shuffled: row by row, or in ten pieces that keep any drift."""
    rng, n_rows, planted = np.random.default_rng(seed), len(X), {}
    for i, source in enumerate(rng.choice(X.columns, N_PLANTED)):
        pieces = np.split(np.arange(n_rows), np.sort(rng.choice(n_rows, 9, replace=False)))
        mixed = np.concatenate([pieces[k] for k in rng.permutation(10)])
        planted[f"null_{i}"] = X[source].array[mixed if i % 2 else rng.permutation(n_rows)]
    return X.join(pd.DataFrame(planted))


def nulls(name):
    X, y, model = load(name)
    fits = [select(name, model, plant(X, seed), y, seed) for seed in range(N_SEEDS)]
    planted = pd.concat(fit.summary().filter(like="null_", axis=0) for fit in fits)
    found = fits[0].dependence_
    return {
        "shape": X.shape,
        "found": "repeats " * (found["repeated_rows"] > 0)
        + "order" * bool(found["serial_columns"]),
        "planted": len(planted),
        "with evidence": (planted["verdict"] != "no evidence").sum(),
        "selected": planted["selected"].sum(),
    }


def accuracy(name, cv=None):
    """Select inside each outer fold. The standard error is that of the score with all columns."""
    X, y, model = load(name)
    folds = []
    for train, test in cv.split(X) if cv else outer_splits(name, model, X, y):
        selector, found = select(name, model, X.iloc[train], y[train]), {}
        masks = {rule: selector.set_params(rule=rule).get_support() for rule in RULES}
        scores = {}
        for rule, mask in {"all": np.ones(X.shape[1], dtype=bool), **masks}.items():
            if (key := mask.tobytes()) not in scores:
                fitted = clone(model).fit(X.iloc[train, mask], y[train])
                scores[key] = scorer(model, y)(fitted, X.iloc[test, mask], y[test])
            found[rule], found[f"n {rule}"] = scores[key], mask.sum()
        folds.append(found)
    folds = pd.DataFrame(folds)
    allowed = max(0.01 if is_classifier(model) else 0.02, folds["all"].sem())
    means = folds.mean()
    return {
        **means,
        "allowed": allowed,
        "holds": means["all"] - means[list(RULES)].min() <= allowed,
    }


def accuracy_on_runs(name):
    """For a panel: hold out unbroken runs of rows, and so whole subjects."""
    return accuracy(name, KFold())


def refits(name):
    """List the columns on whose worth the verdict and the refits without it clearly disagree."""
    X, y, model = load(name)
    if X.shape[1] > MAX_REFITTED:
        return {}
    selector = select(name, model, X, y)
    options = {"cv": outer_splits(name, model, X, y), "scoring": scorer(model, y)}
    intact, summary, found = cross_val_score(model, X, y, **options), selector.summary(), []
    counts = np.zeros(2, dtype=int)
    for column in X:
        losses = intact - cross_val_score(model, X.drop(columns=column), y, **options)
        row, is_clear = summary.loc[column], abs(losses.mean()) > 0.002
        needed, harmful = is_clear and (losses > 0).all(), is_clear and (losses < 0).all()
        counts += [needed, harmful]
        if (needed and not row["selected"]) or (harmful and row["verdict"] == "informative"):
            found.append(
                f"{column}: {row['verdict']}, z {row['evidence']:.1f}, loses {losses.mean():.3f}"
            )
    return {
        "columns": X.shape[1],
        "needed": counts[0],
        "harmful": counts[1],
        "disagreements": "; ".join(found),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    actions = {run.__name__: run for run in (nulls, accuracy, accuracy_on_runs, refits)}
    parser.add_argument("action", choices=actions)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    args = parser.parse_args()
    warnings.simplefilter("ignore", DependenceWarning)
    results = pd.DataFrame([actions[args.action](name) for name in args.tables], args.tables)
    for is_tuning, half in results.groupby(results.index.isin(TUNING)):
        print("\nTuning" if is_tuning else "\nHeld back", half.round(3).to_string(), sep="\n")
