"""Measure how much a scorer's error grows when a pair's interaction is shuffled among the rows."""

from collections.abc import Callable
from functools import cache

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Tags, get_tags

from sklshap._libraries import library_of
from sklshap._libraries.formula import Link, normalized
from sklshap._models.responses import class_mixing, in_training_order, raw_output
from sklshap._models.wrappers import unwrap
from sklshap._tables import Table, take_rows
from sklshap._types import Model
from sklshap.inspection._permutation import draw_donors
from sklshap.inspection._trials import Trials
from sklshap.inspection._what_if import link_to


def shuffle_pairs(
    fits: list[Model],
    trials: Trials,
    values: np.ndarray,
    again: np.ndarray,
    n_repeats: int,
    seed: int,
) -> np.ndarray:
    """Return each pair's rise in error. ``values`` are shaped ``(rows, pairs, outputs)``.

    Shuffling sampled values also adds their noise, twice. So does putting a second draw of them,
    ``again``, in their place, which therefore serves as the intact model.
    """
    data, tests = trials.data, [test for _, test in trials.splits]
    entries = np.split(np.arange(len(values)), np.cumsum(list(map(len, tests)))[:-1])
    weights = data.weights_of(np.concatenate(tests))
    donors = draw_donors(entries, weights, n_repeats, np.random.default_rng([seed, 1]))
    rises = np.zeros((len(fits), values.shape[1]))
    for rise, fitted, test, own, given in zip(rises, fits, tests, entries, donors, strict=True):
        X = in_training_order(fitted, take_rows(data.X, test))
        model, truth = _Shifted(fitted, X), (data.y[test], data.weights_of(test))
        for pair in range(values.shape[1]):
            errors = []
            for replacement in (again[own, pair], *values[given, pair]):
                model.shift = replacement - values[own, pair]
                errors.append(trials.metric.error(model, X, *truth))
            rise[pair] = np.mean(errors[1:]) - errors[0]
    return rises.mean(axis=0)


class _Shifted:
    """Answers a scorer as a model would on ``X``, were ``shift`` added to its raw output."""

    def __init__(self, model: Model, X: Table) -> None:
        self._model, self._X, self._raw = model, X, raw_output(model, X)
        self._final, self._link = unwrap(model)[1], cache(self._checked_link)
        self.shift = np.zeros_like(self._raw)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)

    def __getattr__(self, name: str) -> object:
        if name not in ("classes_", "predict", "predict_proba", "decision_function"):
            raise AttributeError(f"The scorer of a pair gets only predictions, and no {name}.")
        if not callable(own := getattr(self._model, name)):
            return own

        def method(X: Table) -> np.ndarray:
            if X is not self._X:
                raise ValueError("The scorer of a pair must predict on the rows that it is given.")
            return self._link(name)(self._raw + self.shift)

        method.__name__ = name  # scikit-learn goes by it.
        return method

    def _checked_link(self, method: str) -> Link:
        expected = np.asarray(getattr(self._model, method)(self._X))
        gives_labels = method == "predict" and is_classifier(self._model)
        link = self._labels if gives_labels else self._numbers(method)
        if link is not None and (found := link(self._raw)).size == expected.size:
            agrees: Callable[..., bool] = np.array_equal if gives_labels else _are_close
            if agrees(found.reshape(expected.shape), expected):
                return lambda raw: link(raw).reshape(expected.shape)
        raise ValueError(
            f"This scoring needs {method}, which does not follow in a known way from the output "
            f"that is explained for {type(self._final).__name__}. Choose another, or none."
        )

    def _numbers(self, method: str) -> Link | None:
        if method == "predict_proba" == library_of(self._final).raw_method(self._final):
            low, high = self._raw.min(axis=0), self._raw.max(axis=0)
            return lambda shares: normalized(shares.clip(low, high))
        return link_to(self._final, method)

    def _labels(self, raw: np.ndarray) -> np.ndarray:
        classes = np.asarray(self._model.classes_)
        if raw.shape[1] == 1:
            return classes[(raw[:, 0] > 0).astype(int)]
        scores = raw if len(classes) == 2 else raw @ class_mixing(self._model, raw, classes)
        return classes[scores.argmax(axis=1)]


def _are_close(found: np.ndarray, expected: np.ndarray) -> bool:
    """Allow for a model that computes in single precision."""
    return np.allclose(found, expected, rtol=1e-5, atol=1e-5 * np.ptp(expected))
