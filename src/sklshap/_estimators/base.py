"""What the two estimators share: their parameters, ``fit`` and the results."""

import copy
import warnings
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, check_scalar
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted, validate_data

from sklshap._estimators.notices import DependenceWarning, describe_dependence, deserves_warning
from sklshap._estimators.storage import restore, store
from sklshap._explain.algorithm import Attribution
from sklshap._explain.audit import AdditivityWarning, additivity_gaps, violations
from sklshap._explain.background import background_like, make_masker
from sklshap._explain.explainer import Explainer, check_algorithm, check_n_jobs
from sklshap._inference.held_out import HeldOut
from sklshap._inference.verdicts import INFORMATIVE, NO_EVIDENCE, REDUNDANT, USEFUL, Judgement
from sklshap._models.cloning import clone_model
from sklshap._models.fit_params import check_fit_params, check_requested
from sklshap._models.refits import check_refits
from sklshap._models.splits import is_fold_count
from sklshap._models.training import Training, check_model, read_training
from sklshap._models.wrappers import Wrapper, input_tags, model_tags
from sklshap._probing.fitting import Fitted, Settings, fit_and_probe
from sklshap._tables import Table, align_columns, as_table, column_names, feature_names
from sklshap._types import CrossValidator, Model, Params, Seed

if TYPE_CHECKING:
    import shap

FDR, MIN_LOSS_INCREASE = 0.1, 0.001

SHARED_PARAMETERS = """\
n_noise : int, default=3
        Noise probes: random columns that are independent of everything.
    n_copies : int, default=1
        Copy probes: imperfect copies of the most important columns.
    copy_correlation : float in [0, 1], default=0.9
        Correlation of a copy with its source. For labels, the share that is not shuffled.
    cv : int, splitter or list of splits, default=5
        An integer shuffles and stratifies. It keeps together ``groups``, repeated rows, and runs
        of rows that are alike. ``ShuffleSplit(1)`` is a cheap single holdout.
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
        Show a progress bar.
    background : table, shap.maskers.Independent or result of shap.kmeans, default=None
        What to explain against, in the folds too. All of it is used, whatever
        ``background_size`` says. None picks training rows."""

SHARED_ATTRIBUTES = """\
estimator_ : estimator
        The model, fitted on all rows and without probes.
    feature_importances_ : ndarray of shape (n_features,)
        Mean absolute SHAP value on held-out rows, averaged over outputs.
    probe_importances_ : Series
        The same for each probe, from one more fit that has them.
    probe_rank_ : Series
        For each probe, one plus the number of columns that are more important.
    copy_sources_ : Series
        The column that each copy probe imitates.
    fold_importances_ : DataFrame
        The importances in each fold, of the columns and then the probes, which only the last has.
    evidence_, pvalues_ : ndarray of shape (n_features,)
        A z-score for "using this column helps on held-out rows", and its upper tail. A column
        that the model never uses is not tested, and gets 0 and 1.
    qvalues_ : ndarray of shape (n_features,)
        The lowest false discovery rate at which each column has evidence.
    loss_increase_ : ndarray of shape (n_features,)
        The share by which the held-out loss rises when the column's effect is taken out.
    loss_ : str
        The name of that loss.
    dependence_ : dict
        What the rows showed: the number of ``"repeated_rows"``, the ``"serial_columns"`` in which
        neighbours are alike, whether the ``"folds_leak"``, and a ``"message"`` on what was done.
    additivity_violations_ : int
        Explained rows whose values miss the model's own output by more than
        ``0.01 + 0.01 * abs(output)``.
    additivity_gaps_ : ndarray of shape (n_explained,)
        How far each explained row misses, on its worst output.
    background_ : table
        The rows that ``estimator_`` is explained against.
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
        background: Table = None,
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

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit the model, refit it on each fold and once with probes, and explain held-out rows.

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
        check_refits(self.estimator)
        self._check_parameters(X := as_table(X))
        check_model(self.estimator)
        check_fit_params(params)
        check_requested(self.estimator, {**params, "sample_weight": sample_weight}, "fit")
        metadata = {**params, "sample_weight": sample_weight, "groups": groups}
        data, metadata = read_training(self.estimator, X, y, metadata)

        draft = copy.copy(self)
        validate_data(draft, data.X, skip_check_array=True)
        settings = Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})
        draft._record(fit_and_probe(self.estimator, data, metadata, settings), data)
        self.__dict__ = draft.__dict__
        self._warn(len(data.y))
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

    def _record(self, fitted: Fitted, data: Training) -> None:
        self.estimator_, result, self.feature_importances_, by_fold = fitted
        seen, probes, scores = result.observations, result.probes, result.probe_scores
        held_out, features = seen.held_out, feature_names(data.X)
        taken = set(features)
        names = [f"{name} (probe)" if name in taken else name for name in probes.names]
        gaps = additivity_gaps(Attribution(held_out.values, held_out.base), held_out.outputs)

        self._result = result
        self.seed_ = result.seed
        self.probe_importances_ = pd.Series(scores.importances, probes.names)
        self.probe_rank_ = pd.Series(self._ranks(scores.importances), probes.names)
        self.copy_sources_ = pd.Series(
            [features[source] for source in probes.copies.values()],
            probes.names[len(probes.noise) :],
            dtype=object,
        )
        by_fold = np.pad(by_fold, ((0, 0), (0, len(names))), constant_values=np.nan)
        by_fold[-1, len(features) :] = scores.importances
        self.fold_importances_ = pd.DataFrame(by_fold, columns=features + names).rename_axis("fold")
        evidence = result.column_evidence
        self.evidence_, self.pvalues_, self.qvalues_ = (
            evidence.z,
            evidence.pvalues,
            evidence.qvalues,
        )
        self.loss_, self.loss_increase_ = seen.loss_name, evidence.loss_increase
        self.dependence_ = describe_dependence(
            data.structure, len(data.y), features, is_fold_count(self.cv), seen.leaky
        )
        self.additivity_gaps_ = gaps.max(axis=1)
        self.additivity_violations_ = int(violations(gaps, held_out.outputs).sum())
        self._masker = None
        self.background_ = result.background
        self.background_size_ = result.background.shape[0]
        self.n_explained_ = len(held_out.rows)
        self.algorithm_ = result.algorithm
        self._judgement()

    def _ranks(self, importances: np.ndarray) -> np.ndarray:
        return 1 + np.searchsorted(np.sort(-self.feature_importances_), -importances)

    def _warn(self, n_rows: int) -> None:
        if deserves_warning(self.dependence_, n_rows, is_fold_count(self.cv)):
            warnings.warn(self.dependence_["message"], DependenceWarning, stacklevel=3)
        if self.loss_ == "unknown":
            warnings.warn(
                "The model's loss is not known, so the evidence is in squared error, and no column "
                "that the model uses is dropped for lack of it.",
                stacklevel=3,
            )
        if self.additivity_violations_:
            warnings.warn(
                f"The SHAP values of {self.additivity_violations_} of {self.n_explained_} rows do "
                f"not add up to the model's output, by up to {self.additivity_gaps_.max():.3g}. "
                "See additivity_gaps_.",
                AdditivityWarning,
                stacklevel=3,
            )

    def _thresholds(self) -> tuple[float, float]:
        return FDR, MIN_LOSS_INCREASE

    def _judgement(self) -> Judgement:
        check_is_fitted(self)
        return self._result.judgement(*self._thresholds())

    @property
    def held_out_(self) -> HeldOut:
        """The out-of-fold explanations."""
        check_is_fitted(self)
        return self._result.observations.held_out

    @property
    def verdicts_(self) -> np.ndarray:
        """For each column: "informative", "redundant", "negligible" or "no evidence"."""
        return self._judgement().verdicts.copy()

    @property
    def echoes_(self) -> np.ndarray:
        """For each redundant column, the name of the column that it echoes; else None."""
        echoes, names = self._judgement().echoes, np.full(self.n_features_in_, None)
        names[list(echoes)] = self.fold_importances_.columns[list(echoes.values())]
        return names

    @property
    def stands_for_(self) -> dict[str, list[str]]:
        """For each informative column, the set that it stands for: itself, then its echoes."""
        judgement, names = self._judgement(), self.fold_importances_.columns
        sets = {names[j]: [names[j]] for j in np.flatnonzero(judgement.verdicts == INFORMATIVE)}
        for j, source in sorted(judgement.echoes.items()):
            sets[names[source]].append(names[j])
        return sets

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

    def summary(self) -> pd.DataFrame:
        """Return the columns and the probes in one table, the most important first.

        Returns
        -------
        DataFrame
            Indexed by name. ``kind`` is ``"feature"``, ``"noise"`` or ``"copy"``;
            ``importance_std`` is the spread over folds; ``rank`` is one plus the number of
            input columns that are more important. ``evidence``, ``pvalue``, ``qvalue``,
            ``loss_increase``, ``verdict`` and ``echoes`` are as in the attributes, and
            ``stands_for`` is the size of a column's set in ``stands_for_``. A copy is not tested.
        """
        return self._table().sort_values("importance", ascending=False, kind="stable")

    def _table(self) -> pd.DataFrame:
        verdicts, sources = self.verdicts_, self._result.probes.sources
        scores = self._result.probe_scores
        importances = np.r_[self.feature_importances_, self.probe_importances_]
        evidence, names = np.r_[self.evidence_, scores.z], self.fold_importances_.columns
        # A probe's verdict is known beforehand: a copy says only what its source says.
        repeated = [None if s is None or verdicts[s] not in USEFUL else s for s in sources]
        echoed = [s if s is None else names[s] for s in self._judgement().probe_echoes or repeated]
        sets = self.stands_for_
        columns = {
            "kind": ["feature"] * self.n_features_in_
            + ["noise" if source is None else "copy" for source in sources],
            "importance": importances,
            "importance_std": self.fold_importances_.std().to_numpy(),
            "rank": self._ranks(importances),
            "evidence": evidence,
            "pvalue": np.r_[self.pvalues_, scores.pvalues],
            "qvalue": np.r_[self.qvalues_, np.full(len(sources), np.nan)],
            "loss_increase": np.r_[self.loss_increase_, scores.loss_increase],
            "verdict": [
                *verdicts,
                *(NO_EVIDENCE if name is None else REDUNDANT for name in echoed),
            ],
            "echoes": np.array([*self.echoes_, *echoed], dtype=object),
            "stands_for": [len(sets.get(name, ())) for name in names],
        }
        return pd.DataFrame(columns, index=names.rename("name"))

    def explain(self, X: Table) -> "shap.Explanation":
        """Explain ``estimator_``, which has no probes, against ``masker_``.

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
            self.estimator_, self.masker_, self.algorithm, self.n_jobs, self.seed_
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
        return store(self.__dict__ | ({"_masker": None} if "_masker" in self.__dict__ else {}))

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
