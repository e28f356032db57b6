"""What must be known about a model library. The defaults are scikit-learn's conventions."""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from packaging.version import Version
from sklearn.base import clone

from sklshap._errors import NotApplicableError
from sklshap._libraries.ensemble import Ensemble
from sklshap._libraries.formula import Formula, Link, Part, class_shares, identity, logistic
from sklshap._tables import Table
from sklshap._types import Model, Objective, Params


class Role(Enum):
    """What a setting, or an argument of ``fit``, is for."""

    CATEGORICAL = auto()
    """The columns that hold categories, as a list or a mask."""
    COLUMN_LIST = auto()
    """Any other list or mask of columns."""
    MONOTONE = auto()
    COLUMN_WEIGHTS = auto()
    """A number for each column."""
    COLUMN_FACTORS = auto()
    """The same, where a short list implies ones."""
    COLUMN_PENALTIES = auto()
    """The same, where a short list implies zeros."""
    INTERACTIONS = auto()
    METRIC = auto()
    """A dict of a distance's settings: numbers for each column, or for each pair of them."""
    COLUMN_TYPES = auto()
    COLUMN_NAMES = auto()
    OFFSETS = auto()
    """A part of each row's raw output that is given rather than learned."""
    OFFSETS_BY_OUTPUT = auto()
    """The same, where a flat array holds all rows of one output before those of the next."""
    VALIDATION_TABLES = auto()
    STARTING_MODEL = auto()
    SNAPSHOTS = auto()
    """Whether a fit saves its progress, and resumes from what it finds saved."""
    QUERY_IDS = auto()
    """A ranker's query for each row."""
    QUERY_SIZES = auto()
    """The lengths of a ranker's consecutive queries."""

    @property
    def is_tied_to_columns(self) -> bool:
        return self.value <= Role.COLUMN_NAMES.value


class Library:
    """The conventions of the models whose classes come from one ``package``."""

    package: ClassVar[str]
    oldest_version: ClassVar[str | None] = None
    parameters: ClassVar[dict[Role, tuple[str, ...]]] = {}
    thread_setting: ClassVar[str | None] = None
    """Set where the library takes every core unless told, whatever limit joblib sets."""
    keeps_integer_arrays: ClassVar[bool] = False
    """Whether an array of integers must stay one when columns are appended."""

    @classmethod
    @cache
    def check_version(cls) -> None:
        """Refuse a release that is known not to work."""
        if cls.oldest_version is not None:
            installed = import_module(cls.package).__version__
            if Version(installed) < Version(cls.oldest_version):
                raise ImportError(
                    f"sklshap needs {cls.package} {cls.oldest_version} or later, but {installed} "
                    "is installed."
                )

    def fit_errors(self) -> tuple[type[Exception], ...]:
        """List what ``fit`` raises on too few rows or columns."""
        return (ValueError,)

    def clone(self, model: Model) -> Model:
        return clone(model, safe=False)

    def check_model(self, model: Model) -> None:
        """Refuse an object of this library that only looks like a model."""

    def own_class(self, model: Model) -> type[Model]:
        """Return the library's class that the model's derives from, or ``object``."""
        return next(filter(self._defines, type(model).__mro__), object)

    def overridden(self, model: Model) -> str | None:
        """Name the method by which a subclass from elsewhere replaces the library's output."""
        if self._defines(kind := type(model)):
            return None
        # For each method that the library has, whether the nearest definition is its own.
        is_kept = {}
        for name in ("decision_function", "predict_proba", "predict"):
            own = [self._defines(base) for base in kind.__mro__ if name in vars(base)]
            if any(own) and hasattr(model, name):
                is_kept[name] = own[0]
        if len(is_kept) > 1:  # A classifier's predict turns the output into labels.
            is_kept.pop("predict", None)
        return next((name for name in is_kept if not is_kept[name]), None)

    def _defines(self, kind: type) -> bool:
        return kind.__module__.partition(".")[0] == self.package

    def is_customised(self, model: Model) -> bool:
        """Tell whether the raw output depends on more than the library's own model holds."""
        return self.overridden(model) is not None

    def with_options(self, model: Model, **options: float) -> Model:
        """Return a copy whose raw output is asked for with arguments that it does not store."""
        raise TypeError(f"{' and '.join(options)} is for XGBoost, not for {type(model).__name__}.")

    def note_offsets(self, model: Model) -> None:
        """Have a model that sklshap has fitted with offsets give the output that they add to."""

    def refit_settings(self, model: Model, rows: np.ndarray, n_rows: int) -> Params:
        """Return the settings that must change for a further fit, on some of the rows."""
        return {}

    def has_pairwise_margins(self, model: Model) -> bool:
        """Tell whether ``decision_function`` sets one class against one, rather than the rest."""
        return False

    def read_trees(self, model: Model) -> Ensemble:
        """Flatten a sum of trees, or raise `NotApplicableError` with the reason."""
        raise NotApplicableError(f"{type(model).__name__} is not a sum of trees")

    def leaf_counts(self, model: Model, n_trees: int) -> list[np.ndarray]:
        """Give the training rows, or their weight, in each leaf of the first of `read_trees`."""
        return []

    def raw_output(self, model: Model, X: Table) -> ArrayLike:
        """Return the output that SHAP values add up to."""
        for method in ("decision_function", "predict_proba", "predict", "__call__"):
            if hasattr(model, method):
                return getattr(model, method)(X)
        raise TypeError(f"{type(model).__name__} is not a model: it has no predict method.")

    def array_predictor(self, model: Model) -> Callable[[np.ndarray], ArrayLike] | None:
        """Return the quickest way to the raw output of a few rows, if the model takes arrays.

        It gets floats, with the model's own codes for categories, and follows the model as it
        changes in place.
        """
        return None

    def batch_predictor(self, model: Model, X: Table) -> Callable[[Table], np.ndarray] | None:
        """Return a quicker way to the raw outputs of many rows like ``X``, to be checked first."""
        return None

    def is_booster(self, model: Model) -> bool:
        """Tell a library's bare model, which serves for every task, from its estimators."""
        return self.own_class(model).__name__ in ("Booster", "CatBoost")

    def raw_method(self, model: Model) -> str:
        """Name the method that gives the raw output; ``"raw"`` if none does by itself."""
        return "raw"

    def output(self, model: Model, X: Table, method: str) -> ArrayLike:
        """Return the result of a method, or what it would be for a Booster that lacks it."""
        if not self.is_booster(model) or (link := self.link(model, method)) is None:
            return getattr(model, method)(X)
        return link(np.reshape(self.raw_output(model, X), (X.shape[0], -1)).astype(float))

    def quickest_table(self, model: Model, X: Table) -> Table:
        """Return the same rows in the dtypes that the model reads fastest."""
        return X

    def link(self, model: Model, method: str) -> Link | None:
        """Return the function from the raw output to that of a method, if there may be one.

        It is checked against the method before it is used.
        """
        if method == "predict_proba":
            return class_shares
        objective = self.objective(model) if method == "predict" else None
        links: dict[str, Link] = {"tweedie": np.exp, "logistic": logistic, "softmax": class_shares}
        return identity if objective is None else links.get(objective.name, identity)

    def formula(self, model: Model, method: str) -> Formula | None:
        """Say how the output of a method, or ``"raw"``, follows from simpler ones."""
        if method in ("raw", self.raw_method(model)) or (link := self.link(model, method)) is None:
            return None
        return Formula([Part(model)], link, link is identity)

    def objective(self, model: Model) -> Objective | None:
        """Name the loss of a fitted model on its raw output, or None if it does not say."""
        return None

    def training_names(self, model: Model) -> Sequence[str] | None:
        """Return the column names that the model was fitted on, if it kept them."""
        return getattr(model, "feature_names_in_", None)

    def prediction_cost(self, model: Model, n_columns: int) -> float | None:
        """Estimate the nanoseconds that one row takes; None if the model's members decide."""
        return 40.0 * (getattr(model, "n_estimators", None) or 100)

    def may_combine_columns(self, model: Model) -> bool:
        """Tell whether a refit may have splits that read several columns."""
        return False
