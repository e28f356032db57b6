"""What the inspection functions return."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class ErrorIncrease:
    """How much the held-out error grows when something is shuffled or left out.

    Attributes
    ----------
    method : {"permutation", "ablation"}
        What was done.
    metric : str
        Name of the error.
    baseline : pandas.Series
        Error of the intact model in each trial. A trial is one fold or one shuffle of a fold.
    errors : pandas.DataFrame
        Error in each trial (rows) without each column, group or Pipeline step (columns).
    members : dict
        The input columns behind each name in ``errors``; empty for a Pipeline step.
    has_ratio : bool
        Whether a perfect model has error 0, without which a ratio means nothing.
    margins : pandas.Series or None
        For a permutation, half the width of each difference's 95% interval over fresh samples.
        NaN where the held-out rows or groups are too few.
    """

    method: str
    metric: str
    baseline: pd.Series = field(repr=False)
    errors: pd.DataFrame = field(repr=False)
    members: dict[str, list[str]] = field(repr=False)
    has_ratio: bool = field(default=True, repr=False)
    margins: pd.Series | None = field(default=None, repr=False)

    @property
    def difference(self) -> pd.Series:
        """Mean error minus the intact model's; 0 means no change."""
        return (self.errors.mean() - self.baseline.mean()).rename("difference")

    @property
    def ratio(self) -> pd.Series:
        """Mean error over the intact model's; 1 means no change."""
        ratio = (self.errors.mean() / self.baseline.mean()).mask(self.difference == 0, 1.0)
        return (ratio if self.has_ratio else ratio * np.nan).rename("ratio")

    def summary(self) -> pd.DataFrame:
        """Return the difference, its spread over trials and the ratio, largest first.

        A permutation also has the 95% interval from ``difference_low`` to ``difference_high``.
        """
        spread = self.errors.sub(self.baseline, axis=0).std().rename("difference_std")
        table = pd.concat([self.difference, spread, self.ratio], axis=1)
        if self.margins is not None:
            table["difference_low"] = self.difference - self.margins
            table["difference_high"] = self.difference + self.margins
        return table.sort_values("difference", ascending=False, kind="stable")

    def __repr__(self) -> str:
        title = f"{self.method} importance ({self.metric} {self.baseline.mean():.4g} when intact)"
        return f"{title}\n{self.summary()}"


@dataclass(frozen=True, eq=False)
class ImportanceComparison:
    """Several importance methods on the same columns and probes.

    Attributes
    ----------
    importances : pandas.DataFrame
        Features and probes (rows, by falling SHAP importance) under each method (columns), in
        the method's own units. NaN where a method was not run on a row.
    kinds : pandas.Series
        "feature", "noise" or "copy" for each row.
    questions : pandas.DataFrame
        For each method: the ``question`` that it answers, its ``unit`` and its known ``trap``.
    """

    importances: pd.DataFrame
    kinds: pd.Series
    questions: pd.DataFrame

    @property
    def ranks(self) -> pd.DataFrame:
        """Rank under each method, 1 for the most important."""
        return self.importances.rank(ascending=False, method="min").astype("Int64")

    @property
    def shares(self) -> pd.DataFrame:
        """Each method's importances over the sum of their sizes, to put them on one axis."""
        totals = self.importances.abs().sum()
        return self.importances / totals.mask(totals == 0, 1.0)

    def summary(self) -> pd.DataFrame:
        """Return each row's kind and its importances."""
        return pd.concat([self.kinds.rename("kind"), self.importances], axis=1)

    def __repr__(self) -> str:
        questions = (f"{method}: {text}" for method, text in self.questions["question"].items())
        return "\n".join([repr(self.summary()), "", *questions])


@dataclass(frozen=True, eq=False)
class FeatureEffect:
    """The model's response along one or two features.

    Attributes
    ----------
    method : {"partial dependence", "accumulated local effects"}
        How the response was measured.
    features : tuple of str
        Names of the features.
    grid_values : tuple of ndarray
        The values or categories of each feature. A missing category is ``None``, and last.
    categorical : tuple of bool
        Whether each feature's grid holds categories.
    deciles : tuple of ndarray
        The deciles of each feature, which show where the data are; empty for categories.
    response : {"predict", "predict_proba", "decision_function", "raw"}
        The output that was measured.
    outputs : tuple
        Label of each output: the classes (the positive one alone when there are two), or the
        positions of the targets.
    average : ndarray of shape (n_outputs, n_grid) or (n_outputs, n_grid, n_other_grid)
        The curve. Accumulated local effects are centred on zero: add ``mean_response`` to draw
        them on the scale of a partial dependence.
    mean_response : ndarray of shape (n_outputs,)
        Mean output on the rows as they are.
    individual : ndarray of shape (n_outputs, n_rows, n_grid) or None
        The ICE curves, for the partial dependence on one feature.
    rows : ndarray of shape (n_rows,)
        Positions in ``X`` of the rows that were used.
    """

    method: str
    features: tuple[str, ...]
    grid_values: tuple[np.ndarray, ...] = field(repr=False)
    categorical: tuple[bool, ...] = field(repr=False)
    deciles: tuple[np.ndarray, ...] = field(repr=False)
    response: str
    outputs: tuple[object, ...]
    average: np.ndarray = field(repr=False)
    mean_response: np.ndarray = field(repr=False)
    individual: np.ndarray | None = field(repr=False)
    rows: np.ndarray = field(repr=False)

    def summary(self) -> pd.DataFrame:
        """Return ``average`` with a row for each grid point and a column for each output."""
        index = pd.MultiIndex.from_product(self.grid_values, names=self.features)
        return pd.DataFrame(
            self.average.reshape(len(self.outputs), -1).T,
            index=index.get_level_values(0) if len(self.features) == 1 else index,
            columns=list(self.outputs),
        )
