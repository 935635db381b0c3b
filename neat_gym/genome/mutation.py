"""Mutations of one genome.

Kernels cannot allocate, so a genome that may grow is the first `length` genes of a longer array,
and a mutation that adds genes returns the new length. Forward links never form a cycle, even if
the disabled ones are counted.

In a synchronous genome every link from a hidden node is delayed, so that all nodes in effect update
at once, as in Stanley's C++. Such links stand in for forward ones.
"""

from typing import Any

from neat_gym._internal.arrays import Ints, Records
from neat_gym._internal.jit import as_int, helper, inline
from neat_gym._internal.maths import clip
from neat_gym.genome.genes import DELAYED, FORWARD, NODE
from neat_gym.genome.innovations import Innovations, link_number, node_number
from neat_gym.genome.rng import KernelRng, integer_below, uniform, uniform_within

LINK_ATTEMPTS = 20
SELF_LOOP_SHARE = 0.5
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


@inline
def _is_output(node: int, shape: tuple[int, int]) -> bool:
    n_inputs, n_outputs = shape
    return n_inputs < node <= n_inputs + n_outputs


@inline
def onward_kind(synchronous: bool) -> int:
    """The kind of a link from a hidden node that is not meant as a loop."""
    return DELAYED if synchronous else FORWARD


@helper
def _leads_to(
    genes: Records, ends: tuple[int, int], shape: tuple[int, int], kind: int, marks: Ints
) -> bool:
    """Whether links of this kind lead from one node to another, other than through an output."""
    start, goal = ends
    for gene in genes:
        marks[gene.innovation] = marks[gene.source] = 0
    marks[start] = 1
    spreading = True
    while spreading and not marks[goal]:
        spreading = False
        for gene in genes:
            is_new = gene.kind == kind and marks[gene.source] and not marks[gene.target]
            if is_new and (kind == FORWARD or not _is_output(as_int(gene.source), shape)):
                marks[gene.target] = 1
                spreading = True
    return bool(marks[goal])


@helper
def _has_link(genes: Records, source: int, target: int, kind: int) -> bool:
    found = False
    for gene in genes:
        found |= gene.target == target and gene.source == source and gene.kind == kind
    return found


@inline
def _pick_node(genes: Records, rng: KernelRng) -> int:
    return as_int(genes[pick_gene(genes, ANY_NODE, rng)].innovation)


@helper
def find_onward_link(
    genes: Records, shape: tuple[int, int], synchronous: bool, marks: Ints, rng: KernelRng
) -> tuple[int, int, int]:
    """A random new (source, target, kind) that closes no loop; the source is NOT_FOUND if none.

    `shape` is (inputs, outputs). Its source is an input, the bias or a hidden node.
    """
    n_inputs, n_outputs = shape
    n_sources = n_inputs + 1 + count_genes(genes, ANY_NODE) - n_outputs
    for _ in range(LINK_ATTEMPTS):
        source = integer_below(rng, n_sources)
        kind = as_int(FORWARD)
        if source > n_inputs:
            source = _pick_node(genes[n_outputs:], rng)
            kind = onward_kind(synchronous)
        target = _pick_node(genes, rng)
        if _has_link(genes, source, target, kind):
            continue
        if source <= n_inputs or not _leads_to(genes, (target, source), shape, kind, marks):
            return source, target, kind
    return NOT_FOUND, NOT_FOUND, FORWARD


@helper
def find_recurrent_link(genes: Records, rng: KernelRng) -> tuple[int, int, int]:
    """As `find_onward_link`, for a delayed link between any two nodes, or a self-loop."""
    for _ in range(LINK_ATTEMPTS):
        source = _pick_node(genes, rng)
        target = source if uniform(rng) < SELF_LOOP_SHARE else _pick_node(genes, rng)
        if not _has_link(genes, source, target, as_int(DELAYED)):
            return source, target, DELAYED
    return NOT_FOUND, NOT_FOUND, DELAYED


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
    genes: Records,
    length: int,
    n_inputs: int,
    activation: int,
    synchronous: bool,
    table: Innovations,
    rng: KernelRng,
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
    return insert_link(genes, length, (node, target, onward_kind(synchronous)), weight, table)


@helper
def switch_link(genes: Records, state: int, rng: KernelRng) -> None:
    """Disable a random ENABLED_LINK, or enable a random DISABLED_LINK."""
    position = pick_gene(genes, state, rng)
    if position != NOT_FOUND:
        genes[position].enabled = state == DISABLED_LINK


@inline
def weight_scale(source: int, shape: tuple[int, int], rates: Any) -> float:
    """The factor on a link's random weights and perturbations.

    At 0.5 it gives the C++'s steps, where the bias is 0.5 and an output spans 1 rather than 2.
    """
    is_inner = source == shape[0] or _is_output(source, shape)
    return float(rates.inner_weight_scale if is_inner else 1.0)


@helper
def mutate_weights(genes: Records, shape: tuple[int, int], rates: Any, rng: KernelRng) -> None:
    """Perturb or redraw weights. `rates` has the weight fields of `Config`."""
    redrawn = rates.mutated_weight_share * rates.redrawn_weight_share
    bound = rates.perturbation
    if rates.perturbation_skew:
        bound *= (1.0 - uniform(rng)) ** rates.perturbation_skew
    for gene in genes:
        if gene.kind == NODE:
            continue
        draw = uniform(rng)
        scale = weight_scale(as_int(gene.source), shape, rates)
        if draw < redrawn:
            gene.weight = scale * uniform_within(rng, rates.perturbation)
        elif draw < rates.mutated_weight_share:
            gene.weight += scale * uniform_within(rng, bound)
        else:
            continue
        gene.weight = clip(gene.weight, -rates.weight_limit, rates.weight_limit)
