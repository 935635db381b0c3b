import collections
import graphlib
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neat_gym import Config, Population
from neat_gym._internal.jit import kernel
from neat_gym.genome.crossover import cross, crossed
from neat_gym.genome.genes import DELAYED, FORWARD, NODE
from neat_gym.genome.rng import new_kernel_rng
from support import ALL_ACTIVATIONS, drift, drifting, with_links

QUIET = dict.fromkeys(
    ["weight_mutation_rate", "add_node_rate", "add_link_rate", "crossover_rate"], 0.0
)


def check_invariants(genome, recurrent):
    genes = genome.packed.genes
    assert (np.diff(genes["innovation"].astype(int)) > 0).all()
    links = genes[genes["kind"] != NODE]
    nodes = set(genes["innovation"][genes["kind"] == NODE].tolist())
    ends = links[["source", "target", "kind"]].tolist()
    assert len(set(ends)) == len(ends)
    order = graphlib.TopologicalSorter()
    for source, target, kind in ends:
        assert target in nodes and (source in nodes or source <= genome.n_inputs)
        assert recurrent or kind != DELAYED
        if kind == FORWARD:
            order.add(target, source)
    order.prepare()


@given(seed=st.integers(0, 9999), recurrent=st.booleans(), size=st.integers(2, 9))
def test_long_mutation_chains_keep_genomes_sound(seed, recurrent, size):
    population = drifting(
        seed, size=size, recurrent=recurrent, interspecies_rate=0.3, activations=ALL_ACTIVATIONS
    )
    for _ in range(4):
        genomes = drift(population, 60).genomes
        assert len(genomes) == size
        for genome in genomes:
            check_invariants(genome, recurrent)
    assert max(len(genome.packed.genes) for genome in genomes) > 30


@given(seed=st.integers(0, 9999), recurrent=st.sampled_from([False, True, "if_needed"]))
def test_growth_keeps_the_adaptive_genomes_sound(seed, recurrent):
    population = Population(2, 2, seed=seed, config=Config(recurrent=recurrent))
    hidden = 0
    for _ in range(15):
        genome = drift(population, 10).genomes[0]
        check_invariants(genome, recurrent)
        hidden += genome.n_hidden + genome.recurrent
    assert hidden


@given(seed=st.integers(0, 9999), start=st.sampled_from(["minimal", "random", "full"]))
def test_a_synchronous_genome_delays_every_link_from_a_node_and_has_no_loop(seed, start):
    for genome in drift(drifting(seed, synchronous=True, start=start), 60).genomes:
        check_invariants(genome, recurrent=True)
        links = genome.packed.genes[genome.packed.genes["kind"] != NODE]
        assert ((links["kind"] == DELAYED) == (links["source"] > genome.n_inputs)).all()
        order = graphlib.TopologicalSorter()
        for source, target in links[["source", "target"]].tolist():
            order.add(target, source)
        order.prepare()


def test_a_synchronous_network_updates_all_its_nodes_at_once():
    population = drift(drifting(0, synchronous=True, recurrent=True, activations=["tanh"]), 40)
    for network in population.ask():
        genome = network.genome
        values = collections.defaultdict(float)
        for inputs in np.random.default_rng(0).uniform(-1, 1, (6, 3)):
            values.update(enumerate([*inputs, 1.0]))
            totals = collections.defaultdict(float)
            for link in genome.links:
                totals[link.target] += link.weight * values[link.source]
            values.update({node: math.tanh(total) for node, total in totals.items()})
            assert network(inputs) == pytest.approx([values[4], values[5]], abs=1e-9)
    assert genome.n_hidden > 1


@pytest.mark.parametrize("direct", [False, True])
def test_a_start_with_hidden_nodes_links_inputs_to_outputs_only_if_asked(direct):
    config = Config(start="full", start_hidden=3, start_direct=direct)
    genome = Population(4, 2, preset="paper", config=config).genomes[0]
    straight = [link for link in genome.links if link.source < 4 and genome.is_output(link.target)]
    assert len(straight) == 8 * direct
    assert genome.n_links - len(straight) == 5 * 3 + 3 * 2 + 2


def test_a_change_shares_its_innovation_number_only_within_its_generation():
    population = drifting(0, size=40, recurrent=True)
    meanings = {}
    numbers = collections.defaultdict(dict)
    for generation in range(40):
        genes = drift(population, 1).search.genomes.genes
        links = genes[genes["kind"] != NODE][["innovation", "source", "target", "kind"]]
        for number, *meaning in links.tolist():
            if number not in meanings:
                assert numbers[tuple(meaning)].setdefault(generation, number) == number
            assert meanings.setdefault(number, meaning) == meaning
    assert max(map(len, numbers.values())) > 1


def offspring(size=400, **settings):
    """A parent, and children bred from it alone."""
    config = Config(population_size=size, parent_share=1e-9, speciation=False, **QUIET | settings)
    population = Population(4, 1, seed=1, preset="paper", config=config)
    parent = population.genomes[0]
    population.tell([1.0] + [0.0] * (size - 1))
    return parent, population.genomes[1:]


def test_adding_a_node_splits_a_link():
    parent, children = offspring(20, add_node_rate=1.0)
    for child in children:
        [old] = set(parent.links) - set(child.links)
        into, out = sorted(set(child.links) - set(parent.links), key=lambda link: link.innovation)
        assert (into.source, into.weight) == (old.source, 1.0)
        assert (out.source, out.target, out.weight) == (into.target, old.target, old.weight)
        assert (~child.packed.genes["enabled"]).sum() == 1


def test_mutations_happen_at_their_stated_rates():
    parent, children = offspring(4000, weight_mutation_rate=0.8, add_node_rate=0.03)
    kept = np.mean([len(set(child.links) & set(parent.links)) >= 4 for child in children])
    assert kept == pytest.approx(0.2, abs=0.025)
    assert np.mean([child.n_hidden for child in children]) == pytest.approx(0.03, abs=0.01)


def test_mutations_are_drawn_independently():
    rates = {"weight_mutation_rate": 0.5, "add_node_rate": 0.5, "add_link_rate": 0.5}
    parent, children = offspring(4000, recurrent=True, delayed_link_share=1.0, **rates)
    outcomes = collections.Counter(
        (len(set(child.links) & set(parent.links)) < 4, child.n_hidden, child.recurrent)
        for child in children
    )
    assert list(outcomes.values()) == pytest.approx([500] * 8, abs=75)


def test_the_smaller_parent_wins_a_tie():
    settings = {"speciation": False, "parent_share": 1.0, "crossover_rate": 1.0}
    config = Config(population_size=1000, start="random", **QUIET | settings)
    population = Population(4, 1, seed=0, preset="paper", config=config)
    before = population.search.genomes.lengths.mean()
    population.tell([1.0] * 1000)
    assert population.search.genomes.lengths.mean() < 0.8 * before


@kernel
def cross_many(fitter, other, children, averaging, rng):
    for child in children:
        cross(fitter, other, child, averaging, 0.75, rng)


def children_of(fitter, other, averaging=False):
    children = np.zeros((2000, len(fitter)), fitter.dtype)
    cross_many(fitter, other, children, averaging, new_kernel_rng(np.random.default_rng(0)))
    return children


FITTER = with_links({1: 1.0, 3: 3.0, 4: 4.0, 9: 9.0}).genes
OTHER = with_links({0: -0.5, 1: -1.0, 2: -2.0, 4: -5.0}).genes


def test_crossover_aligns_genes_by_innovation_number():
    children = children_of(FITTER, OTHER)
    assert (children["innovation"] == [1, 3, 4, 9]).all()
    assert [set(column) for column in children["weight"].T] == [{1, -1}, {3}, {4, -5}, {9}]
    assert (children["weight"][:, 0] == 1).mean() == pytest.approx(0.5, abs=0.04)
    assert (children_of(FITTER, OTHER, averaging=True)["weight"] == [0, 3, -0.5, 9]).all()


def test_a_child_has_the_fitter_structure_even_if_the_mate_is_from_another_run():
    structure = ["innovation", "source", "target", "kind"]
    rng = new_kernel_rng(np.random.default_rng(0))
    ours, theirs = (drift(drifting(seed), 20).genomes for seed in range(2))
    for fitter, mate in itertools.product(ours, theirs):
        child = crossed(fitter.packed.genes, mate.packed.genes, rng)
        assert child[structure].tolist() == fitter.packed.genes[structure].tolist()


def test_a_gene_disabled_in_either_parent_mostly_stays_disabled():
    fitter, other = FITTER.copy(), OTHER.copy()
    fitter["enabled"][0] = other["enabled"][3] = False
    assert children_of(fitter, other)["enabled"].mean(axis=0) == pytest.approx(
        [0.25, 1, 0.25, 1], abs=0.04
    )
