"""A substrate: layers of nodes at fixed places, each layer fully wired to the next."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from neat_gym._internal.arrays import Floats
from neat_gym._internal.limits import MAX_SUBSTRATE_WEIGHTS
from neat_gym.errors import InputError, whole_number


def grid(*shape: int) -> Floats:
    """Coordinates for an array's entries, in order, spread over [-1, 1]. The last axis is x.

    One axis makes a line, two a sheet and three a block.
    """
    whole_number("the number of a grid's axes", len(shape), 1, 3)
    counts = [whole_number("each size of a grid", count, 1) for count in shape]
    axes = [np.linspace(-1, 1, count) if count > 1 else np.zeros(1) for count in counts]
    points = np.stack(np.meshgrid(*axes, indexing="ij")[::-1], axis=-1).reshape(-1, len(shape))
    if len(shape) == 1:  # a line lies along y = 0
        return np.pad(points, ((0, 0), (0, 1)))
    return points


class Substrate:
    """The layout of a network for the `hyperneat` and `fixed` encodings. Users and tasks make one.

    `layers` go from inputs to outputs, each with a row of 2 or 3 coordinates for each node.

    A CPPN's output o becomes the weight 0 if |o| <= `threshold`, and from there rises evenly to
    `max_weight`. With `bias`, every node after the inputs also has a bias.
    """

    def __init__(
        self,
        layers: Sequence[ArrayLike],
        *,
        bias: bool = True,
        threshold: float = 0.2,
        max_weight: float = 3.0,
    ) -> None:
        self.layers = _checked_layers(layers)
        if not (0 <= threshold < 1 and 0 < max_weight <= 1e6):
            raise InputError("a substrate needs a threshold in [0, 1) and a positive max_weight")
        self.bias = bool(bias)
        self.threshold = float(threshold)
        self.max_weight = float(max_weight)
        self.sizes = [len(layer) for layer in self.layers]
        self.dimensions: int = self.layers[0].shape[1]
        self.blocks = [
            (below + self.bias, above) for below, above in itertools.pairwise(self.sizes)
        ]
        """The shape of each layer's weight matrix: a row for each source, then one of biases."""
        self.n_weights = sum(map(math.prod, self.blocks))
        self.check_room(1)

    def check_room(self, n_networks: int) -> None:
        """Raise if the weights of this many networks would take too much memory."""
        total = n_networks * self.n_weights
        if total > MAX_SUBSTRATE_WEIGHTS:
            raise InputError(
                f"the substrate is too large: {n_networks:,} x {self.n_weights:,} weights need "
                f"{8 * total / 1e9:,.1f} GB, "
                f"and the limit is {8 * MAX_SUBSTRATE_WEIGHTS / 1e9:.0f} GB"
            )

    def matrices(self, weights: Floats) -> list[Floats]:
        """One network's weights, split into `blocks`."""
        parts = np.split(weights, np.cumsum(list(map(math.prod, self.blocks)))[:-1])
        return [part.reshape(block) for part, block in zip(parts, self.blocks, strict=True)]

    def __repr__(self) -> str:
        return f"<Substrate: layers of {self.sizes} nodes, {self.n_weights:,} weights>"


def _checked_layers(layers: Sequence[ArrayLike]) -> tuple[Floats, ...]:
    try:
        arrays = tuple(np.array(layer, np.float64) for layer in layers)
    except (TypeError, ValueError) as error:
        raise InputError(f"a substrate's layers must be arrays of coordinates: {error}") from None
    shapes = [array.shape for array in arrays]
    all_2d_or_all_3d = {shape[1:] for shape in shapes} in ({(2,)}, {(3,)})
    none_empty = all(array.size for array in arrays)
    finite = all((np.abs(array) <= 1e6).all() for array in arrays)
    if not (len(arrays) >= 2 and all_2d_or_all_3d and none_empty and finite):
        raise InputError(
            "a substrate needs two or more layers of finite 2-D or 3-D coordinates, "
            f"got shapes {shapes}"
        )
    return arrays
