"""What the two estimators share: their parameters, ``fit`` and the results."""

import copy
import warnings
from dataclasses import fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted, validate_data

from sklshap._estimators.storage import restore, store
from sklshap._explain.algorithm import Attribution
from sklshap._explain.audit import AdditivityWarning, additivity_gaps, violations
from sklshap._explain.background import make_masker
from sklshap._explain.explainer import Explainer, check_algorithm, check_n_jobs
from sklshap._inference.held_out import HeldOut
from sklshap._inference.verdicts import Judgement
from sklshap._models.cloning import clone_model
from sklshap._models.fit_params import check_fit_params, check_requested, find_param
from sklshap._models.training import check_model, check_training
from sklshap._models.wrappers import Wrapper, input_tags, model_tags
from sklshap._probing.fitting import FitResult, Settings, fit_and_probe
from sklshap._tables import Table, align_columns, as_table, column_names, feature_names
from sklshap._types import CrossValidator, Model, Params, Seed

if TYPE_CHECKING:
    import shap

SHARED_PARAMETERS = """\
n_noise : int, default=3
        Noise probes: random columns that are independent of everything.
    n_copies : int, default=1
        Copy probes: imperfect copies of the most important columns.
    copy_correlation : float in [0, 1], default=0.9
        Correlation of a copy with its source. For labels, the share that is not shuffled.
    cv : int, splitter or list of splits, default=5
        An integer shuffles, stratifies for a classifier, and keeps ``groups`` together.
        ``ShuffleSplit(1)`` is a cheap single holdout.
    background_size : int or "auto", default="auto"
        Training rows that each explanation is measured against.
    explain_size : int or "auto", default="auto"
        Held-out rows to explain, over all folds.
    algorithm : str, default="auto"
        As in `Explainer`.
    n_jobs : int, default=None
        Folds to run at once, on joblib's active backend. The results do not depend on it.
    random_state : int, Generator or RandomState, default=None
        Seeds the probes, the folds, the backgrounds and any unseeded part of ``estimator``.
    verbose : bool, default=False
        Show a progress bar."""

SHARED_ATTRIBUTES = """\
estimator_ : estimator
        The model, fitted on all rows and without probes.
    feature_importances_ : ndarray of shape (n_features,)
        Mean absolute SHAP value on held-out rows, averaged over outputs.
    probe_importances_ : Series
        The same for each probe.
    probe_rank_ : Series
        For each probe, one plus the number of columns that are more important.
    copy_sources_ : Series
        The column that each copy probe imitates.
    fold_importances_ : DataFrame
        The importances in each fold, of the columns and then the probes.
    evidence_, pvalues_ : ndarray of shape (n_features,)
        A z-score for "using this column helps on held-out rows", and its upper tail.
    additivity_violations_ : int
        Explained rows whose values miss the model's own output by more than
        ``0.01 + 0.01 * abs(output)``.
    additivity_gaps_ : ndarray of shape (n_explained,)
        How far each explained row misses, on its worst output.
    background_ : table
        The training rows that ``estimator_`` is explained against.
    background_size_, n_explained_ : int
        The numbers of rows really used.
    algorithm_ : str
        The algorithm really used.
    held_out_ : HeldOut
        The out-of-fold SHAP ``values``, with their ``rows``, ``fold``, ``base``, ``outputs``
        and ``weights``.
    seed_ : int
        The seed that was drawn from ``random_state``.
    n_features_in_ : int
        Number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if all are strings."""


def publish(cls: type) -> type:
    """Fill in the shared parts of a docstring, and have pickles name the class's public home."""
    cls.__module__ = "sklshap"
    if cls.__doc__:
        indent = "\n    " if "\n    Parameters" in cls.__doc__ else "\n"  # Python 3.13 dedents.
        shared = {"parameters": SHARED_PARAMETERS, "attributes": SHARED_ATTRIBUTES}
        filled = {key: text.replace("\n    ", indent) for key, text in shared.items()}
        cls.__doc__ = cls.__doc__ % filled
    return cls


class ProbedBase(Wrapper, MetaEstimatorMixin, BaseEstimator):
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

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit the model, then refit it with probes on each fold and explain the held-out rows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            An array, a sparse matrix, or a pandas or polars frame.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The target.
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
        self._check_parameters()
        check_model(self.estimator)
        check_fit_params(params)
        check_requested(self.estimator, {**params, "sample_weight": sample_weight}, "fit")
        weights = find_param({"sample_weight": sample_weight, **params}, "sample_weight")
        data = check_training(self.estimator, X, y, weights, groups)
        metadata = {**params, "groups": data.groups}
        if sample_weight is not None:
            metadata["sample_weight"] = data.weights

        draft = copy.copy(self)
        validate_data(draft, data.X, skip_check_array=True)
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        draft.estimator_, result = fit_and_probe(self.estimator, data, metadata, settings)
        draft._record(result, data.X)
        self.__dict__ = draft.__dict__
        self._warn()
        return self

    def _check_parameters(self) -> None:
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

    def _record(self, result: FitResult, X: Table) -> None:
        held_out, probes = result.observations.held_out, result.probes
        features = feature_names(X)
        taken = set(features)
        labels = features + [f"{name} (probe)" if name in taken else name for name in probes.names]
        importances, by_fold = held_out.importances()
        attribution = Attribution(held_out.values, held_out.base, None)
        gaps = additivity_gaps(attribution, held_out.outputs)

        self._result = result
        self.seed_ = result.seed
        self.feature_importances_ = importances[: probes.n_real]
        self.probe_importances_ = pd.Series(importances[probes.n_real :], probes.names)
        self.probe_rank_ = pd.Series(self._ranks(importances[probes.n_real :]), probes.names)
        self.copy_sources_ = pd.Series(
            [features[source] for source in probes.copies.values()],
            probes.names[len(probes.noise) :],
            dtype=object,
        )
        self.fold_importances_ = pd.DataFrame(by_fold, columns=labels).rename_axis("fold")
        self.evidence_ = result.evidence[: probes.n_real].copy()
        self.pvalues_ = special.ndtr(-self.evidence_)
        self.additivity_gaps_ = gaps.max(axis=1)
        self.additivity_violations_ = int(violations(gaps, held_out.outputs).sum())
        self.background_ = result.background
        self.background_size_ = result.background.shape[0]
        self.n_explained_ = len(held_out.rows)
        self.algorithm_ = result.algorithm
        self._judgement()

    def _ranks(self, importances: np.ndarray) -> np.ndarray:
        return 1 + np.searchsorted(np.sort(-self.feature_importances_), -importances)

    def _warn(self) -> None:
        if self.additivity_violations_:
            warnings.warn(
                f"The SHAP values of {self.additivity_violations_} of {self.n_explained_} rows do "
                f"not add up to the model's output, by up to {self.additivity_gaps_.max():.3g}. "
                "See additivity_gaps_.",
                AdditivityWarning,
                stacklevel=3,
            )

    def _fdr(self) -> float:
        return 0.1

    def _judgement(self) -> Judgement:
        check_is_fitted(self)
        return self._result.judgement(self._fdr())

    @property
    def held_out_(self) -> HeldOut:
        """The out-of-fold explanations."""
        check_is_fitted(self)
        return self._result.observations.held_out

    @property
    def verdicts_(self) -> np.ndarray:
        """For each column: ``"informative"``, ``"redundant"`` or ``"no evidence"``."""
        return self._judgement().verdicts[: self.n_features_in_].copy()

    @property
    def echoes_(self) -> np.ndarray:
        """For each redundant column, the name of the column that it echoes; else None."""
        return self._echoes()[: self.n_features_in_]

    def _echoes(self) -> np.ndarray:
        echoes, labels = self._judgement().echoes, self.fold_importances_.columns
        names = np.full(len(labels), None)
        names[list(echoes)] = labels[list(echoes.values())]
        return names

    @property
    def masker_(self) -> "shap.maskers.Independent":
        """``background_`` as a shap masker that keeps every row."""
        check_is_fitted(self)
        return make_masker(self.background_)

    def summary(self) -> pd.DataFrame:
        """Return the columns and the probes in one table, the most important first.

        Returns
        -------
        DataFrame
            Indexed by name. ``kind`` is ``"feature"``, ``"noise"`` or ``"copy"``;
            ``importance_std`` is the spread over folds; ``rank`` is one plus the number of
            input columns that are more important. ``evidence``, ``pvalue``, ``verdict`` and
            ``echoes`` are as in the attributes.
        """
        return self._table().sort_values("importance", ascending=False, kind="stable")

    def _table(self) -> pd.DataFrame:
        verdicts, result = self._judgement().verdicts, self._result
        sources = result.probes.sources
        importances = np.r_[self.feature_importances_, self.probe_importances_]
        columns = {
            "kind": ["feature"] * self.n_features_in_
            + ["noise" if source is None else "copy" for source in sources],
            "importance": importances,
            "importance_std": self.fold_importances_.std().to_numpy(),
            "rank": self._ranks(importances),
            "evidence": result.evidence,
            "pvalue": special.ndtr(-result.evidence),
            "verdict": verdicts,
            "echoes": self._echoes(),
        }
        return pd.DataFrame(columns, index=self.fold_importances_.columns.rename("name"))

    def explain(self, X: Table) -> "shap.Explanation":
        """Explain ``estimator_``, which has no probes, against ``background_``.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The rows to explain.

        Returns
        -------
        shap.Explanation
            As from `Explainer`.
        """
        X = self._checked(X)
        explainer = Explainer(
            self.estimator_, self.background_, self.algorithm, self.n_jobs, self.seed_
        )
        return explainer(X)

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
        return store(self.__dict__)

    def __setstate__(self, state: Params) -> None:
        self.__dict__ = restore(state)

    def __sklearn_clone__(self) -> Self:
        shell = copy.copy(self)
        shell.estimator = None
        cloned = BaseEstimator.__sklearn_clone__(shell)
        cloned.estimator = clone_model(self.estimator)
        return cloned

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), model_tags(self.estimator)
        tags.target_tags = copy.copy(inner.target_tags)
        tags.target_tags.required = True
        tags.input_tags = copy.copy(inner.input_tags)
        tags.input_tags.allow_nan = any(part.allow_nan for part in input_tags(self.estimator))
        return tags
