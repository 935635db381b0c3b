"""From an observation to a network's inputs."""

import contextlib
import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from neat_gym._internal.arrays import Floats, Ints
from neat_gym._internal.limits import MAX_INPUTS
from neat_gym.agent.spaces import Path, choices, leaves, subscripts
from neat_gym.errors import InputError


class Part(NamedTuple):
    """One simple space's stretch of the inputs: its numbers in order, or one-hot categories."""

    path: Path
    shape: tuple[int, ...]
    inputs: slice
    starts: Ints | None = None
    counts: Ints | None = None


class Observations:
    def __init__(self, space: Space[Any]) -> None:
        self.space, self.size = space, 0
        self.parts: list[Part] = []
        for path, leaf in leaves(space, "observation"):
            shape, categories = leaf.shape or (), choices(leaf)
            width = sum(categories[1].tolist()) if categories else math.prod(shape)
            self.parts.append(
                Part(path, shape, slice(self.size, self.size + width), *categories or ())
            )
            self.size += width
        if not 1 <= self.size <= MAX_INPUTS:
            raise InputError(
                f"the observation space makes {self.size:,} inputs, not 1 to {MAX_INPUTS:,}"
            )
        lone = self.parts[0]
        self._plain_shape = lone.shape if not lone.path and lone.counts is None else None

    def batch_size(self, observation: Any) -> int | None:
        """None if this is one observation, not a batch of them."""
        path, shape = self.parts[0][:2]
        with contextlib.suppress(
            LookupError, TypeError, ValueError
        ):  # `flatten` will say what is wrong
            found = np.shape(functools.reduce(operator.getitem, path, observation))
            if len(found) == len(shape) + 1:
                return int(found[0])
        return None

    def flatten(self, observation: Any, into: Floats, row: int | None = None) -> None:
        """Write the inputs for an observation, or for one `row` of a batch."""
        if type(observation) is np.ndarray and observation.shape == self._plain_shape:
            into[...] = observation if observation.ndim == 1 else observation.ravel()
            return
        for path, shape, inputs, starts, counts in self.parts:
            try:
                value = observation
                for key in path if row is None else (*path, row):
                    value = value[key]
                value = np.asarray(value)
                if value.shape != shape:
                    raise ValueError(f"expected shape {shape}, got {value.shape}")
                if starts is None or counts is None:
                    into[inputs] = value.ravel()
                else:
                    _one_hot(value.ravel().tolist(), starts.tolist(), counts.tolist(), into[inputs])
            except (LookupError, TypeError, ValueError) as error:
                reason = "it is missing" if isinstance(error, LookupError) else error
                raise InputError(f"bad observation{subscripts(path)}: {reason}") from None

    def measured(self) -> np.ndarray:
        """Which inputs are quantities, as against categories."""
        mask = np.zeros(self.size, bool)
        for part in self.parts:
            mask[part.inputs] = part.counts is None
        return mask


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
