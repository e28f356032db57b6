"""What a fit leaves behind."""

from dataclasses import dataclass, field

import numpy as np

from sklshap._inference.evidence import Evidence
from sklshap._inference.observations import Observations
from sklshap._inference.verdicts import Judgement, judge
from sklshap._probing.columns import Probes
from sklshap._probing.probe_fit import ProbeScores
from sklshap._tables import Players, Table
from sklshap._types import Weights


@dataclass(frozen=True)
class FitResult:
    """The outcome of one fit, from which verdicts at any setting follow without another."""

    seed: int
    background: Table
    background_weights: Weights
    algorithm: str
    probes: Probes
    probe_scores: ProbeScores
    observations: Observations
    evidence: Evidence
    margins: np.ndarray
    """Half the width of the interval of each importance."""
    groups: Players
    """A player for each group or lone column. All else here has an entry for each player."""
    judgements: dict[tuple[float, float], Judgement] = field(default_factory=dict)

    @property
    def player_evidence(self) -> Evidence:
        return self.evidence.by_column(self.observations.players)

    def judgement(self, fdr: float, min_increase: float) -> Judgement:
        if (key := (fdr, min_increase)) not in self.judgements:
            self.judgements[key] = judge(self.observations, self.evidence, *key)
        return self.judgements[key]
