"""Loaders for the public data sets that the benchmarks use.

All three come from the UCI Machine Learning Repository and are read from a folder that
holds ``adult.data``, ``magic04.data`` and ``communities.csv``.
"""

from pathlib import Path

import pandas as pd

ADULT_COLUMNS = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education-num",
    "marital-status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
    "native-country",
    "income",
]


def load_adult(folder: str | Path, *, raw: bool = False) -> tuple[pd.DataFrame, pd.Series]:
    """Adult (Becker and Kohavi): does a person earn more than 50K?

    Text columns are categories in which ``?`` is a level like any other. With ``raw`` they
    stay strings and ``?`` is a missing value.
    """
    X = pd.read_csv(
        Path(folder) / "adult.data",
        names=ADULT_COLUMNS,
        skipinitialspace=True,
        na_values="?" if raw else None,
    )
    y = (X.pop("income") == ">50K").astype(int)
    if not raw:
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return X, y


def load_magic(folder: str | Path) -> tuple[pd.DataFrame, pd.Series]:
    """MAGIC Gamma Telescope (Bock): is a shower a gamma ray? Rows are sorted by class."""
    X = pd.read_csv(Path(folder) / "magic04.data")
    y = (X.pop("class") == "g").astype(int)
    return X, y


def load_communities(
    folder: str | Path, *, complete: bool = False
) -> tuple[pd.DataFrame, pd.Series]:
    """Communities and Crime Unnormalized (Redmond): violent crimes per 100,000 people.

    With ``complete``, only the columns that have no missing value.
    """
    table = pd.read_csv(Path(folder) / "communities.csv", na_values="?")
    table = table.dropna(subset="ViolentCrimesPerPop").reset_index(drop=True)
    X = table.iloc[:, 5:-18]
    return X.dropna(axis="columns") if complete else X, table["ViolentCrimesPerPop"]
