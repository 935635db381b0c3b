"""One step of many networks side by side, each in its own column, or lane, of the cells.

Small networks are stored as dense weights indexed by [node, row, lane], with zero for a missing
link, so that the loops over lanes vectorise. Adding a zero changes nothing, so the result is
exactly that of `activate`.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, aligned_zeros
from neat_gym._internal.jit import as_int, helper, inline, processor_features
from neat_gym.activations import as_output, squash
from neat_gym.genome.wiring import Wiring
from neat_gym.network.evaluator import activate

LANES = 32
VECTOR = 8 if "+avx512f" in processor_features() else 4
"""Lanes in this processor's widest vector. Loops are padded to whole vectors, as a remainder
runs slowly."""
FEWEST_DENSE_LANES = 5
MOST_DENSE_WEIGHTS = 2048
"""For each lane. Beyond this the weights fall out of the processor's cache."""
VACANT = -1
"""In `Dense.loaded`, a lane that holds no network."""
MOST_NODES, ANY_RECURRENT = range(2)


class Dense(NamedTuple):
    """The dense weights of the networks in the lanes. Each thread of a player makes its own.

    Nodes are numbered in the order of their cells: the outputs, then the hidden nodes.
    """

    weights: Floats
    """By node, row and lane."""
    codes: Floats
    """Activation codes, by node and lane."""
    link_counts: Ints
    """By node and row: how many lanes have that link. Most are zero, and those rows are skipped."""
    loaded: Ints
    """By lane: the network whose weights it holds."""
    summary: Ints
    """MOST_NODES and ANY_RECURRENT, over the live lanes."""

    def emptied_for(self, wiring: Wiring) -> Dense:
        """Empty lanes for these networks, or `ONE_BY_ONE` if dense weights do not suit them.

        These are used again if they have the right size, since making new ones takes longer.
        """
        n_nodes = wiring.n_outputs + wiring.most_hidden
        n_rows = wiring.n_rows - wiring.n_outputs
        if not wiring.all_squashed or n_nodes * n_rows > MOST_DENSE_WEIGHTS:
            return ONE_BY_ONE
        if self.link_counts.shape == (n_nodes, n_rows):
            self.weights.fill(0.0)
            self.link_counts.fill(0)
            self.loaded.fill(VACANT)
            return self
        return Dense(
            weights=aligned_zeros(n_nodes, n_rows, LANES),
            codes=np.zeros((n_nodes, LANES)),
            link_counts=np.zeros((n_nodes, n_rows), np.int64),
            loaded=np.full(LANES, VACANT),
            summary=np.zeros(2, np.int64),
        )


ONE_BY_ONE = Dense(
    weights=np.zeros((0, 0, 0)),
    codes=np.zeros((0, 0)),
    link_counts=np.zeros((0, 0), np.int64),
    loaded=np.zeros(0, np.int64),
    summary=np.zeros(0, np.int64),
)
"""No dense weights: the plain evaluator steps each lane in turn."""


@inline
def padded(live: int) -> int:
    """A number of lanes, rounded up to whole vectors."""
    return (live + VECTOR - 1) // VECTOR * VECTOR


@inline
def activate_lanes(wiring: Wiring, running: Ints, live: int, cells: Floats, dense: Dense) -> None:
    """`activate` network `running[lane]` on each live column `cells[:, lane]`."""
    if live < FEWEST_DENSE_LANES or len(dense.weights) == 0:
        for lane in range(live):
            activate(wiring, running[lane], cells[:, lane])
    else:
        _activate_dense(wiring, running[:live], cells, dense)


@helper
def _write_lane(dense: Dense, wiring: Wiring, lane: int, index: int, change: int) -> None:
    """Put a network's weights into a lane if `change` is 1, or take them out if it is -1."""
    network = wiring.networks[index]
    for position in range(network.first_node, network.end_node):
        record = wiring.nodes[position]
        # An unsigned index spares Numba's check for negative ones.
        node = np.uint64(record.row // 2 - wiring.n_inputs - 1)
        dense.codes[node, lane] = record.activation
        for number in range(record.first_link, record.end_link):
            link = wiring.links[number]
            dense.weights[node, link.row, lane] = link.weight if change > 0 else 0.0
            dense.link_counts[node, link.row] += change


@helper
def _load_networks(dense: Dense, wiring: Wiring, running: Ints) -> None:
    """Give each lane the weights of the network that runs in it."""
    most_nodes = 0
    any_recurrent = 0
    for lane in range(len(running)):
        if dense.loaded[lane] != running[lane]:
            if dense.loaded[lane] != VACANT:
                _write_lane(dense, wiring, lane, dense.loaded[lane], as_int(-1))
            _write_lane(dense, wiring, lane, running[lane], as_int(1))
            dense.loaded[lane] = running[lane]
        network = wiring.networks[np.uint64(running[lane])]
        most_nodes = max(most_nodes, as_int(network.end_node - network.first_node))
        any_recurrent |= network.recurrent
    dense.summary[MOST_NODES] = most_nodes
    dense.summary[ANY_RECURRENT] = any_recurrent


@inline
def _activate_dense(wiring: Wiring, running: Ints, cells: Floats, dense: Dense) -> None:
    changed = 0
    for lane in range(len(running)):
        changed |= dense.loaded[lane] ^ running[lane]
    if changed:
        _load_networks(dense, wiring, running)
    n_nodes = dense.summary[MOST_NODES]
    recurrent = dense.summary[ANY_RECURRENT]
    bias = cells[2 * wiring.n_inputs]
    for lane in range(LANES):
        bias[lane] = 1.0

    width = padded(len(running))
    first_node = wiring.n_inputs + 1
    n_cells = first_node + n_nodes
    stride = 2 - recurrent  # only a recurrent network reads the odd rows, which hold the past
    for turn in range(n_nodes):
        node = turn + wiring.n_outputs  # the hidden nodes first, then the outputs
        node = node if node < n_nodes else node - n_nodes
        values = cells[2 * (first_node + node)]
        codes = dense.codes[node]
        _add_links(dense, node, cells, values, 2 * n_cells, stride)
        for lane in range(width):
            values[lane] = squash(codes[lane], values[lane])
        if node < wiring.n_outputs:
            outputs = cells[len(cells) - wiring.n_outputs + node]
            for lane in range(width):
                output = as_output(codes[lane], values[lane])
                outputs[lane] = output
                values[lane] = output
    if recurrent:
        for cell in range(n_cells):
            now = cells[2 * cell]
            past = cells[2 * cell + 1]
            for lane in range(LANES):
                past[lane] = now[lane]


@inline
def _add_links(
    dense: Dense, node: int, cells: Floats, totals: Floats, n_rows: int, stride: int
) -> None:
    """Sum a node's links in every lane, idle ones too: a loop of fixed length unrolls."""
    for lane in range(LANES):
        totals[lane] = 0.0
    link_counts = dense.link_counts[node]
    row = 0
    while row < n_rows:
        if link_counts[np.uint64(row)]:
            weights = dense.weights[node][np.uint64(row)]
            sources = cells[np.uint64(row)]
            for lane in range(LANES):
                totals[lane] += weights[lane] * sources[lane]
        row += stride
