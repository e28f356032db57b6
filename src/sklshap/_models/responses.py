"""Ask a fitted model for its output, as a matrix with one row for each row of the table."""

from collections.abc import Hashable
from itertools import combinations

import numpy as np
import pandas as pd

from sklshap._libraries import library_of
from sklshap._models.wrappers import transform, unwrap
from sklshap._tables import Table, column_names, take_columns
from sklshap._types import Model


def response(model: Model, X: Table, method: str) -> np.ndarray:
    """Return the result of a method. ``"raw"`` is the output that SHAP values add up to."""
    if method == "raw":
        steps, model = unwrap(model)
        output = library_of(model).raw_output(model, transform(steps, X))
    else:
        output = getattr(model, method)(X)
    if isinstance(output, list) and np.ndim(output[0]) == 2:  # One table per target.
        output = np.hstack(output)
    return np.reshape(np.asarray(output), (X.shape[0], -1))


def raw_output(model: Model, X: Table) -> np.ndarray:
    """Return the raw response as floats."""
    output = response(model, X, "raw")
    try:
        return output.astype(float, copy=False)
    except ValueError as error:
        raise ValueError(
            f"{type(unwrap(model)[1]).__name__} does not predict numbers for each row. A "
            "classifier needs decision_function or predict_proba to be explained."
        ) from error


def class_order(model: Model, y: np.ndarray) -> list[np.ndarray]:
    """List the classes of each target: in the fitted model's order if it has one, else sorted."""
    found = [np.sort(pd.unique(labels)) for labels in y.reshape(len(y), -1).T]
    own = getattr(model, "classes_", None)
    is_usable = isinstance(own, np.ndarray) and own.ndim == 1 and set(own) >= set(found[0])
    return [np.asarray(own)] if is_usable and len(found) == 1 else found


def class_indicators(y: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    """Return a column of flags for each class of each target."""
    pairs = zip(y.reshape(len(y), -1).T, classes, strict=True)
    return np.hstack([labels[:, None] == known for labels, known in pairs])


def class_mixing(model: Model, X: Table, margins: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the matrix that turns the margins on ``X`` into one score for each of 3+ classes."""
    single = np.eye(len(classes))
    # A one-against-one margin counts for its first class and against its second.
    pairwise = np.array([single[a] - single[b] for a, b in combinations(range(len(classes)), 2)])
    mixings = [mixing for mixing in (single, pairwise) if len(mixing) == margins.shape[1]]
    if not mixings:
        raise ValueError(
            f"The model gives {margins.shape[1]} outputs for {len(classes)} classes. A classifier "
            "needs decision_function or predict_proba to be explained."
        )
    if len(mixings) > 1:  # Three classes have three pairs.
        predicted = pd.Index(classes).get_indexer(response(model, X, "predict").ravel())
        mixings.sort(key=lambda mixing: ((margins @ mixing).argmax(axis=1) != predicted).sum())
    return mixings[0]


def class_scores(model: Model, X: Table, classes: list[np.ndarray]) -> np.ndarray:
    """Return a score for each of ``classes``, side by side: probabilities if there are any."""
    methods = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
    if not methods:
        return class_indicators(response(model, X, "predict"), classes).astype(float)
    scores = response(model, X, methods[0])
    if 2 * scores.shape[1] == sum(map(len, classes)):  # The positive classes alone.
        scores = np.stack([-scores, scores], axis=2).reshape(len(scores), -1)
    elif len(classes) == 1 and methods[0] == "decision_function":
        scores = scores @ class_mixing(model, X, scores, class_order(model, classes[0])[0])
    if len(classes) > 1:
        return scores
    return scores[:, pd.Index(class_order(model, classes[0])[0]).get_indexer(classes[0])]


def in_training_order(model: Model, X: Table) -> Table:
    """Order a frame's columns as in training, since some libraries go by position silently."""
    steps, final = unwrap(model)
    first, names = (steps or [final])[0], column_names(X)
    trained = library_of(first).training_names(first) if names else None
    if names is None or trained is None:
        return X

    def spelling(name: Hashable) -> str:
        return str(name).replace(" ", "_")  # Not every library stores spaces.

    positions = {spelling(name): j for j, name in enumerate(names)}
    order = [positions.get(spelling(name), -1) for name in trained]
    is_shuffled = order != sorted(order) == list(range(len(names)))
    return take_columns(X, order) if is_shuffled else X
