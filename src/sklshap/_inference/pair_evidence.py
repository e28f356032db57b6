"""Test whether a pair's interaction helps beyond the main effects and the other pairs.

Between correlated columns, a product is nearly a function of either column, so a model that has
only main effects to learn still uses it. A pair is therefore tested on the part of its values that
a flexible additive model, refitted on the held-out rows, cannot express.
`docs/interactions.md` states the hypothesis and gives the reason for each constant.
"""

from dataclasses import replace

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
_MAIN_SHARE, _MAX_ROUNDS = 0.6, 3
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
        self._mains = np.vstack([np.ones(len(seen.weights)), *self._main_blocks()])
        self._additive = refit(seen, self._mains, seen.predict(0 * seen.offsets).eta)
        self._chosen: dict[int, np.ndarray] = {}
        self._refit()

    def _main_blocks(self) -> list[np.ndarray]:
        """Give the players a few functions each, and then splines, strongest first."""
        seen, room = self._seen, _MAIN_SHARE * self._room
        sizes = np.abs(seen.held_out.values).sum(axis=(0, 2))
        players = np.argsort(-sizes, kind="stable")[: seen.used.sum()].tolist()
        blocks: list[np.ndarray] = []
        for shape, limit in ((self._shapes.lean, room / 2), (self._shapes.rich, room)):
            for player in players:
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
        if isinstance(seen.loss, CrossEntropy):
            # A link that is steeper or flatter than the logit would pass for interactions.
            self._model.add((seen.targets - seen.loss.residuals(self._additive))[None])
        for pair, block in self._chosen.items():
            self._model.add(block[:, :, None], pair)

    def _add(self, z: np.ndarray) -> None:
        """Choose, strongest first, the pairs that still add to those before them."""
        for pair in np.argsort(-z, kind="stable")[: (z > _CHOSEN).sum()].tolist():
            width = self._model.width
            if pair not in self._chosen and width < 2 * self._room and self._score(pair) > _CHOSEN:
                players, effect = self._pairs[:, pair], self._effects[pair]
                self._chosen[pair] = self._shapes.of_pair(players, effect, width < self._room)
                self._model.add(self._chosen[pair][:, :, None], pair)

    def _prune(self) -> None:
        """Drop, weakest first, the stand-ins that entered before the pair that they stand for."""
        for z, pair in sorted((self._score(pair), pair) for pair in self._chosen):
            if z < _CHOSEN and self._score(pair) < _CHOSEN:
                self._model.drop(pair)
                del self._chosen[pair]

    def _all_scores(self) -> np.ndarray:
        z, span, errors = np.zeros(self._pairs.shape[1]), self._model.span(), self._model.errors()
        for batch in self._seen.batches(np.setdiff1d(np.arange(len(z)), list(self._chosen))):
            z[batch] = self._scores(batch.tolist(), span, errors)
        for pair in self._chosen:
            z[pair] = self._scores([pair], self._model.span(without=pair), errors)[0]
        return z

    def _score(self, pair: int) -> float:
        return float(self._scores([pair], self._model.span(without=pair), self._model.errors())[0])

    def _scores(self, pairs: list[int], null: Span, errors: np.ndarray) -> np.ndarray:
        """Test what ``null`` leaves of the pairs' directions on what it leaves of the outcome."""
        test = self._model.test
        stacked = np.concatenate([self._model.outcome, *map(self._directions, pairs)], axis=1)
        pure, errors = null.residual(stacked).transpose(1, 2, 0), errors.transpose(1, 2, 0)
        left, products, effects = pure[:1], pure[1::2], pure[2::2]
        # A product counts only where the model has clearly learned it, and with the model's sign.
        terms = products * effects
        learned, spreads = terms.sum(axis=1), np.linalg.norm(terms, axis=1)
        signs = np.sign(learned) * (np.abs(learned) > _LEARNED * spreads)
        z = signs * test.z_scores(*test.moments(products, left, errors, False))
        of_product = np.minimum(special.log_ndtr(-z.max(axis=1)) + np.log(2 * z.shape[1]), 0)
        z = test.z_scores(*test.moments(effects, left, errors, True))[:, 0]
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
