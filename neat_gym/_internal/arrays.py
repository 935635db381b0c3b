"""Names for the array types in signatures, and small helpers that make arrays."""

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

CACHE_LINE_BYTES = 64
FLOAT_BYTES = 8


def joined(tables: Iterable[Records], dtype: np.dtype[Any]) -> Records:
    """Concatenate structured arrays. `np.concatenate` copies field by field, 10 times slower."""
    return np.frombuffer(bytearray().join([table.tobytes() for table in tables]), dtype)


def nan_last(fitness: Floats) -> Floats:
    """Replace NaN with minus infinity, because `argmax` would otherwise choose it."""
    return np.fmax(fitness, -np.inf)


def shaped(array: NDArray[Any], *shape: int) -> Floats:
    """A contiguous float64 copy, as kernels expect. Raises ValueError if its size is wrong."""
    return np.array(array, np.float64, order="C").reshape(shape)


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that begin on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    padded = np.zeros(size + CACHE_LINE_BYTES // FLOAT_BYTES)
    address = padded.__array_interface__["data"][0]
    first = -address % CACHE_LINE_BYTES // FLOAT_BYTES
    return padded[first : first + size].reshape(shape)
