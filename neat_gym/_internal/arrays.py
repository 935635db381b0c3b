"""Names for the array types that appear in signatures."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Records = NDArray[Any]
"""A structured array. Kernels read its fields as attributes, NumPy code by name."""


def joined(tables: Iterable[Records], dtype: np.dtype[Any]) -> Records:
    """A new array of all these records. NumPy's own join copies field by field, 10x slower."""
    return np.frombuffer(bytearray().join([table.tobytes() for table in tables]), dtype)


def nan_last(fitness: Floats) -> Floats:
    """With minus infinity for NaN, which `argmax` would otherwise choose."""
    return np.fmax(fitness, -np.inf)


def shaped(array: NDArray[Any], *shape: int) -> Floats:
    """An array from a file, as kernels expect it. Raises ValueError if its size is wrong."""
    return np.array(array, np.float64, order="C").reshape(shape)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that begin on a cache line, so that no vector load straddles two."""
    spare = np.zeros(math.prod(shape) + 8)
    skipped = -spare.__array_interface__["data"][0] % 64 // 8
    return spare[skipped : skipped - 8].reshape(shape)
