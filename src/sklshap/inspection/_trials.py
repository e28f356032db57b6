"""The data, folds and groups of columns on which errors are measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from sklshap._models.cloning import fold_model, seed_model
from sklshap._models.fit_params import route
from sklshap._models.frozen import is_fitted
from sklshap._models.refits import Refit, run_refits
from sklshap._models.scoring import Scorer
from sklshap._models.splits import limit_explained, make_splits
from sklshap._models.training import Training, check_model
from sklshap._tables import ColumnFinder, Table, feature_names
from sklshap._types import Columns, CrossValidator, Model, Split
from sklshap.inspection._association import correlated_groups
from sklshap.inspection._results import ErrorIncrease


@dataclass(frozen=True)
class Trials:
    """Everything but the model that a measurement needs."""

    data: Training
    splits: list[Split]
    metric: Scorer

    def refits(self, model: Model, X: Table, note: str = "") -> list[Refit]:
        """List the fit of each fold on ``X``, which is a version of the data's table."""
        return _refits(model, X, self.data, self.splits, note)

    def errors(self, fitted: Model, versions: Table, rows: np.ndarray) -> list[float]:
        """Return the error on each of the versions of ``rows`` that ``versions`` stacks."""
        parts = [rows] * (versions.shape[0] // len(rows))
        return self.metric.errors(fitted, versions, self.data, parts)

    def result(
        self, method: str, baseline: np.ndarray, errors: np.ndarray, members: dict[str, list[int]]
    ) -> ErrorIncrease:
        """Label the errors, which have a row for each trial and a column for each member."""
        labels = feature_names(self.data.X)
        return ErrorIncrease(
            method=method,
            metric=self.metric.name,
            baseline=pd.Series(baseline),
            errors=pd.DataFrame(errors, columns=list(members)),
            members={name: [labels[j] for j in columns] for name, columns in members.items()},
            has_ratio=self.metric.best is not None,
        )


def _refits(model: Model, X: Table, data: Training, splits: list[Split], note: str) -> list[Refit]:
    params = route(model, {"sample_weight": data.weights, "groups": data.groups})
    return [Refit(model, X, data.y, params, train, note=note) for train, _ in splits]


def held_out_fits(
    model: Model,
    data: Training,
    cv: CrossValidator,
    max_rows: int | None,
    n_jobs: int | None,
    seed: int,
) -> tuple[list[Model], list[Split]]:
    """Return a model for each split. Without ``cv``, a fitted one holds out all the rows."""
    if cv is None and is_fitted(model):
        rows = np.arange(len(data.y))
        return [model], limit_held_out([(rows[:0], rows)], data, max_rows, seed)
    model = model_to_refit(model, seed)
    splits = held_out_splits(model, data, cv, max_rows, seed)
    return list(run_refits(_refits(model, data.X, data, splits, ""), n_jobs)), splits


def model_to_refit(model: Model, seed: int) -> Model:
    """Return an unfitted, seeded model for the folds."""
    check_model(model)
    return fold_model(seed_model(model, seed), model)


def held_out_splits(
    model: Model, data: Training, cv: CrossValidator, max_rows: int | None, seed: int
) -> list[Split]:
    """Split the rows, and keep at most ``max_rows`` held-out ones in all."""
    splits = make_splits(model, data.X, data.y, data.groups, cv, seed, data.structure)
    return limit_held_out(splits, data, max_rows, seed)


def limit_held_out(
    splits: list[Split], data: Training, max_rows: int | None, seed: int
) -> list[Split]:
    """Keep at most ``max_rows`` held-out rows in all, none of weight zero."""
    if max_rows is None:
        max_rows = sum(len(test) for _, test in splits)
    check_scalar(max_rows, "max_rows", Integral, min_val=2)
    return limit_explained(splits, max_rows, data.weights, np.random.default_rng(seed))


def read_features(X: Table, features: Columns) -> dict[str, list[int]]:
    """Return the positions of the columns in each named group."""
    finder = ColumnFinder(X)
    if features is None:
        features = [[label] for label in finder.names]
    elif isinstance(features, str) and features == "correlated" and features not in finder.names:
        features = correlated_groups(X)
    if isinstance(features, Mapping):
        named = [(str(name), finder.many(columns)) for name, columns in features.items()]
    else:
        groups = finder.groups(features)
        named = [(" + ".join(finder.names[j] for j in group), group) for group in groups]
    if not named or not all(columns for _, columns in named):
        raise ValueError("features is empty, or has an empty group.")
    if len(dict(named)) < len(named):
        raise ValueError("features names a column or group more than once.")
    return dict(named)
