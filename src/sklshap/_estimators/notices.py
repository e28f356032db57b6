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
    elif structure.n_repeats:
        found.append(
            f"{structure.n_repeats:,} of the {n_rows:,} rows repeat another, wholly or nearly"
        )
        done.append(
            "Repeats stay in one fold and count once." if made_folds else "Repeats count once."
        )
    if serial:
        more = f" and {len(serial) - 3:,} more" if len(serial) > 3 else ""
        found.append(f"neighbouring rows are alike in {', '.join(serial[:3])}{more}")
        done += ["The folds hold out runs of rows."] * made_folds
        done.append("The tests allow for drift in the errors.")
    if leaky:
        found.append("cv trains on rows that belong with those it holds out")
        done.append(
            "Overfitting then looks like skill, so only each column's line and parabola are "
            "tested, and loss_increase_ is too high. Pass an integer as cv."
        )
    text = " ".join([f"Found that {', and that '.join(found)}.", *done]) if found else ""
    return {
        "repeated_rows": structure.n_repeats,
        "serial_columns": serial,
        "folds_leak": leaky,
        "message": text,
    }


def deserves_warning(dependence: Params, n_rows: int, made_folds: bool) -> bool:
    """Say nothing of a few repeats, nor of what the user's own splitter has seen to."""
    many = dependence["repeated_rows"] >= _MENTIONED_REPEATS * n_rows
    return dependence["folds_leak"] or (made_folds and (many or bool(dependence["serial_columns"])))
