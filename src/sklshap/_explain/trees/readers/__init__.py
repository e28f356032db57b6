"""One reader per library, each turning a fitted model into an `Ensemble`."""

from typing import Any

from sklshap._explain.outputs import library_of
from sklshap._explain.route import NotApplicableError
from sklshap._explain.trees.ensemble import Ensemble
from sklshap._explain.trees.readers import catboost, lightgbm, sklearn, xgboost

READERS = {
    "xgboost": xgboost.read,
    "lightgbm": lightgbm.read,
    "catboost": catboost.read,
    "sklearn": sklearn.read,
}


def read_ensemble(model: Any) -> Ensemble:
    """Read ``model``, or raise `NotApplicableError` with the reason."""
    try:
        return READERS[library_of(model)](model)
    except (AttributeError, KeyError, IndexError) as error:
        # Readers rely on details that a new release of the library is free to change.
        raise NotApplicableError(f"its trees could not be read ({error!r})") from error
