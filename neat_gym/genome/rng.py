"""Random numbers for kernels: a SplitMix64 stream, seeded from the run's generator.

Kernels do not take the NumPy generator itself, because passing one in costs 20 microseconds,
which is as long as breeding 150 genomes.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from neat_gym._internal.jit import inline

KernelRng = NDArray[np.uint64]
"""The stream's state: one integer, held in an array so that a kernel can advance it."""


def new_kernel_rng(generator: Generator) -> KernelRng:
    return generator.bit_generator.random_raw(1)


@inline
def uniform(rng: KernelRng) -> float:
    """A random number in [0, 1)."""
    bits = rng[0] + np.uint64(0x9E3779B97F4A7C15)
    rng[0] = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits = bits ^ (bits >> np.uint64(31))
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inline
def integer_below(rng: KernelRng, count: int) -> int:
    """A random integer in [0, count)."""
    return int(uniform(rng) * count)


@inline
def uniform_within(rng: KernelRng, bound: float) -> float:
    """A random number in [-bound, bound)."""
    return (2.0 * uniform(rng) - 1.0) * bound
