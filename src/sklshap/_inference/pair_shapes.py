"""The functions of one player, and of two, that a pair must add to."""

from collections.abc import Callable
from functools import cache
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from sklshap._inference.levelling import Patches
from sklshap._inference.observations import Observations
from sklshap._inference.shapes import components, lines, smooth_basis

Members = Callable[[int], tuple[np.ndarray, np.ndarray]]
"""Gives a player's standardized columns ``(rows, members)``, and flags the categories."""

_MAX_MEMBERS, _MAX_SLOPES = 6, 12
_PATCH_ROWS = 10


class PairShapes:
    """Builds blocks of standardized functions, each shaped ``(functions, rows)``.

    ``size`` is the number of rows that the loss is worth: fewer than there are, for a rare class.
    """

    def __init__(self, seen: Observations, members: Members, size: float) -> None:
        self._seen, self._size = seen, size
        self._columns, self._members = members, cache(self._find_members)
        self.patches = cache(self._patches)
        self.line, self.lean, self.rich = map(cache, (self._line, self._lean, self._rich))

    def _find_members(self, player: int) -> tuple[np.ndarray, np.ndarray]:
        """A group with few combinations is one category, and a large one leads with its axis."""
        whole = self._seen.cells[:, [player]], self._seen.categorical[[player]]
        if self._seen.categorical[player] and len(np.unique(whole[0])) <= self._size / 10:
            return whole
        cells, categorical = self._columns(player)
        if len(categorical) <= _MAX_MEMBERS:
            return cells, categorical
        return np.hstack([whole[0], cells]), np.r_[whole[1], categorical]

    def _line(self, player: int) -> np.ndarray:
        return lines(self._seen, np.array([player]))[0]

    def _lean(self, player: int) -> np.ndarray:
        """A line, and the steps that the model has found."""
        steps = self._steps([player], self._seen.effect(player))
        return _standardized(np.vstack([self.line(player), steps]))

    def _rich(self, player: int) -> np.ndarray:
        """A cubic spline in each of the player's columns, and the products within a group."""
        cells, categorical = self._members(player)
        cells, categorical = cells[:, :_MAX_MEMBERS], categorical[:_MAX_MEMBERS]
        n_knots = int(np.clip(np.cbrt(self._size / len(categorical)) / 2, 2, 10))
        n_levels = int(np.clip(self._size / 20, 8, 100))
        blocks = [
            smooth_basis(column, is_category, n_knots, 3, n_levels)[1:]
            for column, is_category in zip(cells.T, categorical, strict=True)
        ]
        numbers = np.nan_to_num(cells.T[~categorical])
        return _standardized(np.vstack([*blocks, *(a * b for a, b in combinations(numbers, 2))]))

    def of_pair(self, pair: np.ndarray, effect: np.ndarray, is_rich: bool) -> np.ndarray:
        """The pair's values and product; if rich, steps, a surface and slopes that vary too."""
        first, second = players = pair.tolist()
        blocks = [components(effect), self.line(first) * self.line(second)]
        if is_rich:
            seen, n_knots = self._seen, int(np.clip(self._size**0.25 / 1.7, 3, 6))
            one, other = (
                smooth_basis(seen.cells[:, j], seen.categorical[j], n_knots, 1, n_knots + 2)[1:]
                for j in players
            )
            blocks += [self._steps(players, effect), *(one[:, None] * other)]
            blocks += [self.line(i) * self.rich(j)[:_MAX_SLOPES] for i, j in permutations(players)]
        return _standardized(np.vstack(blocks))

    def _patches(self, player: int) -> Patches:
        cells, categorical = self._members(player)
        if len(categorical) > 1:
            return self.patches_of([player], self._seen.effect(player))
        ranks = stats.rankdata(np.nan_to_num(cells[:, 0], nan=np.inf), "min")
        return Patches(pd.factorize(ranks // _PATCH_ROWS)[0], self._seen.clusters)

    def patches_of(self, players: list[int], effect: np.ndarray) -> Patches:
        """Find small sets of rows that are alike in the players, cut where the effect steps."""
        cells, targets = self._inputs(players, effect)
        tree = DecisionTreeRegressor(min_samples_leaf=_PATCH_ROWS, random_state=0)
        return Patches(pd.factorize(tree.fit(cells, targets).apply(cells))[0], self._seen.clusters)

    def _steps(self, players: list[int], effect: np.ndarray) -> np.ndarray:
        """Keep the part of an effect that a small tree on these players alone can express."""
        cells, targets = self._inputs(players, effect)
        n_leaves = int(np.clip(len(effect) / 50, 4, 32)) * len(players)
        tree = DecisionTreeRegressor(max_leaf_nodes=n_leaves, min_samples_leaf=3, random_state=0)
        return tree.fit(cells, targets).predict(cells).reshape(len(cells), -1).T

    def _inputs(self, players: list[int], effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the players' columns, categories ordered by the effect, and its components."""
        cells, categorical = map(np.hstack, zip(*map(self._members, players), strict=True))
        targets = components(effect)
        cells = np.nan_to_num(cells, nan=np.nanmin(cells, initial=0) - 1)
        for j in np.flatnonzero(categorical) if len(players) == 1 else ():
            codes = np.unique(cells[:, j], return_inverse=True)[1]
            cells[:, j] = (np.bincount(codes, targets[-1]) / np.bincount(codes))[codes]
        return cells, targets.T


def _standardized(functions: np.ndarray) -> np.ndarray:
    functions = functions - functions.mean(axis=1, keepdims=True)
    spreads = functions.std(axis=1)
    return functions[spreads > 1e-9] / spreads[spreads > 1e-9, None]
