"""What the two estimators share: their parameters, ``fit`` and ``explain``."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted, validate_data

from sklshap._estimators.held_out import held_out_explanation
from sklshap._estimators.notices import DependenceWarning, deserves_warning
from sklshap._estimators.results import FitResults
from sklshap._estimators.sharing import fit_once, join_block, open_folder
from sklshap._estimators.storage import restore, store
from sklshap._explain.audit import AdditivityWarning
from sklshap._explain.background import background_like, make_masker
from sklshap._explain.choice import check_algorithm
from sklshap._explain.explainer import Explainer, check_n_jobs
from sklshap._models.cloning import clone_model
from sklshap._models.fit_params import check_fit_params, check_requested
from sklshap._models.frozen import as_estimator, check_frozen, is_frozen
from sklshap._models.refits import check_refits
from sklshap._models.training import check_model, read_training
from sklshap._models.wrappers import Wrapper, input_tags, model_tags
from sklshap._probing.fitting import Settings, fit_and_probe
from sklshap._probing.frozen import judge_frozen
from sklshap._tables import Table, align_columns, as_table, column_names
from sklshap._types import Columns, CrossValidator, Model, Params, Seed

if TYPE_CHECKING:
    import shap


class ProbedBase(FitResults, Wrapper, MetaEstimatorMixin, BaseEstimator):
    """Cross-fitted SHAP importances beside probes."""

    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    _routed_methods: ClassVar[tuple[str, ...]] = ("fit",)

    def __init__(
        self,
        estimator: Model,
        *,
        n_noise: int = 3,
        n_copies: int = 1,
        copy_correlation: float = 0.9,
        cv: CrossValidator = 5,
        background_size: int | str = "auto",
        explain_size: int | str = "auto",
        algorithm: str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: bool = False,
        background: Table = None,
        feature_groups: Columns = None,
    ) -> None:
        self.estimator = estimator
        self.n_noise = n_noise
        self.n_copies = n_copies
        self.copy_correlation = copy_correlation
        self.cv = cv
        self.background_size = background_size
        self.explain_size = explain_size
        self.algorithm = algorithm
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.background = background
        self.feature_groups = feature_groups

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit the model, refit it on each fold and once with probes, and explain held-out rows.

        A frozen model is not fitted. It is explained on ``X``, which must be new to it.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a sparse matrix, or a pandas or polars frame.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The target, or scikit-survival's records of event and time.
        sample_weight : array-like of shape (n_samples,), default=None
            Used in the fits, the backgrounds, the importances and the evidence.
        groups : array-like of shape (n_samples,), default=None
            Labels of rows that belong together. They go to ``cv``, and each group counts as
            one observation in the evidence.
        **params
            Passed to the model's ``fit``. What is tied to rows is split with the folds, and
            what is tied to columns, such as ``eval_set``, is extended to the probes.

        Returns
        -------
        self
            The fitted estimator. If ``fit`` raises, earlier results stay as they were.
        """
        if frozen := is_frozen(self.estimator):
            check_frozen(self.estimator, params)
        else:
            check_refits(self.estimator)
            check_model(self.estimator)
            check_fit_params(params)
            check_requested(self.estimator, {**params, "sample_weight": sample_weight}, "fit")
        self._check_parameters(X := as_table(X))
        metadata = {**params, "sample_weight": sample_weight, "groups": groups}
        data, metadata = read_training(self.estimator, X, y, metadata)

        draft = copy.copy(self)
        validate_data(draft, data.X, skip_check_array=True)
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        run = judge_frozen if frozen else fit_and_probe
        draft._record(fit_once(run, self.estimator, data, metadata, settings), data)
        self.__dict__ = draft.__dict__
        for warning in self._warnings():
            warnings.warn(warning, stacklevel=2)
        return self

    def _check_parameters(self, X: Table) -> None:
        check_scalar(self.n_noise, "n_noise", Integral, min_val=0)
        check_scalar(self.n_copies, "n_copies", Integral, min_val=0)
        if not 0 <= check_scalar(self.copy_correlation, "copy_correlation", Real) <= 1:
            raise ValueError(f"copy_correlation must be in [0, 1], got {self.copy_correlation}.")
        for name in ("background_size", "explain_size"):
            size = getattr(self, name)
            if not (size == "auto" or (isinstance(size, int | np.integer) and size >= 1)):
                raise ValueError(f'{name} must be "auto" or a positive integer, got {size!r}.')
        check_algorithm(self.algorithm)
        check_n_jobs(self.n_jobs)
        check_scalar(self.verbose, "verbose", (Integral, np.bool_))

    def _warnings(self) -> Iterator[Warning]:
        if deserves_warning(self.dependence_, self._made_folds()):
            yield DependenceWarning(self.dependence_["message"])
        if self.loss_ == "unknown":
            yield UserWarning(
                "The model's loss is not known, so the evidence is in squared error, and no column "
                "that the model uses is dropped for lack of it."
            )
        if self.additivity_violations_:
            yield AdditivityWarning(
                f"The SHAP values of {self.additivity_violations_} of {self.n_explained_} rows do "
                f"not add up to the model's output, by up to {self.additivity_gaps_.max():.3g}. "
                "See additivity_gaps_."
            )

    @property
    def masker_(self) -> "shap.maskers.Independent":
        """``background_`` as a shap masker that keeps every row. `explain` reads it."""
        check_is_fitted(self)
        if self._masker is None:  # Made on first use, since importing shap takes a second.
            self._masker = make_masker(self.background_, self._result.background_weights)
        return self._masker

    @masker_.setter
    def masker_(self, masker: "shap.maskers.Independent") -> None:
        check_is_fitted(self)
        rows, shares = background_like(masker, self.background_)
        self._result = replace(self._result, background=rows, background_weights=shares)
        self._masker, self.background_, self.background_size_ = masker, rows, rows.shape[0]

    def explain(
        self, X: Table, y: ArrayLike | None = None, *, output: str = "raw"
    ) -> "shap.Explanation":
        """Explain ``estimator_``, which has no probes, against ``masker_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows to explain.
        y : array-like of shape (n_samples,), default=None
            The target. It is for ``output="loss"`` alone.
        output : {"raw", "probability", "prediction", "loss"}, default="raw"
            What to explain, as in `Explainer`. The importances are always those of the raw output.

        Returns
        -------
        shap.Explanation
            As from `Explainer`.
        """
        X = self._checked(X)
        # Only the raw output is sure to be a sum of trees or of columns.
        is_ruled_out = output != "raw" and self.algorithm in ("tree", "linear")
        explainer = Explainer(
            self.estimator_,
            self.masker_,
            "auto" if is_ruled_out else self.algorithm,
            self.n_jobs,
            self.seed_,
            output=output,
            feature_groups=self.players_,
        )
        return explainer(X, y)

    def explain_held_out(self, X: Table) -> "shap.Explanation":
        """Return the out-of-fold SHAP values that the importances are the mean size of.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The table that was given to ``fit``. It supplies the cells that plots show.

        Returns
        -------
        shap.Explanation
            One entry for each row that was held out and explained, in the order of ``X``: their
            positions are ``np.unique(held_out_.rows)``. Each has the base value of its own fold.
            A row that several folds held out has their mean.
        """
        X = self._checked(X)
        return held_out_explanation(self._result, X, self.estimator_)

    def _checked(self, X: Table) -> Table:
        """Return ``X`` as a table, if it has the columns of the training data."""
        check_is_fitted(self)
        X = as_table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        # scikit-learn compares only labels that are strings.
        return align_columns(X, column_names(self.background_), self.n_features_in_)

    def get_metadata_routing(self) -> MetadataRouter:
        """Return how metadata goes to the model. Weights and groups are also used here.

        Returns
        -------
        MetadataRouter
            The routing.
        """
        mapping = MethodMapping()
        for method in self._routed_methods:
            mapping.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __getstate__(self) -> Params:
        state = store(self.__dict__ | ({"_masker": None} if "_masker" in self.__dict__ else {}))
        # This is how a search's workers learn of `shared_fits`.
        folder = None if self.__sklearn_is_fitted__() else open_folder()
        return state if folder is None else state | {"_shared_fits": folder}

    def __setstate__(self, state: Params) -> None:
        self.__dict__ = restore(state)
        if folder := self.__dict__.pop("_shared_fits", None):
            join_block(folder)

    def __sklearn_clone__(self) -> Self:
        shell = copy.copy(self)
        shell.estimator = None
        cloned = BaseEstimator.__sklearn_clone__(shell)
        # A copy of a LightGBM Booster would forget its best iteration.
        frozen = is_frozen(self.estimator)
        cloned.estimator = self.estimator if frozen else clone_model(self.estimator)
        return cloned

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def __sklearn_tags__(self) -> Tags:
        model = as_estimator(self.estimator)
        tags, inner = super().__sklearn_tags__(), model_tags(model)
        tags.target_tags = copy.copy(inner.target_tags)
        tags.target_tags.required = True
        tags.input_tags = copy.copy(inner.input_tags)
        tags.input_tags.allow_nan = any(part.allow_nan for part in input_tags(model))
        return tags
