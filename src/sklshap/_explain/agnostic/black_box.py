"""Evaluate a model on rows that mix an explained row with a background row."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.utils import gen_batches

from sklshap._errors import NotApplicableError
from sklshap._explain.agnostic.game import BATCH_CELLS, BATCH_ROWS, Game
from sklshap._explain.checked import spaced_rows
from sklshap._explain.encoding import encode
from sklshap._explain.intake import check_stacking
from sklshap._libraries import library_of
from sklshap._models.outputs import StandIn
from sklshap._models.responses import raw_output
from sklshap._models.row_loss import RowLoss
from sklshap._models.wrappers import transform
from sklshap._tables import (
    Table,
    categorical_mask,
    mix_rows,
    stack_rows,
    take_rows,
    unlike_columns,
)
from sklshap._types import Model


class BlackBoxGame(Game):
    """Asks the model for each mix."""

    def __init__(
        self,
        steps: list[Model],
        final: Model,
        X: Table,
        background: Table,
        players: np.ndarray,
        loss: RowLoss | None = None,
    ) -> None:
        super().__init__(X, background, players, loss)
        self._rows = self.inputs
        top, bottom, self._owners, self._steps = X, background, players, steps
        if steps:
            with suppress(NotApplicableError):
                # Mixing encoded rows spares the preprocessing of every mix.
                top, bottom, self._owners = encode(steps, X, background, players)
                self._rows, self._steps = stack_rows(top, bottom), []
                # An encoder may tell 1 from 1.0.
                self._always_active = [] if sparse.issparse(X) else unlike_columns(X, background)
        if not self._steps:
            model = final.model if isinstance(final, StandIn) else final
            self._rows = library_of(model).quickest_table(model, self._rows)
        self._is_direct = np.array_equal(self._owners, np.arange(self.n_players))
        sample = transform(self._steps, take_rows(self._rows, spaced_rows(self._rows)))
        self._predict = _fastest_predictor(final, sample)
        # Batches that fit the processor's cache are quickest, unless each call converts labels.
        most = BATCH_ROWS if categorical_mask(self._rows).any() else BATCH_ROWS // 4
        self._batch = int(np.clip(BATCH_CELLS // self._rows.shape[1], 1, most))
        self.predictions = self._outputs(self._rows)
        check_stacking(self._outputs, top, bottom, self.predictions)

    def _outputs(self, X: Table) -> np.ndarray:
        positions = np.arange(X.shape[0])  # Unlike a slice, these give the model a copy.
        return self._in_batches(len(positions), lambda batch: take_rows(X, positions[batch]))

    def _predict_mixes(self, own: np.ndarray, donor: np.ndarray, keep: np.ndarray) -> np.ndarray:
        def mixes(batch: slice) -> Table:
            cells = keep[batch] if self._is_direct else keep[batch].take(self._owners, axis=1)
            return mix_rows(self._rows, own[batch], donor[batch], cells)

        return self._in_batches(len(own), mixes)

    def _in_batches(self, n_rows: int, build: Callable[[slice], Table]) -> np.ndarray:
        batches = gen_batches(n_rows, self._batch)
        return np.vstack([self._predict(transform(self._steps, build(b))) for b in batches])


def _fastest_predictor(model: Model, sample: Table) -> Callable[[Table], np.ndarray]:
    """Take the library's quicker way, if it has one and that gives the model's own output."""
    own = partial(raw_output, model)
    if (quicker := library_of(model).batch_predictor(model, sample)) is None:
        return own
    expected = own(sample)
    gap = np.abs(quicker(sample) - expected).max()
    return quicker if gap <= 1e-11 * np.abs(expected).max() else own
