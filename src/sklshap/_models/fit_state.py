"""Notice at little cost that a model was refitted or had a setting changed."""

import pickle
from operator import is_

from sklshap._models.wrappers import unwrap
from sklshap._types import Model

_MOST_BYTES = 2**18


def pickled_steps(steps: list[Model]) -> bytes | None:
    """Return all that transformers hold; None if that is slow to get, or hidden in a closure."""
    try:
        held = pickle.dumps(steps, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    return held if len(held) <= _MOST_BYTES else None


class FitState:
    """The objects that a model is made of, of which a refit replaces some.

    They are its steps and its final estimator and, if ``is_deep``, the attributes of the latter
    and the items of those that are lists. Holding them keeps their identities from being reused.
    """

    def __init__(self, model: Model, is_deep: bool) -> None:
        self._is_deep = is_deep
        self._parts = self._list_parts(model)

    def holds_for(self, model: Model) -> bool:
        parts = self._list_parts(model)
        return len(parts) == len(self._parts) and all(map(is_, parts, self._parts))

    def _list_parts(self, model: Model) -> list[object]:
        steps, final = unwrap(model)
        held = list(getattr(final, "__dict__", {}).values()) if self._is_deep else []
        items = [item for value in held if type(value) is list for item in value]
        return [*steps, final, *held, *items]
