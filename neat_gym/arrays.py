"""Names for the array types that appear in signatures."""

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
    return np.frombuffer(bytearray().join(table.tobytes() for table in tables), dtype)
