"""One step of many networks side by side, each in its own column, or lane, of the cells.

Small networks become dense, zero-padded weights laid out [node, row, lane], which vectorise.
Adding a zero changes nothing, so the result is exactly that of `activate`.
"""

from typing import NamedTuple

import numpy as np

from neat_gym.arrays import Floats, Ints
from neat_gym.jit import as_int, helper, inline
from neat_gym.network.activations import as_output, squash
from neat_gym.network.evaluator import activate
from neat_gym.network.wiring import Wiring

LANES = 32
VECTOR = 8
"""Lanes in the widest vector. A part-filled vector would run lane by lane, so it is padded."""
FEWEST_DENSE_LANES = 5
MOST_DENSE_WEIGHTS = 1024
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

    @staticmethod
    def blank(wiring: Wiring) -> "Dense":
        n_nodes, n_rows = wiring.n_outputs + wiring.most_hidden, wiring.n_rows - wiring.n_outputs
        if not wiring.all_squashed or n_nodes * n_rows > MOST_DENSE_WEIGHTS:
            n_nodes = 0
        weights, users = np.zeros((n_nodes, n_rows, LANES)), np.zeros((n_nodes, n_rows), np.int64)
        return Dense(weights, np.zeros((n_nodes, LANES)), users, np.full(LANES, VACANT))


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
def activate_lanes(wiring: Wiring, running: Ints, cells: Floats, dense: Dense) -> None:
    """`activate` network `running[lane]` on each column `cells[:, lane]`."""
    if len(running) < FEWEST_DENSE_LANES or len(dense.weights) == 0:
        for lane in range(len(running)):
            activate(wiring, running[lane], cells[:, lane])
    else:
        _activate_dense(wiring, running, cells, dense)


@helper
def _activate_dense(wiring: Wiring, running: Ints, cells: Floats, dense: Dense) -> None:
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
        cells[2 * wiring.n_inputs, lane] = 1.0

    width, first_node = padded(len(running)), wiring.n_inputs + 1
    for turn in range(n_nodes):
        node = (turn + wiring.n_outputs) % n_nodes  # the hidden nodes, then the outputs
        values, codes = cells[2 * (first_node + node)], dense.codes[node]
        _add_links(dense, node, cells, values, width)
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
def _add_links(dense: Dense, node: int, cells: Floats, totals: Floats, width: int) -> None:
    for lane in range(LANES):
        totals[lane] = 0.0
    for row in range(dense.users.shape[1]):
        if dense.users[node, row]:
            weights, sources = dense.weights[node, row], cells[row]
            for lane in range(width):
                totals[lane] += weights[lane] * sources[lane]
