import pytest
from hypothesis import given
from hypothesis import strategies as st

from neat_gym import Config
from neat_gym._internal.jit import kernel
from neat_gym.genome.distance import Metric, distance
from neat_gym.genome.starters import fully_wired
from support import with_links

A = {0: 0.5, 1: -1.0, 2: 0.2, 3: 0.7, 4: -0.3}
B = {0: 0.9, 1: -0.4, 2: 0.2, 5: 1.0, 6: 1.0, 7: 1.0}
C = {number: weight + 1.0 for number, weight in A.items()} | {5: 0.0}


@kernel
def measure(a, b, metric):
    return distance(a, b, metric)


def between(a, b, **settings):
    return measure(with_links(a).genes, with_links(b).genes, Metric.of(Config(**settings)))


def test_three_excess_and_two_disjoint_genes():
    assert between(A, B) == pytest.approx(5.133, abs=5e-4)
    assert between(A, B, disjoint_coefficient=0, weight_coefficient=0) == 3
    assert between(A, B, excess_coefficient=0, weight_coefficient=0) == 2
    assert between(A, B, distance_divisor="size") == pytest.approx(0.967, abs=5e-4)
    assert between(A, B, distance_divisor="size_from_20") == between(A, B)


def test_the_weight_coefficient_separates_genomes_of_one_shape():
    assert between(A, C) == pytest.approx(1.4)
    assert between(A, C, weight_coefficient=3.0) == pytest.approx(4.0)


def test_the_20_gene_rule_makes_the_distance_jump():
    small = dict.fromkeys(range(7), 0.0)
    assert between(small, dict.fromkeys(range(19), 0.0), distance_divisor="size_from_20") == 12
    assert between(small, dict.fromkeys(range(20), 0.0), distance_divisor="size_from_20") == 13 / 20


def test_nodes_with_other_functions_add_to_the_distance():
    a, b = (fully_wired(1, 3, 0, 0, 1)[:3].copy() for _ in range(2))
    b["activation"][:2] = 2
    assert measure(a, b, Metric.of(Config(activation_coefficient=1.5))) == 3.0


genomes = st.dictionaries(st.integers(0, 200), st.floats(-8, 8), min_size=1, max_size=40)


@given(genomes, genomes, st.sampled_from(["one", "size", "size_from_20"]))
def test_the_distance_is_symmetric(a, b, divisor):
    settings = {"distance_divisor": divisor, "excess_coefficient": 0.7}
    assert between(a, b, **settings) == between(b, a, **settings)
    assert between(a, a) == 0
