"""The held-out rows on which the checks score a model, and the score that they use."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from sklshap._estimators.base import ProbedBase
from sklshap._models.responses import in_training_order
from sklshap._models.scoring import loss_scorer, skill_scorer
from sklshap._models.splits import limit_explained
from sklshap._models.training import Training
from sklshap._probing.budget import plan_fit
from sklshap._probing.seen_rows import were_seen
from sklshap._report.scoring import PooledScore
from sklshap._tables import take_rows
from sklshap._types import Model, Split

MAX_SCORED = 50_000


class Bench:
    """For a frozen model, to which every row is new. `Refitter` adds folds and refits."""

    def __init__(
        self, fitted: ProbedBase, data: Training, metric: Callable[..., float] | None
    ) -> None:
        self.fitted, self.data, self.seed = fitted, data, fitted.seed_
        self.model = self._model()
        self.players, self.names = fitted.players_, fitted.players_.names
        self._rng = rng = np.random.default_rng(self.seed)
        # Not the user's sizes: a poor background is for its own check to find.
        self.plan, self._explainer = plan_fit(
            fitted.estimator_, data.X, data.weights, rng, feature_groups=self.players
        )
        self.splits = limit_explained(self._split(), MAX_SCORED, data.weights, rng, data.queries)
        self.rows = np.concatenate([test for _, test in self.splits])
        own = loss_scorer(fitted.estimator_, data) if metric is None else None
        self.scorer = own or skill_scorer(fitted.estimator_, data.y, metric)
        self.score = PooledScore(self.scorer, data, self.rows, rng)

    def _model(self) -> Model:
        return self.fitted.estimator_

    def _split(self) -> list[Split]:
        everything = np.arange(len(self.data.y))
        return [(everything, everything)]  # The constant is the best one for these rows.

    def were_rows_seen(self) -> bool:
        """Tell whether the fitted model shows signs of having been trained on the rows."""
        return were_seen(self.fitted.estimator_, self._explainer.solver(), self.data.X)

    @cached_property
    def predictions(self) -> np.ndarray:
        """Those of the model that the report describes."""
        return self.predict(self.model)

    def predict(self, model: Model) -> np.ndarray:
        """Return the predictions of a fitted model, as `score` takes them."""
        rows = take_rows(self.data.X, self.rows)
        return self.scorer.predict(model, in_training_order(model, rows))

    def constants(self) -> list[np.ndarray]:
        """Return for each split the predictions of a model without columns."""
        model = self.fitted.estimator_
        return [self.score.constant(model, train, len(test)) for train, test in self.splits]
