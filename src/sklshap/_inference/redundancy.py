"""Find the columns that add nothing to others, by backward elimination.

A column is tested on the part of it that its closest partners cannot predict. For a mere
copy that part is noise, however badly the model has shared the credit between them.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sklshap._inference.observations import Observations
from sklshap._inference.scores import (
    clip_residuals,
    cross_fit_spread,
    size_discount,
    trend_shapes,
    z_scores,
)

_N_KNOTS = 8
_MAX_LEVELS = 24
_MAX_PARTNERS = 5
# Share of a column's variance that one partner, and all together, must predict.
_MIN_AFFINITY = 0.04
_MIN_OVERLAP = 0.15


@dataclass(frozen=True)
class _Finding:
    strength: float
    partners: list[int]


def find_echoes(
    seen: Observations, evidence: np.ndarray, candidates: np.ndarray, threshold: float
) -> dict[int, int]:
    """Map each redundant candidate to the column that it echoes most.

    The weakest column goes first and the rest are tested again, so the last of several twins
    always stays. A copy probe is nobody's partner, so it cannot oust its source. It is known
    to add nothing, so whatever it seems to add, a real column must add more.
    """
    copies = {j: source for j, source in seen.copies.items() if candidates[j]}
    real = np.flatnonzero(candidates[: seen.n_real]).tolist()
    if len(real) < 2:
        return copies
    columns = _Neighbours(seen, sorted({*real, *copies, *copies.values()}))
    kept = set(real)
    seeming = np.array([columns.test(j, kept | {source}).strength for j, source in copies.items()])
    threshold = seeming.max(where=np.isfinite(seeming), initial=threshold)
    findings = {j: columns.test(j, kept) for j in real}
    while kept:
        weakest = min(kept, key=lambda j: (findings[j].strength, evidence[j], -j))
        if findings[weakest].strength >= threshold:
            break
        kept.remove(weakest)
        findings.update({j: columns.test(j, kept) for j in kept if weakest in findings[j].partners})
    return {j: columns.closest(j, kept) for j in real if j not in kept} | copies


class _Neighbours:
    """Some columns, how closely each predicts each other, and the test built on that."""

    def __init__(self, seen: Observations, columns: list[int]) -> None:
        self.seen = seen
        self.columns = np.array(columns)
        effects, own_effects = seen.effects(self.columns), seen.own_effects(self.columns)
        is_real = self.columns < seen.n_real
        self.gain, self.output = seen.calibrate(effects[:, is_real].sum(axis=1))
        self.effects = {j: effects[:, i] for i, j in enumerate(columns)}
        # As a regressor, a source's effect must not hold the very noise that its copy is tested on.
        self.own_effects = {j: own_effects[:, i] for i, j in enumerate(columns)}
        self.bases = {j: _basis(seen.cells[:, j], seen.categorical[j]) for j in columns}
        self.folds = seen.held_out.folds()
        self.curves: dict[int, np.ndarray] = {}
        trends = np.stack(trend_shapes(seen, self.columns), axis=2)
        self.trends = {j: trends[:, i] for i, j in enumerate(columns)}
        curves = np.stack([b @ (b.T @ self.effects[j]) for j, b in self.bases.items()], axis=1)
        affinity = np.maximum(self._predicted(curves), self._predicted(trends[:, :, :1]))
        np.fill_diagonal(affinity, -np.inf)
        affinity[:, ~is_real] = -np.inf
        self.affinity = dict(zip(columns, affinity, strict=True))

    def _predicted(self, shapes: np.ndarray) -> np.ndarray:
        """Return the share of each column's shape (rows) that each basis (columns) predicts."""
        n_rows, n_columns, _ = shapes.shape
        widths = np.array([basis.shape[1] for basis in self.bases.values()])
        loadings = shapes.reshape(n_rows, -1).T @ np.hstack(list(self.bases.values()))
        squares = (loadings**2).reshape(n_columns, shapes.shape[2], -1).sum(axis=1)
        shared = np.add.reduceat(squares, np.cumsum(widths) - widths, axis=1)
        totals = np.einsum("ijk,ijk->j", shapes, shapes)
        by_chance = (widths + 3 * np.sqrt(2 * widths)) / n_rows
        return shared / np.where(totals > 0, totals, np.inf)[:, None] - by_chance

    def _curve(self, j: int) -> np.ndarray:
        """Return a column's main effect, smoothed within each fold so that it stays held out."""
        if j not in self.curves:
            design = np.column_stack([np.ones(len(self.output)), self.bases[j]])
            effects, weights = self.effects[j], self.seen.weights
            rough = [_regress_out(design[i], effects[i], weights[i]) for i in self.folds]
            self.curves[j] = effects - np.concatenate(rough)
        return self.curves[j]

    def closest(self, j: int, kept: set[int]) -> int:
        ranked = self.columns[np.argsort(-self.affinity[j], kind="stable")]
        return next(int(other) for other in ranked if other in kept)

    def test(self, j: int, kept: set[int]) -> _Finding:
        """Measure what column ``j`` adds to its partners among the kept columns."""
        partners, neighbours = self._neighbourhood(j, kept)
        if not partners:
            return _Finding(np.inf, partners)
        seen = self.seen
        # The column leaves the prediction, and the effects of its whole neighbourhood go back
        # into the residual for the partners to explain afresh.
        means = seen.link.mean(self.output - self.gain * self.effects[j])
        slopes = np.maximum(seen.link.slope(means), 1e-4)
        returned = self.gain * sum(self.own_effects[i] for i in neighbours)
        residuals = seen.targets - means + slopes * returned
        shared = np.hstack([np.ones((len(residuals), 1)), *(self.bases[i] for i in partners)])
        # In turn: the main effect, the SHAP values, and the trends with the model's signs.
        trends = self.trends[j][:, :, None] * np.sign(self.trends[j].T @ self.effects[j])
        directions = np.hstack([self._curve(j)[:, None], self.effects[j][:, None], trends])
        unique, left = np.empty_like(directions), np.empty_like(residuals)
        for k, slope in enumerate(slopes.T):
            design = np.column_stack([shared, *(self.own_effects[i][:, k] for i in partners)])
            outcomes = np.column_stack([directions[:, :, k], residuals[:, k] / slope])
            remainder = _regress_out(design, outcomes, seen.weights * slope)
            unique[:, :, k], left[:, k] = remainder[:, :-1], remainder[:, -1] * slope

        before, after = (np.einsum("ijk,ijk,ik->j", d, d, slopes) for d in (directions, unique))
        share = after / np.where(before > 0, before, np.inf)
        freedom = max(1 - design.shape[1] / len(design), 1e-9)
        if share[before > 0].min(initial=np.inf) > (1 - _MIN_OVERLAP) * freedom:
            return _Finding(np.inf, partners)
        unique[:, share < 1e-6] = 0
        left = clip_residuals(seen, left)[:, None]
        curve, values = z_scores(seen, unique[:, :2], left)
        # SHAP values also carry interactions, of which a copy takes a part that no curve in
        # its source predicts. So they count only where the partners leave most of their worth.
        alone = z_scores(seen, directions[:, 1:2], clip_residuals(seen, residuals)[:, None])[0]
        fitted = max(curve, values if values > 0.5 * alone else 0) / cross_fit_spread(seen)
        # Each trend in each output is a test of its own, and taking the best is paid for.
        scores = [z_scores(seen, unique[:, i, :, None], left[:, 0, :, None]) for i in (2, 3)]
        log_p = min(special.log_ndtr(-np.max(scores)) + np.log(np.size(scores)), np.log(0.5))
        strength = max(fitted, -special.ndtri_exp(log_p))
        return _Finding(strength * np.sqrt(freedom) * size_discount(seen), partners)

    def _neighbourhood(self, j: int, kept: set[int]) -> tuple[list[int], list[int]]:
        """Return the closest kept columns, and all columns that are at least as close."""
        affinity = self.affinity[j]
        close = np.argsort(-affinity, kind="stable")[: (affinity > _MIN_AFFINITY).sum()]
        partners: list[int] = []
        neighbours = []
        for other in self.columns[close].tolist():
            if len(partners) == _MAX_PARTNERS:
                break
            neighbours.append(other)
            if other in kept:
                partners.append(other)
        return partners, neighbours


def _regress_out(design: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the residuals of a weighted regression whose design may be collinear."""
    weighted = design.T * weights
    gram = weighted @ design
    gram[np.diag_indices_from(gram)] += 1e-10 * gram.diagonal() + 1e-300
    return outcomes - design @ np.linalg.solve(gram, weighted @ outcomes)


def _basis(cells: np.ndarray, categorical: bool) -> np.ndarray:
    """Return centered orthonormal functions of a column: of its levels, or a linear spline."""
    missing = np.isnan(cells)
    rows = np.flatnonzero(~missing)
    levels, codes, counts = np.unique(cells[rows], return_inverse=True, return_counts=True)
    if categorical or len(levels) <= _MAX_LEVELS:
        by_frequency = np.argsort(-counts, kind="stable").argsort()
        basis = np.zeros((len(cells), min(len(levels), _MAX_LEVELS) + 2))
        basis[rows, np.minimum(by_frequency[codes], _MAX_LEVELS)] = 1
    else:
        knots = levels[np.linspace(0, len(levels) - 1, _N_KNOTS).astype(int)]
        position = np.interp(cells[rows], knots, np.arange(_N_KNOTS))
        basis = np.zeros((len(cells), _N_KNOTS + 1))
        basis[rows, :-1] = np.maximum(1 - np.abs(position[:, None] - np.arange(_N_KNOTS)), 0)
    basis[:, -1] = missing
    basis -= basis.mean(axis=0)
    sizes, axes = np.linalg.eigh(basis.T @ basis)
    solid = sizes > 1e-6
    return basis @ (axes[:, solid] / np.sqrt(sizes[solid])) if solid.any() else basis[:, :1]
