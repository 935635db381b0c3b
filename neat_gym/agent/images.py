"""Reducing a large image to a few hundred inputs, by averaging blocks of pixels."""

import itertools
import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import kernel

Blocks = tuple[int, ...]
"""For each axis of an image, how many neighbouring entries are averaged."""

LARGEST_UNREDUCED = 32 * 32
"""Pixels. A smaller grid is more often a board, on which every cell matters."""
MOST_CELLS = 400
"""What is left of one frame's pixels. Each keeps its colours."""
SHORTEST_SIDE = 16
"""A shorter axis is taken for colours or for stacked frames."""
KERNEL_TYPES = (np.uint8, np.float32, np.float64)


def picture_axes(shape: tuple[int, ...]) -> tuple[int, int] | None:
    """The axes of the rows and the columns: the last two neighbours that are both long enough."""
    pairs = reversed(list(itertools.pairwise(range(len(shape)))))
    return next(
        (pair for pair in pairs if min(shape[axis] for axis in pair) >= SHORTEST_SIDE), None
    )


def blocks_for(leaf: Space[Any]) -> Blocks | None:
    """None unless the space is of large images, with levels from 0 to 255 or from 0 to 1."""
    if not isinstance(leaf, spaces.Box) or (axes := picture_axes(leaf.shape)) is None:
        return None
    has_levels = not leaf.low.any() and ((leaf.high == 255).all() or (leaf.high == 1).all())
    height, width = (leaf.shape[axis] for axis in axes)
    if not has_levels or height * width <= LARGEST_UNREDUCED:
        return None
    side = 2
    while math.ceil(height / side) * math.ceil(width / side) > MOST_CELLS:
        side += 1
    return tuple(side if axis in axes else 1 for axis in range(len(leaf.shape)))


def reduced_shape(shape: tuple[int, ...], blocks: Blocks) -> tuple[int, ...]:
    return tuple(math.ceil(length / block) for length, block in zip(shape, blocks, strict=True))


def block_sums(image: np.ndarray, blocks: Blocks) -> Floats:
    """Added one axis after another, and in order, as the exports do. Edge blocks may be smaller."""
    if image.dtype not in KERNEL_TYPES:
        image = image.astype(np.float64)
    n_before = 1
    for length, block in zip(image.shape, blocks, strict=True):
        if block > 1:
            lines = np.ascontiguousarray(image).reshape(n_before, length, -1)
            image = np.zeros((n_before, math.ceil(length / block), lines.shape[2]))
            _add_lines(lines, block, image)
        n_before *= math.ceil(length / block)
    return image.ravel()


@kernel
def _add_lines(lines: np.ndarray, block: int, sums: Floats) -> None:
    """Add up each `block` neighbours along the middle axis."""
    for outer in range(len(lines)):
        for line in range(lines.shape[1]):
            total = sums[outer, line // block]
            values = lines[outer, line]
            for inner in range(len(values)):
                total[inner] += values[inner]
