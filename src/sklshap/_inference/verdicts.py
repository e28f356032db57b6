"""Turn evidence into verdicts at a false discovery rate."""

from dataclasses import dataclass

import numpy as np

from sklshap._inference.evidence import Evidence
from sklshap._inference.guard import complete_with_columns, complete_with_effects
from sklshap._inference.observations import Observations
from sklshap._inference.redundancy import find_echoes

INFORMATIVE, REDUNDANT, NEGLIGIBLE = "informative", "redundant", "negligible"
NO_EVIDENCE = "no evidence"
USEFUL = (INFORMATIVE, REDUNDANT)


@dataclass(frozen=True)
class Judgement:
    """What one false discovery rate and one least size make of each column."""

    verdicts: np.ndarray
    echoes: dict[int, int]
    """For the position of each redundant column, that of the column which it echoes."""
    guarded: np.ndarray
    """The informative and redundant columns, and those that held-out accuracy needs besides."""
    minimal: np.ndarray
    """The informative columns, and those that held-out accuracy needs besides."""
    priority: np.ndarray
    """Highest for the column that a cut keeps longest: informative ones first, by their worth."""
    probe_echoes: tuple[int | None, ...] | None = None
    """What each probe echoes, where that was tested and does not follow from its source."""


def judge(seen: Observations, evidence: Evidence, fdr: float, min_increase: float) -> Judgement:
    """Give each column its verdict."""
    passes = evidence.qvalues <= fdr
    echoes = find_echoes(seen, np.flatnonzero(passes), fdr / len(seen.players), min_increase)
    joint = _joint_increase(seen, evidence.loss_increase, echoes)
    small = passes & (joint < min_increase) & (min_increase > 0)
    useful, is_echo = passes & ~small, np.isin(np.arange(seen.n_columns), list(echoes))
    if seen.loss_name == "unknown":  # Nothing that the model uses can be shown to be needless.
        guarded = minimal = useful | seen.used
    else:
        guarded = complete_with_effects(seen, useful)
        minimal = complete_with_columns(seen, useful & ~is_echo, guarded)
        untested = seen.used & np.isin(np.arange(seen.n_columns), seen.players[list(seen.untested)])
        guarded, minimal = guarded | untested, minimal | untested
    verdicts = np.select(
        [~passes, small, is_echo], [NO_EVIDENCE, NEGLIGIBLE, REDUNDANT], INFORMATIVE
    )
    players = seen.players
    priority = np.lexsort((evidence.loss_increase, joint * ~is_echo, useful & ~is_echo)).argsort()
    column_of = np.unique(players, return_index=True)[1].tolist()
    echoes = {column_of[j]: column_of[i] for j, i in echoes.items() if verdicts[j] == REDUNDANT}
    return Judgement(
        verdicts.astype(object)[players],
        echoes,
        guarded[players],
        minimal[players],
        priority[players],
    )


def _joint_increase(seen: Observations, increase: np.ndarray, echoes: dict[int, int]) -> np.ndarray:
    """Give a column and its echoes, which share their credit, the worth of them all."""
    joint, (gain, eta) = increase.copy(), seen.whole
    for source in set(echoes.values()):
        members = np.array([source, *(j for j in echoes if echoes[j] == source)])
        without = seen.loss.mean(eta - gain * seen.total_effect(members))
        joint[members] = max(seen.loss.increase(eta, without), increase[source])
    return joint
