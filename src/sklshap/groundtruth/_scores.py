"""Scores of an explanation against the truth or against a model's own exact values."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import hypergeom, rankdata

from sklshap._explain.explainer import Explainer
from sklshap._tables import Table, as_table, feature_names
from sklshap._types import Model, Seed
from sklshap.groundtruth._values import read_like, read_values

TOP_PER_ROW = 3


def distance(explanation: ArrayLike, target: ArrayLike) -> float:
    """Return the root mean squared difference over the standard deviation of ``target``.

    Parameters
    ----------
    explanation, target : array-like, data frame or shap.Explanation
        Values of shape (rows, columns) or (rows, columns, outputs). Rows are matched by
        position, and columns by name where both have names.

    Returns
    -------
    float
        0 for equal values, and about 1 for an explanation that is all zeros.
    """
    wanted, labels = read_values(target, "target")
    return _distance(read_like(explanation, "explanation", wanted, labels), wanted, wanted)


def explainer_distance(
    explanation: ArrayLike,
    model: Model,
    X: Table,
    background: Table,
    *,
    algorithm: str = "auto",
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> float:
    """Measure how far an explanation lies from the model's own values. No truth is needed.

    Parameters
    ----------
    explanation : array-like, data frame or shap.Explanation
        Values of the model's raw output on ``X``, from any explainer. For a binary classifier
        with two outputs, those of the positive class are enough.
    model : fitted estimator
        The model that was explained.
    X : array-like or data frame
        The rows that were explained.
    background : array-like or data frame
        Some thousands of rows for the reference, best not those behind ``explanation``. All are
        used.
    algorithm, n_jobs, random_state
        Passed to :class:`sklshap.Explainer`, which computes the reference.

    Returns
    -------
    float
        The `distance` to the reference.
    """
    X = as_table(X)
    n_outputs = read_values(explanation, "explanation")[0].shape[2]
    explainer = Explainer(
        model, background, algorithm=algorithm, n_jobs=n_jobs, random_state=random_state
    )
    reference = explainer.attribute(X).values
    if n_outputs == 1 and reference.shape[2] == len(getattr(model, "classes_", ())) == 2:
        reference = reference[:, :, 1:]
    values = read_like(explanation, "explanation", reference, feature_names(X))
    return _distance(values, reference, reference)


def score_explanation(
    explanation: ArrayLike,
    truth: ArrayLike,
    *,
    reference: ArrayLike | None = None,
    active: ArrayLike | None = None,
) -> pd.Series:
    """Score SHAP values against the true ones.

    Tied values count as if their order were drawn at random, so column order never matters.

    Parameters
    ----------
    explanation, truth : array-like, data frame or shap.Explanation
        Values of one output, of shape (rows, columns). Rows are matched by position, and
        columns by name where both have names.
    reference : array-like, data frame or shap.Explanation, optional
        The model's own exact values, from a large independent background.
    active : array-like of bool, optional
        The columns that act on the target. By default those with a true value other than 0.

    Returns
    -------
    pandas.Series
        ``total``
            Distance from the explanation to the truth.
        ``model_side``, ``explainer_side``
            With a reference: from it to the truth, and from the explanation to it. All three
            are divided by the spread of the truth, so they obey the triangle inequality.
        ``rank_correlation``, ``top_active_share``, ``null_share``
            As in `score_importances`, for the mean absolute values.
        ``row_rank_correlation``
            Mean over rows of the rank correlation of the active columns' absolute values.
        ``sign_agreement``
            Share of right signs on the larger half of the active columns' true values.
        ``null_in_top3``
            Share of rows with a null column among the three largest absolute values (among
            fewer, if fewer columns are active).
    """
    true, labels = _read_truth(truth)
    mask = _read_active(active, true)
    values = read_like(explanation, "explanation", true, labels)
    scores = {"total": _distance(values, true, true)}
    if reference is not None:
        exact = read_like(reference, "reference", true, labels)
        scores["model_side"] = _distance(exact, true, true)
        scores["explainer_side"] = _distance(values, exact, true)

    values, true = values[:, :, 0], true[:, :, 0]
    sizes, true_sizes = np.abs(values), np.abs(true)
    scores |= _global_scores(sizes.mean(axis=0), true_sizes.mean(axis=0), mask)
    scores["row_rank_correlation"] = _rank_correlation(sizes[:, mask], true_sizes[:, mask])
    larger = mask & (true_sizes >= np.median(true_sizes[:, mask]))
    scores["sign_agreement"] = np.mean(np.sign(values[larger]) == np.sign(true[larger]))
    sure, tied, tied_active, seats = _top(sizes, min(TOP_PER_ROW, mask.sum()), mask)
    all_active = ~(sure & ~mask).any(axis=1) * hypergeom.pmf(seats, tied, tied_active, seats)
    scores["null_in_top3"] = 1 - all_active.mean().round(12)
    return pd.Series(scores, dtype=float)


def score_importances(
    importances: ArrayLike, truth: ArrayLike, *, active: ArrayLike | None = None
) -> pd.Series:
    """Score one importance per column, from any method, against the true mean absolute values.

    Parameters
    ----------
    importances : array-like or pandas.Series of shape (columns,)
        A Series is matched by name. Negative importances rank last and have no share.
    truth, active
        As in `score_explanation`.

    Returns
    -------
    pandas.Series
        ``rank_correlation``
            Spearman's, over the active columns; 0 for constant importances.
        ``top_active_share``
            Share of active columns among the top k, where k columns are active.
        ``null_share``
            Share of all importance that goes to null columns.
    """
    true, labels = _read_truth(truth)
    wanted = np.abs(true).mean(axis=0, keepdims=True)
    given = read_like(importances, "importances", wanted, labels)
    return pd.Series(_global_scores(given.ravel(), wanted.ravel(), _read_active(active, true)))


def control_scores(
    truth: ArrayLike, *, active: ArrayLike | None = None, random_state: Seed = None
) -> pd.DataFrame:
    """Score the truth itself and two explanations that know nothing: the ceiling and floors.

    Parameters
    ----------
    truth, active
        As in `score_explanation`.
    random_state : int, Generator, RandomState or None
        Seeds the shuffle.

    Returns
    -------
    pandas.DataFrame
        The scores of the ``"truth"``, of one ``"constant"`` in every cell (the mean absolute
        true value), and of the truth ``"shuffled"`` within each row.
    """
    true = _read_truth(truth)[0][:, :, 0]
    controls = {
        "truth": true,
        "constant": np.full_like(true, np.abs(true).mean()),
        "shuffled": np.random.default_rng(random_state).permuted(true, axis=1),
    }
    scores = {name: score_explanation(each, true, active=active) for name, each in controls.items()}
    return pd.DataFrame(scores).T


def _read_truth(truth: ArrayLike) -> tuple[np.ndarray, list[str] | None]:
    true, labels = read_values(truth, "truth")
    if true.shape[2] > 1:
        raise ValueError(f"truth has {true.shape[2]} outputs. Score them one at a time.")
    return true, labels


def _read_active(active: ArrayLike | None, true: np.ndarray) -> np.ndarray:
    # Enumerated values of a null column are zero only up to rounding.
    sizes = np.abs(true).max(axis=(0, 2))
    mask = sizes > 1e-12 * sizes.max() if active is None else np.asarray(active)
    if mask.dtype != bool or mask.shape != sizes.shape:
        raise ValueError(f"active must be a boolean mask over the {len(sizes)} columns.")
    if not mask.any():
        raise ValueError("No column is active, so there is nothing to score.")
    return mask


def _distance(values: np.ndarray, target: np.ndarray, scale: np.ndarray) -> float:
    if np.ptp(scale) == 0:
        raise ValueError("The values to compare with are constant, so they give no scale.")
    return float(np.sqrt(np.mean((values - target) ** 2)) / scale.std())


def _global_scores(given: np.ndarray, true: np.ndarray, active: np.ndarray) -> dict[str, float]:
    sure, tied, tied_active, seats = _top(given[None], active.sum(), active)
    credit = given.clip(0) if given.max() > 0 else np.ones_like(given)
    return {
        "rank_correlation": _rank_correlation(given[None, active], true[None, active]),
        "top_active_share": ((sure & active).sum() + seats * tied_active / tied)[0] / active.sum(),
        "null_share": credit[~active].sum() / credit.sum(),
    }


def _top(sizes: np.ndarray, k: int, active: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each row's top k: who is in for sure, how many tie (and are active), and seats left."""
    cut = np.sort(sizes, axis=1)[:, [-k]]
    sure, tied = sizes > cut, sizes == cut
    return sure, tied.sum(axis=1), (tied & active).sum(axis=1), k - sure.sum(axis=1)


def _rank_correlation(given: np.ndarray, true: np.ndarray) -> float:
    """Mean of Spearman's correlation over rows. A constant row scores 0, unless the truth is."""
    a, b = (rankdata(side, axis=1) - (side.shape[1] + 1) / 2 for side in (given, true))
    norms = np.sqrt((a**2).sum(axis=1) * (b**2).sum(axis=1))
    alike = (a == b).all(axis=1).astype(float)
    return float(np.divide((a * b).sum(axis=1), norms, out=alike, where=norms > 0).mean())
