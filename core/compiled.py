"""Loops that Numba compiles."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, run without the GIL, and keep the machine code on disk."""
    try:
        return cast(Function, numba.njit(nogil=True, fastmath=True, cache=True)(function))
    except RuntimeError:  # Neither the installation nor the user's cache directory is writable.
        return cast(Function, numba.njit(nogil=True, fastmath=True)(function))
