"""Mutations of one genome.

Kernels cannot allocate, so a genome that may grow is the first `length` genes of a longer array,
and a mutation that adds genes returns the new length. Forward links never form a cycle, even if
the disabled ones are counted.
"""

from typing import Any

from neat_gym._internal.arrays import Ints, Records
from neat_gym._internal.jit import as_int, helper, inline
from neat_gym._internal.maths import clip
from neat_gym.genome.genes import DELAYED, FORWARD, NODE
from neat_gym.genome.innovations import Innovations, link_number, node_number
from neat_gym.genome.rng import KernelRng, integer_below, uniform, uniform_within

LINK_ATTEMPTS = 20
NOT_FOUND = -1
ANY_NODE, ENABLED_LINK, DISABLED_LINK = range(3)
"""The classes of gene that a mutation can pick from."""


@inline
def _class_of(gene: Any) -> int:
    if gene.kind == NODE:
        return ANY_NODE
    return ENABLED_LINK if gene.enabled else DISABLED_LINK


@helper
def count_genes(genes: Records, wanted: int) -> int:
    count = 0
    for gene in genes:
        count += _class_of(gene) == wanted
    return count


@helper
def pick_gene(genes: Records, wanted: int, rng: KernelRng) -> int:
    """The position of a random gene of the wanted class, or NOT_FOUND if there is none."""
    skip = integer_below(rng, count_genes(genes, wanted))
    for position in range(len(genes)):
        skip -= _class_of(genes[position]) == wanted
        if skip < 0:
            return position
    return NOT_FOUND


@helper
def _make_room(genes: Records, length: int, innovation: int) -> int:
    """Open a blank gene at its sorted position, and return that position."""
    position = length
    while position > 0 and genes[position - 1].innovation > innovation:
        genes[position] = genes[position - 1]
        position -= 1
    gene = genes[position]
    gene.innovation = innovation
    gene.enabled = True
    gene.source = gene.target = 0
    gene.activation = 0
    gene.weight = 0
    return position


@helper
def insert_node(genes: Records, length: int, node: int, activation: int) -> int:
    gene = genes[_make_room(genes, length, node)]
    gene.kind = NODE
    gene.activation = activation
    return length + 1


@helper
def insert_link(
    genes: Records, length: int, link: tuple[int, int, int], weight: float, table: Innovations
) -> int:
    """`link` is (source, target, kind)."""
    source, target, kind = link
    gene = genes[_make_room(genes, length, link_number(table, source, target, kind))]
    gene.source, gene.target = source, target
    gene.kind = kind
    gene.weight = weight
    return length + 1


@helper
def _leads_to(genes: Records, start: int, goal: int, marks: Ints) -> bool:
    """Whether forward links lead from `start` to `goal`. Neither may be an input."""
    for gene in genes:
        marks[gene.innovation] = marks[gene.source] = 0
    marks[start] = 1
    spreading = True
    while spreading and not marks[goal]:
        spreading = False
        for gene in genes:
            if gene.kind == FORWARD and marks[gene.source] and not marks[gene.target]:
                marks[gene.target] = 1
                spreading = True
    return bool(marks[goal])


@helper
def _has_link(genes: Records, source: int, target: int, kind: int) -> bool:
    found = False
    for gene in genes:
        found |= gene.target == target and gene.source == source and gene.kind == kind
    return found


@helper
def find_new_link(
    genes: Records, shape: tuple[int, int], kind: int, marks: Ints, rng: KernelRng
) -> tuple[int, int, int]:
    """A random (source, target, kind) that the genome can take; the source is NOT_FOUND if none.

    `shape` is (inputs, outputs). Outputs feed only delayed links, and inputs only forward ones.
    """
    n_inputs, n_outputs = shape
    # The possible sources are the sensors (inputs and bias), then the nodes not skipped.
    skipped = n_outputs if kind == FORWARD else 0
    n_sensors = n_inputs + 1 if kind == FORWARD else 0
    n_sources = n_sensors + count_genes(genes, ANY_NODE) - skipped
    for _ in range(LINK_ATTEMPTS):
        source = integer_below(rng, n_sources)
        if source >= n_sensors:
            source = int(genes[skipped + pick_gene(genes[skipped:], ANY_NODE, rng)].innovation)
        target = int(genes[pick_gene(genes, ANY_NODE, rng)].innovation)
        if _has_link(genes, source, target, kind):
            continue
        if kind == DELAYED or source <= n_inputs or not _leads_to(genes, target, source, marks):
            return source, target, kind
    return NOT_FOUND, NOT_FOUND, kind


@helper
def unused_node(genes: Records, split_link: int, table: Innovations) -> int:
    """The id of the node that splitting a link would add to this genome."""
    earlier_splits = 0
    while True:
        node = node_number(table, split_link, earlier_splits)
        taken = False
        for gene in genes:
            taken |= gene.innovation == node
        if not taken:
            return node
        earlier_splits += 1


@helper
def add_node(
    genes: Records, length: int, n_inputs: int, activation: int, table: Innovations, rng: KernelRng
) -> int:
    """Split a random link with a new node.

    The link into the node has weight 1 and keeps any delay. The link out has the old weight. Links
    from the bias are avoided, because a node on one would only be another constant.
    """
    position = NOT_FOUND
    for _ in range(LINK_ATTEMPTS):
        position = pick_gene(genes[:length], ENABLED_LINK, rng)
        if position == NOT_FOUND or genes[position].source != n_inputs:
            break
    if position == NOT_FOUND:
        return length
    old = genes[position]
    old.enabled = False
    source, target = as_int(old.source), as_int(old.target)
    kind = as_int(old.kind)
    weight = old.weight
    node = unused_node(genes[:length], as_int(old.innovation), table)
    length = insert_node(genes, length, node, activation)
    length = insert_link(genes, length, (source, node, kind), 1.0, table)
    return insert_link(genes, length, (node, target, FORWARD), weight, table)


@helper
def switch_link(genes: Records, state: int, rng: KernelRng) -> None:
    """Disable a random ENABLED_LINK, or enable a random DISABLED_LINK."""
    position = pick_gene(genes, state, rng)
    if position != NOT_FOUND:
        genes[position].enabled = state == DISABLED_LINK


@helper
def weight_scale(source: int, kind: int, n_inputs: int, rates: Any) -> float:
    """The factor on a link's random weights and perturbations.

    An input may be small and so need a large weight, but the bias and delayed values are about 1.
    """
    return float(rates.inner_weight_scale if source == n_inputs or kind == DELAYED else 1.0)


@helper
def mutate_weights(genes: Records, n_inputs: int, rates: Any, rng: KernelRng) -> None:
    """Perturb or redraw weights. `rates` has the weight fields of `Config`."""
    redrawn = rates.mutated_weight_share * rates.redrawn_weight_share
    # Each genome draws its own bound, so that both coarse and fine steps are always being tried.
    bound = rates.perturbation * (1.0 - uniform(rng)) ** rates.perturbation_skew
    for gene in genes:
        if gene.kind == NODE:
            continue
        draw = uniform(rng)
        scale = weight_scale(as_int(gene.source), as_int(gene.kind), n_inputs, rates)
        if draw < redrawn:
            gene.weight = scale * uniform_within(rng, rates.weight_range)
        elif draw < rates.mutated_weight_share:
            moved = gene.weight + scale * uniform_within(rng, bound)
            gene.weight = clip(moved, -rates.weight_limit, rates.weight_limit)
