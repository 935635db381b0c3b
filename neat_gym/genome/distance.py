"""The compatibility distance (Stanley and Miikkulainen 2002, equation 1)."""

import math
from typing import NamedTuple

from neat_gym._internal.arrays import Records
from neat_gym._internal.jit import inline
from neat_gym.config import Config
from neat_gym.genome.genes import NODE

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

    def most_unshared(self, threshold: float) -> float:
        """The most links that only one of two genomes within `threshold` can have; maybe inf."""
        least = min(self.excess, self.disjoint)
        if least == 0 or self.divide_from < math.inf or not (count := threshold / least) < 1e9:
            return math.inf
        # Unless the arithmetic is exact, rounding may bring one more under the threshold.
        exact = self.excess.is_integer() and self.disjoint.is_integer()
        return math.ceil(count) - 1 if exact else math.floor(count * (1 + 1e-12))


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
