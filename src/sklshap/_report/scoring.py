"""Score the held-out rows of all folds together, and tell whether a lead is real."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from sklshap._models.scoring import Scorer
from sklshap._models.training import Training
from sklshap._types import Model

N_BLOCKS = 20


class PooledScore:
    """A scorer, bound to the held-out ``rows``."""

    def __init__(
        self, scorer: Scorer, data: Training, rows: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.scorer, self._data, self._rows = scorer, data, rows
        units = data.structure.units
        if data.structure.serial_columns:
            units = data.structure.stretches(len(data.y), 2 * N_BLOCKS)
        unit = pd.factorize(rows if units is None else units[rows])[0]
        self._block = rng.permutation(unit.max() + 1)[unit] % N_BLOCKS
        self._truth = data.y if scorer.target is None else scorer.target.targets

    def constant(self, model: Model, train: np.ndarray, n_rows: int) -> np.ndarray:
        """Return what a model without columns predicts after training on the rows ``train``."""
        if self.scorer.classes is not None:  # Each fold's own class shares would rank the folds.
            return np.zeros((n_rows, sum(map(len, self.scorer.classes))))
        if self.scorer.target is not None:  # The score takes this for the best constant.
            return np.zeros((n_rows, len(self.scorer.target.mixing)))
        dummy = DummyClassifier() if is_classifier(model) else DummyRegressor()
        dummy.fit(np.zeros((len(train), 1)), self._data.y[train], self._data.weights_of(train))
        return self.scorer.predict(dummy, np.zeros((n_rows, 1)))

    def calibrated(self, signal: np.ndarray) -> np.ndarray:
        """Turn a signal for the held-out rows into raw outputs that suit the model's own loss."""
        assert self.scorer.target is not None
        target, rows = self.scorer.target, self._rows
        own = replace(target, targets=target.targets[rows])
        return own.fitted(signal, self._data.weights_of(rows)) @ np.linalg.pinv(target.mixing)

    def __call__(self, predictions: np.ndarray, part: np.ndarray | slice = slice(None)) -> float:
        rows = self._rows[part]
        return self.scorer.score(self._truth[rows], predictions[part], self._data.weights_of(rows))

    def standard_error(self, one: np.ndarray, other: np.ndarray) -> float:
        """Estimate that of the difference of two scores, by leaving out blocks of rows in turn."""
        rests = [self._block != block for block in np.unique(self._block)]
        if len(rests) < 2:  # One held-out group: its rows are all that can vary.
            rests = [np.arange(len(one)) % N_BLOCKS != block for block in range(N_BLOCKS)]
        leads = [self(one, rest) - self(other, rest) for rest in rests]
        return float(np.sqrt((len(leads) - 1) * np.var(leads)))
