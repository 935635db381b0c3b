"""One generation of the 2002 algorithm's offspring, bred in a single compiled loop."""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Floats, Ints, Records
from neat_gym._internal.jit import as_int, helper, inline, kernel
from neat_gym.config import Config
from neat_gym.genome import mutation
from neat_gym.genome.crossover import cross
from neat_gym.genome.genes import GENE, Genomes, copy_genes, genes_of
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
    synchronous: bool
    fixed_outputs: bool
    """Whether outputs keep their activation."""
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


@inline
def _draw_mate(parents: Parents, species: int, rates: Rates, rng: KernelRng) -> int:
    """A parent from the same species, or now and then the champion of another."""
    if uniform(rng) >= rates.interspecies_rate:
        return _draw_parent(parents, species, rates, rng)
    n_species = len(parents.sizes)
    other = (species + 1 + integer_below(rng, n_species - 1)) % n_species
    return int(parents.ranking[parents.starts[other]])


@helper
def draw_pair(parents: Parents, species: int, rates: Rates, rng: KernelRng) -> tuple[int, int]:
    """A child's parents, the fitter first. Without crossover they are one and the same.

    The smaller wins a tie in fitness.
    """
    mother = _draw_parent(parents, species, rates, rng)
    is_crossed = uniform(rng) < rates.crossover_rate
    father = _draw_mate(parents, species, rates, rng) if is_crossed else mother
    is_tie = parents.fitness[father] == parents.fitness[mother]
    is_smaller = len(genes_of(parents.genomes, father)) < len(genes_of(parents.genomes, mother))
    if parents.fitness[father] > parents.fitness[mother] or (is_tie and is_smaller):
        return father, mother
    return mother, father


@helper
def cross_pair(
    genomes: Genomes, pair: tuple[int, int], child: Records, rates: Rates, rng: KernelRng
) -> int:
    """Write the child of two genomes, the fitter first, and return its length."""
    fitter = genes_of(genomes, pair[0])
    other = genes_of(genomes, pair[1])
    averaging = uniform(rng) < rates.averaging_rate
    return cross(fitter, other, child, averaging, rates.stay_disabled_rate, rng)


@inline
def has_elite(parents: Parents, species: int, rates: Rates) -> bool:
    """Whether its first child is its champion, unchanged."""
    is_large = parents.sizes[species] >= rates.elite_species_size
    return bool(is_large or species == parents.best_species)


@helper
def _make_child(
    parents: Parents, species: int, child: Records, variation: Variation, rng: KernelRng
) -> int:
    """Write a child by mutation, mostly after crossover, and return its length."""
    genomes = parents.genomes
    fitter, other = draw_pair(parents, species, variation.rates, rng)
    if fitter == other:
        length = copy_genes(genes_of(genomes, fitter), child)
    else:
        length = cross_pair(genomes, (fitter, other), child, variation.rates, rng)
    return mutate(child, length, (genomes.n_inputs, genomes.n_outputs), variation, rng)


@helper
def mutate(
    child: Records, length: int, shape: tuple[int, int], variation: Variation, rng: KernelRng
) -> int:
    """Mutate a child in place, and return its new length. Each mutation has a draw of its own."""
    rates, activations, synchronous, fixed_outputs, table = variation
    if uniform(rng) < rates.weight_mutation_rate:
        mutation.mutate_weights(child[:length], shape, rates, rng)
    if uniform(rng) < rates.disable_rate:
        mutation.switch_link(child[:length], as_int(mutation.ENABLED_LINK), rng)
    if uniform(rng) < rates.enable_rate:
        mutation.switch_link(child[:length], as_int(mutation.DISABLED_LINK), rng)
    if len(activations) > 1 and uniform(rng) < rates.activation_mutation_rate:
        position = mutation.pick_gene(child[:length], mutation.ANY_NODE, rng)
        if position >= shape[1] or not fixed_outputs:
            child[position].activation = activations[integer_below(rng, len(activations))]
    if uniform(rng) < rates.add_node_rate:
        activation = activations[integer_below(rng, len(activations))]
        length = mutation.add_node(child, length, shape[0], activation, synchronous, table, rng)
    if uniform(rng) < rates.add_link_rate:
        if uniform(rng) < rates.delayed_link_share:
            link = mutation.find_recurrent_link(child[:length], rng)
        else:
            link = mutation.find_onward_link(child[:length], shape, synchronous, table.marks, rng)
        source = link[0]
        if source != mutation.NOT_FOUND:
            weight = mutation.weight_scale(source, shape, rates)
            weight *= uniform_within(rng, rates.weight_range)
            length = mutation.insert_link(child, length, link, weight, table)
    return length


@kernel
def _breed(
    parents: Parents, variation: Variation, genes: Records, offsets: Ints, bred: int, rng: KernelRng
) -> int:
    """Breed from child number `bred` on, until done or out of room. Returns the number bred."""
    genomes = parents.genomes
    rates = variation.rates
    longest = 0
    for index in range(len(parents.fitness)):
        longest = max(longest, len(genes_of(genomes, index)))
    end = 0
    for species in range(len(parents.sizes)):
        first = end
        end = first + parents.offspring[species]
        while bred < end:
            child = genes[offsets[bred] :]
            if len(child) < longest + MAX_NEW_GENES:
                return bred
            if bred == first and has_elite(parents, species, rates):
                elite = parents.ranking[parents.starts[species]]
                length = copy_genes(genes_of(genomes, elite), child)
            else:
                length = _make_child(parents, species, child, variation, rng)
            offsets[bred + 1] = offsets[bred] + length
            bred += 1
    return bred
