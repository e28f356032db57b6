"""The feature selector."""

from collections.abc import Iterable, Iterator
from numbers import Integral, Real

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, assert_all_finite, check_scalar, get_tags

from sklshap._estimators.base import ProbedBase
from sklshap._estimators.docstrings import publish
from sklshap._estimators.limits import limit_count
from sklshap._estimators.results import FDR, MIN_LOSS_INCREASE
from sklshap._models.frozen import is_frozen
from sklshap._models.training import Training
from sklshap._probing.fitting import Fitted
from sklshap._tables import (
    ColumnFinder,
    Players,
    Table,
    align_columns,
    as_table,
    convert_like,
    feature_names,
    find_players,
    is_frame,
    rows_with_gaps,
    take_columns,
    to_pandas,
)
from sklshap._types import Columns, CrossValidator, Model, Seed

RULES = ("evidence", "minimal", "probe_rank")


@publish
class ShapImportanceTransformer(SelectorMixin, ProbedBase):
    """Select the columns that help a model on held-out rows.

    ``rule``, ``fdr``, ``min_loss_increase``, ``always_keep``, ``min_features`` and ``max_features``
    can be changed on a fitted selector with ``set_params``; they need no refit. To search over them
    at that price, see `shared_fits`.

    Parameters
    ----------
    estimator : estimator
        Any unfitted regressor or classifier, Pipelines and searches included. A fitted one in a
        ``FrozenEstimator`` is judged as it is, without folds or probes.
    rule : {"evidence", "minimal", "probe_rank"}, default="evidence"
        ``"evidence"`` keeps the informative and redundant columns, and ``"minimal"`` the
        informative ones; both add as many more as held-out accuracy needs. ``"probe_rank"``
        keeps those that are more important than every noise probe.
    fdr : float in (0, 1), default=0.1
        The false discovery rate: a column has evidence if its q-value is at most this.
    min_features : int, default=1
        Fill the selection up to this size, in order of evidence and with a warning.
    max_features : int, default=None
        Cut the selection down to this size, keeping the largest ``loss_increase_``. A column
        counts together with its echoes, which go first.
    %(parameters)s
    min_loss_increase : float, default=0.001
        A column with evidence is negligible if its ``loss_increase_`` is under this. With 0,
        none is.
    always_keep : list of names or positions, default=None
        Columns or groups to select whatever their verdict. They count towards both limits, which
        are in columns: a group that would exceed ``max_features`` is passed over.

    Attributes
    ----------
    %(attributes)s

    See Also
    --------
    NoiseProbedEstimator : The same fit, as a regressor or classifier.

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from sklearn.linear_model import Ridge
    >>> X, y = make_regression(500, 20, n_informative=3, noise=5, shuffle=False, random_state=0)
    >>> ShapImportanceTransformer(Ridge(), random_state=0).fit(X, y).get_support(indices=True)
    array([0, 1, 2])
    """

    def __init__(
        self,
        estimator: Model,
        *,
        rule: str = "evidence",
        fdr: float = FDR,
        min_features: int = 1,
        max_features: int | None = None,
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
        min_loss_increase: float = MIN_LOSS_INCREASE,
        always_keep: Columns = None,
        feature_groups: Columns = None,
    ) -> None:
        super().__init__(
            estimator,
            n_noise=n_noise,
            n_copies=n_copies,
            copy_correlation=copy_correlation,
            cv=cv,
            background_size=background_size,
            explain_size=explain_size,
            algorithm=algorithm,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            background=background,
            feature_groups=feature_groups,
        )
        self.rule = rule
        self.fdr = fdr
        self.min_features = min_features
        self.max_features = max_features
        self.min_loss_increase = min_loss_increase
        self.always_keep = always_keep

    def _check_parameters(self, X: Table) -> None:
        super()._check_parameters(X)
        self._check_rule(self.n_noise)
        self._forced(X, find_players(self.feature_groups, X))

    def _check_rule(self, n_noise: int) -> None:
        if not isinstance(self.rule, str) or self.rule not in RULES:
            raise ValueError(f"rule must be one of {RULES}, got {self.rule!r}.")
        if self.rule == "probe_rank" and is_frozen(self.estimator):
            raise ValueError('rule="probe_rank" needs probes, which a frozen model cannot have.')
        if self.rule == "probe_rank" and n_noise == 0:
            raise ValueError('rule="probe_rank" needs n_noise to be at least 1.')
        self._thresholds()
        check_scalar(self.min_features, "min_features", Integral, min_val=0)
        if self.max_features is not None:
            check_scalar(self.max_features, "max_features", Integral, min_val=1)
            if self.max_features < self.min_features:
                raise ValueError(
                    f"max_features={self.max_features} is below min_features={self.min_features}."
                )

    def _thresholds(self) -> tuple[float, float]:
        if not 0 < check_scalar(self.fdr, "fdr", Real) < 1:
            raise ValueError(f"fdr must be between 0 and 1, got {self.fdr}.")
        if not check_scalar(self.min_loss_increase, "min_loss_increase", Real) >= 0:
            raise ValueError(f"min_loss_increase must be at least 0, got {self.min_loss_increase}.")
        return self.fdr, self.min_loss_increase

    def _forced(self, X: Table, players: Players) -> np.ndarray:
        """Flag the players that ``always_keep`` names, itself or by one of their columns."""
        forced, keys = np.zeros(len(players), dtype=bool), self.always_keep
        if keys is not None:
            names = feature_names(X)
            leader = {
                name: names[j] for name, j in zip(players.names, players.first_columns, strict=True)
            }
            keys = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else keys
            columns = ColumnFinder(X).many(
                [leader.get(k, k) if isinstance(k, str) else k for k in keys]
            )
            forced[players.of_column[columns]] = True
        if self.max_features is not None and (count := players.sizes @ forced) > self.max_features:
            raise ValueError(
                f"always_keep names {count} columns, but max_features={self.max_features}."
            )
        return forced

    def _record(self, fitted: Fitted, data: Training) -> None:
        super()._record(fitted, data)
        # A model with an imputer of its own making may take what its tags deny.
        self._needs_finite = not (
            get_tags(self).input_tags.allow_nan or len(rows_with_gaps(data.X))
        )

    def _kept_by_rule(self) -> np.ndarray:
        judgement = self._judgement()
        n_noise = len(self._result.probes.noise)
        self._check_rule(n_noise)
        if self.rule == "probe_rank":
            strongest = self.probe_importances_.iloc[:n_noise].max()
            return self._by_player(self.feature_importances_) > strongest
        return judgement.minimal if self.rule == "minimal" else judgement.guarded

    def _get_support_mask(self) -> np.ndarray:
        kept, players = self._kept_by_rule(), self.players_
        return limit_count(
            kept,
            self._forced(self.background_, players),
            self._judgement().priority,
            self._by_player(self.evidence_),
            players.sizes,
            (self.min_features, self.max_features),
        )[players.of_column]

    def _warnings(self) -> Iterator[Warning]:
        yield from super()._warnings()
        kept = self._kept_by_rule() | self._forced(self.background_, self.players_)
        n_kept = self.players_.sizes @ kept
        if n_kept < (n_selected := self.get_support().sum()):
            yield UserWarning(
                f"rule={self.rule!r} keeps {n_kept} columns. The {n_selected - n_kept} with the "
                f"most evidence were added to meet min_features={self.min_features}."
            )

    def _table(self) -> pd.DataFrame:
        table = super()._table()
        selected = np.zeros(len(table), dtype=bool)
        selected[self.players_.of_column[self.get_support()]] = True
        return table.assign(selected=selected)

    def transform(self, X: Table) -> Table:
        """Return the selected columns, in the kind of table and the dtypes they came in.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows with the columns of the training data.

        Returns
        -------
        table of shape (n_samples, n_selected)
            The selected columns.
        """
        X = self._checked(X)
        if self._needs_finite and not is_frame(X):
            assert_all_finite(X, input_name="X")
        selected = take_columns(X, self.get_support(indices=True))
        # After a fit on an array, a frame's own names would contradict get_feature_names_out.
        return selected if is_frame(self.background_) else convert_like(selected, self.background_)

    def inverse_transform(self, X: Table) -> Table:
        """Put the selected columns back in their places, with zeros between them.

        Parameters
        ----------
        X : table of shape (n_samples, n_selected)
            As from `transform`, missing cells included.

        Returns
        -------
        array or sparse matrix of shape (n_samples, n_features)
            The rows, with a zero in each column that was dropped.
        """
        if sparse.issparse(X):
            return super().inverse_transform(X)
        support = self.get_support()
        X = align_columns(as_table(X), None, support.sum())
        cells = to_pandas(X).to_numpy() if is_frame(X) else X
        restored = np.zeros((len(cells), len(support)), cells.dtype)
        restored[:, support] = cells
        return restored

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
