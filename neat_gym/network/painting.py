"""HyperNEAT: a CPPN gives each of a substrate's weights from the coordinates of its two ends.

The CPPN's inputs are the source's coordinates, the target's, and their differences. It has an
output for each layer of links, then one for each layer's biases, whose source is the origin.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import kernel
from neat_gym.activations import SIGMOID, output_value
from neat_gym.genome.wiring import Wiring
from neat_gym.network.blocks import BLOCK, activate_block
from neat_gym.substrate import Substrate


def cppn_shape(substrate: Substrate) -> tuple[int, int]:
    """The numbers of inputs and outputs of a CPPN for this substrate."""
    return 3 * substrate.dimensions, len(substrate.blocks) * (1 + substrate.bias)


class WeightBlock(NamedTuple):
    """The weights from each of a set of sources to each of a set of targets.

    `paint` hands one to its kernel for each layer's links, and one for each layer's biases.
    """

    sources: Floats
    targets: Floats
    output: int
    """The CPPN output that gives these weights."""
    first_weight: int
    """Where they begin in a network's row of weights."""
    threshold: float
    max_weight: float


def paint(cppns: Wiring, substrate: Substrate) -> Floats:
    """A row of weights for each CPPN."""
    weights = np.empty((len(cppns.networks), substrate.n_weights))
    cells = np.zeros((cppns.n_rows, BLOCK))
    origin = np.zeros((1, substrate.dimensions))
    first_weight = 0
    for layer, targets in enumerate(substrate.layers[1:]):
        sources_by_output = {layer: substrate.layers[layer]}
        if substrate.bias:
            sources_by_output[len(substrate.blocks) + layer] = origin
        for output, sources in sources_by_output.items():
            block = WeightBlock(
                sources, targets, output, first_weight, substrate.threshold, substrate.max_weight
            )
            _paint(cppns, block, cells, weights)
            first_weight += len(sources) * len(targets)
    return weights


@kernel
def _paint(cppns: Wiring, block: WeightBlock, cells: Floats, weights: Floats) -> None:
    n_targets, dimensions = block.targets.shape
    n_queries = len(block.sources) * n_targets
    slope = block.max_weight / (1.0 - block.threshold)
    output_row = 2 * (cppns.n_inputs + 1 + block.output)
    source = 0
    target = 0
    for start in range(0, n_queries, BLOCK):
        count = min(BLOCK, n_queries - start)
        for query in range(count):
            for axis in range(dimensions):
                source_position = block.sources[source, axis]
                target_position = block.targets[target, axis]
                cells[2 * axis, query] = source_position
                cells[2 * (dimensions + axis), query] = target_position
                cells[2 * (2 * dimensions + axis), query] = target_position - source_position
            cells[2 * cppns.n_inputs, query] = 1.0  # the bias
            target += 1
            if target == n_targets:
                source += 1
                target = 0
        for index in range(len(weights)):
            activate_block(cppns, index, cells)
            network = cppns.networks[index]
            output_code = 0
            for node in cppns.nodes[network.first_node : network.end_node]:
                if node.row == output_row:
                    output_code = node.activation
            values = cells[output_row]
            painted = weights[index][block.first_weight + start :]
            for query in range(count):
                output = output_value(values[query], output_code == SIGMOID)
                strength = slope * max(abs(output) - block.threshold, 0.0)
                painted[query] = strength if output >= 0.0 else -strength
