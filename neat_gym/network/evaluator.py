"""One step of one network: the reference that every other evaluator equals bit for bit."""

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import as_int, call_scalar, helper, inline, kernel
from neat_gym.activations import N_INLINED, activation, as_output, softsign
from neat_gym.genome.wiring import Sheets, Wiring
from neat_gym.network.scratch import SCRATCH_SIZE, scratch


@inline
def activate(wiring: Wiring, index: int, cells: Floats) -> None:
    """Step network `index`, whose inputs are in their rows. The outputs land in the last rows.

    Forward links read this step's values, and delayed links the last step's. Zeroing the cells
    clears the recurrent state.
    """
    _activate_either(wiring, wiring.sheets, index, cells)


@inline
def _activate_either(wiring: Wiring, sheets: Sheets | None, index: int, cells: Floats) -> None:
    if sheets is None:  # Numba compiles only one branch, because this tests an argument
        _activate_graph(wiring, index, cells)
    else:
        _activate_sheets(sheets, index, cells)


@helper
def _activate_sheets(sheets: Sheets, index: int, cells: Floats) -> None:
    """Every node is a softsign, which unlike tanh never rounds two large sums to one value."""
    sizes = sheets.sizes
    weights = sheets.weights[index]
    totals = scratch()  # the cells are not contiguous, so sums kept there would not vectorise
    first_source = 0
    first_target = sizes[0]
    first_weight = 0
    for layer in range(1, len(sizes)):
        n_sources = sizes[layer - 1]
        n_targets = sizes[layer]
        if layer < len(sizes) - 1:
            first_row = 2 * first_target
            stride = 2
        else:  # the outputs fill the last rows
            first_row = len(cells) - n_targets
            stride = 1
        done = 0
        while done < n_targets:  # a layer wider than the scratch space is summed in parts
            count = min(SCRATCH_SIZE, n_targets - done)
            for target in range(count):
                totals[target] = 0.0
            for source in range(n_sources + sheets.bias):
                value = cells[2 * (first_source + source)] if source < n_sources else 1.0
                if value != 0.0:  # pictures and one-hot inputs are mostly zero
                    row = weights[first_weight + source * n_targets + done :]
                    for target in range(count):
                        totals[target] += row[target] * value
            for target in range(count):
                totals[target] = softsign(totals[target])
            for target in range(count):
                cells[first_row + stride * (done + target)] = totals[target]
            done += count
        first_source = first_target
        first_target += n_targets
        first_weight += (n_sources + sheets.bias) * n_targets


@inline
def _activate_graph(wiring: Wiring, index: int, cells: Floats) -> None:
    network = wiring.networks[index]
    first_output = len(cells) - wiring.n_outputs
    cells[2 * wiring.n_inputs] = 1.0  # the bias
    for position in range(network.first_node, network.end_node):
        node = wiring.nodes[position]
        total = 0.0
        for link in range(node.first_link, node.end_link):
            total += wiring.links[link].weight * cells[wiring.links[link].row]
        if node.activation < N_INLINED:
            value = activation(node.activation, total)
        else:
            value = call_scalar(node.function, total)
        if node.output:
            value = as_output(node.activation, value)
            cells[first_output + node.row // 2 - wiring.n_inputs - 1] = value
        cells[node.row] = value
    if network.recurrent:
        n_cells = wiring.n_inputs + 1 + as_int(network.end_node - network.first_node)
        for cell in range(n_cells):
            cells[2 * cell + 1] = cells[2 * cell]


activate_one = kernel(activate)


@kernel
def activate_rows(wiring: Wiring, inputs: Floats, cells: Floats) -> None:
    """Step each network on its own row of `inputs` and of `cells`."""
    for network in range(len(inputs)):
        for index in range(wiring.n_inputs):
            cells[network, 2 * index] = inputs[network, index]
        activate(wiring, network, cells[network])
