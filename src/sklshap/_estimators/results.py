"""The results of a fit, as attributes and as a table."""

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sklshap._estimators.notices import describe_dependence
from sklshap._explain.algorithm import Attribution
from sklshap._explain.audit import additivity_gaps, violations
from sklshap._inference.held_out import HeldOut
from sklshap._inference.intervals import rank_intervals
from sklshap._inference.verdicts import INFORMATIVE, NO_EVIDENCE, REDUNDANT, USEFUL, Judgement
from sklshap._models.splits import is_fold_count
from sklshap._models.training import Training
from sklshap._probing.fitting import Fitted
from sklshap._tables import Players, feature_names
from sklshap._types import CrossValidator

FDR, MIN_LOSS_INCREASE = 0.1, 0.001
INTERVALS = ("importance_low", "importance_high", "rank_low", "rank_high")


class FitResults:
    """What both estimators offer once they are fitted."""

    cv: CrossValidator

    def _record(self, fitted: Fitted, data: Training) -> None:
        self.estimator_, result, importances, by_fold = fitted
        seen, probes, scores = result.observations, result.probes, result.probe_scores
        held_out, features = seen.held_out, feature_names(data.X)
        players, taken = result.groups, set(result.groups.names)
        names = [f"{name} (probe)" if name in taken else name for name in probes.names]
        gaps = additivity_gaps(Attribution(held_out.values, held_out.base), held_out.outputs)

        self._result = result
        self.seed_ = result.seed
        self.feature_importances_ = importances[players.of_column]
        self.probe_importances_ = pd.Series(scores.importances, probes.names)
        self.probe_rank_ = pd.Series(self._ranks(scores.importances), probes.names)
        self.copy_sources_ = pd.Series(
            [features[source] for source in probes.copies.values()],
            probes.names[len(probes.noise) :],
            dtype=object,
        )
        by_fold = np.pad(by_fold, ((0, 0), (0, len(names))), constant_values=np.nan)
        by_fold[-1, len(players) :] = scores.importances
        self.fold_importances_ = pd.DataFrame(by_fold, columns=players.names + names).rename_axis(
            "fold"
        )
        evidence = result.player_evidence
        self.evidence_ = evidence.z[players.of_column]
        self.pvalues_ = evidence.pvalues[players.of_column]
        self.qvalues_ = evidence.qvalues[players.of_column]
        self.loss_, self.loss_increase_ = seen.loss_name, evidence.loss_increase[players.of_column]
        self.dependence_ = describe_dependence(
            data.structure, len(data.y), features, self._made_folds(), seen.leaky
        )
        self.additivity_gaps_ = gaps.max(axis=1)
        self.additivity_violations_ = int(violations(gaps, held_out.outputs).sum())
        self._masker = None
        self.background_ = result.background
        self.background_size_ = result.background.shape[0]
        self.n_explained_ = len(held_out.rows)
        self.algorithm_ = result.algorithm
        self._judgement()

    def _made_folds(self) -> bool:
        return is_fold_count(self.cv) and not self._result.observations.frozen

    def _by_player(self, by_column: np.ndarray) -> np.ndarray:
        return by_column[self.players_.first_columns]

    def _ranks(self, importances: np.ndarray) -> np.ndarray:
        return 1 + np.searchsorted(
            np.sort(-self._by_player(self.feature_importances_)), -importances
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
    def players_(self) -> Players:
        """The ``names`` of the groups and lone columns, and the place of each column among them."""
        check_is_fitted(self)
        return self._result.groups

    @property
    def verdicts_(self) -> np.ndarray:
        """For each column: "informative", "redundant", "negligible" or "no evidence"."""
        return self._judgement().verdicts[self.players_.of_column]

    @property
    def echoes_(self) -> np.ndarray:
        """For each redundant column, the name of the column that it echoes; else None."""
        echoes, names = self._judgement().echoes, np.full(len(self.players_), None)
        names[list(echoes)] = self.fold_importances_.columns[list(echoes.values())]
        return names[self.players_.of_column]

    @property
    def stands_for_(self) -> dict[str, list[str]]:
        """For each informative column, the set that it stands for: itself, then its echoes."""
        judgement, names = self._judgement(), self.fold_importances_.columns
        sets = {names[j]: [names[j]] for j in np.flatnonzero(judgement.verdicts == INFORMATIVE)}
        for j, source in sorted(judgement.echoes.items()):
            sets[names[source]].append(names[j])
        return sets

    def summary(self) -> pd.DataFrame:
        """Return the columns and the probes in one table, the most important first.

        Returns
        -------
        DataFrame
            Indexed by name, with one row for each of ``feature_groups``.
            ``kind`` is ``"feature"``, ``"noise"`` or ``"copy"``;
            ``importance_std`` is the spread over folds; ``rank`` is one plus the number of
            input columns that are more important. ``evidence``, ``pvalue``, ``qvalue``,
            ``loss_increase``, ``verdict`` and ``echoes`` are as in the attributes, and
            ``stands_for`` is the size of a column's set in ``stands_for_``. A copy is not tested.
            ``importance_low``, ``importance_high``, ``rank_low`` and ``rank_high`` are 95%
            intervals, over fresh samples of the same size. Probes have none, and nor has a fit
            on a single split.
        """
        return self._table().sort_values("importance", ascending=False, kind="stable")

    def _table(self) -> pd.DataFrame:
        verdicts, evidence = self._judgement().verdicts, self._result.player_evidence
        player_of, scores = self.players_.of_column, self._result.probe_scores
        sources = [s if s is None else player_of[s] for s in self._result.probes.sources]
        own, names = self._by_player(self.feature_importances_), self.fold_importances_.columns
        importances = np.r_[own, self.probe_importances_]
        # A probe's verdict is known beforehand: a copy says only what its source says.
        repeated = [None if s is None or verdicts[s] not in USEFUL else s for s in sources]
        echoed = [s if s is None else names[s] for s in self._judgement().probe_echoes or repeated]
        sets, margins = self.stands_for_, self._result.margins
        low, high = np.maximum(own - margins, 0), own + margins
        bounds = np.pad(
            [low, high, *rank_intervals(low, high)],
            ((0, 0), (0, len(sources))),
            constant_values=np.nan,
        )
        columns = {
            "kind": ["feature"] * len(own)
            + ["noise" if source is None else "copy" for source in sources],
            "importance": importances,
            "importance_std": self.fold_importances_.std().to_numpy(),
            "rank": self._ranks(importances),
            "evidence": np.r_[evidence.z, scores.z],
            "pvalue": np.r_[evidence.pvalues, scores.pvalues],
            "qvalue": np.r_[evidence.qvalues, np.full(len(sources), np.nan)],
            "loss_increase": np.r_[evidence.loss_increase, scores.loss_increase],
            "verdict": [
                *verdicts,
                *(NO_EVIDENCE if name is None else REDUNDANT for name in echoed),
            ],
            "echoes": np.array([*self._by_player(self.echoes_), *echoed], dtype=object),
            "stands_for": [len(sets.get(name, ())) for name in names],
            **dict(zip(INTERVALS, bounds, strict=True)),
        }
        return pd.DataFrame(columns, index=names.rename("name"))


def thresholds_of(fit: FitResults) -> tuple[float, float]:
    """Return the false discovery rate of a fit's verdicts, and the least effect that matters."""
    return fit._thresholds()
