"""A file's links as rows of a table. As Python objects, a few million would take gigabytes."""

import struct
from typing import Any

import numpy as np

from neat_gym._internal.arrays import Records
from neat_gym._internal.limits import MAX_INNOVATION, MAX_WEIGHT

LINK_ROW = np.dtype(
    [
        ("innovation", "<u4"),
        ("source", "<u4"),
        ("target", "<u4"),
        ("weight", "<f8"),
        ("delayed", "?"),
        ("enabled", "?"),
    ]
)
ROW_BYTES = struct.Struct("<IIId??")
"""The same layout as `LINK_ROW`."""
KEYS = LINK_ROW.names or ()
TYPES = (int, int, int, float, bool, bool)


def pack_link(node: dict[str, Any]) -> Any:
    """A JSON object hook that turns a valid link, as neat-gym writes one, into a row's bytes.

    Any other object is returned as it is, for the file's schema to accept or refuse.
    """
    if tuple(node) != KEYS or tuple(map(type, node.values())) != TYPES:
        return node
    innovation, source, target, weight, delayed, enabled = node.values()
    in_range = (
        0 <= innovation <= MAX_INNOVATION
        and 0 <= source <= MAX_INNOVATION
        and 0 <= target <= MAX_INNOVATION
        and abs(weight) <= MAX_WEIGHT
    )
    if not in_range:
        return node
    return ROW_BYTES.pack(innovation, source, target, weight, delayed, enabled)


def unpack_links(value: Any) -> Any:
    """Undo `pack_link` throughout a JSON value in which objects only looked like links."""
    if isinstance(value, bytes):
        return dict(zip(KEYS, ROW_BYTES.unpack(value), strict=True))
    if isinstance(value, list):
        return [unpack_links(item) for item in value]
    if isinstance(value, dict):
        return {key: unpack_links(item) for key, item in value.items()}
    return value


def as_table(rows: list[bytes]) -> Records:
    return np.array(rows, f"S{LINK_ROW.itemsize}").view(LINK_ROW)
