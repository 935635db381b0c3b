"""The compatibility distance (Stanley and Miikkulainen 2002, equation 1)."""

import math
from typing import NamedTuple

from neat_gym.arrays import Records
from neat_gym.config import Config
from neat_gym.genome.genes import NODE
from neat_gym.jit import inline

DIVIDE_FROM = {"one": math.inf, "size": 1.0, "size_from_20": 20.0}


class Metric(NamedTuple):
    excess: float
    disjoint: float
    weight: float
    activation: float
    divide_from: float
    """N is the larger genome's number of links from this size on, and 1 below it."""

    @staticmethod
    def of(config: Config) -> "Metric":
        return Metric(
            config.excess_coefficient,
            config.disjoint_coefficient,
            config.weight_coefficient,
            config.activation_coefficient,
            DIVIDE_FROM[config.distance_divisor],
        )


@inline
def distance(a: Records, b: Records, metric: Metric) -> float:
    """c1 E / N + c2 D / N + c3 W over the links, plus a term for nodes whose functions differ."""
    i = j = matching = only_a = only_b = other_functions = 0
    weight_gap = 0.0
    while i < len(a) and j < len(b):
        if a[i].innovation == b[j].innovation:
            matching += a[i].kind != NODE
            weight_gap += abs(a[i].weight - b[j].weight)
            other_functions += a[i].activation != b[j].activation
            i, j = i + 1, j + 1
        elif a[i].innovation < b[j].innovation:
            only_a += a[i].kind != NODE
            i += 1
        else:
            only_b += b[j].kind != NODE
            j += 1
    disjoint = only_a + only_b
    for gene in a[i:]:
        only_a += gene.kind != NODE
    for gene in b[j:]:
        only_b += gene.kind != NODE
    excess = only_a + only_b - disjoint

    structure = metric.excess * excess + metric.disjoint * disjoint
    size = matching + max(only_a, only_b)
    if size >= metric.divide_from:
        structure /= size
    weights = metric.weight * weight_gap / max(matching, 1)
    return float(structure + weights + metric.activation * other_functions)


@inline
def sketch(genes: Records) -> int:
    """A genome's links folded into 64 bits, for `least_distance`."""
    bits = 0
    for gene in genes:
        bits ^= (gene.kind != NODE) << (gene.innovation & 63)
    return bits


@inline
def least_distance(sketch_a: int, sketch_b: int, metric: Metric) -> float:
    """A cheap lower bound: each bit that differs proves a link that only one genome has."""
    if metric.divide_from < math.inf:
        return 0.0
    bits, unshared = sketch_a ^ sketch_b, 0
    while bits:  # LLVM turns this into one instruction
        bits, unshared = bits & (bits - 1), unshared + 1
    # A hair less, so that rounding can never lift the bound above the distance.
    return unshared * min(metric.excess, metric.disjoint) * (1 - 1e-12)
