"""Sorting a generation into species, at a fixed, stepped or steered threshold."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neat_gym._internal.arrays import Ints
from neat_gym.config import Config
from neat_gym.evolution.paper.assignment import assign
from neat_gym.genome.distance import Metric
from neat_gym.genome.genes import Genomes

STEERING_PASSES = 24
STEERING_TOLERANCE = 0.15
"""The share of the target by which the number of species may miss it."""


class Assignment(NamedTuple):
    """A generation sorted into species.

    `speciate` returns one to `PaperSearch`.
    """

    species_of: Ints
    """For each genome, its species. The old ones come first, in their representatives' order."""
    sizes: Ints
    """For each species, old and new. An old one may be left empty."""
    threshold: float
    """The one to use for the next generation."""


def speciate(
    genomes: Genomes,
    representatives: Genomes,
    threshold: float,
    config: Config,
    bred_in: Ints | None = None,
    assign_at: Callable[[float], Ints] | None = None,
) -> Assignment:
    """Assign a generation under the threshold rule that `config` asks for.

    `assign_at` gives each genome's species at a threshold, in place of the usual distance.
    """
    metric = Metric.of(config)

    def assigned_at(threshold: float) -> Assignment:
        if assign_at is None:
            species_of = assign(genomes, representatives, metric, threshold, bred_in)
        else:
            species_of = assign_at(threshold)
        sizes = np.bincount(species_of, minlength=representatives.size)
        return Assignment(species_of, sizes, threshold)

    if not config.speciation:
        return assigned_at(math.inf)._replace(threshold=threshold)
    if config.target_species is None:
        return assigned_at(threshold)
    target = min(config.target_species, genomes.size)
    low, high = config.threshold_min, config.threshold_max
    threshold = min(max(threshold, low), high)
    if config.threshold_step is None:
        return _steer(assigned_at, (low, threshold, high), target)
    # Stanley and Miikkulainen 2004: one fixed step a generation.
    assignment = assigned_at(threshold)
    threshold += config.threshold_step * float(np.sign(_surplus(assignment, target)))
    return assignment._replace(threshold=min(max(threshold, low), high))


def _surplus(assignment: Assignment, target: int) -> int:
    """How many more species there are than wanted. Negative if there are fewer."""
    return int(np.count_nonzero(assignment.sizes)) - target


def _steer(
    assigned_at: Callable[[float], Assignment],
    bracket: tuple[float, float, float],
    target: int,
) -> Assignment:
    """Search for a threshold that gives this generation about `target` species.

    `bracket` is the lowest threshold, the first to try, and the highest. Correcting the threshold
    only for the next generation would come too late, and make the number of species oscillate.
    """
    low, threshold, high = bracket
    tried = []
    for attempt in range(STEERING_PASSES):
        tried.append(assigned_at(threshold))
        surplus = _surplus(tried[-1], target)
        if abs(surplus) <= STEERING_TOLERANCE * target:
            break
        # Move in small steps: a tiny threshold is slow, as it makes a species of every genome.
        factor = 1.05 ** (attempt + 1)
        if surplus > 0:
            low = threshold
            threshold = min(threshold * factor, (threshold + high) / 2)
        else:
            high = threshold
            threshold = max(threshold / factor, (threshold + low) / 2)
    return min(tried, key=lambda assignment: abs(_surplus(assignment, target)))
