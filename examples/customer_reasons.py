"""Give each customer the main reasons for their risk of leaving, in probability points.

    python examples/customer_reasons.py

The customers are made up here, so the example needs no download.
"""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from sklshap import Explainer

N_REASONS = 3


def make_customers(count, rng):
    X = pd.DataFrame(
        {
            "contract": pd.Categorical(rng.choice(["monthly", "one year", "two years"], count)),
            "months": rng.integers(1, 72, count),
            "monthly fee": rng.integers(20, 120, count),
            "support calls": rng.poisson(1.5, count),
            "late payments": rng.poisson(0.4, count),
            "pays by debit": rng.random(count) < 0.6,
            "age": rng.integers(18, 85, count),
        }
    )
    is_free = X["contract"] == "monthly"
    risk = is_free * (X["monthly fee"] / 50) + X["support calls"] / 2 - X["months"] / 25
    risk += 0.6 * X["late payments"] - 0.5 * X["pays by debit"] - 1.5
    return X, np.where(rng.random(count) < expit(risk), "leaves", "stays")


def reasons(customer, values, errors):
    """Name what raises the risk most. An effect within two standard errors of zero is left out."""
    strongest = np.argsort(-values)[:N_REASONS]
    return [
        f"{customer.index[j]} = {customer.iloc[j]} ({100 * values[j]:+.0f} points)"
        for j in strongest
        if values[j] > max(2 * errors[j], 0.005)
    ]


def main():
    X, y = make_customers(5000, np.random.default_rng(0))
    X_train, X_new, y_train, _ = train_test_split(X, y, test_size=200, random_state=0)
    # The values are those of the second class, so the target is "leaves" as True.
    model = HistGradientBoostingClassifier(max_depth=3, random_state=0)
    model.fit(X_train, y_train == "leaves")

    explainer = Explainer(model, X_train, output="probability", tolerance=0.02, random_state=0)
    explanation = explainer(X_new)
    risks = explanation.base_values + explanation.values.sum(axis=1)

    print(f"The average customer leaves with probability {explanation.base_values[0]:.0%}.")
    for row in np.argsort(-risks)[:5]:
        found = reasons(X_new.iloc[row], explanation.values[row], explanation.error_std[row])
        print(f"Customer {X_new.index[row]}: {risks[row]:.0%}, because of {', '.join(found)}.")


if __name__ == "__main__":
    main()
