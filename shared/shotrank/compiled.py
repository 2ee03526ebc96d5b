"""How numba kernels are compiled."""

from collections.abc import Callable
from typing import cast

import numba


def kernel[Function: Callable[..., object]](function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that heartbeats go on.

    Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
    """
    relaxed = {"reassoc", "contract", "nsz", "arcp"}
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=relaxed)
    return cast(Function, compiler(function))
