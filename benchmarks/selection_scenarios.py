"""Synthetic tables whose relevant columns are known, for scoring feature selectors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ROWS = 2000


@dataclass
class Problem:
    """A table, its target, and the columns that appear in the target's formula."""

    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    relevant: range | set[str]
    task: str = "regression"
    groups: np.ndarray | None = None


def _noisy(signal, rng):
    return signal + rng.normal(size=len(signal))


def _five_effects(X):
    x = X.T
    return x[0] + np.sin(2 * x[1]) + 0.6 * np.abs(x[2]) + 0.6 * x[3] + 0.4 * x[4]


def independent(rng):
    """10 of 50 columns: nonlinear terms, one pure interaction, four weak effects."""
    X = rng.normal(size=(ROWS, 50))
    x = X.T
    strong = x[0] + np.sin(2 * x[1]) + 0.4 * x[2] ** 2 + 0.8 * x[3] * x[4] + 0.5 * np.abs(x[5])
    weak = 0.2 * x[6] + 0.15 * x[7] + 0.1 * x[8] + 0.2 * (x[9] > 0)
    return Problem(X, _noisy(strong + weak, rng), range(10))


def null(rng):
    """None of 30 columns."""
    return Problem(rng.normal(size=(ROWS, 30)), rng.normal(size=ROWS), range(0))


def cardinality(rng):
    """Six weak binary or ternary columns among continuous, 200-level and binary nulls."""
    X = np.c_[
        rng.integers(0, 2, (ROWS, 4)),
        rng.integers(0, 3, (ROWS, 2)),
        rng.normal(size=(ROWS, 12)),
        rng.integers(0, 200, (ROWS, 8)),
        rng.integers(0, 2, (ROWS, 4)),
    ]
    return Problem(X, _noisy(X[:, :6] @ [0.4, 0.3, 0.2, 0.15, 0.2, 0.12], rng), range(6))


def chain(rng):
    """8 of 40 columns, each correlated 0.7 with the one before."""
    X = rng.normal(size=(ROWS, 40))
    for j in range(1, 40):
        X[:, j] = 0.7 * X[:, j - 1] + np.sqrt(0.51) * X[:, j]
    relevant = range(2, 40, 5)
    signal = X[:, relevant] @ [1, -0.8, 0.6, -0.5, 0.4, -0.3, 0.2, -0.15]
    return Problem(X, _noisy(signal, rng), relevant)


def twins(rng):
    """5 of 24 columns; five others are 0.9 or 0.99 copies of them."""
    X = rng.normal(size=(ROWS, 24))
    x = X.T
    signal = 1.5 * x[0] + np.sin(2 * x[1]) + 0.5 * x[2] ** 2 + 0.5 * x[3] + 0.3 * x[4]
    for j, (source, rho) in enumerate([(0, 0.99), (0, 0.9), (1, 0.9), (2, 0.99), (3, 0.9)], 5):
        X[:, j] = rho * X[:, source] + np.sqrt(1 - rho**2) * X[:, j]
    return Problem(X, _noisy(signal, rng), range(5))


def rare_class(rng):
    """5 of 20 columns; about 5% of the rows are positive."""
    X = rng.normal(size=(ROWS, 20))
    y = _five_effects(X) + rng.logistic(size=ROWS) > 4.3
    return Problem(X, y.astype(int), range(5), "binary")


def multiclass(rng):
    """5 of 20 columns, three classes; some columns concern one class only."""
    X = rng.normal(size=(1000, 20))
    x = X.T
    scores = np.c_[x[0] + 0.5 * x[3], np.sin(2 * x[1]) - 0.5 * x[4], np.abs(x[2]) - 0.8]
    y = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    return Problem(X, y, range(5), "multiclass")


def heavy_tails(rng):
    """5 of 20 columns, all Student t with 3 degrees of freedom; the noise has 2."""
    X = rng.standard_t(3, size=(ROWS, 20))
    return Problem(X, 0.5 * _five_effects(X) + rng.standard_t(2, size=ROWS), range(5))


def few_rows(rng):
    """5 of 20 columns on 300 rows."""
    X = rng.normal(size=(300, 20))
    return Problem(X, _noisy(_five_effects(X), rng), range(5))


def wide(rng):
    """5 of 300 columns on 200 rows."""
    X = rng.normal(size=(200, 300))
    return Problem(X, _noisy(X[:, :5] @ [2, -1.5, 1.2, 1, -0.8], rng), range(5))


def grouped(rng):
    """5 of 20 columns; 200 groups of 5 rows share their even columns and an offset."""
    groups = np.repeat(np.arange(200), 5)
    X = rng.normal(size=(1000, 20))
    X[:, ::2] = rng.normal(size=(200, 10))[groups]
    y = _noisy(_five_effects(X) + rng.normal(size=200)[groups], rng)
    return Problem(X, y, range(5), groups=groups)


def _without_signal(build):
    """The same columns and the same kind of target, drawn apart."""

    def build_null(rng):
        problem = build(rng)
        return Problem(problem.X, build(rng).y, range(0), problem.task, problem.groups)

    return build_null


_OTHER_TASKS = (rare_class, multiclass, heavy_tails, few_rows, wide, grouped)
SCENARIOS = {
    **{build.__name__: build for build in (independent, null, cardinality, chain, twins)},
    **{build.__name__: build for build in _OTHER_TASKS},
    **{f"null_{build.__name__}": _without_signal(build) for build in _OTHER_TASKS},
}


def scenario(name: str, seed: int) -> Problem:
    """Draw one problem, as a frame with its columns in random order."""
    rng = np.random.default_rng([seed, ord("a") + list(SCENARIOS).index(name)])
    problem = SCENARIOS[name](rng)
    frame = pd.DataFrame(problem.X).add_prefix("x")
    problem.X = frame.iloc[:, rng.permutation(frame.shape[1])].copy()
    problem.relevant = {f"x{j}" for j in problem.relevant}
    return problem
