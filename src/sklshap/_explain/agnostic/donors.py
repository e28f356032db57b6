"""Let each row meet a few random background rows, and take out what those few add by chance.

Much of a draw's value is its donor's doing, whichever row is explained. For each player, the
background is sorted by that player's cell and cut into strata, and a stratum's effect is estimated
from all the draws that met it, as a line in the explained row's cell. With many draws, each donor
is a stratum of its own. Each row then gets slopes on those effects and on the donor's cell.

All that is learnt from other draws than those it corrects, and averages to zero over the
background, so the values stay unbiased.
"""

import numpy as np
from scipy import sparse
from sklearn.utils import gen_even_slices

from sklshap._explain.agnostic.game import Game
from sklshap._tables import column_moments, numeric_view, take_columns
from sklshap._types import Weights

_N_FOLDS = 4
_DRAWS_PER_STRATUM = 16
_PRIOR_TILT = 4
"""The draws' worth of evidence that a stratum's line is flat."""
_SORTED_CELLS = 2**22
_PRIOR_DRAWS = 8
"""How firmly a row is held to respond to the strata's effects as the other rows do."""


class Donors:
    """The background rows of a game, numbered from 0."""

    def __init__(self, game: Game, shares: Weights) -> None:
        count = game.n_background
        self._game, self._base = game, game.base(shares)
        self._shares = game.donor_shares(shares)
        scores = outputs = _standardized(game.predictions[:, -1:], count)
        # The output stands in for the cells of a very wide table.
        if not sparse.issparse(game.inputs) and count * game.n_players <= _SORTED_CELLS:
            columns = np.unique(game.players, return_index=True)[1]
            scores = _standardized(numeric_view(take_columns(game.inputs, columns)), count)
        # Missing cells come last, and the output breaks ties.
        keys = np.nan_to_num(scores[-count:].T, nan=count) + 1e-9 * outputs[-count:].T
        order = np.ascontiguousarray(keys).argsort(axis=1)
        middles = np.cumsum(self._shares[order], axis=1) - self._shares[order] / 2
        self._quantiles = np.empty(order.shape)
        np.put_along_axis(self._quantiles, order, middles.clip(0, 1 - 1e-12), axis=1)
        scores = np.nan_to_num(scores).clip(-4, 4)
        self._scores = scores - self._shares @ scores[-count:]

    def draw(self, n_rows: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(self._shares), (n_rows, n_draws), p=self._shares)

    def correct(self, rows: np.ndarray, donors: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Correct ``values`` of shape ``(rows, draws, players, outputs)``.

        Each draw then adds up to its row's worth less the base value.
        """
        n_draws, n_players = values.shape[1:3]
        n_strata = int(np.clip(donors.size // _DRAWS_PER_STRATUM, 1, 4 * len(self._shares)))
        strata = (self._quantiles * n_strata).astype(np.intp)
        masses = np.array([np.bincount(each, self._shares, n_strata) for each in strata])
        # Draws come first, so that a fold is a block. Each player's strata have their own numbers.
        places = strata.T[donors.T] + n_strata * np.arange(n_players)
        scores = self._scores[self._game.n_explained + donors.T]
        scores, own_scores = np.broadcast_to(scores, places.shape), _centred(self._scores[rows])
        base = self._base[rows] if self._base.ndim > 1 else self._base
        wanted = self._game.worth(rows, rows) - base
        by_output = np.ascontiguousarray(values.transpose(3, 1, 0, 2))
        corrected = np.empty_like(by_output)
        for used in gen_even_slices(n_draws, _N_FOLDS):
            seen = np.delete(np.arange(n_draws), used)
            met, seen_scores = places[seen], _centred(scores[seen])
            for k, own in enumerate(by_output):
                learnt = own[seen]
                levels, tilts = _stratum_effects(_centred(learnt), met, own_scores, masses)
                effects = levels[places] + tilts[places] * own_scores
                gains, slopes, noise = _row_slopes(learnt, effects[seen], seen_scores)
                found = own[used] - gains * effects[used] - slopes * scores[used]
                gaps = wanted[:, k] - found.sum(axis=2)
                corrected[k, used] = found + gaps[:, :, None] * noise
        return corrected.transpose(2, 1, 3, 0)


def _standardized(cells: np.ndarray, n_donors: int) -> np.ndarray:
    """Scale by some of the donors, which are the last rows."""
    means, spreads = column_moments(cells[-n_donors :: -(-n_donors // 1000)])
    return (cells - means) / np.where(spreads > 0, spreads, 1)


def _stratum_effects(
    left: np.ndarray, places: np.ndarray, scores: np.ndarray, masses: np.ndarray
) -> list[np.ndarray]:
    """Fit a line in the row's own cell for each stratum, to values less their rows' means."""

    def sums(terms: np.ndarray | None) -> np.ndarray:
        weights = None if terms is None else np.broadcast_to(terms, places.shape).ravel()
        return np.bincount(places.ravel(), weights, places.shape[2] * masses.shape[1])

    counts = sums(None).clip(1)
    # A row's mean holds its own donors' effects, which a first pass takes for the row's.
    left += (sums(left) / counts)[places].mean(axis=0)
    levels = sums(left) / counts
    left -= levels[places]
    tilts = sums(left * scores) / (sums(scores**2) + _PRIOR_TILT)
    lines = (each.reshape(places.shape[2], -1) for each in (levels, tilts))
    return [(each - (each * masses).sum(axis=1, keepdims=True)).ravel() for each in lines]


def _row_slopes(values: np.ndarray, effects: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    """Regress each row's and player's values on the two, and share out what is left.

    Returns both slopes and each player's share of its row's noise, as ``(rows, players)``.
    """
    n_draws, tiny = len(values), np.finfo(float).tiny
    effects = _centred(effects)
    left = _centred(values) - effects
    ee, es, ss = _dot(effects, effects), _dot(effects, scores), _dot(scores, scores)
    el, sl, ll = _dot(effects, left), _dot(scores, left), _dot(left, left)
    # The slope on the cell is shrunk by how little it explains in all rows.
    explained = (sl**2 / (ss + 1e-9)).sum(axis=0) / (ll.sum(axis=0) + tiny)
    signal = (explained * (n_draws - 1) - 1).clip(1e-3) / (n_draws * (1 - explained).clip(1e-3))
    firm_ee, firm_ss = ee + _PRIOR_DRAWS * ee.mean(axis=0) / n_draws + tiny, ss + 1 / signal
    slopes = (sl - es * el / firm_ee) / (firm_ss - es * es / firm_ee)
    gains = (el - es * slopes) / firm_ee
    noise = (ll - gains * el - slopes * sl).clip(0) + 1e-9 * _dot(values, values)
    noise += 0.25 * noise.mean(axis=0) + tiny
    return [1 + gains, slopes, noise / noise.sum(axis=1, keepdims=True)]


def _centred(draws: np.ndarray) -> np.ndarray:
    return draws - draws.mean(axis=0)


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("drp,drp->rp", one, other)
