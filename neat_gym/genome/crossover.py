"""Crossover of two genomes aligned by innovation number."""

from neat_gym._internal.arrays import Records
from neat_gym._internal.jit import helper, kernel
from neat_gym.genome.genes import NODE
from neat_gym.genome.rng import Dice, roll


@helper
def cross(
    fitter: Records,
    other: Records,
    child: Records,
    averaging: bool,
    stay_disabled_rate: float,
    dice: Dice,
) -> int:
    """Write the child's genes and return their number.

    Disjoint and excess genes come from `fitter`, so the child has that parent's structure and
    cannot gain a cycle. A matching gene comes from either parent, or takes their mean weight.
    """
    partner = 0
    for position in range(len(fitter)):
        child[position] = fitter[position]
        gene = child[position]
        while partner < len(other) and other[partner].innovation < gene.innovation:
            partner += 1
        disabled = not gene.enabled
        if partner < len(other) and other[partner].innovation == gene.innovation:
            match = other[partner]
            disabled |= not match.enabled
            if averaging and gene.kind != NODE:
                gene.weight = 0.5 * (gene.weight + match.weight)
            else:
                donor = match if roll(dice) < 0.5 else gene
                gene.weight, gene.activation = donor.weight, donor.activation
        if disabled:
            gene.enabled = roll(dice) >= stay_disabled_rate
    return len(fitter)


def crossed(fitter: Records, other: Records, dice: Dice) -> Records:
    """One child, each matching gene from either parent."""
    child = fitter.copy()
    _cross_one(fitter, other, child, dice)
    return child


@kernel
def _cross_one(fitter: Records, other: Records, child: Records, dice: Dice) -> None:
    cross(fitter, other, child, False, 1.0, dice)
