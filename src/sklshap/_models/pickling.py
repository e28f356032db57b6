"""Pickle models and data to tell them apart, and to copy them without copying the user's code."""

import hashlib
import io
import pickle
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import cloudpickle
import joblib
import numpy as np


class Fingerprint(NamedTuple):
    """What identifies a value, in this process and in others."""

    digest: str
    code: list[Any]
    """The classes and functions in it, in an order that equal values share."""


class _Hasher(cloudpickle.Pickler):
    """Unlike ``joblib.hash``, it takes lambdas and tells apart two functions of one name."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        super().__init__(SimpleNamespace(write=write))
        self.code: list[Any] = []

    def persistent_id(self, value: Any) -> bytes | None:
        """Spell out what pickle would write differently for a shared object or a memory map."""
        if type(value) is str:
            return b"text " + value.encode(errors="surrogatepass")
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return b"array " + joblib.hash(value, "sha1", coerce_mmap=True).encode()
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            self.code.append(value)
        reduced = super().reducer_override(value)
        # The first two entries identify a class's definition. Its attributes fill up as it is used.
        return reduced[:2] if isinstance(value, type) and reduced is not NotImplemented else reduced


def fingerprint(value: Any) -> Fingerprint:
    """Digest a value. Unequal ones never share a digest, and equal ones nearly always do."""
    digest = hashlib.sha256()
    hasher = _Hasher(digest.update)
    hasher.dump(value)
    return Fingerprint(digest.hexdigest(), hasher.code)


def dump_without(value: Any, kept: list[Any]) -> bytes:
    """Pickle a value with only the positions of the objects in ``kept``.

    cloudpickle would copy a script's classes, and on loading overwrite the originals' attributes.
    """
    positions = {id(each): position for position, each in enumerate(kept)}

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return positions.get(id(value))

    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def load_with(pickled: bytes, kept: list[Any]) -> Any:
    """Undo `dump_without`."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, position: int) -> Any:
            return kept[position]

    return Unpickler(io.BytesIO(pickled)).load()
