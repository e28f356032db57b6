"""Import a package that only one of the extras installs."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import ``module``, or say which extra provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This feature needs {error.name}. Install sklshap with its '{extra}' extra: "
            f"sklshap[{extra}].",
            name=error.name,
        ) from error
