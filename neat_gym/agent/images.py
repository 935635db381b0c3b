"""Reducing a large image to a pyramid of small ones, by averaging blocks of pixels.

The finest level keeps the detail. The coarser ones let a single weight act on a whole region, so
that what is learned in one place also holds near it.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from neat_gym._internal.arrays import Floats, Records
from neat_gym._internal.jit import as_int, inline, kernel

Blocks = tuple[int, ...]
"""For each axis of an image, how many neighbouring entries are averaged."""

LARGEST_UNREDUCED = 32 * 32
"""Pixels. A smaller grid is more often a board, on which every cell matters."""
MOST_CELLS = 400
"""In one frame's finest level. Each keeps its colours."""
SHORTEST_SIDE = 16
"""A shorter axis is taken for colours or for stacked frames."""
COARSEST_SIDE = 3
"""Levels are added until one has a side of at most this many cells. Champions rely on it."""
KERNEL_TYPES = (np.uint8, np.float32, np.float64)
PASS = np.dtype(
    [("n_before", "i8"), ("length", "i8"), ("n_after", "i8"), ("block", "i8"), ("divisor", "f8")]
)
"""Summing along one axis. Only the last pass of a level has a divisor; the others have zero."""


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


class Level(NamedTuple):
    """One level of a pyramid: the block sums of the level before, or of the image, divided."""

    source_shape: tuple[int, ...]
    blocks: Blocks
    divisor: float

    @property
    def shape(self) -> tuple[int, ...]:
        pairs = zip(self.source_shape, self.blocks, strict=True)
        return tuple(math.ceil(length / block) for length, block in pairs)


class Pyramid:
    """How one image becomes inputs from 0 to 1: its levels, finest first, one after another.

    A part of an observation has one if it is reduced. The exports repeat its sums in their order.
    """

    def __init__(self, shape: tuple[int, ...], blocks: Blocks, brightest: float) -> None:
        self.brightest = brightest
        self.levels = [Level(shape, blocks, brightest * math.prod(blocks))]
        axes = [axis for axis, block in enumerate(blocks) if block > 1]
        halving = tuple(min(block, 2) for block in blocks)
        while min((self.levels[-1].shape[axis] for axis in axes), default=0) > COARSEST_SIDE:
            self.levels.append(Level(self.levels[-1].shape, halving, float(math.prod(halving))))
        self.size = sum(math.prod(level.shape) for level in self.levels)

        passes = []
        self._room = 0
        for level in self.levels:
            lengths = list(level.source_shape)
            for axis in axes or [0]:
                divisor = level.divisor if axis == max(axes, default=0) else 0.0
                around = math.prod(lengths[:axis]), lengths[axis], math.prod(lengths[axis + 1 :])
                passes.append((*around, level.blocks[axis], divisor))
                lengths[axis] = level.shape[axis]
                self._room += math.prod(lengths)
        self._passes = np.array(passes, PASS)

    def write(self, image: np.ndarray, into: Floats) -> None:
        """`image` must have the pyramid's shape, which the kernel trusts."""
        if image.dtype not in KERNEL_TYPES:
            image = image.astype(np.float64)
        _reduce(image.ravel(), self._passes, np.zeros(self._room), into)


@inline
def _add_lines(values: np.ndarray, one_pass: Any, sums: Floats) -> int:
    """Add each block of neighbours to `sums`, in order. Returns how many sums there are."""
    n_after = np.uint64(one_pass.n_after)
    # Unsigned indices spare Numba's check for negative ones.
    read = np.uint64(0)
    written = np.uint64(0)
    for _ in range(one_pass.n_before):
        for first in range(0, one_pass.length, one_pass.block):
            for _ in range(min(one_pass.block, one_pass.length - first)):
                for inner in range(n_after):
                    sums[written + inner] += values[read + inner]
                read += n_after
            written += n_after
    return as_int(written)


@kernel
def _reduce(image: np.ndarray, passes: Records, sums: Floats, into: Floats) -> None:
    """Each pass reads the sums of the one before, and puts its own after them in `sums`."""
    first = 0
    end = 0
    n_inputs = 0
    for index in range(len(passes)):
        one_pass = passes[index]
        if index == 0:
            count = _add_lines(image, one_pass, sums)
        else:
            count = _add_lines(sums[first:end], one_pass, sums[end:])
        first = end
        end += count
        if one_pass.divisor:
            for place in range(first, end):
                sums[place] /= one_pass.divisor
                into[n_inputs] = sums[place]
                n_inputs += 1
