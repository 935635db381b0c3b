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
from neat_gym.genome.rng import Dice, below, roll, within

MOST_NEW_GENES = 4
"""A node with its two links, and one more link."""


class Rates(NamedTuple):
    """The fields of `Config` that breeding reads, in a form that kernels can take."""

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
    def of(config: Config) -> "Rates":
        rates = Rates(*(float(getattr(config, field)) for field in Rates._fields))
        if not config.growth:
            rates = rates._replace(add_node_rate=0.0, add_link_rate=0.0)
        return rates if config.recurrent else rates._replace(delayed_link_share=0.0)


class Parents(NamedTuple):
    genomes: Genomes
    fitness: Floats
    ranking: Ints
    """Genome indices, species by species, each from fittest to least fit."""
    starts: Ints
    """Where each species begins in `ranking`."""
    sizes: Ints
    offspring: Ints
    best_species: int
    """Holds the generation's best genome, which survives however small its species is."""


class Variation(NamedTuple):
    rates: Rates
    activations: Ints
    table: Innovations


def breed(parents: Parents, variation: Variation, dice: Dice) -> Genomes:
    """The next generation. The innovation table needs room for MOST_NEW_GENES a child."""
    size = int(parents.offspring.sum())
    genes = np.empty(size * MOST_NEW_GENES + len(parents.genomes.genes) * 5 // 4, GENE)
    offsets = np.zeros(size + 1, np.int64)
    bred = 0
    # The room is a guess: when large genomes take over, breeding pauses for more.
    while (bred := _breed(parents, variation, genes, offsets, bred, dice)) < size:
        genes = np.resize(genes, 2 * len(genes))
    return Genomes(genes[: offsets[-1]], offsets, *parents.genomes[2:])


def mutated(genes: Records, n_inputs: int, rates: Rates, dice: Dice) -> Records:
    """One child, with its weights mutated."""
    child = genes.copy()
    _mutate_weights(child, n_inputs, rates, dice)
    return child


_mutate_weights = kernel(mutation.mutate_weights)


@inline
def _draw_parent(parents: Parents, species: int, rates: Rates, dice: Dice) -> int:
    survivors = min(int(rates.parent_share * parents.sizes[species]) + 1, parents.sizes[species])
    return int(parents.ranking[parents.starts[species] + below(dice, survivors)])


@helper
def _mate(parents: Parents, species: int, child: Records, rates: Rates, dice: Dice) -> int:
    mother = _draw_parent(parents, species, rates, dice)
    if roll(dice) >= rates.crossover_rate:
        return copy_genes(genes_of(parents.genomes, mother), child)
    n_species = len(parents.sizes)
    if roll(dice) < rates.interspecies_rate:
        species = (species + 1 + below(dice, n_species - 1)) % n_species
    father = _draw_parent(parents, species, rates, dice)
    # Both were drawn at random, so a tie already falls to either.
    if parents.fitness[father] > parents.fitness[mother]:
        mother, father = father, mother
    fitter, other = genes_of(parents.genomes, mother), genes_of(parents.genomes, father)
    averaging = roll(dice) < rates.averaging_rate
    return cross(fitter, other, child, averaging, rates.stay_disabled_rate, dice)


@helper
def _mutate(
    child: Records, length: int, shape: tuple[int, int], variation: Variation, dice: Dice
) -> int:
    rates, activations, table = variation
    # One roll serves three mutations at their own rates. A new node then comes with a new link,
    # which it needs to be of any use, and new structure is seldom hidden under new weights.
    luck = roll(dice)
    if luck >= 1.0 - rates.weight_mutation_rate:
        mutation.mutate_weights(child[:length], shape[0], rates, dice)
    if roll(dice) < rates.disable_rate:
        mutation.switch_link(child[:length], mutation.ENABLED_LINK, dice)
    if roll(dice) < rates.enable_rate:
        mutation.switch_link(child[:length], mutation.DISABLED_LINK, dice)
    if len(activations) > 1 and roll(dice) < rates.activation_mutation_rate:
        node = child[mutation.pick_gene(child[:length], mutation.ANY_NODE, dice)]
        node.activation = activations[below(dice, len(activations))]
    if luck < rates.add_node_rate:
        length = mutation.add_node(
            child, length, shape[0], activations[below(dice, len(activations))], table, dice
        )
    if luck < rates.add_link_rate:
        kind = DELAYED if roll(dice) < rates.delayed_link_share else FORWARD
        link = mutation.find_new_link(child[:length], shape, kind, table.marks, dice)
        if link[0] != mutation.NOT_FOUND:
            weight = mutation.weight_scale(link[0], kind, shape[0], rates) * within(
                dice, rates.weight_range
            )
            length = mutation.insert_link(child, length, link, weight, table)
    return length


@kernel
def _breed(
    parents: Parents, variation: Variation, genes: Records, offsets: Ints, bred: int, dice: Dice
) -> int:
    """Breed from child number `bred` on, while any child would fit; return how many there are."""
    genomes, rates = parents.genomes, variation.rates
    longest = end = 0
    for index in range(len(parents.fitness)):
        longest = max(longest, len(genes_of(genomes, index)))
    for species in range(len(parents.sizes)):
        first, end = end, end + parents.offspring[species]
        has_elite = (
            parents.sizes[species] >= rates.elite_species_size or species == parents.best_species
        )
        while bred < end:
            child = genes[offsets[bred] :]
            if len(child) < longest + MOST_NEW_GENES:
                return bred
            if bred == first and has_elite:
                length = copy_genes(
                    genes_of(genomes, parents.ranking[parents.starts[species]]), child
                )
            else:
                length = _mate(parents, species, child, rates, dice)
                length = _mutate(
                    child, length, (genomes.n_inputs, genomes.n_outputs), variation, dice
                )
            offsets[bred + 1] = offsets[bred] + length
            bred += 1
    return bred
