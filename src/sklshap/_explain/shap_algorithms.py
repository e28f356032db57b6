"""Hand the work to shap's own interventional explainers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np
from scipy import sparse

from sklshap._explain.agnostic.game import Game
from sklshap._explain.algorithm import Attribution
from sklshap._explain.background import make_masker
from sklshap._tables import Table, categorical_mask, numeric_view
from sklshap._types import Model

_GLOBAL_GENERATOR = Lock()


class ShapSolver:
    """shap's tree or linear explainer where it has one, else its exact or permutation one."""

    def __init__(self, steps: list[Model], final: Model, background: Table, seed: int) -> None:
        self._steps, self._final, self._background, self._seed = steps, final, background, seed

    def attribute(self, X: Table) -> Attribution:
        import shap

        if self._steps or sparse.issparse(X) or categorical_mask(X).any():
            return self._as_black_box(X)
        masker, rows = make_masker(numeric_view(self._background)), numeric_view(X)
        if shap.TreeExplainer.supports_model_with_masker(self._final, masker):
            explainer = shap.TreeExplainer(
                self._final, masker, feature_perturbation="interventional"
            )
            # shap would raise where our audit counts.
            values = explainer.shap_values(rows, check_additivity=False)
        elif shap.LinearExplainer.supports_model_with_masker(self._final, masker):
            explainer = shap.LinearExplainer(self._final, masker)
            values = explainer.shap_values(rows)
        else:
            return self._as_black_box(X)
        return Attribution(np.reshape(values, (*X.shape, -1)), np.ravel(explainer.expected_value))

    def _as_black_box(self, X: Table) -> Attribution:
        """Give shap row numbers in place of cells, so that it can mix tables of any dtype."""
        game = Game(self._steps, self._final, X, self._background)
        # The background counts back from the end: shap treats close numbers as equal.
        numbers = np.r_[np.arange(game.n_explained), np.arange(-game.n_background, 0)]
        table = np.tile(numbers[:, None], X.shape[1]).astype(float)

        def predict(mixes: np.ndarray) -> np.ndarray:
            own, donor = mixes.max(axis=1).astype(np.intp), mixes.min(axis=1).astype(np.intp)
            return game.evaluate(own % len(table), donor % len(table), mixes == own[:, None])

        with _borrowed_global_generator(self._seed):
            values = self._run(predict, table[: game.n_explained], table[game.n_explained :])
        base = game.outputs[game.n_explained :].mean(axis=0)
        return Attribution(np.reshape(values, (*X.shape, -1)), base)

    def _run(
        self, predict: Callable[..., np.ndarray], X: np.ndarray, background: np.ndarray
    ) -> Any:
        import shap

        explainer = shap.Explainer(predict, make_masker(background), seed=self._seed)
        enough = max(500, 2 * X.shape[1] + 1)
        is_sampling = isinstance(explainer, shap.PermutationExplainer)
        return explainer(X, max_evals=enough if is_sampling else "auto", silent=True).values


class KernelSolver(ShapSolver):
    """shap's KernelExplainer, without the lasso step that zeroes small values."""

    def attribute(self, X: Table) -> Attribution:
        return self._as_black_box(X)

    def _run(
        self, predict: Callable[..., np.ndarray], X: np.ndarray, background: np.ndarray
    ) -> Any:
        import shap

        return shap.KernelExplainer(predict, background).shap_values(X, l1_reg=False, silent=True)


@contextmanager
def _borrowed_global_generator(seed: int) -> Iterator[None]:
    """shap draws from NumPy's global generator; seed it, then put it back as it was."""
    with _GLOBAL_GENERATOR:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
