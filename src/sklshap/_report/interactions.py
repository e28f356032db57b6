"""Find the pairs of leading features that help beyond their main effects."""

from typing import NamedTuple

import pandas as pd
from sklearn.frozen import FrozenEstimator

from sklshap._inference.verdicts import INFORMATIVE
from sklshap._report.bench import Bench
from sklshap._report.variants import Refitter
from sklshap._report.wording import counted, listing
from sklshap._tables import feature_names
from sklshap.inspection import interaction_importance

MAX_FEATURES, MAX_ROWS, MAX_SAMPLED_ROWS = 10, 3000, 1000
_COLUMNS = ["first", "second", "importance", "pvalue", "qvalue", "verdict"]


class Interactions(NamedTuple):
    """Every pair that was tested, the strongest first, and what came of it."""

    message: str
    pairs: pd.DataFrame

    @property
    def passing(self) -> pd.DataFrame:
        return self.pairs[self.pairs["verdict"] == INFORMATIVE].reset_index(drop=True)


def not_tested(reason: str) -> Interactions:
    return Interactions(f"No pair was tested, since {reason}.", pd.DataFrame(columns=_COLUMNS))


def find_interactions(bench: Bench, importances: pd.Series, passed: list[str]) -> Interactions:
    """Test the pairs among the most important features. ``passed`` names the fit's arguments."""
    names = importances.index[importances > 0][:MAX_FEATURES]
    if len(names) < 2:
        return not_tested("the model uses fewer than two features")
    if others := [name for name in passed if name not in ("sample_weight", "groups")]:
        return not_tested(f"that test cannot pass on {listing(others)}")
    data, labels = bench.data, feature_names(bench.data.X)
    members = dict(zip(bench.names, bench.players.members(), strict=True))
    refits = isinstance(bench, Refitter)
    result = interaction_importance(
        bench.model if refits else FrozenEstimator(bench.model),
        data.X,
        data.y,
        {name: [labels[j] for j in members[name]] for name in names},
        cv=bench.splits if refits else None,
        groups=data.groups,
        sample_weight=data.weights,
        max_rows=MAX_ROWS if bench.fitted.algorithm_ in ("tree", "linear") else MAX_SAMPLED_ROWS,
        n_jobs=bench.fitted.n_jobs,
        random_state=bench.seed,
    )
    pairs = result.summary()
    n_passing = (pairs["verdict"] == INFORMATIVE).sum()
    return Interactions(
        f"Of the {counted(len(pairs), 'pair')} among the {len(names)} most important features, "
        f"{n_passing or 'none'} {'are' if n_passing > 1 else 'is'} shown to help on held-out rows "
        f"beyond the main effects, at a false discovery rate of {result.fdr:g}.",
        pairs,
    )
