"""Ordered assignment of genomes to species, at a fixed or steered threshold."""

import math
from typing import NamedTuple

import numpy as np

from neat_gym.arrays import Ints
from neat_gym.config import Config
from neat_gym.genome.distance import Metric, distance, least_distance, sketch
from neat_gym.genome.genes import Genomes, genes_of
from neat_gym.jit import kernel

STEERING_PASSES = 24
STEERING_TOLERANCE = 0.15


class Assignment(NamedTuple):
    species_of: Ints
    """For each genome, a representative's index. New species follow on from the last of those."""
    sizes: Ints
    """For each species, old and new. An old one may be left empty."""
    threshold: float
    """The one to use for the next generation."""


def assign(
    genomes: Genomes, representatives: Genomes, metric: Metric, threshold: float
) -> Assignment:
    """Put each genome in the first species within `threshold`, or have it found a new one."""
    species_of = np.empty(genomes.size, np.int64)
    founders, sketches = np.empty((2, representatives.size + genomes.size), np.int64)
    n_species = _assign(genomes, representatives, metric, threshold, species_of, founders, sketches)
    return Assignment(species_of, np.bincount(species_of, minlength=n_species), threshold)


@kernel
def _assign(
    genomes: Genomes,
    representatives: Genomes,
    metric: Metric,
    threshold: float,
    species_of: Ints,
    founders: Ints,
    sketches: Ints,
) -> int:
    n_old = n_species = len(representatives.offsets) - 1
    for species in range(n_old):
        sketches[species] = sketch(genes_of(representatives, species))
    for index in range(len(species_of)):
        genes = genes_of(genomes, index)
        sketches[n_species], founders[n_species] = sketch(genes), index  # in case it founds one
        species = 0
        while species < n_species:
            if least_distance(sketches[n_species], sketches[species], metric) < threshold:
                if species < n_old:
                    representative = genes_of(representatives, species)
                else:
                    representative = genes_of(genomes, founders[species])
                if distance(genes, representative, metric) < threshold:
                    break
            species += 1
        species_of[index] = species
        n_species += species == n_species
    return n_species


def speciate(
    genomes: Genomes, representatives: Genomes, threshold: float, config: Config
) -> Assignment:
    """Assign a generation under the threshold rule that `config` asks for."""
    metric = Metric.of(config)
    if not config.speciation:
        return assign(genomes, representatives, metric, math.inf)._replace(threshold=threshold)
    if config.target_species is None:
        return assign(genomes, representatives, metric, threshold)
    target = min(config.target_species, genomes.size)
    low, high = config.threshold_min, config.threshold_max
    threshold = min(max(threshold, low), high)
    if config.threshold_step is None:
        return _steer(genomes, representatives, metric, (low, threshold, high), target)
    # Stanley and Miikkulainen 2004: one fixed step a generation.
    assignment = assign(genomes, representatives, metric, threshold)
    threshold += config.threshold_step * float(np.sign(_surplus(assignment, target)))
    return assignment._replace(threshold=min(max(threshold, low), high))


def _surplus(assignment: Assignment, target: int) -> int:
    return int(np.count_nonzero(assignment.sizes)) - target


def _steer(
    genomes: Genomes,
    representatives: Genomes,
    metric: Metric,
    bracket: tuple[float, float, float],
    target: int,
) -> Assignment:
    """Search for a threshold that gives this very generation about `target` species.

    A step taken after the count has gone wrong comes too late, and so the count swings.
    """
    low, threshold, high = bracket
    tried = []
    for attempt in range(STEERING_PASSES):
        tried.append(assign(genomes, representatives, metric, threshold))
        surplus = _surplus(tried[-1], target)
        if abs(surplus) <= STEERING_TOLERANCE * target:
            break
        # Small strides keep clear of tiny thresholds, which cost a distance per pair of genomes.
        stride = 1.05 ** (attempt + 1)
        if surplus > 0:
            low, threshold = threshold, min(threshold * stride, (threshold + high) / 2)
        else:
            high, threshold = threshold, max(threshold / stride, (threshold + low) / 2)
    return min(tried, key=lambda assignment: abs(_surplus(assignment, target)))
