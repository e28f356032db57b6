"""scikit-learn's models, and those of any package that has no module of its own here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn import ensemble, linear_model, svm
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble._iforest import _average_path_length
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.model_selection import PredefinedSplit, check_cv
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from sklshap._errors import NotApplicableError
from sklshap._libraries.cells import float_matrix, plain_floats, without_names
from sklshap._libraries.composites import composite_formula
from sklshap._libraries.ensemble import CategoryRule, Cells, Ensemble, bitset_rule
from sklshap._libraries.formula import (
    Formula,
    Link,
    Part,
    TreeSum,
    class_shares,
    each_class,
    normalized,
    scaled,
)
from sklshap._libraries.kernel_machines import kernel_cost, product_predictor
from sklshap._libraries.library import Library, Role
from sklshap._tables import Table
from sklshap._types import (
    ABSOLUTE,
    SQUARED,
    UNKNOWN,
    CrossValidator,
    Model,
    Objective,
    Params,
    Split,
)

_TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
VOTE_SHARES = (*_TREES, *_FORESTS, KNeighborsClassifier, RadiusNeighborsClassifier)
"""Models whose probabilities are shares of rows, and so are often zero."""
_LOG_ODDS = (*_BOOSTING, *_HISTOGRAM, linear_model.LogisticRegression, LinearDiscriminantAnalysis)
_SPLIT_BY_HASH = 2
_BITSET_WORDS = 8


class ScikitLearn(Library):
    package = "sklearn"
    parameters: ClassVar = {
        Role.CATEGORICAL: ("categorical_features",),
        Role.MONOTONE: ("monotonic_cst",),
        Role.COLUMN_WEIGHTS: ("min_categories", "length_scale"),
        Role.INTERACTIONS: ("interaction_cst",),
        Role.METRIC: ("metric_params",),
        Role.VALIDATION_TABLES: ("X_val",),
        Role.STARTING_MODEL: ("coef_init",),
    }

    def overridden(self, model: Model) -> str | None:
        # imbalanced-learn's Pipeline restates each method, only to skip its resamplers.
        is_resampling = (
            isinstance(model, Pipeline) and type(model).__module__ == "imblearn.pipeline"
        )
        return None if is_resampling else super().overridden(model)

    def refit_settings(self, model: Model, rows: np.ndarray, n_rows: int) -> Params:
        settings = model.get_params(deep=False)
        changes: Params = {}
        if isinstance(cv := settings.get("cv"), PredefinedSplit | list | tuple | np.ndarray):
            changes["cv"] = _splits_within(cv, rows, n_rows)
        if isinstance(settings.get("precompute"), np.ndarray):  # The Gram matrix of all rows.
            changes["precompute"] = True
        if isinstance(model, GaussianProcessRegressor) and np.size(model.alpha) == n_rows:
            changes["alpha"] = np.asarray(model.alpha)[rows]
        return changes

    def has_pairwise_margins(self, model: Model) -> bool:
        if isinstance(model, Pipeline):
            return self.has_pairwise_margins(model[-1])
        # These wrappers pass their member's margins on; AdaBoost makes its own from votes.
        for name in ("final_estimator_", "best_estimator_", "estimator_"):
            if hasattr(model, name) and not isinstance(model, ensemble.AdaBoostClassifier):
                return self.has_pairwise_margins(getattr(model, name))
        return getattr(model, "decision_function_shape", None) == "ovo"

    def read_trees(self, model: Model) -> Ensemble:
        if isinstance(model, _TREES):
            return _read_trees([model], partial(_validated, model, check_input=True), 1.0)
        if isinstance(model, _FORESTS):
            trees = model.estimators_
            return _read_trees(trees, partial(_validated, model), 1 / len(trees))
        if isinstance(model, _BAGGING) and isinstance(model.estimators_[0], _TREES):
            trees, subsets = model.estimators_, model.estimators_features_
            return _read_trees(trees, _as_float32, 1 / len(trees), subsets=subsets)
        if isinstance(model, _BOOSTING):
            if not isinstance(model.init_, str | DummyClassifier | DummyRegressor):
                raise NotApplicableError("it starts from another model's predictions")
            trees, n_outputs = model.estimators_.ravel(), model.estimators_.shape[1]
            return _read_trees(trees, _as_float32, model.learning_rate, n_outputs)
        if isinstance(model, _HISTOGRAM):
            return _read_histogram_boosting(model)
        if isinstance(model, ensemble.AdaBoostClassifier) and isinstance(model.estimator_, _TREES):
            return _read_votes(model)
        return model.ensemble if isinstance(model, TreeSum) else super().read_trees(model)

    def leaf_counts(self, model: Model, n_trees: int) -> list[np.ndarray]:
        if isinstance(model, _HISTOGRAM):
            records = [tree.nodes for iteration in model._predictors for tree in iteration]
            return [nodes["count"][nodes["is_leaf"] > 0] for nodes in records[:n_trees]]
        members = getattr(model, "estimators_", [model])
        members = members.ravel() if isinstance(members, np.ndarray) else members
        trees = [each.tree_ for each in members[:n_trees] if isinstance(each, _TREES)]
        return [tree.n_node_samples[tree.children_left < 0] for tree in trees]

    def raw_method(self, model: Model) -> str:
        if isinstance(model, ensemble.HistGradientBoostingRegressor):
            return "raw"
        methods = ("decision_function", "predict_proba", "predict")
        return next((name for name in methods if hasattr(model, name)), "raw")

    def link(self, model: Model, method: str) -> Link | None:
        if method != "predict_proba":
            return super().link(model, method)
        if isinstance(model, ensemble.AdaBoostClassifier):
            return scaled(class_shares, 1 / max(model.n_classes_ - 1, 1))
        if isinstance(model, _BOOSTING) and model.loss == "exponential":
            return scaled(class_shares, 2)
        if isinstance(model, linear_model.SGDClassifier) and model.loss == "log_loss":
            return lambda margins: normalized(each_class(margins))
        # Those of other classes may agree with this link on the checked rows, and not on all.
        return class_shares if isinstance(model, _LOG_ODDS) else None

    def formula(self, model: Model, method: str) -> Formula | None:
        named = self.raw_method(model) if method == "raw" else method
        if named == "predict" and hasattr(model, "classes_"):
            return None  # Labels follow from no sum.
        if isinstance(model, ensemble.IsolationForest) and named == "decision_function":
            return _isolation(model)
        return composite_formula(model, named) or super().formula(model, method)

    def raw_output(self, model: Model, X: Table) -> ArrayLike:
        if isinstance(model, ensemble.HistGradientBoostingRegressor):
            check_is_fitted(model)
            return model._raw_predict(X)  # It has no public way to its margin.
        return super().raw_output(model, X)

    def batch_predictor(self, model: Model, X: Table) -> Callable[[Table], np.ndarray] | None:
        return product_predictor(model, X)

    def objective(self, model: Model) -> Objective | None:
        if isinstance(model, linear_model.QuantileRegressor):
            return Objective("quantile", (model.quantile,))
        if isinstance(model, linear_model.HuberRegressor):
            return Objective("huber", (model.epsilon * model.scale_,))
        if isinstance(model, linear_model.SGDRegressor) and model.loss == "huber":
            return Objective("huber", (model.epsilon,))
        is_robust = isinstance(
            model,
            (svm.SVR, svm.NuSVR, linear_model.RANSACRegressor, linear_model.TheilSenRegressor),
        )
        if is_robust or getattr(model, "loss", None) == "epsilon_insensitive":
            return ABSOLUTE  # The nearest of the losses that can be tested.
        if isinstance(model, _TREES + _FORESTS):
            return ABSOLUTE if model.criterion == "absolute_error" else SQUARED
        if not isinstance(model, _BOOSTING + _HISTOGRAM):
            return None
        if model.loss == "huber":  # The threshold of the last iteration has no public name.
            return Objective("huber", (model._loss.closs.delta,))
        level = model.quantile if isinstance(model, _HISTOGRAM) else model.alpha
        known = {
            "squared_error": SQUARED,
            "absolute_error": ABSOLUTE,
            "quantile": Objective("quantile", (level,)),
            "poisson": Objective("tweedie", (1.0,)),
            "gamma": Objective("tweedie", (2.0,)),
        }
        return known.get(model.loss, UNKNOWN)

    def prediction_cost(self, model: Model, n_columns: int) -> float | None:
        if hasattr(model, "support_vectors_"):
            by_products = model.dual_coef_.shape[0] == 1
            return len(model.support_) * (1 + n_columns * (0.05 if by_products else 0.7))
        if (cost := kernel_cost(model)) is not None:
            return cost
        if hasattr(model, "coefs_"):
            return sum(0.1 * layer.size + 3 * layer.shape[1] for layer in model.coefs_)
        if hasattr(model, "tree_"):
            return 8.0 * model.tree_.max_depth
        return 40.0 * model.n_iter_ if isinstance(model, _HISTOGRAM) else None


def _splits_within(cv: CrossValidator, rows: np.ndarray, n_rows: int) -> list[Split]:
    """Restate splits of all rows as positions among ``rows``, without those that lose a side."""
    splits = []
    for sides in check_cv(cv).split():
        train, test = (np.flatnonzero(np.isin(rows, np.arange(n_rows)[side])) for side in sides)
        splits += [(train, test)] if len(train) and len(test) else []
    if not splits:
        raise ValueError(
            "No split in the model's own cv has rows on both sides within this fold. Give the "
            "model an integer or a splitter as cv, in place of row indices."
        )
    return splits


def _validated(model: Model, X: Table, **options: bool) -> Any:
    model, X = without_names(model, X, plain_floats(X))
    return model._validate_X_predict(X, **options)


def _as_float32(X: Table) -> Any:
    return float_matrix(X, np.float32, lambda _, categories: categories.to_numpy(dtype=float))


def _read_trees(
    estimators: Sequence[Model],
    prepare: Callable[[Table], Any],
    factor: float,
    n_outputs: int = 1,
    subsets: Sequence[np.ndarray] | None = None,
) -> Ensemble:
    trees = [estimator.tree_ for estimator in estimators]
    records = [tree.__getstate__()["nodes"] for tree in trees]

    def joined(field: str) -> np.ndarray:
        return np.concatenate([nodes[field] for nodes in records])

    left, column = joined("left_child"), joined("feature")
    if subsets is not None:
        column = np.concatenate(
            [subset[tree.feature.clip(0)] for tree, subset in zip(trees, subsets, strict=True)]
        )
    if len({tree.value.shape[1:] for tree in trees}) > 1:
        raise NotApplicableError("its trees were fitted on different classes")
    value = np.concatenate([tree.value for tree in trees])
    if is_classifier(estimators[0]):  # Each target's classes are padded to the longest.
        value = value[:, np.arange(value.shape[2]) < trees[0].n_classes[:, None]]
    is_shares = is_classifier(estimators[0]) and trees[0].n_outputs == 1 and value.shape[1] > 1

    category_set, rule = np.full(len(left), -1), None
    if getattr(estimators[0], "is_categorical_", None) is not None:
        kind = joined("split_kind")
        by_set = np.flatnonzero((left >= 0) & (kind > 0))
        category_set[by_set] = np.arange(len(by_set))
        rule = _tree_rule(joined("left_cat_bitset")[by_set], kind[by_set] == _SPLIT_BY_HASH)

    return Ensemble(
        encode=lambda X: Cells(prepare(X), rule),
        precision=np.float64,
        sizes=np.array([len(nodes) for nodes in records]),
        outputs=np.arange(len(trees)) % n_outputs,
        left=left,
        right=joined("right_child"),
        column=column,
        threshold=joined("threshold"),
        missing_left=joined("missing_go_to_left"),
        category_set=category_set,
        value=value.reshape(len(left), -1)[:, int(is_shares) :] * factor,
        first_output_implied=is_shares,
    )


def _read_votes(model: Model) -> Ensemble:
    """Each of AdaBoost's trees votes for one class, and against each of the others."""
    trees, n_classes = model.estimators_, model.n_classes_
    read = _read_trees(trees, _as_float32, 1.0)
    winners = np.concatenate([tree.tree_.value[:, 0].argmax(axis=1) for tree in trees])
    votes = np.where(winners[:, None] == np.arange(n_classes), 1, -1 / max(n_classes - 1, 1))
    votes = np.diff(votes) if n_classes == 2 else votes
    shares = model.estimator_weights_[: len(trees)] / model.estimator_weights_.sum()
    value = votes * shares.repeat(read.sizes)[:, None]
    return replace(read, value=value, first_output_implied=False)


def _isolation(model: Model) -> Formula:
    """An isolation forest's score is a power of two of its trees' summed path lengths."""
    subsets = model.estimators_features_ if model._max_features < model.n_features_in_ else None
    read = _read_trees(model.estimators_, _as_float32, 1.0, subsets=subsets)
    lengths = np.concatenate(model._decision_path_lengths)
    lengths = lengths + np.concatenate(model._average_path_length_per_tree)
    usual = _average_path_length([model._max_samples])[0] or np.inf
    exponents = TreeSum(
        replace(read, value=-lengths[:, None] / (len(model.estimators_) * usual)),
        lambda X: np.log2(-model.score_samples(X)),
    )
    return Formula([Part(exponents)], lambda exponent: -np.exp2(exponent) - model.offset_)


def _tree_rule(bitsets: np.ndarray, is_hashed: np.ndarray) -> CategoryRule:
    """Extra trees keep a seed in place of a bitset, and go left on a bit of a hash."""
    in_bitset = bitset_rule(bitsets.ravel(), np.full(len(bitsets), _BITSET_WORDS))

    def goes_left(sets: np.ndarray, values: np.ndarray) -> np.ndarray:
        mixed = bitsets[sets, :1] ^ values.astype(np.uint32)
        mixed = (mixed ^ mixed >> 16) * np.uint32(0x7FEB352D)
        mixed = (mixed ^ mixed >> 15) * np.uint32(0x846CA68B)
        return np.where(is_hashed[sets, None], (mixed ^ mixed >> 16) & 1, in_bitset(sets, values))

    return goes_left


def _read_histogram_boosting(model: Model) -> Ensemble:
    trees = [tree for iteration in model._predictors for tree in iteration]
    sizes = np.array([len(tree.nodes) for tree in trees])
    dtype = trees[0].nodes.dtype  # Joining the bytes skips a slow comparison of record types.
    nodes = np.concatenate([tree.nodes.view(np.uint8) for tree in trees]).view(dtype)
    n_sets = np.array([len(tree.raw_left_cat_bitsets) for tree in trees])
    bitsets = np.concatenate([tree.raw_left_cat_bitsets for tree in trees])
    rule = bitset_rule(bitsets.ravel(), np.full(len(bitsets), _BITSET_WORDS))
    set_index = np.repeat(np.cumsum(n_sets) - n_sets, sizes) + nodes["bitset_idx"]

    # The model moves its categorical columns to the front.
    original = np.arange(model.n_features_in_)
    if model.is_categorical_ is not None:
        original = np.argsort(~model.is_categorical_, kind="stable")

    def encode(X: Table) -> Cells:
        matrix = np.asarray(model._preprocess_X(X, reset=False))
        return Cells(
            matrix if model.is_categorical_ is None else matrix[:, original.argsort()], rule
        )

    return Ensemble(
        encode=encode,
        precision=np.float64,
        sizes=sizes,
        outputs=np.arange(len(trees)) % model.n_trees_per_iteration_,
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        right=nodes["right"].astype(np.int64),
        column=original[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        category_set=np.where(nodes["is_categorical"], set_index, -1),
        value=nodes["value"][:, None],
    )
