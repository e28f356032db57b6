"""Find the columns that add nothing to others, by stepwise regression on held-out rows.

A column is tested on the part of it that the chosen columns cannot predict. For a mere copy
that part is noise, however badly the model has shared the credit between them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from sklshap._inference.calibration import Calibrated
from sklshap._inference.evidence import SHARES
from sklshap._inference.observations import Observations
from sklshap._inference.scores import ScoreTest, cross_fit_inflation
from sklshap._inference.shapes import components, is_straight, line_and_parabola, model_basis

_MIN_OVERLAP = 0.15
"""The share of a column's variance that others must predict before it can be their echo."""
_MAX_FUNCTIONS, _FUNCTIONS_PER_COLUMN = 2400, 12
MAX_ROWS, MAX_CELLS = 20_000, 2 * 10**7


def find_echoes(
    seen: Observations, columns: np.ndarray, rate: float, min_share: float
) -> dict[int, int]:
    """Map each redundant one of ``columns`` to the column that it echoes most.

    The k-th column must add to the others with a p-value under ``k * rate``, and by at least
    ``min_share`` of the residual variance.
    """
    if len(columns) < 2:
        return {}
    straight = {j: is_straight(seen, j) for j in columns}
    widths = np.array([1 if straight[j] else _FUNCTIONS_PER_COLUMN for j in columns])
    seen = seen.thinned(min(MAX_ROWS, MAX_CELLS // min(widths.sum(), _MAX_FUNCTIONS)))
    fit = seen.predict(seen.total_effect(columns))
    echoes: dict[int, int] = {}
    closeness = seen.closeness(columns, columns)
    for places in _parts(closeness, widths):
        part, among = columns[places], closeness[np.ix_(places, places)]
        regression = _Regression(seen, fit, {j: straight[j] for j in part}, among, rate, min_share)
        echoes |= {int(part[i]): int(part[k]) for i, k in regression.echoes().items()}
    return echoes


def _parts(closeness: np.ndarray, widths: np.ndarray) -> list[np.ndarray]:
    """Cut more columns than one regression can hold into parts, related ones together."""
    n_parts, order = -(-widths.sum() // _MAX_FUNCTIONS), np.arange(len(widths))
    if n_parts > 1:
        distances = squareform(1 - closeness, checks=False)
        order = hierarchy.leaves_list(hierarchy.linkage(distances, "average"))
    return np.array_split(order, n_parts)


class _Standing(NamedTuple):
    strength: np.ndarray
    stays: np.ndarray


class _Regression:
    """One Newton step of the loss from ``fit``, on functions of each column.

    A column's first functions are the directions in which it is tested. Once it is chosen, all of
    them are regressed out.
    """

    def __init__(
        self,
        seen: Observations,
        fit: Calibrated,
        straight: dict[int, bool],
        closeness: np.ndarray,
        rate: float,
        min_share: float,
    ) -> None:
        self._rate, self._min_share, columns = rate, min_share, np.array(list(straight))
        curvature, errors = seen.loss.curvature(fit.eta), seen.loss.residuals(fit.eta)
        by_output = curvature.mean(axis=0) + 1e-300
        by_row = np.sqrt((curvature / by_output).mean(axis=1).clip(0.05))[:, None]
        test = ScoreTest(seen, errors, may_reverse=False)
        errors = test.residuals(errors / by_row)
        # The columns' effects go back into the residual, to be explained afresh.
        returned = fit.gain * by_output * seen.total_effect(columns)

        functions, kinds = zip(*_functions(seen, straight), strict=True)
        self._owner = np.repeat(np.arange(len(kinds)), list(map(len, kinds)))
        design = np.vstack([*functions, returned.T])
        design -= np.average(design, axis=1, weights=seen.weights * by_row[:, 0] ** 2)[:, None]
        design = test.prepare(design[:, :, None] * by_row)[:, :, 0]
        design, outcome = design[: len(self._owner)], design[len(self._owner) :].T + errors
        sizes = np.linalg.norm(design, axis=1)
        design /= np.where(sizes > 1e-9 * np.sqrt(len(errors)), sizes, np.inf)[:, None]
        self._gram, self._scores = design @ design.T, design @ outcome

        kind = np.concatenate(kinds)
        self._tests = tests = np.flatnonzero((kind >= 0) & (self._gram.diagonal() > 0))
        self._is_fitted, self._shares = kind[tests] == 2, SHARES[kind[tests]]
        noise = [
            test.moments(design[batch, :, None], errors[None], errors[None], False)[1]
            for batch in seen.batches(tests)
        ]
        least = 1e-12 * np.square(outcome).mean() + 1e-300  # For a model that makes no errors.
        self._noise = np.concatenate([*noise, errors[:0]]) + least
        self._dispersion = np.square(errors).mean(axis=0) + least
        self._inflation = np.where(self._is_fitted, cross_fit_inflation(seen), 1)
        self._closeness = closeness**2 * ~np.eye(len(columns), dtype=bool)
        self._alone = np.square(self._scores[tests]).sum(axis=1)
        self._n_rows, self._n_columns = len(errors), len(kinds)

    def _judge(
        self, left: np.ndarray, scores: np.ndarray, width: int, nearest: np.ndarray, count: int
    ) -> _Standing:
        """Weigh each column as the ``count``-th, given the ``width`` functions of the chosen ones.

        ``nearest`` is each column's largest closeness to one of those.
        """
        left, scores = left[self._tests].clip(0), scores[self._tests]
        squares = scores**2 / np.where(left > 1e-6, left, np.inf)[:, None]
        # SHAP values also carry interactions, of which a copy takes a part that no curve in its
        # source predicts. So they count only where the others leave half of their score.
        squares[self._is_fitted & (4 * squares.sum(axis=1) < self._alone)] = 0
        # Twins differ by less than their robust variances do, so a common one orders them.
        gains, robust = (
            (squares / self._dispersion).mean(axis=1),
            (squares / self._noise).mean(axis=1),
        )
        matters = gains * scores.shape[1] >= self._min_share * self._n_rows
        adds = matters & (self._log_p(robust) <= np.log(count * self._rate))
        # The values of two columns that interact are alike, so only shapes show an overlap.
        overlap = 1 - left - min((width + 3 * np.sqrt(2 * width)) / self._n_rows, 0.8)
        by_test = np.column_stack([-self._log_p(gains), adds, overlap * ~self._is_fitted])
        by_column = np.zeros((self._n_columns, 3))
        np.maximum.at(by_column, self._owner[self._tests], by_test)
        strength, adds, overlap = by_column.T
        overlap = np.maximum(overlap, nearest)
        # Rounded, so that exact twins tie and the first is taken whatever the seed.
        return _Standing(strength.astype(np.float32), (adds > 0) | (overlap < _MIN_OVERLAP))

    def _log_p(self, mean_squares: np.ndarray) -> np.ndarray:
        # Wilson and Hilferty's normal score for a chi-square, which does not underflow.
        spread = 2 / (9 * len(self._dispersion))
        z = (np.cbrt(mean_squares / self._inflation) - 1 + spread) / np.sqrt(spread)
        return special.log_ndtr(-z) - np.log(self._shares)

    def _forward(self) -> list[int]:
        chosen: list[int] = []
        factor, width, nearest = np.empty_like(self._gram), 0, np.zeros(self._n_columns)
        left, scores = self._gram.diagonal().copy(), self._scores.copy()
        while True:
            strength, allowed = self._judge(left, scores, width, nearest, len(chosen) + 1)
            allowed[chosen] = False
            if not allowed.any():
                return chosen
            chosen.append(int(np.where(allowed, strength, -np.inf).argmax()))
            own, nearest = (
                self._owner == chosen[-1],
                np.maximum(nearest, self._closeness[chosen[-1]]),
            )
            panel = self._gram[own] - factor[:width, own].T @ factor[:width]
            sizes, axes = np.linalg.eigh(panel[:, own])
            axes = axes[:, sizes > 1e-8] / np.sqrt(sizes[sizes > 1e-8])
            panel = axes.T @ panel
            left -= np.square(panel).sum(axis=0)
            scores -= panel.T @ (axes.T @ scores[own])
            factor[width : width + len(panel)] = panel
            width += len(panel)

    def _backward(self, chosen: list[int]) -> list[int]:
        rows = np.flatnonzero(np.isin(self._owner, chosen))
        inverse = np.linalg.inv(self._gram[np.ix_(rows, rows)] + 1e-8 * np.eye(len(rows)))
        while len(chosen) > 1:
            slopes = inverse @ self._scores[rows]
            left, scores = np.zeros(len(self._gram)), np.zeros_like(self._scores)
            _, starts, sizes = np.unique(self._owner[rows], return_index=True, return_counts=True)
            for size in np.unique(sizes):
                own = starts[sizes == size, None] + np.arange(size)
                given_others = np.linalg.inv(inverse[own[:, :, None], own[:, None]])
                left[rows[own]] = given_others.diagonal(axis1=1, axis2=2)
                scores[rows[own]] = given_others @ slopes[own]
            nearest = self._closeness[chosen].max(axis=0)
            strength, stays = self._judge(left, scores, len(rows), nearest, len(chosen))
            if stays[chosen].all():
                break
            weakest = chosen.pop(np.where(stays, np.inf, strength)[chosen].argmin())
            is_kept = self._owner[rows] != weakest
            rows, inverse = rows[is_kept], _inverse_of_part(inverse, is_kept)
        return chosen

    def echoes(self) -> dict[int, int]:
        """Map each column that is not chosen to the chosen one that predicts most of it."""
        chosen = self._backward(self._forward())
        predicted, shapes = self._closeness[chosen], self._tests[~self._is_fitted]
        for shares, column in zip(predicted, chosen, strict=True):
            own = self._owner == column
            cross = self._gram[own][:, shapes]
            slopes = np.linalg.solve(self._gram[np.ix_(own, own)] + 1e-8 * np.eye(own.sum()), cross)
            np.maximum.at(shares, self._owner[shapes], (cross * slopes).sum(axis=0))
        return {j: chosen[k] for j, k in enumerate(predicted.argmax(axis=0)) if j not in chosen}


def _inverse_of_part(inverse: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Given a symmetric matrix's inverse, return that of some of its rows and columns."""
    kept, dropped = inverse[is_kept], inverse[~is_kept]
    part, cross = kept.compress(is_kept, axis=1), dropped[:, is_kept]
    part -= kept[:, ~is_kept] @ np.linalg.solve(dropped[:, ~is_kept], cross)
    return part


def _functions(
    seen: Observations, straight: dict[int, bool]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each column's functions, and the place of each in `SHARES`, or -1 if it is no test."""
    for batch in seen.batches(np.array(list(straight))):
        curved = batch[[not straight[j] for j in batch]]
        shapes = iter(line_and_parabola(seen, curved).swapaxes(0, 1))
        for column in batch:
            basis = model_basis(seen, column, straight[column])
            if straight[column]:
                yield basis, np.array([0])
            else:
                fitted = components(seen.effect(column))
                kinds = np.repeat([0, 1, 2, -1], [1, 1, len(fitted), len(basis)])
                yield np.vstack([next(shapes), fitted, basis]), kinds
