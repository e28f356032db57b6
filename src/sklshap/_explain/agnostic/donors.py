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

from sklshap._explain.agnostic.game import Game
from sklshap._tables import column_moments, numeric_view, take_columns
from sklshap._types import Weights

_N_FOLDS = 4
_DRAWS_PER_STRATUM = 16
_PRIOR_TILT = 4
_SORTED_CELLS = 2**22
_PRIOR_DRAWS = 8
"""How firmly a row is held to respond to the strata's effects as the other rows do."""


class Donors:
    """The background rows of a game, numbered from 0."""

    def __init__(self, game: Game, shares: Weights) -> None:
        count = game.n_background
        self._game, self._base = game, game.base(shares)
        self._shares = np.full(count, 1 / count) if shares is None else shares
        outputs = game.predictions[:, -1:]
        by_output = np.argsort(outputs[game.n_explained :, 0], kind="stable")
        if sparse.issparse(game.inputs) or count * game.n_players > _SORTED_CELLS:
            both = outputs  # It stands in for the cells of a very wide table.
        else:
            columns = np.unique(game.players, return_index=True)[1]
            both = numeric_view(take_columns(game.inputs, columns))
        cells = both[game.n_explained :]
        order = by_output[np.argsort(cells[by_output], axis=0, kind="stable")]
        self._quantiles = np.empty(order.shape)
        middles = np.cumsum(self._shares[order], axis=0) - self._shares[order] / 2
        np.put_along_axis(self._quantiles, order, middles.clip(0, 1 - 1e-12), axis=0)
        means, spreads = column_moments(cells)
        scores = np.nan_to_num((both - means) / np.where(spreads > 0, spreads, np.nan)).clip(-4, 4)
        self._scores = scores - self._shares @ scores[game.n_explained :]

    def draw(self, n_rows: int, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(self._shares), (n_rows, n_draws), p=self._shares)

    def correct(self, rows: np.ndarray, donors: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Correct ``values`` of shape ``(rows, draws, players, outputs)``.

        Each draw then adds up to its row's worth less the base value.
        """
        n_draws, n_players, n_outputs = values.shape[1:]
        n_strata = int(np.clip(donors.size // _DRAWS_PER_STRATUM, 1, 4 * len(self._shares)))
        strata = (self._quantiles * n_strata).astype(np.intp)
        masses = np.array([np.bincount(each, self._shares, n_strata) for each in strata.T])
        places = strata[donors] + n_strata * np.arange(n_players)  # A number for each player's.
        scores = np.broadcast_to(self._scores[self._game.n_explained + donors], places.shape)
        own_scores = np.broadcast_to(_centred(self._scores[None, rows])[0, :, None], places.shape)
        base = self._base[rows] if self._base.ndim > 1 else self._base
        wanted = self._game.worth(rows, rows) - base
        corrected, folds = np.empty_like(values), np.arange(n_draws) % _N_FOLDS
        for fold in range(_N_FOLDS):
            used, seen = folds == fold, folds != fold
            for k in range(n_outputs):
                own = values[..., k]
                effects = _stratum_effects(own, places, own_scores, seen, masses)
                gains, slopes, noise = _row_slopes(own[:, seen], effects[:, seen], scores[:, seen])
                found = own[:, used] - gains * effects[:, used] - slopes * scores[:, used]
                gaps = wanted[:, None, k] - found.sum(axis=2)
                corrected[..., k][:, used] = found + gaps[:, :, None] * noise
        return corrected


def _stratum_effects(
    values: np.ndarray, places: np.ndarray, scores: np.ndarray, seen: np.ndarray, masses: np.ndarray
) -> np.ndarray:
    """Fit a line in the row's own cell for each stratum, to the ``seen`` draws; apply it to all."""
    met, left, cells = places[:, seen], _centred(values[:, seen]), scores[:, seen]

    def sums(terms: np.ndarray | None) -> np.ndarray:
        weights = None if terms is None else terms.ravel()
        return np.bincount(met.ravel(), weights, places.shape[2] * masses.shape[1])

    def without_mean(effects: np.ndarray) -> np.ndarray:
        effects = effects.reshape(places.shape[2], -1)
        return (effects - (effects * masses).sum(axis=1, keepdims=True)).ravel()

    counts = sums(None).clip(1)
    # A row's mean holds its own donors' effects, which a first pass takes for the row's.
    left += (sums(left) / counts)[met].mean(axis=1, keepdims=True)
    levels = sums(left) / counts
    left -= levels[met]
    tilts = sums(left * cells) / (sums(cells * cells) + _PRIOR_TILT)
    return without_mean(levels)[places] + without_mean(tilts)[places] * scores


def _row_slopes(values: np.ndarray, effects: np.ndarray, scores: np.ndarray) -> list[np.ndarray]:
    """Regress each row's and player's values on the two, and share out what is left.

    Returns both slopes and each player's share of its row's noise, as ``(rows, 1, players)``.
    """
    n_draws, tiny = values.shape[1], np.finfo(float).tiny
    effects, scores = _centred(effects), _centred(scores)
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
    return [each[:, None] for each in (1 + gains, slopes, noise / noise.sum(axis=1, keepdims=True))]


def _centred(draws: np.ndarray) -> np.ndarray:
    return draws - draws.mean(axis=1, keepdims=True)


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("rdp,rdp->rp", one, other)
