"""Genomes decoded to flat arrays of live nodes and links, in the order they are evaluated.

A network keeps its values in an array of cells: the inputs, the bias, the outputs, then its live
hidden nodes in order. Cell `c` has two rows: `2c` holds its value now, and `2c + 1` its value one
step ago. A node adds up its links in the order of their source rows. Every evaluator follows that
order, so they all round alike.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.jit import inline, kernel
from neat_gym.activations import N_INLINED, address_of, is_squashed
from neat_gym.genome.genes import DELAYED, FORWARD, NODE, Genomes, genes_of

NETWORK_RECORD = np.dtype(
    [("first_node", "u4"), ("end_node", "u4"), ("n_links", "u4"), ("recurrent", "u4")]
)
NODE_RECORD = np.dtype(
    [
        ("row", "u4"),
        ("activation", "u2"),
        ("output", "?"),
        ("first_link", "u4"),
        ("end_link", "u4"),
        ("function", "i8"),  # the activation's address, if kernels do not hold it
    ],
    align=True,
)
LINK_RECORD = np.dtype([("weight", "f8"), ("row", "u4"), ("gene", "u4")])
VISIT = np.dtype([("cell", "i4"), ("first", "i4"), ("pending", "i4"), ("next", "i4")])

NONE = -1
"""The end of a chain of links, or the cell of a node that the search has not reached."""
QUEUED = -2
"""The cell of a node that is waiting among the search's roots."""
ON_STACK = -3
"""The cell of a node whose sources are being visited."""


class Sheets(NamedTuple):
    """The layer weights of networks that share a substrate.

    `Encoding.decode` makes them, and the evaluator runs them as dense layers.
    """

    weights: Floats
    """A row for each network, in the order of `Substrate.blocks`."""
    sizes: Ints
    """The number of nodes in each layer."""
    bias: bool


class Wiring(NamedTuple):
    """A batch of networks as flat arrays, ready to run.

    `decode` builds it from genomes, and evaluators only read it, so threads can share one.
    """

    networks: Records
    """For each network, its range of `nodes`."""
    nodes: Records
    """For each live node, its row, its activation and its range of `links`."""
    links: Records
    """For each live link, its weight, its source's row and its position in the genome."""
    n_inputs: int
    n_outputs: int
    most_hidden: int
    """The most live hidden nodes in any one network."""
    all_squashed: bool
    """Whether every node is a sigmoid or a tanh."""
    sheets: Sheets | None = None
    """If present, these run in place of the graph."""

    @property
    def n_rows(self) -> int:
        """The rows of the largest network's cells, plus a final row for each output's result."""
        return 2 * (self.n_inputs + 1 + self.n_outputs + self.most_hidden) + self.n_outputs


class Walk(NamedTuple):
    """Scratch space for the depth-first search that decodes a genome.

    `decode` makes one for each batch. It refers to genes by their position in the genome.
    """

    position: Records
    """The position of each node's gene, indexed by node id."""
    visits: Records
    """For a node: its `cell`, its `first` incoming link, and the `pending` link to follow next.

    For a link: the `next` link into the same node.
    """
    stack: Records
    roots: Records
    """The nodes that a search starts from: the outputs, then the sources of delayed links."""
    order: Records
    """The live nodes of the genome decoded last, each after the nodes that feed it."""


def decode(genomes: Genomes) -> Wiring:
    return decode_with_order(genomes)[0]


def decode_with_order(genomes: Genomes) -> tuple[Wiring, Records]:
    """The wiring, and the positions of the last genome's live nodes in evaluation order."""
    longest, highest_id, n_nodes, all_squashed, highest_code = _measure(genomes)
    lists = np.empty((3, longest), np.int32)
    positions = np.empty(highest_id + 1, np.int32)
    walk = Walk(positions, np.empty(longest, VISIT), lists[0], lists[1], lists[2])
    networks = np.empty(genomes.size, NETWORK_RECORD)
    nodes = np.empty(n_nodes, NODE_RECORD)
    links = np.empty(len(genomes.genes) - n_nodes, LINK_RECORD)
    fields = (networks, nodes, links, genomes.n_inputs, genomes.n_outputs)
    most_hidden = _decode_all(genomes, walk, Wiring(*fields, 0, all_squashed))
    if highest_code >= N_INLINED:
        _add_addresses(nodes[: networks["end_node"][-1]])
    return Wiring(*fields, most_hidden, all_squashed), walk.order


def _add_addresses(nodes: Records) -> None:
    codes = nodes["activation"]
    for code in np.unique(codes[codes >= N_INLINED]).tolist():
        nodes["function"][codes == code] = address_of(code)


@kernel
def _measure(genomes: Genomes) -> tuple[int, int, int, bool, int]:
    """The longest genome's length, the highest node id, the number of nodes, `all_squashed`, and
    the highest activation code."""
    longest = 0
    for index in range(len(genomes.offsets) - 1):
        longest = max(longest, genomes.offsets[index + 1] - genomes.offsets[index])
    highest_id = 0
    n_nodes = 0
    all_squashed = True
    highest_code = 0
    for gene in genomes.genes:
        highest_id = max(highest_id, gene.innovation if gene.kind == NODE else 0)
        n_nodes += gene.kind == NODE
        all_squashed &= (gene.kind != NODE) | is_squashed(gene.activation)
        highest_code = max(highest_code, gene.activation)
    return longest, highest_id, n_nodes, all_squashed, highest_code


@inline
def _list_incoming(genes: Records, walk: Walk) -> None:
    """Chain each node's enabled incoming links, in gene order."""
    for position in range(len(genes)):
        if genes[position].kind == NODE:
            walk.position[genes[position].innovation] = position
            visit = walk.visits[position]
            visit.cell = NONE
            visit.first = NONE
            visit.pending = NONE
    for position in range(len(genes) - 1, -1, -1):
        if genes[position].kind != NODE and genes[position].enabled:
            target = walk.visits[walk.position[genes[position].target]]
            walk.visits[position].next = target.first
            target.first = position
            target.pending = position


@inline
def _order_nodes(genes: Records, walk: Walk, n_inputs: int, n_outputs: int) -> int:
    """Search back from the outputs and give a cell to each node reached. Return their number."""
    for output in range(n_outputs):
        walk.roots[output] = output
        walk.visits[output].cell = QUEUED
    n_roots = n_outputs
    n_live = 0
    next_cell = n_inputs + 1 + n_outputs
    root = 0
    while root < n_roots:
        walk.stack[0] = walk.roots[root]
        root += 1
        # A root that an earlier search has already reached is skipped.
        depth = 1 if walk.visits[walk.stack[0]].cell == QUEUED else 0
        while depth:
            position = walk.stack[depth - 1]
            visit = walk.visits[position]
            if visit.pending == NONE:  # all its sources are done, so the node comes next
                visit.cell = n_inputs + 1 + position if position < n_outputs else next_cell
                walk.order[n_live] = position
                next_cell += position >= n_outputs
                n_live += 1
                depth -= 1
                continue
            link = genes[visit.pending]
            visit.cell = ON_STACK
            visit.pending = walk.visits[visit.pending].next
            if link.source > n_inputs:
                source = walk.position[link.source]
                cell = walk.visits[source].cell
                unvisited = QUEUED <= cell <= NONE
                if link.kind == FORWARD and unvisited:
                    walk.stack[depth] = source
                    depth += 1
                elif cell == NONE:  # a delayed link's source is live, but need not come first
                    walk.roots[n_roots] = source
                    walk.visits[source].cell = QUEUED
                    n_roots += 1
    return n_live


@inline
def _write_links(
    genes: Records, walk: Walk, wiring: Wiring, position: int, first: int
) -> tuple[int, bool]:
    """Write the chain of links that begins at `position` to `wiring.links[first:]`, sorted by row.

    Return the index after the last link, and whether any of them is delayed.
    """
    links = wiring.links
    end = first
    any_delayed = False
    in_order = True
    while position != NONE:
        gene = genes[position]
        if gene.source <= wiring.n_inputs:
            cell = gene.source
        else:
            cell = walk.visits[walk.position[gene.source]].cell
        link = links[end]
        link.weight = gene.weight
        link.row = 2 * cell + (gene.kind == DELAYED)
        link.gene = position
        in_order &= end == first or links[end - 1].row < link.row
        any_delayed |= gene.kind == DELAYED
        position = walk.visits[position].next
        end += 1
    if not in_order:
        _sort_by_row(links[first:end])
    return end, any_delayed


@inline
def _sort_by_row(links: Records) -> None:
    """Shellsort, which needs no memory.

    Insertion sort would take quadratic time when every input also has a delayed link.
    """
    gap = 1
    while gap < len(links) // 4:
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, len(links)):
            # A record is a view of the array, so its fields are copied before it is overwritten.
            weight = links[place].weight
            row = links[place].row
            gene = links[place].gene
            while place >= gap and links[place - gap].row > row:
                links[place] = links[place - gap]
                place -= gap
            links[place].weight = weight
            links[place].row = row
            links[place].gene = gene
        gap //= 3


@kernel
def _decode_all(genomes: Genomes, walk: Walk, wiring: Wiring) -> int:
    """Fill in `wiring`, and return the most live hidden nodes of any genome."""
    n_nodes = 0
    n_links = 0
    most_live = 0
    for index in range(len(wiring.networks)):
        genes = genes_of(genomes, index)
        _list_incoming(genes, walk)
        n_live = _order_nodes(genes, walk, wiring.n_inputs, wiring.n_outputs)
        network = wiring.networks[index]
        network.first_node = n_nodes
        network.recurrent = False
        first_link = n_links
        for position in walk.order[:n_live]:
            visit = walk.visits[position]
            node = wiring.nodes[n_nodes]
            node.row = 2 * visit.cell
            node.activation = genes[position].activation
            node.output = position < wiring.n_outputs
            node.first_link = n_links
            n_links, any_delayed = _write_links(genes, walk, wiring, visit.first, n_links)
            node.end_link = n_links
            network.recurrent |= any_delayed
            n_nodes += 1
        network.end_node = n_nodes
        network.n_links = n_links - first_link
        most_live = max(most_live, n_live)
    return max(most_live - wiring.n_outputs, 0)
