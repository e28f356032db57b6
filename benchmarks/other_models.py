"""Time the sampling route beside shap's Permutation and Kernel explainers, on one thread.

    python benchmarks/other_models.py

Every method runs at its defaults (``l1_reg=False`` for Kernel) on 10 rows, 20 columns and
100 background rows. The error is the RMSE from a 16,000-order estimate, over the values'
spread; that reference has about a fifth of our error.
"""

import warnings

import numpy as np
import shap
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits
from workloads import cpu_seconds, synthetic

from sklshap import Explainer


def methods(model, background):
    masker = shap.maskers.Independent(background, max_samples=len(background))
    return {
        "sklshap": lambda X: Explainer(model, background, random_state=0)(X).values,
        "Permutation": lambda X: (
            shap.PermutationExplainer(model.predict, masker, seed=0)(X, silent=True).values
        ),
        "Kernel": lambda X: shap.KernelExplainer(model.predict, background).shap_values(
            X, l1_reg=False, silent=True
        ),
    }


def main():
    warnings.simplefilter("ignore")
    X, y = synthetic(610, 20)
    X = X.to_numpy()
    rows, background = X[500:510], X[510:]
    print("| model | sklshap | Permutation | Kernel | ratio |\n" + "|---" * 5 + "|")
    for model in (
        MLPRegressor(hidden_layer_sizes=(64, 64), random_state=0),
        SVR(),
        KNeighborsRegressor(),
    ):
        model.fit(X[:500], y[:500])
        methods(model, background[:2])["Permutation"](rows[:1])  # Leaves compilation out.
        truth = Explainer(model, background, random_state=1, n_orders=16_000)(rows).values
        cells, times = [], []
        for explain in methods(model, background).values():
            seconds, values = cpu_seconds(lambda explain=explain: explain(rows))
            error = np.sqrt(np.mean((values - truth) ** 2)) / truth.std()
            cells.append(f"{seconds:.2f} s, error {error:.4f}")
            times.append(seconds)
        ratio = min(times[1:]) / times[0]
        print(f"| {type(model).__name__} | {' | '.join(cells)} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
