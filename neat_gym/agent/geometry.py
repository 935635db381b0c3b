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
    parts = [_points(*part.input_shapes) for part in observations.parts]
    # The parts of a Tuple or Dict are stacked along z, each squeezed into its share of the depth.
    depths = grid(len(parts))[:, 0] * (1 - 1 / len(parts))
    inputs = np.concatenate(
        [
            points / [1, 1, len(parts)] + [0, 0, depth]
            for points, depth in zip(parts, depths, strict=True)
        ]
    )
    output_shape = actions.space.shape or ()
    if math.prod(output_shape) != actions.size:
        output_shape = (actions.size,)
    layers = [inputs, _points(HIDDEN_SHEET), _points(output_shape)]
    dimensions = 3 if any(layer[:, 2].any() for layer in layers) else 2
    return Substrate(
        [layer[:, :dimensions] for layer in layers],
        max_weight=min(3.0, MOST_GAIN / math.sqrt(len(inputs))),
    )


def _points(*shapes: tuple[int, ...]) -> Floats:
    """The (x, y, z) of each entry of arrays of these shapes, which lie on top of each other."""
    first = shapes[0]
    if len(first) == 3:
        channels_last = first[2] <= first[0]  # the channels are the shorter of the end axes
        points = np.concatenate([grid(*shape) for shape in shapes])
        return points[:, [1, 2, 0] if channels_last else [0, 1, 2]]
    flat = [grid(*shape) if len(shape) == 2 else grid(math.prod(shape)) for shape in shapes]
    return np.pad(np.concatenate(flat), ((0, 0), (0, 1)))


def resampled(old: Substrate, usual: Substrate) -> Substrate:
    """`old`, with its first or last layer replaced by that of `usual` where their sizes differ."""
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


def _outline(points: Floats) -> list[list[float]]:
    """A layer's first point, last point and initial direction. Resolution changes none of them."""
    second = points[1] if len(points) > 1 else points[0]
    direction = np.sign(second - points[0])
    return [row.round(6).tolist() for row in (points[0], points[-1], direction)]
