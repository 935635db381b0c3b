"""Sorting genomes into species: each joins the first one within the threshold, or founds one.

Trying every species for every genome would take quadratic time, so an index narrows the search.
Two genomes within the threshold differ in only a few links. The rarest link that they share is
therefore among the rarest few of each. The index lists each species under its rarest links, and a
genome tries only the species that are listed under its own.

The index does not help among species that differ only in their weights, nor when the distance is
divided by the genome's size. No exact method does, so a genome is compared with a limited number of
species. If none of those will have it, it tries its parents' species before it founds one.
"""

from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Ints, Records
from neat_gym._internal.jit import inline, kernel
from neat_gym.genome.distance import Metric, distance
from neat_gym.genome.genes import NODE, Genomes, genes_of

MAX_DEPTH = 8
"""The most links that a species is listed under. With more, each list holds nearly all species."""
MOST_COMPARISONS = 256
"""For one genome."""
END = -1
"""Ends a chain, and stands for no genome or species."""
PADDING_KEY = 2**62
"""Fills up the keys of a genome with too few links. It acts as a link that every genome has."""
LISTED_SPECIES = np.dtype(
    [
        ("sketch", "i8"),  # see `_find_rarest_links`
        ("founder", "i4"),  # for a new species, the genome that represents it
        ("tried_by", "i4"),  # the last genome that was compared with it
    ]
)
CHAIN = np.dtype([("first", "i4"), ("last", "i4")])


class SpeciesIndex(NamedTuple):
    """Linked lists of species, oldest first, by the slot and the rank of their rarest links.

    `assign` allocates one for its kernel. A link's slot is the low bits of its innovation number,
    and its rank is 0 if it is the genome's rarest. Links that share a slot only lengthen a chain.
    """

    by_link: bool
    """False if the index cannot help. One chain then holds every species."""
    link_counts: Ints
    """By slot: how often its links occur in the old species."""
    chains: Records
    """By slot and rank: the first and the last species of that chain."""
    following: Records
    """By species and rank: the next species in that chain."""
    species: Records
    keys: Ints
    """The current genome's rarest links, rarest first. A key is a count above an innovation."""


def assign(
    genomes: Genomes,
    representatives: Genomes,
    metric: Metric,
    threshold: float,
    bred_in: Ints | None = None,
) -> Ints:
    """For each genome, its species. The old ones come first, in their representatives' order.

    `bred_in` is the old species that each genome was bred in.
    """
    max_species = representatives.size + genomes.size
    max_unshared = metric.max_unshared_links(threshold)
    by_link = max_unshared < MAX_DEPTH
    depth = int(max_unshared) + 1 if by_link else 1
    n_slots = 1 << max_species.bit_length() if by_link else 1
    index = SpeciesIndex(
        by_link=by_link,
        link_counts=np.zeros(n_slots, np.int64),
        chains=np.empty((n_slots, depth), CHAIN),
        following=np.empty((max_species, depth), np.int32),
        species=np.empty(max_species, LISTED_SPECIES),
        keys=np.empty(depth, np.int64),
    )
    species_of = np.full(genomes.size, END) if bred_in is None else bred_in.copy()
    _assign(genomes, representatives, metric, threshold, index, species_of)
    return species_of


@inline
def _slot(index: SpeciesIndex, key: int) -> int:
    return key & (len(index.link_counts) - 1)


@inline
def _find_rarest_links(genes: Records, index: SpeciesIndex) -> int:
    """Fill in `index.keys` for a genome, and return its sketch.

    A sketch has 64 bits, and each link flips one. Two genomes therefore differ in at least as many
    links as their sketches do in bits, which rules out most species without a full comparison.
    """
    keys = index.keys
    sketch = 0
    for rank in range(len(keys)):
        keys[rank] = PADDING_KEY
    if not index.by_link:
        return sketch
    # The newest links are often the rarest, so going backwards saves insertions.
    for position in range(len(genes) - 1, -1, -1):
        gene = genes[position]
        if gene.kind != NODE:
            sketch ^= 1 << (gene.innovation & 63)
            key = index.link_counts[_slot(index, gene.innovation)] << 32 | gene.innovation
            rank = len(keys) - 1
            if key < keys[rank]:
                while rank and key < keys[rank - 1]:
                    keys[rank] = keys[rank - 1]
                    rank -= 1
                keys[rank] = key
    return sketch


@inline
def _add_species(index: SpeciesIndex, species: int, sketch: int, founder: int) -> None:
    """Append a species to the chain of each link in `index.keys`."""
    listed = index.species[species]
    listed.sketch = sketch
    listed.founder = founder
    listed.tried_by = END
    for rank, key in enumerate(index.keys):
        chain = index.chains[_slot(index, key), rank]
        if chain.first == END:
            chain.first = species
        else:
            index.following[chain.last, rank] = species
        chain.last = species
        index.following[species, rank] = END


@inline
def _count_bits(bits: int) -> int:
    count = 0
    while bits:  # LLVM turns this loop into one instruction
        bits = bits & (bits - 1)
        count += 1
    return count


@kernel
def _assign(
    genomes: Genomes,
    representatives: Genomes,
    metric: Metric,
    threshold: float,
    index: SpeciesIndex,
    species_of: Ints,
) -> None:
    """`species_of` comes in as `bred_in`, or full of END."""
    n_old = len(representatives.offsets) - 1
    depth = len(index.keys)
    for slot in range(len(index.chains)):
        for rank in range(depth):
            index.chains[slot, rank].first = END
    for gene in representatives.genes:
        index.link_counts[_slot(index, gene.innovation)] += 1
    for species in range(n_old):
        sketch = _find_rarest_links(genes_of(representatives, species), index)
        _add_species(index, species, sketch, END)

    n_species = n_old
    for genome in range(len(species_of)):
        genes = genes_of(genomes, genome)
        sketch = _find_rarest_links(genes, index)
        chosen = n_species  # a new species, unless an earlier one is within the threshold
        comparisons = 0
        for rank, key in enumerate(index.keys):
            # The links that rank before the rarest shared one are unshared, on both sides. So the
            # two ranks of that link add up to less than `depth`.
            for species_rank in range(depth - rank):
                species = index.chains[_slot(index, key), species_rank].first
                while END < species < chosen and comparisons < MOST_COMPARISONS:
                    listed = index.species[species]
                    if listed.tried_by != genome and _count_bits(sketch ^ listed.sketch) < depth:
                        listed.tried_by = genome
                        comparisons += 1
                        if species < n_old:
                            representative = genes_of(representatives, species)
                        else:
                            representative = genes_of(genomes, listed.founder)
                        if distance(genes, representative, metric) < threshold:
                            chosen = species
                    species = index.following[species, species_rank]
        home = species_of[genome]
        may_go_home = comparisons == MOST_COMPARISONS and END < home < chosen
        if may_go_home and distance(genes, genes_of(representatives, home), metric) < threshold:
            chosen = home
        species_of[genome] = chosen
        if chosen == n_species:
            _add_species(index, chosen, sketch, genome)
            n_species += 1
