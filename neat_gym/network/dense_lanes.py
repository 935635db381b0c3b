"""One step of many networks side by side, each in its own column, or lane, of the cells.

Small networks become dense, zero-padded weights laid out [node, row, lane], which vectorise.
Adding a zero changes nothing, so the result is exactly that of `activate`.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, aligned_zeros
from neat_gym._internal.jit import as_int, helper, inline
from neat_gym.activations import as_output, squash
from neat_gym.genome.wiring import Wiring
from neat_gym.network.evaluator import activate

LANES = 32
VECTOR = 8
"""Lanes in the widest vector. A part-filled vector would run lane by lane, so it is padded."""
FEWEST_DENSE_LANES = 5
MOST_DENSE_WEIGHTS = 2048
"""For each lane. Beyond this the weights fall out of the processor's cache."""
VACANT = -1


class Dense(NamedTuple):
    """Nodes are numbered by cell, from the first output. With no nodes, the lanes go one by one."""

    weights: Floats
    codes: Floats
    """By node and lane."""
    users: Ints
    """By node and row: how many lanes have that link. Most rows can be skipped."""
    holds: Ints
    """By lane: the network whose weights are there."""
    extent: Ints
    """Over the live lanes: the most nodes, and whether any is recurrent."""

    @staticmethod
    def blank(wiring: Wiring) -> "Dense":
        n_nodes, n_rows = wiring.n_outputs + wiring.most_hidden, wiring.n_rows - wiring.n_outputs
        if not wiring.all_squashed or n_nodes * n_rows > MOST_DENSE_WEIGHTS:
            return ONE_BY_ONE
        weights = aligned_zeros(n_nodes, n_rows, LANES)
        users = np.zeros((n_nodes, n_rows), np.int64)
        return Dense(
            weights,
            np.zeros((n_nodes, LANES)),
            users,
            np.full(LANES, VACANT),
            np.zeros(2, np.int64),
        )


ONE_BY_ONE = Dense(
    np.zeros((0, 0, 0)),
    np.zeros((0, 0)),
    np.zeros((0, 0), np.int64),
    np.zeros(0, np.int64),
    np.zeros(0, np.int64),
)


@inline
def padded(live: int) -> int:
    return (live + VECTOR - 1) // VECTOR * VECTOR


@helper
def _lay(dense: Dense, wiring: Wiring, lane: int, index: int, presence: int) -> None:
    """Put a network's weights into a lane (`presence` 1), or take them out (-1)."""
    network = wiring.networks[index]
    for position in range(network.first_node, network.end_node):
        unit = wiring.nodes[position]
        node = np.uint64(unit.row // 2 - wiring.n_inputs - 1)
        dense.codes[node, lane] = unit.activation
        for number in range(unit.first_link, unit.end_link):
            link = wiring.links[number]
            dense.weights[node, link.row, lane] = link.weight if presence > 0 else 0.0
            dense.users[node, link.row] += presence


@inline
def activate_lanes(wiring: Wiring, running: Ints, live: int, cells: Floats, dense: Dense) -> None:
    """`activate` network `running[lane]` on each live column `cells[:, lane]`."""
    if live < FEWEST_DENSE_LANES or len(dense.weights) == 0:
        for lane in range(live):
            activate(wiring, running[lane], cells[:, lane])
    else:
        _activate_dense(wiring, running[:live], cells, dense)


@helper
def _refresh(dense: Dense, wiring: Wiring, running: Ints) -> None:
    n_nodes = recurrent = 0
    for lane in range(len(running)):
        if dense.holds[lane] != running[lane]:
            if dense.holds[lane] != VACANT:
                _lay(dense, wiring, lane, dense.holds[lane], as_int(-1))
            _lay(dense, wiring, lane, running[lane], as_int(1))
            dense.holds[lane] = running[lane]
        network = wiring.networks[np.uint64(running[lane])]
        n_nodes = max(n_nodes, as_int(network.end_node - network.first_node))
        recurrent |= network.recurrent
    dense.extent[0], dense.extent[1] = n_nodes, recurrent


@inline
def _activate_dense(wiring: Wiring, running: Ints, cells: Floats, dense: Dense) -> None:
    changed, bias = 0, cells[2 * wiring.n_inputs]
    for lane in range(len(running)):
        changed |= dense.holds[lane] ^ running[lane]
    if changed:
        _refresh(dense, wiring, running)
    n_nodes, recurrent = dense.extent[0], dense.extent[1]
    for lane in range(LANES):
        bias[lane] = 1.0

    width, first_node = padded(len(running)), wiring.n_inputs + 1
    for turn in range(n_nodes):
        node = turn + wiring.n_outputs  # the hidden nodes, then the outputs
        node = node if node < n_nodes else node - n_nodes
        values, codes = cells[2 * (first_node + node)], dense.codes[node]
        _add_links(dense, node, cells, values, 2 * (first_node + n_nodes), 2 - recurrent)
        for lane in range(width):
            values[lane] = squash(codes[lane], values[lane])
        if node < wiring.n_outputs:
            outputs = cells[len(cells) - wiring.n_outputs + node]
            for lane in range(width):
                outputs[lane] = values[lane] = as_output(codes[lane], values[lane])
    for cell in range(first_node + n_nodes if recurrent else 0):
        now, past = cells[2 * cell], cells[2 * cell + 1]
        for lane in range(LANES):
            past[lane] = now[lane]


@inline
def _add_links(
    dense: Dense, node: int, cells: Floats, totals: Floats, n_rows: int, stride: int
) -> None:
    """Over every lane, live or not: unrolling a fixed loop saves more than that wastes."""
    for lane in range(LANES):
        totals[lane] = 0.0
    row, users = 0, dense.users[node]
    while row < n_rows:
        if users[np.uint64(row)]:
            weights, sources = dense.weights[node][np.uint64(row)], cells[np.uint64(row)]
            for lane in range(LANES):
                totals[lane] += weights[lane] * sources[lane]
        row += stride
