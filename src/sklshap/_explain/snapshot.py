"""Send an explainer to tasks that run later or elsewhere, so that each process reads it once."""

from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

from sklshap._models.pickling import dump_without, fingerprint, load_with

if TYPE_CHECKING:
    from sklshap._explain.explainer import Explainer

_OPENING = Lock()


@dataclass(unsafe_hash=True)
class Snapshot:
    """An explainer as it was: a later refit of its model does not reach a lazy result."""

    digest: str
    code: list[Any] = field(compare=False, repr=False)
    pickled: bytes = field(compare=False, repr=False)
    _explainer: "Explainer | None" = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, explainer: "Explainer") -> Self:
        digest, code = fingerprint(explainer)
        return cls(digest, code, dump_without(explainer, code))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_explainer": None}

    def open(self) -> "Explainer":
        """Return this process's copy of the explainer."""
        with _OPENING:
            self._explainer = self._explainer or _read(self)
        return self._explainer


@lru_cache(maxsize=2)  # A scheduler may send a snapshot again, for each task or each result.
def _read(snapshot: Snapshot) -> "Explainer":
    explainer = load_with(snapshot.pickled, snapshot.code)
    if explainer.is_typed:  # Otherwise the first rows show what the model takes.
        explainer.solver()
    return explainer
