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


class Origin(NamedTuple):
    """What a search starts from."""

    n_inputs: int
    n_outputs: int
    genes: Records | None = None
    """A structure to use in place of the search's own first one, ready for `begin_history`."""
    inherited: bool = False
    """Whether its weights count too. The first generation then includes this very genome."""


def activation_codes(config: Config) -> Ints:
    """The functions that nodes may take. Outputs start with the first."""
    return np.array([activations.NAMES.index(name) for name in config.activations])


def begin_history(genes: Records) -> Innovations:
    """Number the links of a run's first genome, whose nodes come first and have consecutive ids."""
    table = Innovations.starting_with(int(genes["innovation"][genes["kind"] == NODE].max()) + 1)
    table = table.with_room(len(genes))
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
    node_genes["innovation"], node_genes["activation"] = nodes, activation
    links["source"], links["target"], links["kind"] = sources, targets, FORWARD
    return genes


def check_room(count: int, n_links: int) -> None:
    if count * n_links > MAX_STARTING_LINKS:
        raise InputError(
            f"{count:,} genomes of {n_links:,} links each pass the limit of "
            f"{MAX_STARTING_LINKS:,} links: use fewer inputs or a smaller population_size"
        )


def fully_wired(
    n_inputs: int, n_outputs: int, n_hidden: int, activation: int, count: int
) -> Records:
    """Inputs and bias into every node, and one hidden layer into every output.

    Refuses a size of which `count` genomes would not fit in memory.
    """
    check_room(count, (n_inputs + 1) * (n_outputs + n_hidden) + n_hidden * n_outputs)
    n_sensors, first_hidden = n_inputs + 1, n_inputs + 1 + n_outputs
    nodes = range(n_sensors, first_hidden + n_hidden)
    into, sensors = np.divmod(np.arange(len(nodes) * n_sensors), n_sensors)
    hidden, outputs = np.divmod(np.arange(n_hidden * n_outputs), n_outputs)
    sources = np.concatenate([sensors, first_hidden + hidden])
    return wired(nodes, activation, sources, n_sensors + np.concatenate([into, outputs]))


def adopted(genomes: Genomes) -> Records:
    """A genome from another run with consecutive node ids, ready for `begin_history`."""
    is_node = genomes.genes["kind"] == NODE
    nodes, links = genomes.genes[is_node], genomes.genes[~is_node]
    old_ids = np.concatenate([np.arange(genomes.n_inputs + 1), nodes["innovation"]])
    for part, field in ((nodes, "innovation"), (links, "source"), (links, "target")):
        part[field] = np.searchsorted(old_ids, part[field])
    return joined([nodes, links], GENE)


def copies(genes: Records, count: int, n_inputs: int, n_outputs: int) -> Genomes:
    return alone(genes, n_inputs, n_outputs).take(np.zeros(count, np.int64))


def thinned(genomes: Genomes, most_hidden: int, rng: Generator) -> Genomes:
    """Fully wired genomes cut down to 1 to `most_hidden` hidden nodes and random links."""
    genes = genomes.genes.reshape(genomes.size, -1)
    last_output = genomes.n_inputs + genomes.n_outputs
    last_node = last_output + rng.integers(1, most_hidden + 1, (genomes.size, 1))
    is_node = genes["kind"] == NODE
    newest = np.where(is_node, genes["innovation"], np.maximum(genes["source"], genes["target"]))
    kept = (newest <= last_node) & (is_node | (rng.random(genes.shape) < RANDOM_LINK_SHARE))
    offsets = np.concatenate([[0], kept.sum(axis=1).cumsum()])
    return genomes._replace(genes=genes[kept], offsets=offsets)
