"""Test whether a pair's interaction helps beyond the main effects and the other pairs.

Between correlated columns, a product is nearly a function of either column, so a model that has
only main effects to learn still uses it. A pair is therefore tested on the part of its values that
a flexible additive model, refitted on the held-out rows, cannot express.
`docs/interactions.md` states the hypothesis and gives the reason for each constant.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from sklshap._inference.evidence import best_of
from sklshap._inference.losses import CrossEntropy
from sklshap._inference.observations import Observations
from sklshap._inference.pair_shapes import Members, PairShapes
from sklshap._inference.scores import cross_fit_inflation
from sklshap._inference.working_model import Span, WorkingModel, refit

_CHOSEN, _LEARNED = 2.5, 3.0
_ROWS_PER_FUNCTION, _MAX_FUNCTIONS, _FEWEST_FUNCTIONS = 5, 700, 20
_MAIN_SHARE, _MAX_ROUNDS, _MAX_MISFITS = 0.6, 3, 6
_SHARES = np.array([[0.5], [0.5]])
"""How the error rate is shared between the product of two lines and the pair's values."""


def pair_pvalues(
    seen: Observations, members: Members, pairs: np.ndarray, values: np.ndarray, of_classes: bool
) -> np.ndarray:
    """Return a p-value for each of ``(2, count)`` pairs, given their held-out ``values``."""
    if of_classes and seen.loss_name == "squared":
        # Probabilities are bounded, so on their scale any two strong effects interact.
        is_one_of = seen.targets.shape[1] > 1 and (seen.targets.sum(axis=1) == 1).all()
        seen = replace(seen, loss_name="softmax" if is_one_of else "logistic")
    effects = seen.centered(np.tensordot(values.swapaxes(0, 1), seen.mixing, axes=1))
    return special.ndtr(-_Search(seen, members, pairs, effects).run())


class _Null(NamedTuple):
    """Some functions, and what they leave of the outcome."""

    span: Span
    left: np.ndarray


def _lack_of_fit(left: np.ndarray, levelled: np.ndarray, cells: np.ndarray) -> float:
    """Return the normal score of the variance between cells against that within them."""
    n_cells, within = cells.max() + 1, np.square(levelled).sum()
    if not 1 < n_cells < len(cells) / 2 or not within:
        return 0.0
    ratio = (np.square(left).sum() / within - 1) * (len(cells) - n_cells) / n_cells
    return float((np.cbrt(ratio) - 1) * np.sqrt(4.5 * n_cells * len(left)))


class _Search:
    """Stepwise regression on the pairs, on top of the main effects."""

    def __init__(
        self, seen: Observations, members: Members, pairs: np.ndarray, effects: np.ndarray
    ) -> None:
        self._seen, self._pairs, self._effects = seen, pairs, effects
        size = seen.weights.sum() ** 2 / np.square(seen.weights).sum()
        if isinstance(seen.loss, CrossEntropy):  # A row of certain class says little.
            size *= min(1, 4 * seen.loss.curvature(seen.whole.eta).mean(axis=0).sum())
        most = _MAX_FUNCTIONS / np.sqrt(effects.shape[2])
        self._room = max(min(size / _ROWS_PER_FUNCTION, most), _FEWEST_FUNCTIONS)
        self._shapes = PairShapes(seen, members, size)
        sizes = np.abs(seen.held_out.values).sum(axis=(0, 2))
        self._players = np.argsort(-sizes, kind="stable")[
            : min(seen.used.sum(), int(self._room))
        ].tolist()
        self._mains = np.vstack([np.ones(len(seen.weights)), *self._main_blocks()])
        self._additive = refit(seen, self._mains, seen.predict(0 * seen.offsets).eta)
        self._chosen: dict[int, np.ndarray] = {}
        self._cells: dict[int, np.ndarray] = {}
        self._misfits: list[tuple[int, np.ndarray]] = []
        self._refit()

    def _main_blocks(self) -> list[np.ndarray]:
        """Give the players a few functions each, and then splines, strongest first."""
        room = _MAIN_SHARE * self._room
        blocks: list[np.ndarray] = []
        for shape, limit in ((self._shapes.lean, room / 2), (self._shapes.rich, room)):
            for player in self._players:
                if sum(map(len, blocks)) + len(block := shape(player)) > limit:
                    break
                blocks.append(block)
        return blocks

    def run(self) -> np.ndarray:
        """Return each pair's z-score, given the other pairs that are chosen."""
        z = self._all_scores()
        for _ in range(_MAX_ROUNDS):
            before = set(self._chosen)
            self._add(z)
            if self._chosen.keys() == before:
                break
            self._prune()
            if self._chosen.keys() == before:
                break
            self._refit()
            z = self._all_scores()
        return z

    def _refit(self) -> None:
        seen, eta = self._seen, self._additive
        if self._chosen:
            eta = refit(seen, np.vstack([self._mains, *self._chosen.values()]), eta)
        self._model = WorkingModel(seen, eta, self._additive)
        self._model.add(self._mains[:, :, None])
        for pair, block in self._chosen.items():
            self._model.add(block[:, :, None], pair)
        if isinstance(seen.loss, CrossEntropy):
            # A link with steeper tails than the logit's, such as the probit, would pass for
            # interactions. Flatter ones are not allowed for: real pairs look just like them.
            shares = (seen.targets - seen.loss.residuals(self._additive))[None]
            left = self._model.span().residual(self._model.outcome)
            if np.vdot(self._model.prepare(shares), left) < 0:
                self._model.add(shares)
        self._find_misfits()

    def _add(self, z: np.ndarray) -> None:
        """Choose, strongest first, the pairs that still add to those before them."""
        for pair in np.argsort(-z, kind="stable")[: (z > _CHOSEN).sum()].tolist():
            width = self._model.width
            if pair not in self._chosen and width < 2 * self._room and self._score(pair) > _CHOSEN:
                players, effect = self._pairs[:, pair], self._effects[pair]
                self._chosen[pair] = self._shapes.of_pair(players, effect, width < self._room)
                self._model.add(self._chosen[pair][:, :, None], pair)
                self._cells[pair] = self._shapes.cells_of(players.tolist(), effect)
                self._find_misfits()

    def _prune(self) -> None:
        """Drop, weakest first, the stand-ins that entered before the pair that they stand for."""
        for z, pair in sorted((self._score(pair), pair) for pair in self._chosen):
            if z < _CHOSEN and self._score(pair) < _CHOSEN:
                self._model.drop(pair)
                del self._chosen[pair], self._cells[pair]
                self._find_misfits()

    def _all_scores(self) -> np.ndarray:
        z, null = np.zeros(self._pairs.shape[1]), self._null()
        for batch in self._seen.batches(np.setdiff1d(np.arange(len(z)), list(self._chosen))):
            z[batch] = self._scores(batch.tolist(), null, null)
        for pair in self._chosen:
            z[pair] = self._scores([pair], self._null(without=pair), null)[0]
        return z

    def _score(self, pair: int) -> float:
        whole = self._null()
        null = self._null(without=pair) if pair in self._chosen else whole
        return float(self._scores([pair], null, whole)[0])

    def _null(self, without: int | None = None) -> _Null:
        span = self._model.span(without)
        left = span.residual(self._model.outcome)
        for owner, cells in 2 * self._misfits:
            left = left if owner == without else self._model.level(left, cells)
        return _Null(span, left)

    def _find_misfits(self) -> None:
        """List the players and chosen pairs whose effects are too fine for their functions."""
        self._misfits = []
        left = self._null().left
        options = [(-1, self._shapes.cells(j)) for j in self._players] + list(self._cells.items())
        for _ in range(_MAX_MISFITS):
            z = [_lack_of_fit(left, self._model.level(left, cells), cells) for _, cells in options]
            if max(z, default=0) < _LEARNED:
                break
            self._misfits.append(options.pop(int(np.argmax(z))))
            left = self._model.level(left, self._misfits[-1][1])

    def _scores(self, pairs: list[int], null: _Null, whole: _Null) -> np.ndarray:
        """Test what ``null`` leaves of the pairs' directions on what it leaves of the outcome."""
        stacked = np.concatenate(list(map(self._directions, pairs)), axis=1)
        parts = null.span.residual(stacked), null.left, self._model.left_out(whole.left)
        pure, left, errors = (part.transpose(1, 2, 0) for part in parts)
        products, effects = pure[0::2], pure[1::2]

        def z_scores(directions: np.ndarray, pooled: bool) -> np.ndarray:
            scores, variances = self._model.test.moments(directions, left, errors, pooled)
            if isinstance(self._seen.loss, CrossEntropy):
                # Where the fit separates the classes, its errors vanish and prove nothing.
                floor = self._seen.weighted_sum(directions**2)
                variances = np.maximum(variances, floor.sum(1, keepdims=True) if pooled else floor)
            return self._model.test.z_scores(scores, variances)

        # A product counts only where the model has clearly learned it, and with the model's sign.
        terms = products * effects
        learned, spreads = terms.sum(axis=1), np.linalg.norm(terms, axis=1)
        signs = np.sign(learned) * (np.abs(learned) > _LEARNED * spreads)
        z = signs * z_scores(products, False)
        of_product = np.minimum(special.log_ndtr(-z.max(axis=1)) + np.log(2 * z.shape[1]), 0)
        z = z_scores(effects, True)[:, 0]
        of_values = special.log_ndtr(-z / np.sqrt(cross_fit_inflation(self._seen)))
        return -special.ndtri_exp(best_of(np.array([of_product, of_values]), _SHARES))

    def _directions(self, pair: int) -> np.ndarray:
        """Return the product of the two lines and the pair's values, less both main effects.

        The working model may have had no room for these two players' splines.
        """
        shapes, players = self._shapes, self._pairs[:, pair].tolist()
        product = (shapes.line(players[0]) * shapes.line(players[1]))[:, None]
        directions = np.stack(np.broadcast_arrays(product, self._effects[pair]))
        functions = np.vstack(
            [self._mains[:1], *map(shapes.lean, players), *map(shapes.rich, players)]
        )
        own = self._model.prepare(functions[:, :, None])
        span = Span(own, own @ own.mT, np.ones(len(functions), dtype=bool))
        return span.residual(self._model.prepare(directions))
