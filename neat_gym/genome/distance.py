"""The compatibility distance (Stanley and Miikkulainen 2002, equation 1)."""

import math
from typing import NamedTuple

from neat_gym._internal.arrays import Records
from neat_gym._internal.jit import inline
from neat_gym.config import Config
from neat_gym.genome.genes import NODE

DIVIDE_FROM = {"one": math.inf, "size": 1.0, "size_from_20": 20.0}
"""`Metric.divide_from` for each value of the setting `distance_divisor`."""


class Metric(NamedTuple):
    """The coefficients of the compatibility distance, in a form that kernels can take.

    The 2002 algorithm makes one from its `Config` to sort genomes into species.
    """

    excess: float
    disjoint: float
    weight: float
    activation: float
    divide_from: float
    """N is the larger genome's number of links from this size on, and 1 below it."""

    @staticmethod
    def of(config: Config) -> Metric:
        return Metric(
            config.excess_coefficient,
            config.disjoint_coefficient,
            config.weight_coefficient,
            config.activation_coefficient,
            DIVIDE_FROM[config.distance_divisor],
        )

    def max_unshared_links(self, threshold: float) -> float:
        """How many excess and disjoint links two genomes can have and stay within `threshold`.

        It is infinite where the metric sets no useful bound.
        """
        cost_per_link = min(self.excess, self.disjoint)
        if cost_per_link == 0 or self.divide_from < math.inf:
            return math.inf
        count = threshold / cost_per_link
        if count >= 1e9:
            return math.inf
        if self.excess.is_integer() and self.disjoint.is_integer():
            return math.ceil(count) - 1
        # With fractional coefficients, rounding may bring one more link under the threshold.
        return math.floor(count * (1 + 1e-12))


@inline
def distance(a: Records, b: Records, metric: Metric) -> float:
    """c1 E / N + c2 D / N + c3 W over the links, plus a term for differing activations."""
    i = j = 0
    matching = 0
    only_a = only_b = 0
    differing_activations = 0
    weight_difference = 0.0
    while i < len(a) and j < len(b):
        if a[i].innovation == b[j].innovation:
            matching += a[i].kind != NODE
            weight_difference += abs(a[i].weight - b[j].weight)
            differing_activations += a[i].activation != b[j].activation
            i += 1
            j += 1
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
    weights = metric.weight * weight_difference / max(matching, 1)
    return float(structure + weights + metric.activation * differing_activations)
