"""What must be known about a model library. The defaults are scikit-learn's conventions."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import ClassVar

from numpy.typing import ArrayLike
from packaging.version import Version
from sklearn.base import clone

from sklshap._errors import NotApplicableError
from sklshap._libraries.ensemble import Ensemble
from sklshap._tables import Table
from sklshap._types import Model, Objective


class Role(Enum):
    """What a setting, or an argument of ``fit``, is for."""

    CATEGORICAL = auto()
    """The columns that hold categories, as a list or a mask."""
    COLUMN_LIST = auto()
    """Any other list or mask of columns."""
    MONOTONE = auto()
    COLUMN_WEIGHTS = auto()
    """A number for each column."""
    INTERACTIONS = auto()
    COLUMN_TYPES = auto()
    COLUMN_NAMES = auto()
    OFFSETS = auto()
    """A part of each row's raw output that is given rather than learned."""
    VALIDATION_TABLES = auto()
    STARTING_MODEL = auto()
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

    def read_trees(self, model: Model) -> Ensemble:
        """Flatten a sum of trees, or raise `NotApplicableError` with the reason."""
        raise NotApplicableError(f"{type(model).__name__} is not a sum of trees")

    def raw_output(self, model: Model, X: Table) -> ArrayLike:
        """Return the output that SHAP values add up to."""
        for method in ("decision_function", "predict_proba", "predict", "__call__"):
            if hasattr(model, method):
                return getattr(model, method)(X)
        raise TypeError(f"{type(model).__name__} is not a model: it has no predict method.")

    def objective(self, model: Model) -> Objective | None:
        """Name the loss of a fitted regressor on its raw output, or None if it does not say."""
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
