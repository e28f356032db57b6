"""Ask a fitted model for its output, as a matrix with one row for each row of the table."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from sklshap._libraries import library_of
from sklshap._models.wrappers import owner_of, transform, unwrap
from sklshap._tables import Table, column_names, take_columns
from sklshap._types import Model


def response(model: Model, X: Table, method: str) -> np.ndarray:
    """Return the result of a method. ``"raw"`` is the output that SHAP values add up to."""
    if method == "raw":
        steps, model = unwrap(model)
        library, X = library_of(model), transform(steps, X)
        own = library.overridden(model)
        output = getattr(model, own)(X) if own else library.raw_output(model, X)
    else:
        output = getattr(model, method)(X)
    return as_matrix(output, X.shape[0])


def as_matrix(output: Any, n_rows: int) -> np.ndarray:
    """Give whatever a method returned one row for each row of the table."""
    if isinstance(output, list) and np.ndim(output[0]) == 2:  # One table per target.
        output = np.hstack(output)
    return np.reshape(np.asarray(output), (n_rows, -1))


def raw_output(model: Model, X: Table) -> np.ndarray:
    """Return the raw response as floats."""
    output, final = response(model, X, "raw"), unwrap(model)[1]
    has_scores = hasattr(final, "decision_function") or hasattr(final, "predict_proba")
    has_scores |= library_of(final).is_booster(final)  # CatBoost's has classes, and gives margins.
    if getattr(final, "__name__", None if has_scores else "predict") == "predict":
        output = _as_quantities(unwrap(owner_of(final))[1], output)
    try:
        return output.astype(float, copy=False)
    except ValueError as error:
        raise _no_numbers(final) from error


def _as_quantities(model: Model, predicted: np.ndarray) -> np.ndarray:
    """Turn one of two classes into a flag for the second; refuse other labels, even numbers."""
    classes = getattr(model, "classes_", None)
    if classes is None or not len(classes):
        is_clustering = hasattr(model, "fit_predict") and not hasattr(model, "decision_function")
        if is_clustering:
            raise _no_numbers(model)
        return predicted
    targets = classes if np.ndim(classes[0]) else [classes]
    if len(targets) != predicted.shape[1]:  # Already a flag for each class.
        return predicted
    if max(map(len, targets)) > 2:
        raise _no_numbers(model)
    return np.column_stack([predicted[:, k] == labels[-1] for k, labels in enumerate(targets)])


def _no_numbers(model: Model) -> ValueError:
    return ValueError(
        f"{type(model).__name__} predicts classes or clusters, which are not quantities. A "
        "classifier needs decision_function or predict_proba to be explained; for clusters, pass "
        "a method such as transform as the model."
    )


def output_labels(model: Model, n_outputs: int, method: str = "raw") -> list[Hashable] | None:
    """Name the outputs of a method after the classes, or the pairs of them, that they stand for."""
    final = unwrap(model)[1]
    if (owner := owner_of(final)) is not final:
        method, final = getattr(final, "__name__", ""), unwrap(owner)[1]
    classes = getattr(final, "classes_", None)
    is_score = method in ("raw", "decision_function", "predict_proba", "predict_log_proba")
    if not is_score or not isinstance(classes, np.ndarray) or classes.ndim != 1:
        return None
    labels = classes.tolist()
    if "proba" not in method and len(labels) > 2 and library_of(final).has_pairwise_margins(final):
        labels = [f"{first} vs {second}" for first, second in combinations(labels, 2)]
    return labels[-n_outputs:] if len(labels) in (n_outputs, 2 * (n_outputs == 1)) else None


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


def class_mixing(model: Model, margins: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the matrix that turns the margins into one score for each of 3+ classes."""
    n_classes, final = len(classes), unwrap(model)[1]
    if margins.shape[1] == n_classes and not library_of(final).has_pairwise_margins(final):
        return np.eye(n_classes)
    first, second = np.triu_indices(n_classes, 1)
    if margins.shape[1] != len(first):
        raise ValueError(
            f"The model gives {margins.shape[1]} outputs for {n_classes} classes. A classifier "
            "needs decision_function or predict_proba to be explained."
        )
    # A one-against-one margin counts for its first class and against its second.
    return np.eye(n_classes)[first] - np.eye(n_classes)[second]


def class_scores(model: Model, X: Table, classes: list[np.ndarray]) -> np.ndarray:
    """Return a score for each of ``classes``, side by side: probabilities if there are any."""
    methods = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
    if not methods:
        return class_indicators(response(model, X, "predict"), classes).astype(float)
    scores = response(model, X, methods[0])
    if 2 * scores.shape[1] == sum(map(len, classes)):  # The positive classes alone.
        scores = np.stack([-scores, scores], axis=2).reshape(len(scores), -1)
    elif len(classes) == 1 and methods[0] == "decision_function":
        scores = scores @ class_mixing(model, scores, class_order(model, classes[0])[0])
    if len(classes) > 1:
        return scores
    return scores[:, pd.Index(class_order(model, classes[0])[0]).get_indexer(classes[0])]


def training_names(model: Model) -> Sequence[str] | None:
    """Return the column names that a model, or the one that a method is bound to, was fitted on."""
    steps, final = unwrap(owner_of(model))
    parts = [*steps, final]
    while parts:
        if isinstance(part := parts.pop(0), Pipeline):
            parts[:0] = [step for _, step in part.steps]
            continue
        names = library_of(part).training_names(part)
        # A step that records nothing of its input may hand the frame on to one that does.
        if names is not None or hasattr(part, "n_features_in_"):
            return names
    return None


def in_training_order(model: Model, X: Table) -> Table:
    """Order a frame's columns as in training, since some libraries go by position silently."""
    names = column_names(X)
    trained = training_names(model) if names else None
    if names is None or trained is None or names == list(trained):
        return X

    def spelling(name: Hashable) -> str:
        return str(name).replace(" ", "_")  # Not every library stores spaces.

    positions = {spelling(name): j for j, name in enumerate(names)}
    order = [positions.get(spelling(name), -1) for name in trained]
    is_shuffled = order != sorted(order) == list(range(len(names)))
    return take_columns(X, order) if is_shuffled else X
