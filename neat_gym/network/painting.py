"""HyperNEAT: a CPPN gives each of a substrate's weights from the places of its two ends.

The CPPN's inputs are the source's coordinates, the target's, and their differences. It has an
output for each layer of links, then one for each layer's biases, whose source is the origin.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import as_int, helper, inline, kernel
from neat_gym.activations import (
    ABS,
    GAUSSIAN,
    LINEAR,
    SINE,
    SOFTSIGN,
    activation,
    as_output,
    is_squashed,
    squash,
)
from neat_gym.genome.wiring import Wiring
from neat_gym.substrate import Substrate

QUERIES = 128
"""At a time: enough to fill the vectors, and few enough to stay in the first-level cache."""


def cppn_shape(substrate: Substrate) -> tuple[int, int]:
    return 3 * substrate.dimensions, len(substrate.blocks) * (1 + substrate.bias)


class Job(NamedTuple):
    """The weights from each source to each target, which go into `weights` from `first` on."""

    sources: Floats
    targets: Floats
    output: int
    first: int
    threshold: float
    max_weight: float


def paint(cppns: Wiring, substrate: Substrate) -> Floats:
    """A row of weights for each CPPN."""
    weights = np.empty((len(cppns.networks), substrate.n_weights))
    cells = np.zeros((cppns.n_rows, QUERIES))
    first, origin, n_blocks = 0, np.zeros((1, substrate.dimensions)), len(substrate.blocks)
    for block, targets in enumerate(substrate.layers[1:]):
        for output, sources in [(block, substrate.layers[block]), (n_blocks + block, origin)][
            : 1 + substrate.bias
        ]:
            _paint(
                cppns,
                Job(sources, targets, output, first, substrate.threshold, substrate.max_weight),
                cells,
                weights,
            )
            first += len(sources) * len(targets)
    return weights


@inline
def _apply(code: int, values: Floats) -> None:
    for query in range(QUERIES):
        values[query] = activation(code, values[query])


@helper
def _query(cppns: Wiring, index: int, cells: Floats) -> None:
    """`activate`, for one network on many inputs."""
    network = cppns.networks[index]
    for node in cppns.nodes[network.first_node : network.end_node]:
        values, code = cells[node.row], as_int(node.activation)
        for query in range(QUERIES):
            values[query] = 0.0
        for link in cppns.links[node.first_link : node.end_link]:
            weight, sources = link.weight, cells[link.row]
            for query in range(QUERIES):
                values[query] += weight * sources[query]
        # With a constant code in each branch, each loop is of one function and vectorises.
        if is_squashed(code):
            for query in range(QUERIES):
                values[query] = squash(code, values[query])
        elif code == SINE:
            _apply(as_int(SINE), values)
        elif code == GAUSSIAN:
            _apply(as_int(GAUSSIAN), values)
        elif code == LINEAR:
            _apply(as_int(LINEAR), values)
        elif code == ABS:
            _apply(as_int(ABS), values)
        else:
            _apply(as_int(SOFTSIGN), values)


@kernel
def _paint(cppns: Wiring, job: Job, cells: Floats, weights: Floats) -> None:
    n_targets, dimensions = job.targets.shape
    n_queries, slope = len(job.sources) * n_targets, job.max_weight / (1.0 - job.threshold)
    source = target = 0
    for start in range(0, n_queries, QUERIES):
        count = min(QUERIES, n_queries - start)
        for query in range(count):
            for axis in range(dimensions):
                here, there = job.sources[source, axis], job.targets[target, axis]
                cells[2 * axis, query], cells[2 * (dimensions + axis), query] = here, there
                cells[2 * (2 * dimensions + axis), query] = there - here
            cells[2 * cppns.n_inputs, query] = 1.0
            source, target = (source + 1, 0) if target + 1 == n_targets else (source, target + 1)
        for index in range(len(weights)):
            _query(cppns, index, cells)
            network, row = cppns.networks[index], 2 * (cppns.n_inputs + 1 + job.output)
            code = 0
            for node in cppns.nodes[network.first_node : network.end_node]:
                code = node.activation if node.row == row else code
            values, painted = cells[row], weights[index][job.first + start :]
            for query in range(count):
                output = as_output(code, values[query])
                strength = slope * max(abs(output) - job.threshold, 0.0)
                painted[query] = strength if output >= 0.0 else -strength
