"""One generation of the 2002 algorithm's offspring, bred in a single compiled loop."""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.jit import helper, inline, kernel
from neat_gym.config import Config
from neat_gym.genome import mutation
from neat_gym.genome.crossover import cross
from neat_gym.genome.genes import DELAYED, FORWARD, GENE, Genomes, copy_genes, genes_of
from neat_gym.genome.innovations import Innovations
from neat_gym.genome.rng import KernelRng, integer_below, uniform, uniform_within

MAX_NEW_GENES = 4
"""A node with its two links, and one more link."""


class Rates(NamedTuple):
    """The fields of `Config` that breeding reads, in a form that kernels can take.

    `PaperSearch` makes one, and the mutations read it.
    """

    weight_range: float
    weight_limit: float
    inner_weight_scale: float
    perturbation: float
    perturbation_skew: float
    weight_mutation_rate: float
    mutated_weight_share: float
    redrawn_weight_share: float
    add_node_rate: float
    add_link_rate: float
    delayed_link_share: float
    disable_rate: float
    enable_rate: float
    activation_mutation_rate: float
    crossover_rate: float
    averaging_rate: float
    stay_disabled_rate: float
    interspecies_rate: float
    parent_share: float
    elite_species_size: float

    @staticmethod
    def of(config: Config) -> Rates:
        rates = Rates(*(float(getattr(config, field)) for field in Rates._fields))
        if not config.growth:
            rates = rates._replace(add_node_rate=0.0, add_link_rate=0.0)
        if not config.recurrent:
            rates = rates._replace(delayed_link_share=0.0)
        return rates


class Parents(NamedTuple):
    """An evaluated generation, ranked within its species.

    `PaperSearch` passes one to `breed` to say who may have children, and how many.
    """

    genomes: Genomes
    fitness: Floats
    ranking: Ints
    """Genome indices, species by species, each from fittest to least fit."""
    starts: Ints
    """Where each species begins in `ranking`."""
    sizes: Ints
    """How many members each species has."""
    offspring: Ints
    """How many children each species gets."""
    best_species: int
    """The species of the generation's best genome, which survives however small the species is."""


class Variation(NamedTuple):
    """What crossover and mutation need besides the parents.

    `PaperSearch` passes one to `breed`, which adds to its innovation table.
    """

    rates: Rates
    activations: Ints
    table: Innovations


def breed(parents: Parents, variation: Variation, rng: KernelRng) -> Genomes:
    """The next generation. The innovation table needs room for MAX_NEW_GENES a child."""
    size = int(parents.offspring.sum())
    genes = np.empty(size * MAX_NEW_GENES + len(parents.genomes.genes) * 5 // 4, GENE)
    offsets = np.zeros(size + 1, np.int64)
    bred = _breed(parents, variation, genes, offsets, 0, rng)
    # The length of `genes` is a guess, so the kernel may stop early for lack of room.
    while bred < size:
        genes = np.resize(genes, 2 * len(genes))
        bred = _breed(parents, variation, genes, offsets, bred, rng)
    return Genomes(
        genes[: offsets[-1]], offsets, parents.genomes.n_inputs, parents.genomes.n_outputs
    )


@inline
def _draw_parent(parents: Parents, species: int, rates: Rates, rng: KernelRng) -> int:
    """A random genome from the fittest `parent_share` of a species."""
    survivors = min(int(rates.parent_share * parents.sizes[species]) + 1, parents.sizes[species])
    return int(parents.ranking[parents.starts[species] + integer_below(rng, survivors)])


@helper
def _mate(parents: Parents, species: int, child: Records, rates: Rates, rng: KernelRng) -> int:
    """Write a child by crossover or by copying one parent, and return its length."""
    mother = _draw_parent(parents, species, rates, rng)
    if uniform(rng) >= rates.crossover_rate:
        return copy_genes(genes_of(parents.genomes, mother), child)
    n_species = len(parents.sizes)
    if uniform(rng) < rates.interspecies_rate:
        species = (species + 1 + integer_below(rng, n_species - 1)) % n_species
    father = _draw_parent(parents, species, rates, rng)
    # Both parents were drawn at random, so a tie needs no further draw.
    if parents.fitness[father] > parents.fitness[mother]:
        mother, father = father, mother
    fitter = genes_of(parents.genomes, mother)
    other = genes_of(parents.genomes, father)
    averaging = uniform(rng) < rates.averaging_rate
    return cross(fitter, other, child, averaging, rates.stay_disabled_rate, rng)


@helper
def _mutate(
    child: Records, length: int, shape: tuple[int, int], variation: Variation, rng: KernelRng
) -> int:
    """Mutate a child in place, and return its new length."""
    rates, activations, table = variation
    n_inputs = shape[0]
    # One random number decides the weight, node and link mutations, each at its own rate. A new
    # node then comes with a new link, which it needs to be useful, and seldom with new weights,
    # which would hide its effect.
    draw = uniform(rng)
    if draw >= 1.0 - rates.weight_mutation_rate:
        mutation.mutate_weights(child[:length], n_inputs, rates, rng)
    if uniform(rng) < rates.disable_rate:
        mutation.switch_link(child[:length], mutation.ENABLED_LINK, rng)
    if uniform(rng) < rates.enable_rate:
        mutation.switch_link(child[:length], mutation.DISABLED_LINK, rng)
    if len(activations) > 1 and uniform(rng) < rates.activation_mutation_rate:
        node = child[mutation.pick_gene(child[:length], mutation.ANY_NODE, rng)]
        node.activation = activations[integer_below(rng, len(activations))]
    if draw < rates.add_node_rate:
        activation = activations[integer_below(rng, len(activations))]
        length = mutation.add_node(child, length, n_inputs, activation, table, rng)
    if draw < rates.add_link_rate:
        kind = DELAYED if uniform(rng) < rates.delayed_link_share else FORWARD
        link = mutation.find_new_link(child[:length], shape, kind, table.marks, rng)
        source = link[0]
        if source != mutation.NOT_FOUND:
            scale = mutation.weight_scale(source, kind, n_inputs, rates)
            weight = scale * uniform_within(rng, rates.weight_range)
            length = mutation.insert_link(child, length, link, weight, table)
    return length


@kernel
def _breed(
    parents: Parents, variation: Variation, genes: Records, offsets: Ints, bred: int, rng: KernelRng
) -> int:
    """Breed from child number `bred` on, until done or out of room. Returns the number bred."""
    genomes = parents.genomes
    rates = variation.rates
    shape = (genomes.n_inputs, genomes.n_outputs)
    longest = 0
    for index in range(len(parents.fitness)):
        longest = max(longest, len(genes_of(genomes, index)))
    end = 0
    for species in range(len(parents.sizes)):
        first = end
        end = first + parents.offspring[species]
        has_elite = (
            parents.sizes[species] >= rates.elite_species_size or species == parents.best_species
        )
        while bred < end:
            child = genes[offsets[bred] :]
            if len(child) < longest + MAX_NEW_GENES:
                return bred
            if bred == first and has_elite:
                elite = parents.ranking[parents.starts[species]]
                length = copy_genes(genes_of(genomes, elite), child)
            else:
                length = _mate(parents, species, child, rates, rng)
                length = _mutate(child, length, shape, variation, rng)
            offsets[bred + 1] = offsets[bred] + length
            bred += 1
    return bred
