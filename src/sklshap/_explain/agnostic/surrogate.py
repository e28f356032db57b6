"""Learn the strongest interactions of one pair of rows, and take them out before estimating.

With players coded as +1 (present) and -1, a contrast is a sum of products of an odd number of
players, and each product's coefficient is shared equally among its players. So the products that
were found get their exact values, and only the rest is left to sampling. Each half of the draws
is corrected by what the other half found, which keeps the estimate unbiased.
"""

import numpy as np
from scipy import linalg

MAX_PLAYERS = 62
_MOST_TERMS, _MOST_ROWS, _MOST_PARENTS = 400, 3072, 32
_SIGNIFICANT = 2.5


def without_interactions(
    members: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Split contrasts ``(draws, coalitions + 1, outputs)`` into a rest and the values taken out.

    ``members`` is shaped ``(draws, coalitions, players)``. The last contrast is of all players.
    """
    n_draws, _, n_players = members.shape
    singles = (1 << np.arange(n_players)).astype(np.min_scalar_type(1 << n_players - 1))
    absent = np.pad(~members @ singles, ((0, 0), (0, 1)))
    rest, values = contrasts.copy(), np.zeros((n_draws, n_players, contrasts.shape[2]))
    for learn, use in (
        (slice(0, None, 2), slice(1, None, 2)),
        (slice(1, None, 2), slice(0, None, 2)),
    ):
        seen = contrasts[learn].reshape(-1, contrasts.shape[2])[:_MOST_ROWS]
        terms, coefficients = _select(absent[learn].ravel()[:_MOST_ROWS], seen, singles)
        for draw in range(n_draws)[use]:
            rest[draw] -= _products(absent[draw], terms) @ coefficients
        flags = terms & singles[:, None] > 0
        values[use] = flags / flags.sum(axis=0) @ coefficients
    return rest, values


def _products(absent: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return the product of each term's players in each coalition. Both come as bit masks."""
    odd = np.bitwise_count(absent[:, None] & terms) & 1
    return (1 - 2 * odd.view(np.int8)).astype(np.float32)


def _select(
    absent: np.ndarray, y: np.ndarray, singles: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Grow a set of terms by least squares, adding two players at a time to the strongest."""
    n_players, scale = len(singles), np.abs(y).max() or 1.0
    y = (y / scale).astype(np.float32)
    steps = np.add(*singles[np.array(np.triu_indices(n_players, 1))])
    step_products = _products(absent, steps)
    most = min(len(y) // 3, _MOST_TERMS)
    terms, last = singles, np.inf
    while True:
        terms, coefficients, residuals = _fit(absent, y, terms, n_players)
        error = np.square(residuals).sum() / (len(y) - len(terms))
        n_new = min(2 * len(terms), most - len(terms))
        if n_new < n_players // 2 or error > 0.7 * last or error <= 1e-10 * np.square(y).mean():
            return terms, coefficients * scale
        strongest = np.argsort(-np.square(coefficients[n_players:]).sum(axis=1))[:_MOST_PARENTS]
        parents = np.r_[singles, terms[n_players:][strongest]]
        products = _products(absent, parents).T
        scores = sum(np.square(products * each @ step_products) for each in residuals.T)
        candidates, first = np.unique(parents[:, None] ^ steps, return_index=True)
        scores = np.where(np.isin(candidates, terms), -1, np.ravel(scores)[first])
        best = np.argsort(-scores)[:n_new]
        terms, last = np.r_[terms, candidates[best[scores[best] > 0]]], error


def _fit(
    absent: np.ndarray, y: np.ndarray, terms: np.ndarray, n_players: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit, drop the interactions that may be noise, and fit again. Also return the residuals."""
    products = _products(absent, terms)
    gram = (products.T @ products).astype(float) + 1e-6 * np.eye(len(terms))  # Whole numbers.
    moments = products.T @ y
    root = linalg.lapack.dtrtri(linalg.cholesky(gram, check_finite=False))[0]
    coefficients = root @ (root.T @ moments)
    noise = np.square(y - products @ coefficients.astype(np.float32)).sum() / (len(y) - len(terms))
    is_kept = np.square(coefficients).sum(axis=1) > _SIGNIFICANT**2 * noise * np.square(root).sum(1)
    is_kept[:n_players] = True
    factor = linalg.cho_factor(gram[np.ix_(is_kept, is_kept)], check_finite=False)
    coefficients[:], coefficients[is_kept] = (
        0,
        linalg.cho_solve(factor, moments[is_kept], check_finite=False),
    )
    return terms[is_kept], coefficients[is_kept], y - products @ coefficients.astype(np.float32)
