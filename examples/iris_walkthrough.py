"""Explain a random forest on iris, class by class, and check the ranking before reporting it.

Run: python examples/iris_walkthrough.py OUTPUT_FOLDER

Writes the pictures and report.html into the folder. Needs the "report" extra.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import shap
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

from sklshap import ImportanceReport, NoiseProbedEstimator, inspection, plots

LENGTH, WIDTH = "petal length (cm)", "petal width (cm)"


def main(folder: Path) -> None:
    def save(name: str) -> None:
        plt.savefig(folder / f"{name}.png", bbox_inches="tight")
        plt.close()

    folder.mkdir(parents=True, exist_ok=True)
    iris = load_iris(as_frame=True)
    X, y = iris.data, iris.target_names[iris.target]
    forest = RandomForestClassifier(n_estimators=30, random_state=0)

    print("1. Which columns does the forest use, and do they help on held-out rows?")
    model = NoiseProbedEstimator(forest, random_state=0).fit(X, y)
    print(model.summary()[["kind", "importance", "evidence", "verdict"]].round(3))
    plots.importances(model)
    save("importances")

    print("\n2. Mean |SHAP| for each class: the petals dominate.")
    explanation = model.explain(X)
    print(pd.DataFrame(np.abs(explanation.values).mean(axis=0), X.columns, model.classes_).round(3))
    for species in model.classes_:
        shap.plots.beeswarm(explanation[:, :, species], show=False)
        save(f"beeswarm_{species}")
    setosa = explanation[:, :, "setosa"]
    shap.plots.bar(setosa, show=False)
    save("bar_setosa")
    shap.plots.waterfall(setosa[0], show=False)
    save("waterfall_setosa")
    shap.plots.scatter(setosa[:, LENGTH], show=False)
    save("dependence_setosa")

    print("\n3. Where along petal length does the forest change its mind?")
    dependence = inspection.partial_dependence(model, X, LENGTH)
    curve = dependence.summary()["setosa"]
    fall = curve.diff().argmin()
    print(
        f"The probability of setosa falls from {curve.iloc[fall - 1]:.2f} to "
        f"{curve.iloc[fall]:.2f} between {curve.index[fall - 1]} and {curve.index[fall]} cm."
    )
    plots.effects(
        dependence, inspection.accumulated_local_effects(model, X, LENGTH), output="setosa"
    )
    save("effects_setosa")
    plots.contour(inspection.partial_dependence(model, X, (LENGTH, WIDTH)), output="virginica")
    save("contour_virginica")

    print("\n4. What do the other methods say? Either petal measurement can replace the other.")
    comparison = inspection.compare_importances(model, X, y)
    print(comparison.summary().round(3))
    plots.methods(comparison)
    save("methods")

    print("\n5. What can be reported?")
    report = ImportanceReport(model, X, y, n_seeds=3)
    print(report)
    report.write_html(folder / "report.html", title="Iris species from a random forest")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the pictures and the report")
    main(parser.parse_args().folder)
