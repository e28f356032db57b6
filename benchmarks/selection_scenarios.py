"""Synthetic tables whose relevant columns are known, for scoring feature selectors."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter

ROWS = 2000


@dataclass
class Problem:
    """A table, its target, and the columns that appear in the target's formula."""

    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    relevant: range | set[str]
    task: str = "regression"
    groups: np.ndarray | None = None
    fit_params: dict = field(default_factory=dict)
    cv: str | None = None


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
    X = _neighbours_correlated(rng, ROWS, 40, 0.7)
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


def _neighbours_correlated(rng, n_rows, n_columns, correlation):
    X = rng.normal(size=(n_rows, n_columns))
    for j in range(1, n_columns):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X


def bumps(rng):
    """5 to 15 of 500 columns on 500 rows, after Melikechi and Miller's study of IPSS."""
    X = _neighbours_correlated(rng, 500, 500, 0.5)
    relevant = rng.choice(500, rng.integers(5, 16), replace=False)
    signal = np.exp(-(X[:, relevant] ** 2)).sum(axis=1)
    return Problem(X, _noisy(signal * np.sqrt(rng.uniform(0.5, 2) / signal.var()), rng), relevant)


def masked(rng):
    """1 of 50 columns on 300 rows, beside a proxy with a correlation of 0.995."""
    X = _neighbours_correlated(rng, 300, 50, 0.6)
    j = rng.integers(1, 50)
    X[:, j - 1] = X[:, j] + 0.1 * rng.normal(size=300)
    return Problem(X, _noisy(2 * X[:, j], rng), [j])


def repeated(rng):
    """5 of 20 columns; 2,000 rows are drawn with replacement from 600."""
    X = rng.normal(size=(600, 20))
    rows = rng.integers(600, size=ROWS)
    return Problem(X[rows], _noisy(_five_effects(X), rng)[rows], range(5))


def oversampled(rng):
    """5 of 20 columns; the rarer class, about 15% of 1,200 rows, is repeated to balance."""
    X = rng.normal(size=(1200, 20))
    y = _noisy(_five_effects(X), rng) > 2.3
    rows = np.r_[np.arange(1200), rng.choice(np.flatnonzero(y), 1200 - 2 * y.sum())]
    return Problem(X[rows], y[rows].astype(int), range(5), "binary")


def _drifting(rng, persistence, n_columns):
    """Series with the given lag-one correlation down the rows; 1 gives a random walk."""
    step = np.sqrt(1 - persistence**2) or 0.05
    return lfilter([step], [1, -persistence], rng.normal(size=(ROWS + 500, n_columns)), 0)[500:]


def drift(rng):
    """5 of 20 columns; the nulls and the noise have a persistence of 0.95, 0.99 or 1."""
    persistence = rng.choice([0.95, 0.99, 1])
    X = np.c_[rng.normal(size=(ROWS, 2)), _drifting(rng, 0.9, 3), _drifting(rng, persistence, 15)]
    noise = _drifting(rng, persistence, 1)[:, 0] + 0.5 * rng.normal(size=ROWS)
    return Problem(X, _five_effects(X) + noise, range(5))


def drift_declared(rng):
    """The same, with `TimeSeriesSplit`."""
    problem = drift(rng)
    problem.cv = "time"
    return problem


def visits(rng):
    """As `grouped`, with a group's rows in a run but not declared."""
    problem = grouped(rng)
    problem.groups = None
    return problem


def sorted_rows(rng):
    """5 of 20 columns on independent rows, sorted by the target or by the strongest column."""
    X = rng.normal(size=(1000, 20))
    y = _noisy(_five_effects(X), rng)
    rows = np.argsort(y if rng.random() < 0.5 else X[:, 0])
    return Problem(X[rows], y[rows], range(5))


def weighted(rng):
    """5 of 20 columns, with log-normal weights that leave about 400 effective rows."""
    X = rng.normal(size=(ROWS, 20))
    weights = {"sample_weight": rng.lognormal(sigma=1.3, size=ROWS)}
    return Problem(X, _noisy(_five_effects(X), rng), range(5), fit_params=weights)


def _with_spread(task):
    def build(rng):
        X = rng.normal(size=(ROWS, 20))
        noise = np.exp(0.5 * X[:, 5]) * rng.normal(size=ROWS)
        return Problem(X, _five_effects(X) + noise, range(6), task)

    build.__name__, build.__doc__ = task, "6 of 20 columns, of which one sets only the spread."
    return build


def _with_outliers(task):
    def build(rng):
        X = rng.normal(size=(ROWS, 20))
        return Problem(X, _five_effects(X) + rng.standard_cauchy(ROWS), range(5), task)

    build.__name__, build.__doc__ = task, "5 of 20 columns, with Cauchy noise."
    return build


def cox(rng):
    """5 of 20 columns set the log hazard; a negative time is censored."""
    X = rng.normal(size=(1000, 20))
    time, end = rng.exponential(np.exp(-0.7 * _five_effects(X))), rng.exponential(2, 1000)
    return Problem(X, np.where(time <= end, time, -end), range(5), "cox")


def ranking(rng):
    """5 of 20 columns; 150 queries of 10 rows share an offset, and half of the nulls."""
    query = np.repeat(np.arange(150), 10)
    X = rng.normal(size=(1500, 20))
    X[:, 12:] = rng.normal(size=(150, 8))[query]
    y = np.digitize(_noisy(_five_effects(X) + rng.normal(size=150)[query], rng), [-1, 1, 2.5])
    return Problem(X, y, range(5), "ranking", fit_params={"group": [10] * 150})


def _large(n_rows):
    def build(rng):
        X = rng.normal(size=(n_rows, 20))
        return Problem(X, _noisy(_five_effects(X) + X[:, 5:8] @ [0.1, 0.07, 0.05], rng), range(8))

    build.__name__, build.__doc__ = f"rows_{n_rows}", "8 of 20 columns, three of them weak."
    return build


def related_nulls(rng):
    """5 of 35 columns; the nulls are correlated 0.85 with their neighbours, and nothing else."""
    X = np.c_[rng.normal(size=(1000, 5)), _neighbours_correlated(rng, 1000, 30, 0.85)]
    return Problem(X, _noisy(_five_effects(X), rng), range(5))


def jittered(rng):
    """As `repeated`, with a little noise added to every cell."""
    problem = repeated(rng)
    problem.X = problem.X + 0.05 * rng.normal(size=problem.X.shape)
    return problem


def shuffled_visits(rng):
    """As `visits`, in random order and rounded to one decimal."""
    problem, rows = visits(rng), rng.permutation(1000)
    return Problem(problem.X[rows].round(1), problem.y[rows], problem.relevant)


def _without_signal(build):
    """The same columns and the same kind of target, drawn apart."""

    def build_null(rng):
        problem = build(rng)
        return Problem(problem.X, build(rng).y, range(0), problem.task, problem.groups)

    return build_null


_OTHER_TASKS = (rare_class, multiclass, heavy_tails, few_rows, wide, grouped)
_DEPENDENT_ROWS = (repeated, oversampled, drift, drift_declared, visits, sorted_rows, weighted)
_OTHER_LOSSES = (
    *map(_with_spread, ("quantile", "uncertainty", "expectile")),
    *map(_with_outliers, ("absolute", "huber")),
    cox,
    ranking,
)
# A scenario's position seeds it, so new ones go last.
SCENARIOS = {
    **{build.__name__: build for build in (independent, null, cardinality, chain, twins)},
    **{build.__name__: build for build in _OTHER_TASKS},
    **{f"null_{build.__name__}": _without_signal(build) for build in _OTHER_TASKS},
    **{build.__name__: build for build in (bumps, masked, *_DEPENDENT_ROWS, *_OTHER_LOSSES)},
    **{build.__name__: build for build in map(_large, (20_000, 200_000))},
    **{build.__name__: build for build in (related_nulls, jittered, shuffled_visits)},
}


def scenario(name: str, seed: int) -> Problem:
    """Draw one problem, as a frame with its columns in random order."""
    rng = np.random.default_rng([seed, ord("a") + list(SCENARIOS).index(name)])
    problem = SCENARIOS[name](rng)
    frame = pd.DataFrame(problem.X).add_prefix("x")
    problem.X = frame.iloc[:, rng.permutation(frame.shape[1])].copy()
    problem.relevant = {f"x{j}" for j in problem.relevant}
    return problem
