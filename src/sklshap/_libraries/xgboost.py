"""XGBoost's estimators and Boosters, whose trees are read from their JSON."""

import copy
import json
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from itertools import chain, pairwise
from typing import Any, ClassVar, TypedDict

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from sklshap._errors import NotApplicableError
from sklshap._libraries.cells import float_matrix, stored_values
from sklshap._libraries.ensemble import Cells, Ensemble, member_rule
from sklshap._libraries.formula import Link, class_shares, each_class, identity
from sklshap._libraries.library import Library, Role
from sklshap._tables import Table, is_frame
from sklshap._types import ABSOLUTE, SQUARED, UNKNOWN, Model, Objective, Params

_BASE_MARGIN = "_sklshap_base_margin"
_ORIGINAL = "_sklshap_original"
_OBJECTIVES = {
    "reg:squarederror": SQUARED,
    "reg:absoluteerror": ABSOLUTE,
    "reg:logistic": Objective("logistic"),
    "binary:logistic": Objective("logistic"),
    "binary:logitraw": Objective("logistic"),
    "multi:softprob": Objective("softmax"),
    "multi:softmax": Objective("softmax"),
    "count:poisson": Objective("tweedie", (1.0,)),
    "reg:gamma": Objective("tweedie", (2.0,)),
    "survival:cox": Objective("cox"),
}
_OBJECTIVES_WITH_SETTING = {
    "reg:quantileerror": ("quantile", "quantile_alpha"),
    "reg:expectileerror": ("expectile", "expectile_alpha"),
    "reg:pseudohubererror": ("pseudo-huber", "huber_slope"),
    "reg:tweedie": ("tweedie", "tweedie_variance_power"),
}


class XGBoost(Library):
    package, oldest_version = "xgboost", "2.1.4"
    parameters: ClassVar = {
        Role.MONOTONE: ("monotone_constraints",),
        Role.COLUMN_FACTORS: ("feature_weights",),
        Role.INTERACTIONS: ("interaction_constraints",),
        Role.COLUMN_TYPES: ("feature_types",),
        Role.OFFSETS: ("base_margin",),
        Role.VALIDATION_TABLES: ("eval_set",),
        Role.STARTING_MODEL: ("xgb_model",),
        Role.QUERY_IDS: ("qid",),
        Role.QUERY_SIZES: ("group",),
    }

    def read_trees(self, model: Model) -> Ensemble:
        return _read(model)

    def leaf_counts(self, model: Model, n_trees: int) -> list[np.ndarray]:
        booster = model.get_booster() if hasattr(model, "get_booster") else model
        dump = json.loads(booster[:1].save_raw("json"))["learner"]["gradient_booster"]
        trees = dump.get("gbtree", dump)["model"]["trees"][:n_trees]
        return [
            np.compress(np.less(tree["left_children"], 0), tree["sum_hessian"])
            for tree in trees
            if len(tree.get("sum_hessian", ())) == len(tree["left_children"])
        ]

    def raw_output(self, model: Model, X: Table) -> np.ndarray:
        margins = self._margins(model, X, None)
        if (given := getattr(model, _BASE_MARGIN, None)) is None:
            return margins
        return self._margins(model, X, np.full_like(margins, given))

    def _margins(self, model: Model, X: Table, base_margin: np.ndarray | None) -> np.ndarray:
        if hasattr(model, "fit"):
            return self.own_class(model).predict(
                model, X, output_margin=True, base_margin=base_margin
            )
        options = {"missing": getattr(model, "missing", np.nan), "base_margin": base_margin}
        model = getattr(model, _ORIGINAL, model)
        if '"gblinear"' not in model.save_config():
            return model.inplace_predict(X, predict_type="margin", **options)
        from xgboost import DMatrix  # The linear booster predicts from nothing else.

        return model.predict(
            DMatrix(X, **options), output_margin=True, validate_features=is_frame(X)
        )

    def array_predictor(self, model: Model) -> Callable[[np.ndarray], np.ndarray]:
        if hasattr(model, _BASE_MARGIN):
            return partial(self.raw_output, model)
        booster = model.get_booster() if hasattr(model, "fit") else getattr(model, _ORIGINAL, model)
        missing = getattr(model, "missing", np.nan)
        options = {"predict_type": "margin", "missing": missing, "validate_features": False}

        def predict(cells: np.ndarray) -> np.ndarray:
            best = booster.attr("best_iteration") if hasattr(model, "fit") else None
            rounds = (0, 0 if best is None else int(best) + 1)
            return booster.inplace_predict(cells, iteration_range=rounds, **options)

        return predict

    def output(self, model: Model, X: Table, method: str) -> ArrayLike:
        if hasattr(model, _BASE_MARGIN) and (link := self.link(model, method)):
            return link(self.raw_output(model, X).reshape(X.shape[0], -1).astype(float))
        return super().output(model, X, method)

    def link(self, model: Model, method: str) -> Link | None:
        name = _objective_settings(model)["name"]
        if method == "predict_proba":
            return each_class if name.endswith(":logistic") else class_shares
        if method == "predict" and name.startswith("survival:"):
            return np.exp
        return identity if name == "binary:logitraw" else super().link(model, method)

    def with_options(self, model: Model, **options: float) -> Model:
        model, original = copy.copy(model), model
        setattr(model, _ORIGINAL, original)  # A Booster's copy is deep, and would miss its changes.
        for name, value in options.items():
            setattr(model, _BASE_MARGIN if name == "base_margin" else name, value)
        return model

    def note_offsets(self, model: Model) -> None:
        """A ``base_margin`` replaces the intercept, but leaves no trace in the model."""
        setattr(model, _BASE_MARGIN, 0.0)

    def is_customised(self, model: Model) -> bool:
        has_sentinel = not np.isnan(np.float32(getattr(model, "missing", None)))
        return has_sentinel or hasattr(model, _BASE_MARGIN) or super().is_customised(model)

    def objective(self, model: Model) -> Objective:
        if callable(getattr(model, "objective", None)):
            takes_weights = "sample_weight" in signature(model.objective).parameters
            return Objective(
                "custom", (model.objective, "sample_weight" if takes_weights else None)
            )
        config = _objective_settings(model)
        name = config.pop("name")
        if name not in _OBJECTIVES_WITH_SETTING:
            return (
                Objective("ranking") if name.startswith("rank:") else _OBJECTIVES.get(name, UNKNOWN)
            )
        own, setting = _OBJECTIVES_WITH_SETTING[name]
        (text,) = (group[setting] for group in config.values() if setting in group)
        return Objective(own, tuple(map(float, text.strip("[]()").split(","))))

    def training_names(self, model: Model) -> Sequence[str] | None:
        return super().training_names(model) if hasattr(model, "fit") else model.feature_names


def _objective_settings(model: Model) -> Params:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    return msgspec.json.decode(booster.save_config())["learner"]["objective"]


class _Tree(TypedDict, total=False):
    """The fields that are read. Skipping the others saves most of the parsing time."""

    left_children: Any
    right_children: Any
    split_indices: Any
    split_conditions: Any
    default_left: Any
    leaf_weights: Any
    categories: Any
    categories_nodes: Any
    categories_sizes: Any
    tree_param: Any


class _Forest(TypedDict, total=False):
    trees: list[_Tree]
    tree_info: Any
    iteration_indptr: Any
    weight_drop: Any
    cats: Any


class _Booster(TypedDict, total=False):
    name: str
    model: _Forest
    gbtree: "_Booster"
    weight_drop: Any


class _Learner(TypedDict):
    gradient_booster: _Booster


class _Dump(TypedDict):
    learner: _Learner


def _read(model: Model) -> Ensemble:
    """Flatten the trees that the model's ``predict`` uses."""
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    # XGBoost writes two words that JSON lacks; as float32, 1e39 is infinite too.
    text = booster.save_raw("json")
    if b"I" in text or b"N" in text:  # Far quicker to find than the words.
        text = text.replace(b"Infinity", b"1e39").replace(b"NaN", b"0")
    dump: Any = msgspec.json.decode(text, type=_Dump)["learner"]["gradient_booster"]
    if dump["name"] == "gblinear":
        raise NotApplicableError("its booster is linear")
    forest = dump.get("gbtree", dump)["model"]
    trees = forest["trees"]
    # Estimators stop at the best iteration; a bare Booster uses every tree.
    if booster is not model and booster.attr("best_iteration") is not None:
        trees = trees[: forest["iteration_indptr"][model.best_iteration + 1]]
    if not trees:
        raise NotApplicableError("it has no trees")

    def joined(field: str, dtype: DTypeLike) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.fromiter(chain.from_iterable(tree[field] for tree in trees), dtype)

    def counts(field: str) -> np.ndarray:
        return np.array([len(tree[field]) for tree in trees])

    sizes = counts("left_children")
    left, right = joined("left_children", np.int32), joined("right_children", np.int32)
    conditions = joined("split_conditions", np.float32)
    width = max(int(trees[0]["tree_param"]["size_leaf_vector"]), 1)
    if width == 1:
        value = conditions[:, None].astype(float)
    else:
        n_leaves = counts("leaf_weights") // width
        position = np.repeat(np.cumsum(n_leaves) - n_leaves, sizes) + np.where(left < 0, right, 0)
        value = joined("leaf_weights", np.float32).reshape(-1, width)[position].astype(float)
    dart_weights = dump.get("weight_drop") or forest.get("weight_drop")
    if dart_weights:
        value *= np.repeat(np.float32(dart_weights[: len(trees)]), sizes)[:, None]

    set_sizes = joined("categories_sizes", np.int64)
    set_nodes = joined("categories_nodes", np.int64)
    set_nodes += np.repeat(np.cumsum(sizes) - sizes, counts("categories_nodes"))
    category_set = np.full(len(left), -1)
    category_set[set_nodes] = np.arange(len(set_nodes))
    sets = np.repeat(np.arange(len(set_nodes)), set_sizes)
    is_member = member_rule(sets, joined("categories", np.int64), members_left=False)

    def category_rule(asked: np.ndarray, values: np.ndarray) -> np.ndarray:
        return is_member(asked, np.floor(values))  # Even -0.5 is no category.

    labels = forest.get("cats", {}).get("enc")
    missing = np.float32(getattr(model, "missing", None))  # None becomes NaN.

    def recode(column: int, categories: pd.Index) -> np.ndarray:
        return _codes(labels[column], categories) if labels else np.arange(len(categories))

    def encode(X: Table) -> Cells:
        matrix = float_matrix(X, np.float32, recode)
        cells = stored_values(matrix)
        cells[cells == missing] = np.nan
        return Cells(matrix, category_rule, absent=np.nan)

    return Ensemble(
        encode=encode,
        precision=np.float32,
        sizes=sizes,
        outputs=np.array(forest["tree_info"][: len(trees)]),
        left=left,
        right=right,
        column=joined("split_indices", np.int64),
        # XGBoost goes left on "<", which is "<=" for the float just below.
        threshold=np.nextafter(conditions.astype(float), -np.inf),
        missing_left=joined("default_left", bool),
        category_set=category_set,
        value=value,
    )


def _codes(stored: Params, categories: pd.Index) -> np.ndarray:
    """Find each category among the labels that the model was trained on."""
    if "offsets" not in stored:
        codes = pd.Index(stored["values"]).get_indexer(categories)
    else:
        field = "utf8_bytes" if "utf8_bytes" in stored else "values"  # Renamed in 3.5.
        text = bytes(byte & 0xFF for byte in stored[field])
        known = {
            text[start:end]: code for code, (start, end) in enumerate(pairwise(stored["offsets"]))
        }
        labels = [str(label).encode() for label in categories]
        codes = np.array([known.get(label, -1) for label in labels])
        # In 3.2, labels outside ASCII are stored cut short, but in the training order.
        if (codes < 0).any() and b"".join(labels).startswith(text):
            codes = np.arange(len(labels))
    if (codes < 0).any():
        raise NotApplicableError("a column has categories that the model does not list")
    return codes
