"""Genomes decoded to flat arrays of live nodes and links, in the order they are evaluated.

A network keeps its values in cells: the inputs, the bias, the outputs, then its live hidden nodes
in order. Cell `c` has two rows: `2c` for its value now, and `2c + 1` for its value a step ago.
A node adds up its links in the order of their rows, which every evaluator can follow exactly.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.jit import inline, kernel
from neat_gym.activations import is_squashed
from neat_gym.genome.genes import DELAYED, FORWARD, NODE, Genomes, genes_of

NETWORK = np.dtype(
    [("first_node", "u4"), ("end_node", "u4"), ("n_links", "u4"), ("recurrent", "u4")]
)
UNIT = np.dtype(
    [
        ("row", "u4"),
        ("activation", "u2"),
        ("output", "?"),
        ("first_link", "u4"),
        ("end_link", "u4"),
    ],
    align=True,
)
LINK = np.dtype([("weight", "f8"), ("row", "u4"), ("gene", "u4")])
VISIT = np.dtype([("cell", "i4"), ("first", "i4"), ("pending", "i4"), ("next", "i4")])
NONE, QUEUED, OPEN = -1, -2, -3


class Sheets(NamedTuple):
    """The weights of networks that share a substrate: a row each, in the order of its blocks."""

    weights: Floats
    sizes: Ints
    bias: bool
    totals: Floats
    """Scratch space."""


class Wiring(NamedTuple):
    networks: Records
    nodes: Records
    links: Records
    n_inputs: int
    n_outputs: int
    most_hidden: int
    all_squashed: bool
    """Whether every node is a sigmoid or a tanh."""
    sheets: Sheets | None = None
    """If present, these run in place of the graph."""

    def unshared(self) -> "Wiring":
        """With scratch space of its own, for another thread."""
        sheets = self.sheets
        return (
            self
            if sheets is None
            else self._replace(sheets=sheets._replace(totals=sheets.totals.copy()))
        )

    @property
    def n_rows(self) -> int:
        """Enough for any of the networks, and after those a row for each finished output."""
        return 2 * (self.n_inputs + 1 + self.n_outputs + self.most_hidden) + self.n_outputs


class Walk(NamedTuple):
    """Scratch space for decoding a genome. It speaks of genes by their position."""

    position: Records
    """By node id."""
    visits: Records
    """For a node: its cell, its `first` incoming link and the one `pending`. For a link: `next`."""
    stack: Records
    roots: Records
    order: Records
    """The live nodes, each after those that feed it. Left holding those of the last genome."""


def decode(genomes: Genomes) -> Wiring:
    return decode_with_order(genomes)[0]


def decode_with_order(genomes: Genomes) -> tuple[Wiring, Records]:
    longest, highest, n_nodes, all_squashed = _measure(genomes)
    lists = np.empty((3, longest), np.int32)
    walk = Walk(
        np.empty(highest + 1, np.int32), np.empty(longest, VISIT), lists[0], lists[1], lists[2]
    )
    networks, nodes = np.empty(genomes.size, NETWORK), np.empty(n_nodes, UNIT)
    fixed = (
        networks,
        nodes,
        np.empty(len(genomes.genes) - n_nodes, LINK),
        genomes.n_inputs,
        genomes.n_outputs,
    )
    most_hidden = _decode_all(genomes, walk, Wiring(*fixed, 0, all_squashed))
    return Wiring(*fixed, most_hidden, all_squashed), walk.order


@kernel
def _measure(genomes: Genomes) -> tuple[int, int, int, bool]:
    """The longest genome's length, the highest node id, the number of nodes, and `all_squashed`."""
    longest = highest = n_nodes = 0
    all_squashed = True
    for index in range(len(genomes.offsets) - 1):
        longest = max(longest, genomes.offsets[index + 1] - genomes.offsets[index])
    for gene in genomes.genes:
        highest = max(highest, gene.innovation if gene.kind == NODE else 0)
        n_nodes += gene.kind == NODE
        all_squashed &= (gene.kind != NODE) | is_squashed(gene.activation)
    return longest, highest, n_nodes, all_squashed


@inline
def _list_incoming(genes: Records, walk: Walk) -> None:
    """Chain each node's enabled incoming links, in gene order."""
    for position in range(len(genes)):
        if genes[position].kind == NODE:
            walk.position[genes[position].innovation] = position
            visit = walk.visits[position]
            visit.cell, visit.first, visit.pending = NONE, NONE, NONE
    for position in range(len(genes) - 1, -1, -1):
        if genes[position].kind != NODE and genes[position].enabled:
            target = walk.visits[walk.position[genes[position].target]]
            walk.visits[position].next = target.first
            target.first = target.pending = position


@inline
def _order_nodes(genes: Records, walk: Walk, n_inputs: int, n_outputs: int) -> int:
    """Walk back from the outputs, giving a cell to each node reached; return how many were."""
    for output in range(n_outputs):
        walk.roots[output], walk.visits[output].cell = output, QUEUED
    n_roots, n_live, root, next_cell = n_outputs, 0, 0, n_inputs + 1 + n_outputs
    while root < n_roots:
        walk.stack[0] = walk.roots[root]
        root, depth = root + 1, int(walk.visits[walk.stack[0]].cell == QUEUED)
        while depth:
            position = walk.stack[depth - 1]
            visit = walk.visits[position]
            if visit.pending == NONE:
                visit.cell = n_inputs + 1 + position if position < n_outputs else next_cell
                walk.order[n_live] = position
                next_cell += position >= n_outputs
                n_live += 1
                depth -= 1
                continue
            link = genes[visit.pending]
            visit.cell, visit.pending = OPEN, walk.visits[visit.pending].next
            if link.source > n_inputs:
                source = walk.position[link.source]
                cell = walk.visits[source].cell
                if link.kind == FORWARD and QUEUED <= cell <= NONE:
                    walk.stack[depth], depth = source, depth + 1
                elif cell == NONE:  # a delayed link's source is live, but need not come first
                    walk.roots[n_roots] = source
                    walk.visits[source].cell = QUEUED
                    n_roots += 1
    return n_live


@inline
def _write_links(
    genes: Records, walk: Walk, wiring: Wiring, position: int, first: int
) -> tuple[int, bool]:
    """Write a chain of links by row from `first` on. Return their end, and if any is delayed."""
    links, end, delayed, in_order = wiring.links, first, False, True
    while position != NONE:
        gene = genes[position]
        cell = (
            gene.source
            if gene.source <= wiring.n_inputs
            else walk.visits[walk.position[gene.source]].cell
        )
        link = links[end]
        link.weight, link.row, link.gene = gene.weight, 2 * cell + (gene.kind == DELAYED), position
        in_order &= end == first or links[end - 1].row < link.row
        delayed |= gene.kind == DELAYED
        position, end = walk.visits[position].next, end + 1
    if not in_order:
        _sort_by_row(links[first:end])
    return end, delayed


@inline
def _sort_by_row(links: Records) -> None:
    """Shellsort: in place, and not quadratic when every input also has a delayed link."""
    gap = 1
    while gap < len(links) // 4:
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, len(links)):
            weight, row, gene = links[place].weight, links[place].row, links[place].gene
            while place >= gap and links[place - gap].row > row:
                links[place] = links[place - gap]
                place -= gap
            links[place].weight, links[place].row, links[place].gene = weight, row, gene
        gap //= 3


@kernel
def _decode_all(genomes: Genomes, walk: Walk, wiring: Wiring) -> int:
    """Fill in `wiring`, and return the most live hidden nodes of any genome."""
    n_nodes = n_links = most_live = 0
    for index in range(len(wiring.networks)):
        genes, network = genes_of(genomes, index), wiring.networks[index]
        _list_incoming(genes, walk)
        n_live = _order_nodes(genes, walk, wiring.n_inputs, wiring.n_outputs)
        network.first_node, network.recurrent, first_link = n_nodes, False, n_links
        for position in walk.order[:n_live]:
            node, visit = wiring.nodes[n_nodes], walk.visits[position]
            node.row, node.activation = 2 * visit.cell, genes[position].activation
            node.output, node.first_link = position < wiring.n_outputs, n_links
            n_links, delayed = _write_links(genes, walk, wiring, visit.first, n_links)
            node.end_link, n_nodes = n_links, n_nodes + 1
            network.recurrent |= delayed
        network.end_node, network.n_links = n_nodes, n_links - first_link
        most_live = max(most_live, n_live)
    return max(most_live - wiring.n_outputs, 0)
