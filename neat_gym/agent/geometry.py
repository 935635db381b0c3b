"""A substrate for an environment that brings none."""

import math

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym.agent.actions import Actions
from neat_gym.agent.observations import Observations
from neat_gym.errors import InputError
from neat_gym.substrate import Substrate, grid

HIDDEN_SHEET = (3, 3)
MOST_GAIN = 12.0
"""Weights shrink on a wide input layer, so that its sums do not saturate every node."""


def derived_substrate(observations: Observations, actions: Actions) -> Substrate:
    """An image keeps its grid, with its channels along z. Anything else lies along a line."""
    parts = [
        _places(part.shape if part.counts is None else (part.inputs.stop - part.inputs.start,))
        for part in observations.parts
    ]
    depths = grid(len(parts))[:, 0]
    inputs = np.concatenate(
        [
            places / [1, 1, len(parts)] + [0, 0, depth * (1 - 1 / len(parts))]
            for places, depth in zip(parts, depths, strict=True)
        ]
    )
    shape = actions.space.shape or ()
    layers = [
        inputs,
        _places(HIDDEN_SHEET),
        _places(shape if math.prod(shape) == actions.size else (actions.size,)),
    ]
    flat = not any(layer[:, 2].any() for layer in layers)
    return Substrate(
        [layer[:, : 2 if flat else 3] for layer in layers],
        max_weight=min(3.0, MOST_GAIN / math.sqrt(len(inputs))),
    )


def _places(shape: tuple[int, ...]) -> Floats:
    if len(shape) == 3:  # channels are the shorter of the end axes
        return grid(*shape)[:, [1, 2, 0] if shape[2] <= shape[0] else [0, 1, 2]]
    return np.pad(grid(*shape) if len(shape) == 2 else grid(math.prod(shape)), ((0, 0), (0, 1)))


def resampled(old: Substrate, usual: Substrate) -> Substrate:
    """`old`, with those of its first and last layers that differ in size taken from `usual`."""
    layers = list(old.layers)
    for end in (0, -1):
        if old.sizes[end] != usual.sizes[end]:
            if _outline(layers[end]) != _outline(usual.layers[end]):
                raise InputError(
                    f"{old!r} is not laid out as this environment's own would be, so the new "
                    "places must be given: use agent.repainted(env, substrate)"
                )
            layers[end] = usual.layers[end]
    return Substrate(layers, bias=old.bias, threshold=old.threshold, max_weight=old.max_weight)


def _outline(places: Floats) -> list[list[float]]:
    """Where a layer begins and ends, and which way it sets off: the same at any resolution."""
    heading = np.sign(places[:2][-1] - places[0])
    return [row.round(6).tolist() for row in (places[0], places[-1], heading)]
