"""LightGBM's estimators and Boosters, whose trees are read from their text format."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from sklshap._errors import NotApplicableError
from sklshap._libraries.cells import float_matrix, stored_values
from sklshap._libraries.ensemble import Cells, Ensemble, bitset_rule
from sklshap._libraries.formula import Link, each_class, identity, logistic, scaled
from sklshap._libraries.library import Library, Role
from sklshap._tables import Table, category_positions
from sklshap._types import ABSOLUTE, SQUARED, UNKNOWN, Model, Objective

_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_MISSING_NONE, _MISSING_ZERO = 0, 1
_ZERO = float(np.float32(1e-35))


class LightGBM(Library):
    package, oldest_version, thread_setting = "lightgbm", "4.6", "n_jobs"
    parameters: ClassVar = {
        Role.CATEGORICAL: (
            *("categorical_feature", "categorical_features", "categorical_column"),
            *("cat_feature", "cat_column"),
        ),
        Role.MONOTONE: ("monotone_constraints", "monotone_constraint", "monotonic_cst", "mc"),
        Role.COLUMN_WEIGHTS: (
            *("feature_contri", "feature_contrib", "feature_penalty", "fc", "fp"),
            *("max_bin_by_feature", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
        ),
        Role.INTERACTIONS: ("interaction_constraints",),
        Role.COLUMN_NAMES: ("feature_name",),
        Role.OFFSETS_BY_OUTPUT: ("init_score",),
        Role.VALIDATION_TABLES: ("eval_set", "eval_X"),
        Role.STARTING_MODEL: ("init_model",),
        Role.QUERY_SIZES: ("group",),
    }

    def fit_errors(self) -> tuple[type[Exception], ...]:
        from lightgbm.basic import LightGBMError

        return ValueError, LightGBMError

    def check_model(self, model: Model) -> None:
        if self.own_class(model).__name__ == "CVBooster":
            raise TypeError(
                "A CVBooster holds one model for each fold. Explain each of its boosters; the mean "
                "of their values explains the mean of their outputs."
            )

    def read_trees(self, model: Model) -> Ensemble:
        return _read(model)

    def leaf_counts(self, model: Model, n_trees: int) -> list[np.ndarray]:
        text = getattr(model, "booster_", model).model_to_string(num_iteration=n_trees)
        lines = re.findall(r"\nleaf_count=(.*)", text)[:n_trees]
        return [np.array(line.split(), dtype=float) for line in lines]

    def raw_output(self, model: Model, X: Table) -> np.ndarray:
        return self.own_class(model).predict(model, X, raw_score=True)

    def array_predictor(self, model: Model) -> Callable[[np.ndarray], np.ndarray] | None:
        booster = getattr(model, "booster_", model)
        if booster is not model and any(key.startswith("pred") for key in model.get_params()):
            return None  # The estimator hands such settings on to each prediction.
        return partial(booster.predict, raw_score=True, num_threads=1)

    def link(self, model: Model, method: str) -> Link | None:
        if method == "decision_function":
            return identity
        saved, booster = _saved_settings(model), getattr(model, "booster_", model)
        n_averaged = booster.best_iteration or booster.current_iteration()
        factor = 1 / n_averaged if saved["boosting"] == "rf" else 1
        if saved["objective"] in ("binary", "multiclassova"):
            link = each_class if method == "predict_proba" else logistic
            return scaled(link, factor * float(saved["sigmoid"]))
        if saved["reg_sqrt"] == "1":
            return scaled(lambda roots: roots * np.abs(roots), factor)
        if saved["objective"] == "cross_entropy_lambda":
            return scaled(partial(np.logaddexp, 0), factor)
        return scaled(super().link(model, method) or identity, factor)

    def objective(self, model: Model) -> Objective:
        if callable(getattr(model, "objective_", None)):
            # A third argument gets the weights and a fourth the queries, whatever their names.
            extra = list(signature(model.objective_).parameters)[2:]
            function = partial(model.objective_, **dict.fromkeys(extra[1:]))
            return Objective("custom", (function, extra[0] if extra else None))
        saved = _saved_settings(model)
        alpha = (float(saved["alpha"]),)
        known = {
            "regression": SQUARED,
            "regression_l1": ABSOLUTE,
            "quantile": Objective("quantile", alpha),
            "huber": Objective("huber", alpha),
            "fair": Objective("fair", (float(saved["fair_c"]),)),
            "poisson": Objective("tweedie", (1.0,)),
            "gamma": Objective("tweedie", (2.0,)),
            "tweedie": Objective("tweedie", (float(saved["tweedie_variance_power"]),)),
            "binary": Objective("logistic"),
            "cross_entropy": Objective("logistic"),
            "multiclass": Objective("softmax"),
            "multiclassova": Objective("logistic"),
            "lambdarank": Objective("ranking"),
            "rank_xendcg": Objective("ranking"),
        }
        return UNKNOWN if saved["reg_sqrt"] == "1" else known.get(saved["objective"], UNKNOWN)

    def training_names(self, model: Model) -> Sequence[str] | None:
        names = model.feature_name_ if hasattr(model, "fit") else model.feature_name()
        return None if names == [f"Column_{j}" for j in range(len(names))] else names


def _saved_settings(model: Model) -> dict[str, str]:
    """The saved model spells out each setting under its main name, whatever alias was given."""
    text = getattr(model, "booster_", model).model_to_string(num_iteration=1)
    return dict(re.findall(r"^\[(\w+): (.*)\]$", text, re.MULTILINE))


def _read(model: Model) -> Ensemble:
    """Flatten the trees up to the best iteration, as ``predict`` does."""
    booster = getattr(model, "booster_", model)
    fields = defaultdict(list)
    for line in booster.model_to_string().split("\n"):
        field, _, numbers = line.partition("=")
        if numbers:
            fields[field].append(numbers)
    if "1" in fields["is_linear"]:
        raise NotApplicableError("its leaves hold linear models")

    def joined(field: str, dtype: DTypeLike) -> np.ndarray:
        return np.fromstring(" ".join(fields[field]), dtype=dtype, sep=" ")

    n_leaves = joined("num_leaves", np.int64)
    n_splits, sizes = n_leaves - 1, 2 * n_leaves - 1
    # Each tree is laid out as its splits, then its leaves.
    is_split = np.repeat(np.tile([True, False], len(sizes)), np.c_[n_splits, n_leaves].ravel())

    def on_nodes(values: np.ndarray, at_leaves: Any) -> np.ndarray:
        out = np.full(len(is_split), at_leaves, dtype=values.dtype)
        out[is_split] = values
        return out

    def children(field: str) -> np.ndarray:
        child = joined(field, np.int64)
        return on_nodes(np.where(child < 0, ~child + np.repeat(n_splits, n_splits), child), -1)

    column, threshold = joined("split_feature", np.int64), joined("threshold", float)
    kind = joined("decision_type", np.int64)
    is_categorical, missing_type = kind & _CATEGORICAL > 0, kind >> 2
    missing_left = np.where(missing_type == _MISSING_NONE, threshold >= 0, kind & _DEFAULT_LEFT > 0)
    zero_is_missing = np.unique(column[(missing_type == _MISSING_ZERO) & ~is_categorical])

    n_sets = joined("num_cat", np.int64)
    first_set = np.repeat(np.cumsum(n_sets) - n_sets, n_splits)
    category_set = np.where(is_categorical, first_set + threshold, -1).astype(np.int64)
    # Each tree's boundaries start again from zero, and no set is empty.
    lengths = np.diff(joined("cat_boundaries", np.int64))
    category_rule = bitset_rule(joined("cat_threshold", np.int64), lengths[lengths > 0])

    value = np.zeros((len(is_split), 1))
    value[~is_split, 0] = joined("leaf_value", float)

    def encode(X: Table) -> Cells:
        matrix = _as_lightgbm_sees(X, booster.pandas_categorical)
        cells = stored_values(matrix)
        cells[np.abs(cells) <= _ZERO] = 0
        return Cells(matrix, category_rule, zero_is_missing=zero_is_missing)

    return Ensemble(
        encode=encode,
        precision=np.float64,
        sizes=sizes,
        outputs=np.arange(len(sizes)) % booster.num_model_per_iteration(),
        left=children("left_child"),
        right=children("right_child"),
        column=on_nodes(column, 0),
        threshold=on_nodes(threshold, 0),
        missing_left=on_nodes(missing_left & ~is_categorical, False),
        category_set=on_nodes(category_set, -1),
        value=value,
    )


def _as_lightgbm_sees(X: Table, training_categories: list[list[Any]] | None) -> Any:
    categorical = category_positions(X)
    if isinstance(X, pd.DataFrame):
        # Codes are small integers, which never widen the result by themselves.
        kinds = {dtype.type for j, dtype in enumerate(X.dtypes) if j not in categorical}
        dtype = np.result_type(np.float32, *kinds)
    else:
        dtype = np.dtype(
            np.float64 if getattr(X, "dtype", float) == np.dtype(float) else np.float32
        )

    def recode(column: int, categories: pd.Index) -> np.ndarray:
        if not training_categories:
            return np.arange(len(categories))
        codes = pd.Index(training_categories[categorical.index(column)]).get_indexer(categories)
        return np.where(codes < 0, np.nan, codes)

    return float_matrix(X, dtype, recode)
