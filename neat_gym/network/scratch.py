"""Scratch space for kernels, on the calling thread's stack, where no other thread can reach it."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic

from neat_gym._internal.arrays import Floats

SCRATCH_SIZE = 4096
"""In floats. 32 KiB is small beside any thread's stack."""


@intrinsic  # type: ignore[untyped-decorator]
def _on_stack(context: Any) -> Any:
    """A pointer to `SCRATCH_SIZE` floats in the caller's stack frame."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():  # anywhere else, a loop would reserve more on each turn
            pointer = builder.alloca(context.get_value_type(numba.float64), SCRATCH_SIZE)
        pointer.align = 64  # a cache line, so that no vector load straddles two
        return pointer

    return numba.types.CPointer(numba.float64)(), generate


scratch: Callable[[], Floats] = _on_stack
"""`scratch()` gives uninitialised floats, which last until the function that called it returns.

They are a bare pointer, which can be indexed but has no length and no slices.
"""
