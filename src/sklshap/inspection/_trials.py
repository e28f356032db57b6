"""The data, folds and groups of columns on which errors are measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from sklshap._probing.fit_params import fit_on_rows
from sklshap._probing.models import check_model, fold_model, seed_model
from sklshap._probing.splits import Split, limit_explained, make_splits
from sklshap._probing.training import Training
from sklshap._tables import Table, feature_labels, take_rows
from sklshap.inspection._association import correlated_groups
from sklshap.inspection._errors import Metric
from sklshap.inspection._inputs import ColumnFinder
from sklshap.inspection._results import ErrorIncrease


@dataclass(frozen=True)
class Trials:
    """Everything but the model that a measurement needs."""

    data: Training
    splits: list[Split]
    metric: Metric

    def fit(self, model: Any, X: Table, rows: np.ndarray) -> Any:
        """Fit a clone on some rows of ``X``, which is a version of the data's table."""
        metadata = {"sample_weight": self.data.weights, "groups": self.data.groups}
        return fit_on_rows(model, X, self.data.y, rows, metadata)

    def errors(self, fitted: Any, versions: Table, rows: np.ndarray) -> np.ndarray:
        """Return the error on each of the versions of ``rows`` that ``versions`` stacks."""
        weights = None if self.data.weights is None else self.data.weights[rows]
        return self.metric(fitted, versions, self.data.y[rows], weights)

    def error(self, fitted: Any, X: Table, rows: np.ndarray) -> float:
        """Return the error on some rows of ``X``."""
        return float(self.errors(fitted, take_rows(X, rows), rows)[0])

    def result(
        self, method: str, baseline: Any, errors: Any, members: dict[str, list[int]]
    ) -> ErrorIncrease:
        """Label the errors, which have a row for each trial and a column for each member."""
        labels = feature_labels(self.data.X)
        return ErrorIncrease(
            method=method,
            metric=self.metric.name,
            baseline=pd.Series(baseline),
            errors=pd.DataFrame(errors, columns=list(members)),
            members={name: [labels[j] for j in columns] for name, columns in members.items()},
            has_ratio=self.metric.has_ratio,
        )


def model_to_refit(model: Any, seed: int) -> Any:
    """Return an unfitted, seeded model for the folds."""
    check_model(model)
    return fold_model(seed_model(model, seed), model)


def held_out_splits(
    model: Any, data: Training, cv: Any, max_rows: int | None, seed: int
) -> list[Split]:
    """Split the rows, and keep at most ``max_rows`` held-out ones in all."""
    splits = make_splits(model, data.X, data.y, data.groups, cv, seed)
    return limit_held_out(splits, data, max_rows, seed)


def limit_held_out(
    splits: list[Split], data: Training, max_rows: int | None, seed: int
) -> list[Split]:
    """Keep at most ``max_rows`` held-out rows in all, none of weight zero."""
    if max_rows is None:
        max_rows = sum(len(test) for _, test in splits)
    check_scalar(max_rows, "max_rows", Integral, min_val=2)
    return limit_explained(splits, max_rows, data.weights, np.random.default_rng(seed))


def read_features(X: Table, features: Any) -> dict[str, list[int]]:
    """Return the positions of the columns in each named group."""
    finder = ColumnFinder(X)
    if features is None:
        features = [[label] for label in finder.labels]
    elif isinstance(features, str) and features == "correlated" and features not in finder.labels:
        features = correlated_groups(X)
    if isinstance(features, Mapping):
        named = [(str(name), finder.many(columns)) for name, columns in features.items()]
    else:
        groups = finder.groups(features)
        named = [(" + ".join(finder.labels[j] for j in group), group) for group in groups]
    if not named or not all(columns for _, columns in named):
        raise ValueError("features is empty, or has an empty group.")
    if len(dict(named)) < len(named):
        raise ValueError("features names a column or group more than once.")
    return dict(named)
