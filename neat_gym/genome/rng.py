"""Random numbers for kernels: a SplitMix64 stream, seeded from the run's generator.

Handing a NumPy generator to a kernel takes 20 microseconds, as long as breeding 150 genomes.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neat_gym._internal.jit import inline

Dice = NDArray[np.uint64]


def new_dice(rng: Generator) -> Dice:
    return rng.bit_generator.random_raw(1)


@inline
def roll(dice: Dice) -> float:
    """Uniform in [0, 1)."""
    bits = dice[0] = dice[0] + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@inline
def below(dice: Dice, count: int) -> int:
    return int(roll(dice) * count)


@inline
def within(dice: Dice, bound: float) -> float:
    return (2.0 * roll(dice) - 1.0) * bound
