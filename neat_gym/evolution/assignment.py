"""Ordered assignment: each genome joins the first species within the threshold, or founds one.

Trying every species would be quadratic. But a genome within the threshold of another differs from
it in only a few links, so the rarest link that they share is among the rarest few of each. Species
are therefore listed under their rarest links, and a genome tries those listed under its own.
That is no help among species that differ only in their weights, or if N is the genome size.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Ints, Records
from neat_gym._internal.jit import inline, kernel
from neat_gym.genome.distance import Metric, distance
from neat_gym.genome.genes import NODE, Genomes, genes_of

MOST_DEPTH = 8
"""With more differences allowed than this, the lists would each hold nearly every species."""
END = -1
COMMONEST = 2**62
"""The key of a link that all genomes are taken to have, for those with too few of their own."""
SPECIES = np.dtype([("sketch", "i8"), ("founder", "i4"), ("tried_by", "i4")])
CHAIN = np.dtype([("first", "i4"), ("last", "i4")])


class Lists(NamedTuple):
    """Chains of species, oldest first: one for each slot and each rank that a link there has.

    A link's slot is the low bits of its number. Links that share one only make chains longer.
    """

    by_link: bool
    """If not, there is just one chain."""
    holders: Ints
    """By slot: how often the old species have its links."""
    chains: Records
    """By slot and rank."""
    following: Records
    """By species and rank: the next species in that chain."""
    species: Records
    keys: Ints
    """For the genome in hand, its rarest links in order: `holders` and number, in one integer."""


def assign(genomes: Genomes, representatives: Genomes, metric: Metric, threshold: float) -> Ints:
    """For each genome, a representative's index. New species follow on from the last of those."""
    most, unshared = representatives.size + genomes.size, metric.most_unshared(threshold)
    by_link = unshared < MOST_DEPTH
    depth, n_slots = (int(unshared) + 1, 1 << most.bit_length()) if by_link else (1, 1)
    lists = Lists(
        by_link,
        np.zeros(n_slots, np.int64),
        np.empty((n_slots, depth), CHAIN),
        np.empty((most, depth), np.int32),
        np.empty(most, SPECIES),
        np.empty(depth, np.int64),
    )
    species_of = np.empty(genomes.size, np.int64)
    _assign(genomes, representatives, metric, threshold, lists, species_of)
    return species_of


@inline
def _slot(lists: Lists, key: int) -> int:
    return key & (len(lists.holders) - 1)


@inline
def _survey(genes: Records, lists: Lists) -> int:
    """Fill in `keys`, and return a sketch: 64 bits, each of which differs only if a link does."""
    keys, sketch = lists.keys, 0
    for rank in range(len(keys)):
        keys[rank] = COMMONEST
    if not lists.by_link:
        return sketch
    for position in range(len(genes) - 1, -1, -1):  # the newest are often rarest
        gene = genes[position]
        if gene.kind != NODE:
            sketch ^= 1 << (gene.innovation & 63)
            key = lists.holders[_slot(lists, gene.innovation)] << 32 | gene.innovation
            rank = len(keys) - 1
            if key < keys[rank]:
                while rank and key < keys[rank - 1]:
                    keys[rank], rank = keys[rank - 1], rank - 1
                keys[rank] = key
    return sketch


@inline
def _enlist(lists: Lists, species: int, sketch: int, founder: int) -> None:
    listed = lists.species[species]
    listed.sketch, listed.founder, listed.tried_by = sketch, founder, END
    for rank, key in enumerate(lists.keys):
        chain = lists.chains[_slot(lists, key), rank]
        if chain.first == END:
            chain.first = species
        else:
            lists.following[chain.last, rank] = species
        chain.last, lists.following[species, rank] = species, END


@inline
def _count_bits(bits: int) -> int:
    count = 0
    while bits:  # LLVM turns this into one instruction
        bits, count = bits & (bits - 1), count + 1
    return count


@kernel
def _assign(
    genomes: Genomes,
    representatives: Genomes,
    metric: Metric,
    threshold: float,
    lists: Lists,
    species_of: Ints,
) -> None:
    n_old = n_species = len(representatives.offsets) - 1
    depth = len(lists.keys)
    for slot in range(len(lists.chains)):
        for rank in range(depth):
            lists.chains[slot, rank].first = END
    for gene in representatives.genes:
        lists.holders[_slot(lists, gene.innovation)] += 1
    for species in range(n_old):
        _enlist(lists, species, _survey(genes_of(representatives, species), lists), END)

    for index in range(len(species_of)):
        genes, chosen = genes_of(genomes, index), n_species
        sketch = _survey(genes, lists)
        for rank, key in enumerate(lists.keys):
            for its_rank in range(depth - rank):  # each link rarer than a shared one is unshared
                species = lists.chains[_slot(lists, key), its_rank].first
                while END < species < chosen:
                    listed = lists.species[species]
                    if listed.tried_by != index and _count_bits(sketch ^ listed.sketch) < depth:
                        listed.tried_by = index
                        if species < n_old:
                            representative = genes_of(representatives, species)
                        else:
                            representative = genes_of(genomes, listed.founder)
                        if distance(genes, representative, metric) < threshold:
                            chosen = species
                    species = lists.following[species, its_rank]
        species_of[index] = chosen
        if chosen == n_species:
            _enlist(lists, chosen, sketch, index)
            n_species += 1
