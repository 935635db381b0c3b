"""One step of one network: the reference that every other evaluator equals bit for bit."""

import numpy as np

from neat_gym.arrays import Floats
from neat_gym.jit import inline, kernel
from neat_gym.network.activations import activation, as_output
from neat_gym.network.wiring import Wiring


@inline
def activate(wiring: Wiring, index: int, cells: Floats) -> None:
    """Step network `index`, whose inputs are in their rows. The outputs land in the last rows.

    Forward links read this step's values, and delayed links the last step's. Zeroed cells are a
    network with no memories.
    """
    network, first_output = wiring.networks[index], len(cells) - wiring.n_outputs
    cells[2 * wiring.n_inputs] = 1.0
    for position in range(network.first_node, network.end_node):
        node = wiring.nodes[position]
        total = 0.0
        for link in range(node.first_link, node.end_link):
            total += wiring.links[link].weight * cells[wiring.links[link].row]
        value = activation(node.activation, total)
        if node.output:
            value = as_output(node.activation, value)
            cells[first_output + node.row // 2 - wiring.n_inputs - 1] = value
        cells[node.row] = value
    if network.recurrent:
        for cell in range(wiring.n_inputs + 1 + np.int64(network.end_node - network.first_node)):
            cells[2 * cell + 1] = cells[2 * cell]


@kernel
def activate_rows(wiring: Wiring, inputs: Floats, cells: Floats) -> None:
    """Step each network on its own row of `inputs` and of `cells`."""
    for network in range(len(inputs)):
        for index in range(wiring.n_inputs):
            cells[network, 2 * index] = inputs[network, index]
        activate(wiring, network, cells[network])
