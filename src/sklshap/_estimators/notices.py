"""Tell the user what a fit found in the rows, and what it did about it."""

from sklshap._inference.row_structure import RowStructure
from sklshap._types import Params

_MENTIONED_REPEATS = 0.01


class DependenceWarning(UserWarning):
    """The training rows depend on each other, and this was not declared."""


def describe_dependence(
    structure: RowStructure, n_rows: int, names: list[str], made_folds: bool, leaky: bool
) -> Params:
    """Return the entries of ``dependence_``."""
    serial = [names[j] for j in structure.serial_columns]
    found, done = [], []
    if structure.parents is not None:
        found.append(
            f"{structure.n_repeats:,} of the {n_rows:,} rows repeat another or lie between two, "
            "as SMOTE's do"
        )
        done.append(
            "The folds hold out only the others. Oversample inside the wrapped Pipeline instead."
            if made_folds
            else "Each counts as one with a row that it was made from."
        )
    elif structure.n_repeats and structure.n_repeats >= _MENTIONED_REPEATS * n_rows:
        found.append(
            f"{structure.n_repeats:,} of the {n_rows:,} rows repeat another, wholly or nearly"
        )
        done.append(
            "Repeats stay in one fold and count once." if made_folds else "Repeats count once."
        )
    if structure.units is not None and structure.traits:
        found.append(
            f"the rows belong to {structure.units.max() + 1:,} subjects, each with its own "
            + _listed([names[j] for j in structure.traits])
        )
        done += ["The folds hold out whole subjects."] * made_folds
        done.append("The tests count each subject once.")
    if serial:
        found.append(f"neighbouring rows are alike in {_listed(serial)}")
        done += ["The folds hold out runs of rows."] * made_folds
        done.append("The tests allow for drift in the errors.")
    if leaky:
        found.append("cv trains on rows that belong with those it holds out")
        done.append(
            "Overfitting then looks like skill, so only each column's line and parabola are "
            "tested, and loss_increase_ is too high. Pass an integer as cv."
        )
    elif made_folds and structure.parents is None:
        done.append("Keep such rows together in your own cross-validation too.")
    text = " ".join([f"Found that {', and that '.join(found)}.", *done]) if found else ""
    return {
        "repeated_rows": structure.n_repeats,
        "serial_columns": serial,
        "folds_leak": leaky,
        "message": text,
    }


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def deserves_warning(dependence: Params, made_folds: bool) -> bool:
    """Say nothing of what the user's own splitter has seen to."""
    return dependence["folds_leak"] or (made_folds and bool(dependence["message"]))
