"""From an observation to a network's inputs."""

import contextlib
import functools
import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.limits import MAX_BOX_ENTRIES, MAX_INPUTS
from neat_gym.agent.images import Blocks, Pyramid
from neat_gym.agent.spaces import Leaf, Path, choices, leaves, subscripts
from neat_gym.errors import InputError


class Part(NamedTuple):
    """The inputs that come from one simple space: its numbers in order, or one-hot categories.

    `Observations` makes one for each. The exports and derived substrates read them too.
    """

    path: Path
    shape: tuple[int, ...]
    inputs: slice
    starts: Ints | None = None
    """For categories, each entry's first value."""
    counts: Ints | None = None
    """For categories, each entry's number of values."""
    pyramid: Pyramid | None = None
    """For an image that is reduced."""

    @property
    def input_shapes(self) -> list[tuple[int, ...]]:
        """The arrays that its inputs form, in order. Only a pyramid has several."""
        if self.counts is not None:
            return [(self.inputs.stop - self.inputs.start,)]
        if self.pyramid is not None:
            return [level.shape for level in self.pyramid.levels]
        return [self.shape]


class Observations:
    """An observation space as a flat vector of network inputs.

    Agents and players each build one from the space, and call `flatten` at every step.
    """

    def __init__(self, space: Space[Any], image_blocks: Mapping[str, Blocks] | None = None) -> None:
        self.space = space
        self.size = 0
        self.parts: list[Part] = []
        for path, leaf in leaves(space, "observation"):
            part = _part(path, leaf, self.size, (image_blocks or {}).get(subscripts(path)))
            self.parts.append(part)
            self.size = part.inputs.stop
        if not 1 <= self.size <= MAX_INPUTS:
            raise InputError(
                f"the observation space makes {self.size:,} inputs, not 1 to {MAX_INPUTS:,}"
            )
        first = self.parts[0]
        is_one_array = not first.path and first.counts is None and first.pyramid is None
        self._array_shape = first.shape if is_one_array else None

    def batch_size(self, observation: Any) -> int | None:
        """The number of observations in a batch, or None if this is a single observation."""
        first = self.parts[0]
        # A malformed observation counts as single, and `flatten` then says what is wrong with it.
        with contextlib.suppress(LookupError, TypeError, ValueError):
            found = np.shape(functools.reduce(operator.getitem, first.path, observation))
            if len(found) == len(first.shape) + 1:
                return int(found[0])
        return None

    def flatten(self, observation: Any, into: Floats, row: int | None = None) -> None:
        """Write the inputs for an observation, or for one `row` of a batch."""
        if type(observation) is np.ndarray and observation.shape == self._array_shape:
            into[...] = observation if observation.ndim == 1 else observation.ravel()
            return
        for path, shape, inputs, starts, counts, pyramid in self.parts:
            try:
                value = observation
                for key in path if row is None else (*path, row):
                    value = value[key]
                value = np.asarray(value)
                if value.shape != shape:
                    raise ValueError(f"expected shape {shape}, got {value.shape}")
                if pyramid is not None:
                    pyramid.write(value, into[inputs])
                elif starts is None or counts is None:
                    into[inputs] = value.ravel()
                else:
                    _one_hot(value.ravel().tolist(), starts.tolist(), counts.tolist(), into[inputs])
            except (LookupError, TypeError, ValueError) as error:
                reason = "it is missing" if isinstance(error, LookupError) else error
                raise InputError(f"bad observation{subscripts(path)}: {reason}") from None

    def pyramid_levels(self) -> Ints:
        """For each input, its level in its image's pyramid. The finest, and all else, has 0."""
        return np.concatenate(
            [
                np.full(math.prod(shape), level)
                for part in self.parts
                for level, shape in enumerate(part.input_shapes)
            ]
        )

    def quantity_mask(self) -> np.ndarray:
        """A mask of the inputs that are quantities rather than one-hot categories."""
        mask = np.zeros(self.size, bool)
        for part in self.parts:
            mask[part.inputs] = part.counts is None
        return mask


def _part(path: Path, leaf: Leaf, first: int, blocks: Blocks | None) -> Part:
    """The part whose inputs begin at `first`. `blocks` that do not fit the leaf are ignored."""
    shape = leaf.shape or ()
    if blocks and isinstance(leaf, spaces.Box) and len(blocks) == len(shape):
        if not 0 < math.prod(shape) <= MAX_BOX_ENTRIES:
            raise InputError(f"an image must have 1 to {MAX_BOX_ENTRIES:,} entries, not {shape}")
        blocks = tuple(map(min, blocks, shape, strict=True))
        pyramid = Pyramid(shape, blocks, brightest=255.0 if leaf.high.max() > 1 else 1.0)
        return Part(path, shape, slice(first, first + pyramid.size), pyramid=pyramid)
    starts, counts = choices(leaf) or (None, None)
    width = math.prod(shape) if counts is None else sum(counts.tolist())
    return Part(path, shape, slice(first, first + width), starts, counts)


def _one_hot(values: list[Any], starts: list[int], counts: list[int], into: Floats) -> None:
    into.fill(0.0)
    offset = 0
    for value, start, count in zip(values, starts, counts, strict=True):
        if not start <= value < start + count or value % 1:
            raise ValueError(
                f"expected a whole number from {start} to {start + count - 1}, got {value}"
            )
        into[offset + int(value) - start] = 1.0
        offset += count
