"""How many offspring each species gets: explicit fitness sharing, and the stagnation rules."""

import numpy as np

from neat_gym._internal.arrays import Bools, Floats, Ints, Records
from neat_gym.config import Config


def shared_fitness(fitness: Floats, species_of: Ints, sizes: Ints) -> Floats:
    """Each species' sum of fitness divided by its size.

    A share cannot be negative, so if any fitness is, all are measured from the lowest. They are
    also scaled down and clipped to the finite ones, so that the sums cannot overflow.
    """
    if not 0 <= fitness.min() <= fitness.max() < 1e300:
        finite = fitness[np.isfinite(fitness)]
        low, high = finite.min(initial=0.0), finite.max(initial=0.0)
        scale = max(high, -low) or 1.0
        fitness = fitness.clip(low, high) / scale - low / scale
    return np.bincount(species_of, fitness) / sizes


def apportion(shares: Floats, places: int) -> Ints:
    """Whole numbers in proportion to `shares`, by largest remainder."""
    exact = shares / shares.sum() * places
    counts: Ints = exact.astype(np.int64)
    by_remainder = (counts - exact).argsort(kind="stable")
    counts[by_remainder[: places - counts.sum()]] += 1
    return counts


def may_breed(
    species: Records, top_fitness: Floats, generation: int, refocus: bool, config: Config
) -> Bools:
    """Which species may have offspring. At least one may.

    `top_fitness` is each species' best fitness in this generation. `refocus` says that the whole
    population has stagnated, in which case only the best two species breed.
    """
    if refocus:
        allowed = np.zeros(len(species), bool)
        allowed[(-top_fitness).argsort(kind="stable")[:2]] = True
        return allowed
    allowed = species["improved"] > generation - config.species_stagnation
    if config.retire_worst_after is not None:
        old = np.flatnonzero(generation - species["born"] > config.retire_worst_after)
        if len(old):
            allowed[old[top_fitness[old].argmin()]] = False
    if config.spare_best_species or not allowed.any():
        allowed[top_fitness.argmax()] = True
    return allowed
