"""One step of one feed-forward network on a block of inputs, each in a column of the cells.

The loops over columns vectorise. Each node adds its links in the order that `activate` does, so the
values are exactly the same.
"""

from collections.abc import Callable

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import as_int, call_scalar, helper, inline
from neat_gym.activations import INLINED, N_INLINED, switch
from neat_gym.genome.wiring import Wiring

BLOCK = 128
"""Columns: enough to fill the vectors, few enough for the first-level cache."""


def _loop_over_columns(function: Callable[[float], float]) -> Callable[[Floats], None]:
    @inline
    def apply(values: Floats) -> None:
        for column in range(BLOCK):
            values[column] = function(values[column])

    return apply


# A loop for each function, because a loop that chose the function inside would not vectorise.
_apply_activation = switch([_loop_over_columns(function) for function in INLINED])


@inline
def _add_four_links(wiring: Wiring, first: int, cells: Floats, totals: Floats) -> None:
    """Four at once, since loading and storing a total takes longer than adding to it."""
    a, b, c, d = wiring.links[first : first + 4]
    weight_a, weight_b, weight_c, weight_d = a.weight, b.weight, c.weight, d.weight
    from_a, from_b, from_c, from_d = cells[a.row], cells[b.row], cells[c.row], cells[d.row]
    for column in range(BLOCK):
        total = totals[column] + weight_a * from_a[column]
        total += weight_b * from_b[column]
        total += weight_c * from_c[column]
        totals[column] = total + weight_d * from_d[column]


@helper
def activate_block(wiring: Wiring, index: int, cells: Floats) -> None:
    """The inputs and the bias must be in their rows. Each node's value is left in its own row."""
    network = wiring.networks[index]
    for node in wiring.nodes[network.first_node : network.end_node]:
        values = cells[node.row]
        for column in range(BLOCK):
            values[column] = 0.0
        first = as_int(node.first_link)
        while first + 4 <= node.end_link:
            _add_four_links(wiring, first, cells, values)
            first += 4
        for link in wiring.links[first : node.end_link]:
            weight = link.weight
            sources = cells[link.row]
            for column in range(BLOCK):
                values[column] += weight * sources[column]
        if node.activation < N_INLINED:
            _apply_activation(as_int(node.activation), values)
        else:
            for column in range(BLOCK):
                values[column] = call_scalar(node.function, values[column])
