"""What every check returns."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

Status = Literal["pass", "warn", "fail", "not run"]


@dataclass(frozen=True, eq=False)
class Check:
    """The answer to one question about the importances.

    Attributes
    ----------
    title : str
        A short name.
    question : str
        What was asked.
    status : {"pass", "warn", "fail", "not run"}
        "warn" qualifies what can be reported, and "fail" rules it out. A check that needs refits
        is not run on a frozen model.
    message : str
        The answer, in a sentence or two.
    table : pandas.DataFrame
        The figures behind it.
    importances : pandas.DataFrame or None
        For a check that compares rankings: each feature's importance (rows) in each setting.
    """

    title: str
    question: str
    status: Status
    message: str
    table: pd.DataFrame
    importances: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"[{self.status}] {self.title}: {self.message}\n{self.table}"


def not_run(title: str, question: str) -> Check:
    message = "This check was not run: it needs refits, and the model is frozen."
    return Check(title, question, "not run", message, pd.DataFrame())
