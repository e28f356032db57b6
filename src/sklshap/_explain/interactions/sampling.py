"""Unbiased interaction values of any model, from random coalitions.

A pair's index is its mean second difference over coalitions that hold each other player with one
probability, itself uniform on [0, 1]. So one coalition serves all pairs: each player is flipped,
and then each pair. Every coalition comes with its complement, which makes a draw exact where at
most three players interact.
"""

from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.utils import gen_batches

from sklshap._explain.agnostic.game import BATCH_CELLS, BATCH_ROWS, Game


class Sampled(NamedTuple):
    """Arrays of shape ``(rows, pairs or players, outputs)``."""

    values: np.ndarray
    variances: np.ndarray
    line_variances: np.ndarray
    """For each player, that of the sum of its pairs."""


class PairSampler:
    """Draws ``n_draws`` coalitions and donors for a row in each of about ``n_strata`` strata.

    A stratum is one background row if they suffice, and else an equal share of their weight.
    Variances compare the draws of a stratum, and are zero if there is only one.
    """

    def __init__(
        self, game: Game, shares: np.ndarray, pairs: np.ndarray, n_strata: int, n_draws: int
    ) -> None:
        self._game, self._pairs, self._n_draws = game, pairs, n_draws
        self._ends = shares.cumsum()
        self._repeats = -(-n_strata // len(shares)) if len(shares) <= n_strata else 0
        self._weights = np.full(n_strata, 1 / n_strata)
        if self._repeats:
            self._weights = shares.repeat(self._repeats) / self._repeats
        players, self._singles = np.unique(pairs, return_inverse=True)
        self._singles = self._singles.reshape(pairs.shape) + 1
        # The two players to flip for each mix. The number after the last player's is nobody's.
        self._flips = np.full((2, 1 + len(players) + pairs.shape[1]), game.n_players)
        self._flips[0, 1:], self._flips[1, 1 + len(players) :] = np.r_[players, pairs[0]], pairs[1]
        self._lines = sparse.csr_array(
            (np.ones(pairs.size), (pairs.ravel(), np.indices(pairs.shape)[1].ravel())),
            shape=(game.n_players, pairs.shape[1]),
        )

    def predictions(self, rows: np.ndarray) -> float:
        """Estimate how many predictions some rows take."""
        steps = np.arange(16)
        own = rows[steps * len(rows) // len(steps)]
        donor = self._game.n_explained + steps * self._game.n_background // len(steps)
        per_mix = self._needed(own, donor).sum(axis=1).mean()
        return float(2 * self._n_draws * len(self._weights) * len(rows) * per_mix)

    def sample(self, rows: np.ndarray, seed: int, n_jobs: int | None) -> Sampled:
        """Estimate the pairs' values for some of the game's explained rows."""
        n_strata, n_outputs = len(self._weights), self._game.n_outputs
        sizes = self._pairs.shape[1], self._pairs.shape[1], self._game.n_players
        totals = Sampled(*(np.zeros((len(rows), size, n_outputs)) for size in sizes))

        def work(batch: slice) -> tuple[np.ndarray, list[np.ndarray]]:
            row, stratum = np.divmod(np.arange(batch.start, batch.stop), n_strata)
            draws = self._draw(rows[row], stratum, np.random.default_rng([seed, 2, batch.start]))
            draws *= self._weights[stratum, None, None, None]
            by_pair = np.moveaxis(draws, 2, 0)
            lines = (self._lines @ by_pair.reshape(len(by_pair), -1)).reshape(
                -1, *by_pair.shape[1:]
            )
            results = [draws.mean(axis=1), *map(self._variance, (draws, np.moveaxis(lines, 0, 2)))]
            places, starts = np.unique(row, return_index=True)
            return places, [np.add.reduceat(result, starts) for result in results]

        size = max(BATCH_ROWS // (self._n_draws * self._flips.shape[1]), 1)
        batches = gen_batches(len(rows) * n_strata, size)
        parallel = Parallel(n_jobs, require="sharedmem", return_as="generator")
        for places, sums in parallel(delayed(work)(batch) for batch in batches):
            for total, part in zip(totals, sums, strict=True):
                total[places] += part
        return totals

    def _variance(self, draws: np.ndarray) -> np.ndarray:
        return draws.var(axis=1) / max(self._n_draws - 1, 1)

    def _draw(self, own: np.ndarray, stratum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return values of shape ``(strata, draws, pairs, outputs)``."""
        game = self._game
        own, stratum = own.repeat(self._n_draws), stratum.repeat(self._n_draws)
        if self._repeats:
            donor = stratum // self._repeats
        else:
            place = (stratum + rng.random(len(own))) / len(self._weights)
            donor = np.searchsorted(self._ends, place * self._ends[-1])
        donor = donor + game.n_explained
        keep = rng.random((len(own), game.n_players + 1)) < rng.random((len(own), 1))

        needed = self._needed(own, donor)
        outputs = np.zeros((*needed.shape, game.n_outputs))
        draws, mixes = np.nonzero(needed)
        for batch in gen_batches(len(draws), max(BATCH_CELLS // game.n_players, 1)):
            draw, mix = draws[batch], mixes[batch]
            flipped = keep[draw]
            flipped[np.arange(len(draw)), self._flips[:, mix]] ^= True
            for side in (flipped[:, :-1], ~flipped[:, :-1]):
                outputs[draw, mix] += game.evaluate(own[draw], donor[draw], side)

        both = slice(-self._pairs.shape[1], None)
        changes = outputs[:, :1] + outputs[:, both] - outputs[:, self._singles].sum(axis=1)
        signs = (
            np.where(keep[:, self._pairs[0]] == keep[:, self._pairs[1]], 1, -1) * needed[:, both]
        )
        return (changes * signs[:, :, None] / 4).reshape(-1, self._n_draws, *changes.shape[1:])

    def _needed(self, own: np.ndarray, donor: np.ndarray) -> np.ndarray:
        """Flag the mixes that flip only players on which the two rows differ."""
        active = np.pad(self._game.active_players(own, donor), ((0, 0), (0, 1)), constant_values=1)
        return active[:, self._flips].all(axis=1)
