"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

# Kernels get their buffers from Python. Without the runtime, passing an array to a helper
# costs no reference counting, which would otherwise dominate the per-leaf work.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep it on disk."""
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so every process compiles for itself.
        return njit(**_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call; it is inlined, and cached as part of them."""
    return njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
