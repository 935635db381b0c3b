"""Crossover of two genomes aligned by innovation number."""

from neat_gym._internal.arrays import Records
from neat_gym._internal.jit import helper, kernel
from neat_gym.genome.genes import NODE
from neat_gym.genome.rng import KernelRng, uniform


@helper
def cross(
    fitter: Records,
    other: Records,
    child: Records,
    averaging: bool,
    stay_disabled_rate: float,
    rng: KernelRng,
) -> int:
    """Write the child's genes and return their number.

    Disjoint and excess genes come from `fitter`, so the child has that parent's structure and
    cannot gain a cycle. A matching gene comes from either parent, or takes their mean weight.
    """
    other_position = 0
    for position in range(len(fitter)):
        child[position] = fitter[position]
        gene = child[position]
        while other_position < len(other) and other[other_position].innovation < gene.innovation:
            other_position += 1
        disabled = not gene.enabled
        if other_position < len(other) and other[other_position].innovation == gene.innovation:
            match = other[other_position]
            disabled |= not match.enabled
            if averaging and gene.kind != NODE:
                gene.weight = 0.5 * (gene.weight + match.weight)
            else:
                donor = match if uniform(rng) < 0.5 else gene
                gene.weight, gene.activation = donor.weight, donor.activation
        if disabled:
            gene.enabled = uniform(rng) >= stay_disabled_rate
    return len(fitter)


def crossed(fitter: Records, other: Records, rng: KernelRng) -> Records:
    """A new child, which takes each matching gene from either parent at random."""
    child = fitter.copy()
    _cross_one(fitter, other, child, rng)
    return child


@kernel
def _cross_one(fitter: Records, other: Records, child: Records, rng: KernelRng) -> None:
    cross(fitter, other, child, False, 1.0, rng)
