"""How many offspring each species gets: explicit fitness sharing, and the stagnation rules."""

import numpy as np

from neat_gym._internal.arrays import Bools, Floats, Ints, Records
from neat_gym.config import Config


def shared_fitness(fitness: Floats, species_of: Ints, sizes: Ints) -> Floats:
    """Each species' sum of fitness divided by its size.

    Shares cannot be negative, so where any fitness is, all are measured from the lowest.
    """
    if not 0 <= fitness.min() <= fitness.max() < 1e300:
        known = fitness[np.isfinite(fitness)]
        low, high = known.min(initial=0.0), known.max(initial=0.0)
        scale = max(high, -low) or 1.0
        fitness = fitness.clip(low, high) / scale - low / scale
    return np.bincount(species_of, fitness) / sizes


def apportion(shares: Floats, places: int) -> Ints:
    """Whole numbers in proportion to `shares`, by largest remainder."""
    exact = shares / shares.sum() * places
    counts: Ints = exact.astype(np.int64)
    counts[(counts - exact).argsort(kind="stable")[: places - counts.sum()]] += 1
    return counts


def may_breed(
    species: Records, top: Floats, generation: int, refocus: bool, config: Config
) -> Bools:
    """Which species may have offspring; at least one. `top` is each one's best fitness now."""
    if refocus:
        allowed = np.zeros(len(species), bool)
        allowed[(-top).argsort(kind="stable")[:2]] = True
        return allowed
    allowed = species["improved"] > generation - config.species_stagnation
    if config.retire_worst_after is not None:
        old = np.flatnonzero(generation - species["born"] > config.retire_worst_after)
        if len(old):
            allowed[old[top[old].argmin()]] = False
    if config.spare_best_species or not allowed.any():
        allowed[top.argmax()] = True
    return allowed
