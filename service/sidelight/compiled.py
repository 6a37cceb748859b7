"""The one way that hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, so that threads can share the work.

    numba caches in NUMBA_CACHE_DIR, beside the source or in the user's cache folder, whichever
    is writable first. Where none is, each process compiles for itself.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract"})
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)
