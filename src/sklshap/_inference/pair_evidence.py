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
from sklshap._inference.levelling import Patches, levelled
from sklshap._inference.losses import CrossEntropy
from sklshap._inference.observations import Observations
from sklshap._inference.pair_shapes import Members, PairShapes
from sklshap._inference.scores import CLEAR, cross_fit_inflation
from sklshap._inference.working_model import Span, WorkingModel, refit

_CHOSEN = 2.5
_ROWS_PER_FUNCTION, _MAX_FUNCTIONS, _FEWEST_FUNCTIONS = 5, 700, 20
_MAIN_SHARE, _MAX_ROUNDS = 0.6, 3
_MAINS, _NOBODY = -1, -2
"""Owners of functions, besides the pairs."""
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
    misfit: np.ndarray
    """What levelling has taken from ``left``, beyond its share of any vector."""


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
        n_players = min(seen.used.sum(), int(self._room))
        self._players = np.argsort(-sizes, kind="stable")[:n_players].tolist()
        self._mains = np.vstack([np.ones(len(seen.weights)), *self._main_blocks()])
        self._additive = refit(seen, self._mains, seen.predict(0 * seen.offsets).eta)
        self._chosen: dict[int, np.ndarray] = {}
        self._patches: dict[int, Patches] = {}
        self._link: np.ndarray | None = None
        self._refit()

    def _main_blocks(self) -> list[np.ndarray]:
        """Give the players a few functions each, and then splines, strongest first."""
        room = _MAIN_SHARE * self._room
        blocks: list[np.ndarray] = []
        for player in self._players:
            if sum(map(len, blocks)) >= room / 2:
                break
            blocks.append(self._shapes.lean(player))
        for block in map(self._shapes.rich, self._players[: len(blocks)]):
            if sum(map(len, blocks)) + len(block) <= room:
                blocks.append(block)
        return blocks

    def run(self) -> np.ndarray:
        """Return each pair's z-score, given the other pairs that are chosen."""
        z = self._all_scores()
        for _ in range(_MAX_ROUNDS):
            if self._find_link(z):
                z = self._all_scores()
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
        self._model.add(self._mains[:, :, None], _MAINS)
        for pair, block in self._chosen.items():
            self._model.add(block[:, :, None], pair)
        if self._link is not None:
            self._model.add(self._link, _MAINS)

    def _find_link(self, z: np.ndarray) -> bool:
        """Let the link bend if that explains more than any new pair would. Tell whether it did.

        A link such as the probit, or noise in the labels, would pass for interactions. But a real
        pair also looks like a bent link, so the two must compete.
        """
        seen = self._seen
        if self._link is not None or not isinstance(seen.loss, CrossEntropy):
            return False
        link, null = (seen.targets - seen.loss.residuals(self._additive))[None], self._null()
        direction = null.span.residual(self._model.prepare(link))
        found = abs(self._z_scores(direction, null, null, True).item())
        if found <= np.delete(z, list(self._chosen)).max(initial=CLEAR):
            return False
        self._link = link
        self._model.add(link, _MAINS)
        return True

    def _add(self, z: np.ndarray) -> None:
        """Choose, strongest first, the pairs that still add to those before them."""
        for pair in np.argsort(-z, kind="stable")[: (z > _CHOSEN).sum()].tolist():
            width = self._model.width
            if pair not in self._chosen and width < 2 * self._room and self._score(pair) > _CHOSEN:
                players, effect = self._pairs[:, pair], self._effects[pair]
                self._chosen[pair] = self._shapes.of_pair(players, effect, width < self._room)
                self._model.add(self._chosen[pair][:, :, None], pair)
                self._patches[pair] = self._shapes.patches_of(players.tolist(), effect)

    def _prune(self) -> None:
        """Drop, weakest first, the stand-ins that entered before the pair that they stand for."""
        for z, pair in sorted((self._score(pair), pair) for pair in self._chosen):
            if z < _CHOSEN and self._score(pair) < _CHOSEN:
                self._model.drop(pair)
                del self._chosen[pair], self._patches[pair]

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

    def _null(self, without: int = _NOBODY) -> _Null:
        span = self._model.span(without)
        options = [*map(self._shapes.patches, self._players)]
        options += [patches for pair, patches in self._patches.items() if pair != without]
        left, misfit = levelled(
            span.residual(self._model.outcome)[:, 0], self._model.scales, options
        )
        return _Null(span, left[:, None], misfit[:, None])

    def _scores(self, pairs: list[int], null: _Null, whole: _Null) -> np.ndarray:
        """Test what ``null`` leaves of the pairs' directions on what it leaves of the outcome."""
        stacked = np.concatenate(list(map(self._directions, pairs)), axis=1)
        pure = null.span.residual(stacked)
        products, effects = pure[:, 0::2], pure[:, 1::2]
        # A product counts only where the model has clearly learned it, and with the model's sign.
        terms = products * effects
        learned, spreads = terms.sum(axis=2).T, np.linalg.norm(terms, axis=2).T
        signs = np.sign(learned) * (np.abs(learned) > CLEAR * spreads)
        z = signs * self._z_scores(products, null, whole, False)
        of_product = np.minimum(special.log_ndtr(-z.max(axis=1)) + np.log(2 * z.shape[1]), 0)
        z = self._z_scores(effects, null, whole, True)[:, 0]
        of_values = special.log_ndtr(-z / np.sqrt(cross_fit_inflation(self._seen)))
        return -special.ndtri_exp(best_of(np.array([of_product, of_values]), _SHARES))

    def _z_scores(
        self, directions: np.ndarray, null: _Null, whole: _Null, pooled: bool
    ) -> np.ndarray:
        parts = directions, null.left, null.misfit, self._model.left_out(whole.left)
        directions, left, misfit, errors = (part.transpose(1, 2, 0) for part in parts)
        scores, variances = self._model.test.moments(directions, left, errors, pooled)
        floor, bias = self._seen.weighted_sum(directions**2), (directions * misfit).sum(axis=1)
        if pooled:
            floor, bias = floor.sum(axis=1, keepdims=True), bias.sum(axis=1, keepdims=True)
        if isinstance(self._seen.loss, CrossEntropy):
            # Where the fit separates the classes, its errors vanish and prove nothing.
            variances = np.maximum(variances, floor)
        # Levelling leaves some of a misfit, so half of what it took from a score is in doubt.
        doubt = np.maximum(bias * np.sign(scores), 0) / 2
        return self._model.test.z_scores(scores, variances + doubt**2)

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
