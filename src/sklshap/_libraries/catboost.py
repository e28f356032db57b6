"""CatBoost's models, whose trees are read from their JSON."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import msgspec
import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from sklshap._errors import NotApplicableError
from sklshap._libraries.ensemble import Cells, Ensemble
from sklshap._libraries.formula import (
    Formula,
    Link,
    Part,
    TreeSum,
    class_shares,
    each_class,
    identity,
)
from sklshap._libraries.library import Library, Role
from sklshap._tables import (
    Table,
    as_numbers,
    categorical_mask,
    get_column,
    is_frame,
    numeric_view,
    set_columns,
    take_rows,
)
from sklshap._types import ABSOLUTE, SQUARED, UNKNOWN, Model, Objective, Params

Json = dict[str, Any]

_OBJECTIVES = {
    "RMSE": SQUARED,
    "MultiRMSE": SQUARED,
    "MAE": ABSOLUTE,
    "Poisson": Objective("tweedie", (1.0,)),
    "RMSEWithUncertainty": Objective("gaussian"),
    "MultiClass": Objective("softmax"),
    **dict.fromkeys(("Logloss", "CrossEntropy", "MultiClassOneVsAll"), Objective("logistic")),
    **dict.fromkeys(("MultiLogloss", "MultiCrossEntropy"), Objective("logistic")),
    "Cox": Objective("cox"),
}
_OBJECTIVES_WITH_SETTING = {
    "Quantile": ("quantile", "alpha"),
    "MultiQuantile": ("quantile", "alpha"),
    "Expectile": ("expectile", "alpha"),
    "Huber": ("huber", "delta"),
    "Tweedie": ("tweedie", "variance_power"),
}


class CatBoost(Library):
    package, oldest_version, thread_setting = "catboost", "1.2.10", "thread_count"
    keeps_integer_arrays = True  # It reads categories from no other array of numbers.
    parameters: ClassVar = {
        Role.CATEGORICAL: ("cat_features",),
        Role.COLUMN_LIST: ("text_features", "embedding_features", "ignored_features"),
        Role.MONOTONE: ("monotone_constraints",),
        Role.COLUMN_FACTORS: ("feature_weights",),
        Role.COLUMN_PENALTIES: ("first_feature_use_penalties", "per_object_feature_penalties"),
        Role.OFFSETS: ("baseline",),
        Role.VALIDATION_TABLES: ("eval_set",),
        Role.STARTING_MODEL: ("init_model",),
        Role.SNAPSHOTS: ("save_snapshot",),
        Role.QUERY_IDS: ("group_id",),
    }

    def fit_errors(self) -> tuple[type[Exception], ...]:
        from catboost import CatBoostError

        return ValueError, CatBoostError

    def clone(self, model: Model) -> Model:
        """scikit-learn's `clone` refuses a CatBoost model with a list among its settings."""
        return type(model)(**model.get_params()) if hasattr(model, "fit") else super().clone(model)

    def refit_settings(self, model: Model, rows: np.ndarray, n_rows: int) -> Params:
        """Leave the logs and the snapshot of the user's own fit as they are."""
        return {"allow_writing_files": False, "save_snapshot": False}

    def read_trees(self, model: Model) -> Ensemble:
        return _read(model, _dump(model))

    def leaf_counts(self, model: Model, n_trees: int) -> list[np.ndarray]:
        ends = model.get_tree_leaf_counts()[:n_trees].cumsum(dtype=int)
        try:
            return np.split(model.get_leaf_weights(), ends)[:-1]
        except AssertionError:  # Its way to refuse a model with several outputs, or no weights.
            return []

    def raw_output(self, model: Model, X: Table) -> np.ndarray:
        import catboost

        threads = model.get_params().get("thread_count", -1)
        return catboost.CatBoost.predict(model, X, "RawFormulaVal", thread_count=threads)

    def array_predictor(self, model: Model) -> Callable[[np.ndarray], np.ndarray] | None:
        import catboost

        predict = partial(
            catboost.CatBoost.predict, prediction_type="RawFormulaVal", thread_count=1
        )
        # It hashes labels, so no number stands for one.
        return None if model.get_cat_feature_indices() else partial(predict, model)

    def output(self, model: Model, X: Table, method: str) -> np.ndarray:
        threads = model.get_params().get("thread_count", -1)
        if not self.is_booster(model):
            return getattr(model, method)(X, thread_count=threads)
        kind = "Probability" if method == "predict_proba" else "RawFormulaVal"
        return model.predict(X, kind, thread_count=threads)

    def quickest_table(self, model: Model, X: Table) -> Table:
        """CatBoost hashes every cell of a column of strings, but a category only once."""
        if not isinstance(X, pd.DataFrame) or self.overridden(model):
            return X
        labels = [j for j in model.get_cat_feature_indices() if is_string_dtype(X.iloc[:, j])]
        return set_columns(X, {j: X.iloc[:, j].astype("category") for j in labels})

    def link(self, model: Model, method: str) -> Link | None:
        if method == "predict_proba":
            return each_class if self.objective(model).name == "logistic" else class_shares
        return identity if self.is_booster(model) else super().link(model, method)

    def formula(self, model: Model, method: str) -> Formula | None:
        if method != "raw":
            return super().formula(model, method)
        has_text = model.get_text_feature_indices() or model.get_embedding_feature_indices()
        return None if has_text else _split_off_combinations(model)

    def objective(self, model: Model) -> Objective:
        given = model.get_params()
        custom = given.get("objective") or given.get("loss_function")
        if hasattr(custom, "calc_ders_range"):
            return Objective("custom score", custom.calc_ders_range)
        name, _, text = model.get_all_params()["loss_function"].partition(":")
        if name not in _OBJECTIVES_WITH_SETTING:
            is_ranking = name.startswith(("Yeti", "Pair", "Query", "Lambda", "Stochastic", "Group"))
            return Objective("ranking") if is_ranking else _OBJECTIVES.get(name, UNKNOWN)
        own, setting = _OBJECTIVES_WITH_SETTING[name]
        settings = dict(entry.split("=") for entry in text.split(";") if entry)
        # Of these settings, only alpha may be left out.
        return Objective(own, tuple(map(float, settings.get(setting, "0.5").split(","))))

    def training_names(self, model: Model) -> Sequence[str] | None:
        return model.feature_names_

    def prediction_cost(self, model: Model, n_columns: int) -> float:
        return 1000 + 3.0 * model.tree_count_

    def may_combine_columns(self, model: Model) -> bool:
        has_categories = bool(model.get_cat_feature_indices())
        return has_categories and model.get_all_params().get("max_ctr_complexity", 1) > 1


def _dump(model: Model) -> Json:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise NotApplicableError("it has text or embedding features")
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        parts = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
    # The target statistics can run to many megabytes, and only CatBoost reads them.
    return {
        key: part if key == "ctr_data" else msgspec.json.decode(part) for key, part in parts.items()
    }


def _split_off_combinations(model: Model) -> Formula | None:
    """Write symmetric trees as trees without splits on several columns, plus a small remainder.

    The former average the two sides of each such split, by their weight in training.
    """
    dump = _dump(model)
    is_combination = _split_table(dump["features_info"])[0] < 0
    if "oblivious_trees" not in dump or not is_combination.any():
        return None
    plain_trees, remainders = [], []
    for tree in dump["oblivious_trees"]:
        splits = tree["splits"] or []
        kept = [split for split in splits if not is_combination[split["split_index"]]]
        # The first split sets the lowest bit of a leaf's number, so it is the last axis.
        axes = tuple(k for k, split in enumerate(splits[::-1]) if split not in kept)
        values = np.reshape(tree["leaf_values"], (*[2] * len(splits), -1))
        weights = np.reshape(tree["leaf_weights"], (*values.shape[:-1], 1)) + 1e-9
        means = (values * weights).sum(axes, keepdims=True) / weights.sum(axes, keepdims=True)
        plain_trees.append({"splits": kept, "leaf_values": means.ravel().tolist()})
        if axes:
            remainders.append(tree | {"leaf_values": (values - means).ravel().tolist()})
    scale, bias = dump["scale_and_bias"]
    rest = _load(dump | {"scale_and_bias": [scale, [0] * len(bias)]}, remainders)
    threads = model.get_params().get("thread_count", -1)

    def remainder(X: Table) -> np.ndarray:
        return rest.predict(X, "RawFormulaVal", thread_count=threads)

    plain = TreeSum(
        _read(model, dump | {"oblivious_trees": plain_trees}),
        lambda X: CatBoost().raw_output(model, X) - remainder(X),
    )
    return Formula([Part(plain), Part(remainder)], np.add, True)


def _load(dump: Json, trees: list[Json]) -> Model:
    """Return a model with the features of ``dump`` and other symmetric trees."""
    import catboost

    dump = {key: part for key, part in dump.items() if key != "trees"} | {"oblivious_trees": trees}
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        path.write_bytes(msgspec.json.encode(dump))
        return catboost.CatBoost().load_model(str(path), format="json")


def _read(model: Model, dump: Json) -> Ensemble:
    """Flatten symmetric or nested trees whose splits each read one column."""
    width = len(dump["scale_and_bias"][1]) or 1
    flatten = _symmetric if "oblivious_trees" in dump else _nested
    splits, sizes, left, split_at, value = flatten(
        dump.get("oblivious_trees") or dump["trees"], width
    )
    column, threshold, missing_left = _split_table(dump["features_info"])

    # Leaves point at the table's last entry, which is a blank.
    index = np.array([*(split["split_index"] for split in splits), -1])[split_at]
    by_category = {s["split_index"]: s for s in splits if s["split_type"] != "FloatFeature"}
    category_set = np.full(len(column), -1)
    category_set[list(by_category)] = np.arange(len(by_category))
    if (column[index] < 0).any():
        raise NotApplicableError("some of its splits combine several columns")

    decide = _category_decisions(dump, list(by_category.values()), width) if by_category else None
    categorical = model.get_cat_feature_indices()

    def encode(X: Table) -> Cells:
        with np.errstate(over="ignore"):
            matrix = (numeric_view(X) if categorical or is_frame(X) else X).astype(np.float32)
        if categorical or is_frame(X):  # CatBoost parses numbers that come as text.
            for j in np.setdiff1d(np.flatnonzero(categorical_mask(X)), categorical).astype(int):
                matrix[:, j] = as_numbers(pd.to_numeric(get_column(X, j), errors="coerce"))
        if decide is None:
            return Cells(matrix)
        # A label's code is the position of a row that has it, among the rows asked about.
        firsts = {}
        for j in categorical:
            codes = pd.factorize(get_column(X, j), use_na_sentinel=False)[0]
            firsts[j] = np.unique(codes, return_index=True)[1][codes]
        examples = np.unique(np.concatenate(list(firsts.values())))
        for j, first in firsts.items():
            matrix[:, j] = np.searchsorted(examples, first)
        goes_left = decide(take_rows(X, examples))
        return Cells(matrix, lambda sets, values: goes_left[np.ix_(sets, values.astype(np.intp))])

    return Ensemble(
        encode=encode,
        precision=np.float64,
        sizes=sizes,
        outputs=np.zeros(len(sizes), dtype=np.int64),
        left=left,
        right=left + 1,
        column=column[index],
        threshold=threshold[index],
        missing_left=missing_left[index],
        category_set=category_set[index],
        value=value * dump["scale_and_bias"][0],
    )


def _split_table(features: Json) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """List the column (-1 for several), threshold and NaN direction of each ``split_index``."""
    entries = []
    for feature in features.get("float_features", []):
        missing_left = feature["nan_value_treatment"] != "AsTrue"
        column = feature["flat_feature_index"]
        entries += [(column, border, missing_left) for border in feature.get("borders") or []]
    categorical = features.get("categorical_features", [])
    for feature in categorical:
        entries += [(feature["flat_feature_index"], 0, True)] * len(feature.get("values", []))
    columns = {feature["feature_index"]: feature["flat_feature_index"] for feature in categorical}
    for counter in features.get("ctrs", []):
        first, *others = counter["elements"]
        column = -1 if others else columns[first["cat_feature_index"]]
        entries += [(column, 0, True)] * len(counter["borders"])
    column, threshold, missing_left = np.array([*entries, (0, 0, True)], dtype=float).T
    return column.astype(np.int64), threshold.astype(np.float32).astype(float), missing_left > 0


def _symmetric(trees: list[Json], width: int) -> tuple[Any, ...]:
    """Lay trees out level by level. The last split sets the highest leaf bit, so it is on top."""
    splits = [split for tree in trees for split in tree["splits"] or []]
    depths = np.array([len(tree["splits"] or []) for tree in trees])
    sizes = (2 << depths) - 1
    position = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    level = np.frexp(position + 1)[1] - 1
    is_leaf = level == np.repeat(depths, sizes)
    value = np.zeros((len(position), width))
    leaves = np.fromiter(chain.from_iterable(tree["leaf_values"] for tree in trees), float)
    value[is_leaf] = leaves.reshape(-1, width)
    split_at = np.where(is_leaf, -1, np.repeat(np.cumsum(depths), sizes) - 1 - level)
    return splits, sizes, np.where(is_leaf, -1, 2 * position + 1), split_at, value


def _nested(trees: list[Json], width: int) -> tuple[Any, ...]:
    """Lay trees out breadth first, so that siblings are adjacent."""
    splits: list[Json] = []
    sizes, left, split_at, leaves = [], [], [], []
    for tree in trees:
        nodes = [tree]
        for node in nodes:
            is_split = "split" in node
            left.append(len(nodes) if is_split else -1)
            split_at.append(len(splits) if is_split else -1)
            if is_split:
                splits.append(node["split"])
                nodes += [node["left"], node["right"]]
            else:
                leaves.append(node["value"])
        sizes.append(len(nodes))
    value = np.zeros((len(left), width))
    value[np.array(left) < 0] = np.reshape(leaves, (-1, width))
    return splits, np.array(sizes), np.array(left), np.array(split_at), value


def _category_decisions(
    dump: Json, splits: list[Json], width: int
) -> Callable[[Table], np.ndarray]:
    """Ask CatBoost itself which way labels go, through a model of one stump per split.

    That leaves its hashing and target statistics to the library.
    """
    stumps = [
        {"splits": [split], "leaf_values": [0] * 2 * width, "leaf_weights": [1, 1]}
        for split in splits
    ]
    oracle = _load(dump, stumps)
    return lambda X: oracle.calc_leaf_indexes(X, thread_count=1).T == 0
