"""Hand the work to shap's own interventional explainers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

import numpy as np
from scipy import sparse

from sklshap._explain.agnostic.black_box import BlackBoxGame
from sklshap._explain.algorithm import Attribution
from sklshap._explain.background import make_masker
from sklshap._libraries import library_of
from sklshap._tables import Table, categorical_mask, numeric_view, take_rows
from sklshap._types import Model, Weights

_GLOBAL_GENERATOR = Lock()


class ShapSolver:
    """shap's tree or linear explainer where it has one, else its exact or permutation one."""

    def __init__(self, steps: list[Model], final: Model, seed: int) -> None:
        self._steps, self._final, self._seed = steps, final, seed

    def attribute(
        self, X: Table, background: Table, shares: Weights, players: np.ndarray
    ) -> Attribution:
        """shap's maskers take no weights, but values are linear in the background."""
        if shares is None:
            return self._unweighted(X, background, players)
        values, base = np.zeros(()), np.zeros(())
        for share in np.unique(shares[shares > 0]):
            rows = np.flatnonzero(shares == share)
            part, total = (
                self._unweighted(X, take_rows(background, rows), players),
                share * len(rows),
            )
            values, base = values + total * part.values, base + total * part.base
        return Attribution(values, base)

    def _unweighted(self, X: Table, background: Table, players: np.ndarray) -> Attribution:
        import shap

        is_awkward = any(sparse.issparse(T) or categorical_mask(T).any() for T in (X, background))
        is_awkward |= players.max() + 1 < len(players)  # shap would add up a group's values.
        if self._steps or is_awkward or library_of(self._final).is_customised(self._final):
            return self._as_black_box(X, background, players)
        masker, rows = make_masker(numeric_view(background)), numeric_view(X)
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
            return self._as_black_box(X, background, players)
        return Attribution(np.reshape(values, (*X.shape, -1)), np.ravel(explainer.expected_value))

    def _as_black_box(self, X: Table, background: Table, players: np.ndarray) -> Attribution:
        """Give shap row numbers in place of cells, so that it can mix tables of any dtype."""
        game = BlackBoxGame(self._steps, self._final, X, background, players)
        # The background counts back from the end: shap treats close numbers as equal.
        numbers = np.r_[np.arange(game.n_explained), np.arange(-game.n_background, 0)]
        table = np.tile(numbers[:, None], game.n_players).astype(float)

        def predict(mixes: np.ndarray) -> np.ndarray:
            own, donor = mixes.max(axis=1).astype(np.intp), mixes.min(axis=1).astype(np.intp)
            return game.evaluate(own % len(table), donor % len(table), mixes == own[:, None])

        with _borrowed_global_generator(self._seed):
            values = self._run(predict, table[: game.n_explained], table[game.n_explained :])
        base = game.base(None)
        return Attribution(np.reshape(values, (X.shape[0], game.n_players, -1)), base)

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

    def _unweighted(self, X: Table, background: Table, players: np.ndarray) -> Attribution:
        return self._as_black_box(X, background, players)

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
