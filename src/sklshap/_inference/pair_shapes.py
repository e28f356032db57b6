"""The functions of one player, and of two, that a pair must add to."""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from scipy.interpolate import BSpline
from sklearn.tree import DecisionTreeRegressor

from sklshap._inference.levelling import Cells
from sklshap._inference.observations import Observations
from sklshap._inference.shapes import line_and_parabola

Members = Callable[[int], tuple[np.ndarray, np.ndarray]]
"""Gives a player's standardized columns ``(rows, members)``, and flags the categories."""

_MAX_COMPONENTS, _MAX_MEMBERS = 3, 6
_CELL_ROWS = 10


class PairShapes:
    """Builds blocks of standardized functions, each shaped ``(functions, rows)``.

    ``size`` is the number of rows that the loss is worth: fewer than there are, for a rare class.
    """

    def __init__(self, seen: Observations, members: Members, size: float) -> None:
        self._seen, self._size = seen, size
        self._members = cache(members)
        self.cells = cache(self._cells)
        self.line, self.lean, self.rich = map(cache, (self._line, self._lean, self._rich))

    def _line(self, player: int) -> np.ndarray:
        return line_and_parabola(self._seen, np.array([player]))[0, 0]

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
            _basis(column, is_category, n_knots, 3, n_levels)
            for column, is_category in zip(cells.T, categorical, strict=True)
        ]
        lines = np.nan_to_num(cells.T[~categorical])
        return _standardized(np.vstack([*blocks, *(a * b for a, b in combinations(lines, 2))]))

    def of_pair(self, pair: np.ndarray, effect: np.ndarray, is_rich: bool) -> np.ndarray:
        """The pair's values, their steps in the two players, and a coarse surface."""
        first, second = pair.tolist()
        blocks = [_components(effect), self.line(first) * self.line(second)]
        if is_rich:
            n_knots = int(np.clip(np.sqrt(np.sqrt(self._size)) / 1.7, 3, 6))
            one, other = (
                _basis(self._seen.cells[:, j], self._seen.categorical[j], n_knots, 1, n_knots + 2)
                for j in (first, second)
            )
            blocks += [self._steps([first, second], effect), *(one[:, None] * other)]
        return _standardized(np.vstack(blocks))

    def _cells(self, player: int) -> Cells:
        cells, categorical = self._members(player)
        if len(categorical) > 1:
            return self.cells_of([player], self._seen.effect(player))
        ranks = stats.rankdata(np.nan_to_num(cells[:, 0], nan=np.inf), "min")
        return Cells(pd.factorize(ranks // _CELL_ROWS)[0], self._seen.clusters)

    def cells_of(self, players: list[int], effect: np.ndarray) -> Cells:
        """Find small sets of rows that are alike in the players, cut where the effect steps."""
        cells, targets = self._inputs(players, effect)
        tree = DecisionTreeRegressor(min_samples_leaf=_CELL_ROWS, random_state=0)
        return Cells(pd.factorize(tree.fit(cells, targets).apply(cells))[0], self._seen.clusters)

    def _steps(self, players: list[int], effect: np.ndarray) -> np.ndarray:
        """Keep the part of an effect that a small tree on these players alone can express."""
        cells, targets = self._inputs(players, effect)
        n_leaves = int(np.clip(len(effect) / 50, 4, 32)) * len(players)
        tree = DecisionTreeRegressor(max_leaf_nodes=n_leaves, min_samples_leaf=3, random_state=0)
        return tree.fit(cells, targets).predict(cells).reshape(len(cells), -1).T

    def _inputs(self, players: list[int], effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the players' columns, categories ordered by the effect, and its components."""
        cells, categorical = map(np.hstack, zip(*map(self._members, players), strict=True))
        targets = _components(effect)
        cells = np.nan_to_num(cells, nan=np.nanmin(cells, initial=0) - 1)
        for j in np.flatnonzero(categorical) if len(players) == 1 else ():
            codes = np.unique(cells[:, j], return_inverse=True)[1]
            cells[:, j] = (np.bincount(codes, targets[-1]) / np.bincount(codes))[codes]
        return cells, targets.T


def _components(effect: np.ndarray) -> np.ndarray:
    axes = np.linalg.eigh(effect.T @ effect)[1][:, -_MAX_COMPONENTS:]
    return (effect @ axes).T / (effect.std() or 1)


def _basis(
    cells: np.ndarray, categorical: bool, n_knots: int, degree: int, n_levels: int
) -> np.ndarray:
    missing = np.isnan(cells)
    levels, codes, counts = np.unique(cells[~missing], return_inverse=True, return_counts=True)
    if categorical or len(levels) <= n_knots + degree:
        by_frequency = np.argsort(-counts, kind="stable").argsort()
        functions = by_frequency[codes] == np.arange(min(len(levels) - 1, n_levels))[:, None]
    else:
        knots = levels[np.linspace(0, len(levels) - 1, n_knots).astype(int)].astype(float)
        spline = BSpline(np.pad(knots, degree, "edge"), np.eye(n_knots + degree - 1), degree)
        functions = spline(cells[~missing]).T
        functions = functions[1:] if degree > 1 else functions
    basis = np.zeros((len(functions) + missing.any(), len(cells)))
    basis[: len(functions), ~missing], basis[len(functions) :] = functions, missing
    return basis


def _standardized(functions: np.ndarray) -> np.ndarray:
    functions = functions - functions.mean(axis=1, keepdims=True)
    spreads = functions.std(axis=1)
    return functions[spreads > 1e-9] / spreads[spreads > 1e-9, None]
