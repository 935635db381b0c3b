"""The genomes that a run starts from."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from neat_gym import activations
from neat_gym._internal.arrays import Ints, Records, joined
from neat_gym._internal.jit import kernel
from neat_gym._internal.limits import MAX_STARTING_LINKS
from neat_gym.config import Config
from neat_gym.errors import InputError
from neat_gym.genome.genes import FORWARD, GENE, NODE, Genomes, alone
from neat_gym.genome.innovations import Innovations, link_number

RANDOM_LINK_SHARE = 0.5
"""The chance that a genome with a random starting structure has each possible link."""


class Origin(NamedTuple):
    """What a search starts from: the genomes' shape, and perhaps a given genome.

    `Population` passes one to `PackedSearch.start`.
    """

    n_inputs: int
    n_outputs: int
    genes: Records | None = None
    """A structure to use in place of the search's own. Its links are not yet numbered."""
    inherited: bool = False
    """Whether the weights of `genes` are kept too. If so, the first generation includes it."""


def activation_codes(config: Config) -> Ints:
    """The functions that nodes may take. Outputs start with the first."""
    return np.array([activations.CODES[name] for name in config.activations])


def begin_history(genes: Records) -> Innovations:
    """Start a run's innovation table, and number the links of its first genome in place.

    The genome's nodes must come before its links and have consecutive ids.
    """
    last_node = int(genes["innovation"][genes["kind"] == NODE].max())
    table = Innovations.starting_with(last_node + 1).with_room(len(genes))
    number_links(genes, table)
    return table


@kernel
def number_links(genes: Records, table: Innovations) -> None:
    for gene in genes:
        if gene.kind != NODE:
            gene.innovation = link_number(table, gene.source, gene.target, gene.kind)


def wired(nodes: range, activation: int, sources: Ints, targets: Ints) -> Records:
    """Genes for these nodes and forward links of weight zero, the links not yet numbered."""
    genes = np.zeros(len(nodes) + len(sources), GENE)
    genes["enabled"] = True
    node_genes, links = genes[: len(nodes)], genes[len(nodes) :]
    node_genes["innovation"] = nodes
    node_genes["activation"] = activation
    links["source"], links["target"] = sources, targets
    links["kind"] = FORWARD
    return genes


def check_room(count: int, n_links: int) -> None:
    """Refuse a first generation that would not fit in memory."""
    if count * n_links > MAX_STARTING_LINKS:
        raise InputError(
            f"{count:,} genomes of {n_links:,} links each pass the limit of "
            f"{MAX_STARTING_LINKS:,} links: use fewer inputs or a smaller population_size"
        )


def fully_wired(
    n_inputs: int, n_outputs: int, n_hidden: int, activation: int, count: int
) -> Records:
    """Genes that link the inputs and the bias to every node, and each hidden node to every output.

    Raises InputError if `count` such genomes would not fit in memory.
    """
    check_room(count, (n_inputs + 1) * (n_outputs + n_hidden) + n_hidden * n_outputs)
    n_sensors = n_inputs + 1
    first_hidden = n_sensors + n_outputs
    nodes = range(n_sensors, first_hidden + n_hidden)
    fed_nodes, sensors = np.divmod(np.arange(len(nodes) * n_sensors), n_sensors)
    hidden, outputs = np.divmod(np.arange(n_hidden * n_outputs), n_outputs)
    sources = np.concatenate([sensors, first_hidden + hidden])
    targets = n_sensors + np.concatenate([fed_nodes, outputs])
    return wired(nodes, activation, sources, targets)


def first_structure(
    n_inputs: int, n_outputs: int, n_hidden: int, config: Config, count: int
) -> Records:
    """`fully_wired`, with the activations that the settings ask for."""
    genes = fully_wired(n_inputs, n_outputs, n_hidden, activation_codes(config)[0], count)
    if config.output_range is not None:
        genes["activation"][:n_outputs] = activations.IDENTITY
    return genes


def renumbered(genomes: Genomes) -> Records:
    """The genes of a genome from another run, with the node ids that `begin_history` needs."""
    is_node = genomes.genes["kind"] == NODE
    nodes, links = genomes.genes[is_node], genomes.genes[~is_node]
    old_ids = np.concatenate([np.arange(genomes.n_inputs + 1), nodes["innovation"]])
    for part, field in ((nodes, "innovation"), (links, "source"), (links, "target")):
        part[field] = np.searchsorted(old_ids, part[field])
    return joined([nodes, links], GENE)


def copies(genes: Records, count: int, n_inputs: int, n_outputs: int) -> Genomes:
    return alone(genes, n_inputs, n_outputs).take(np.zeros(count, np.int64))


def thinned(genomes: Genomes, max_hidden: int, rng: Generator) -> Genomes:
    """Fully wired genomes cut down to 1 to `max_hidden` hidden nodes and random links."""
    genes = genomes.genes.reshape(genomes.size, -1)
    last_output = genomes.n_inputs + genomes.n_outputs
    last_node = last_output + rng.integers(1, max_hidden + 1, (genomes.size, 1))
    is_node = genes["kind"] == NODE
    highest_node = np.where(
        is_node, genes["innovation"], np.maximum(genes["source"], genes["target"])
    )
    kept = (highest_node <= last_node) & (is_node | (rng.random(genes.shape) < RANDOM_LINK_SHARE))
    offsets = np.concatenate([[0], kept.sum(axis=1).cumsum()])
    return genomes._replace(genes=genes[kept], offsets=offsets)
