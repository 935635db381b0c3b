import copy
import functools
import json
import math
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

from neat_gym import Agent, InputError, Network
from neat_gym._internal import maths
from neat_gym._internal.jit import fingerprint
from neat_gym.activations import CODES, FUNCTIONS, INLINED, SIGMOID, TANH, activation, squash
from neat_gym.genome.genome import StoredGenome
from neat_gym.network import evaluator, painting
from support import ALL_ACTIVATIONS, NAIVE_FUNCTIONS, drift, drifting


def naive_outputs(genome, inputs_by_step):
    """Straight from the definition, over every gene, dead or alive."""
    stored = StoredGenome.of(genome)
    outputs = range(genome.n_inputs + 1, genome.n_inputs + 1 + genome.n_outputs)
    functions, past = {node.id: node.activation for node in stored.nodes}, {}
    incoming = {
        node: [link for link in stored.links if link.enabled and link.target == node]
        for node in functions
    }
    for inputs in inputs_by_step:

        @functools.cache
        def value(node, inputs=(*inputs, 1.0), past=past):
            if node < len(inputs):
                return inputs[node]
            total = sum(
                link.weight * (past.get(link.source, 0.0) if link.delayed else value(link.source))
                for link in incoming[node]
            )
            result = NAIVE_FUNCTIONS[functions[node]](total)
            return 2 * result - 1 if node in outputs and functions[node] == "sigmoid" else result

        past = {node: value(node) for node in [*range(genome.n_inputs), *functions]}
        yield [past[node] for node in outputs]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("activations", [("sigmoid",), ALL_ACTIVATIONS])
def test_after_1000_mutations_the_fast_network_equals_a_naive_one(seed, recurrent, activations):
    population = drifting(
        seed,
        size=3,
        recurrent=recurrent,
        activations=activations,
        elite_species_size=99,
        add_node_rate=0.1,
        weight_limit=0.7,
    )
    networks = drift(population, 1000).ask()
    inputs = np.random.default_rng(seed).uniform(-1, 1, (4, 3, 3))
    together = np.array([networks(step) for step in inputs])
    for index, network in enumerate(networks):
        assert network.genome.n_hidden > 5 and network.genome.recurrent == recurrent
        alone = [network(step).tolist() for step in inputs[:, index]]
        assert alone == together[:, index].tolist()
        assert np.array(alone) == pytest.approx(
            np.array(list(naive_outputs(network.genome, inputs[:, index]))), abs=1e-8
        )
    assert np.abs(together).max() <= 1


def network_of(tmp_path, hidden, links):
    """One input (0), the bias (1) and one output (2). Links are (source, target, delayed)."""
    genome = {
        "n_inputs": 1,
        "n_outputs": 1,
        "nodes": [{"id": node, "activation": "linear"} for node in (2, *hidden)],
        "links": [
            {
                "innovation": 10 + n,
                "source": source,
                "target": target,
                "weight": 0.5,
                "delayed": delayed,
                "enabled": True,
            }
            for n, (source, target, delayed) in enumerate(links)
        ],
    }
    (tmp_path / "n.json").write_text(
        json.dumps({"format": "neat-gym network", "version": 1, "genome": genome})
    )
    return Network.load(tmp_path / "n.json")


def test_forward_links_act_within_a_step_and_delayed_ones_a_step_later(tmp_path):
    chain = network_of(tmp_path, [3, 4], [(0, 4, False), (4, 3, False), (3, 2, False)])
    assert chain([1]) == 0.125
    loop = network_of(tmp_path, [], [(0, 2, False), (2, 2, True)])
    assert [loop([x])[0] for x in (1, 0, 0)] == [0.5, 0.25, 0.125]
    loop.reset()
    assert loop([0]) == 0


def test_dead_nodes_are_neither_run_nor_counted(tmp_path):
    network = network_of(tmp_path, [3, 4], [(0, 3, False), (0, 4, False), (4, 2, True)])
    genome = network.genome
    assert (genome.n_hidden, genome.n_links, {node.id for node in genome.nodes}) == (1, 2, {2, 4})
    assert [network([x])[0] for x in (1, 0)] == [0, 0.25]


@pytest.mark.parametrize(
    ("hidden", "links", "message"),
    [
        ([], [(7, 2, False)], "link 10 has a missing node, 7, as its source"),
        ([], [(0, 1, False)], "missing node, 1, as its target"),
        ([3, 4], [(3, 4, False), (4, 3, False)], "cycle"),
        ([3], [(2, 3, False)], "must be delayed"),
        ([], [(0, 2, False), (0, 2, False)], "same nodes"),
        ([10], [(0, 2, False)], "repeated"),
        ([10**12], [], "less than or equal"),
    ],
)
def test_an_unsound_genome_is_refused(tmp_path, hidden, links, message):
    with pytest.raises(InputError, match=message):
        network_of(tmp_path, hidden, links)


def test_a_network_outlives_its_generation_with_its_memory_and_without_the_others():
    population = drift(drifting(0, recurrent=True), 30)
    networks = population.ask()
    kept, alone = networks[3], Network(population.genomes[3])
    assert kept.genome.recurrent and kept([1, 2, 3]).tolist() == alone([1, 2, 3]).tolist()
    others = [weakref.ref(array) for array in (networks.genomes.genes, networks.wiring.links)]
    del networks
    drift(population, 1)
    assert [array() for array in others] == [None, None]
    copied = copy.deepcopy(kept)
    assert kept([3, 2, 1]).tolist() == copied([3, 2, 1]).tolist() == alone([3, 2, 1]).tolist()


def test_inputs_of_the_wrong_shape_are_named():
    networks = drifting(0).ask()
    with pytest.raises(InputError, match=r"shape \(3,\), got \(2,\)"):
        networks[0]([1, 2])
    for wrong in (1.0, [1.0], [[1, 2, 3]], [[1], [2], [3]], "abc", None):
        with pytest.raises(InputError, match=r"shape \(3,\)"):
            networks[0](wrong)
    with pytest.raises(InputError, match=r"shape \(8, 3\), got \(3,\)"):
        networks([1, 2, 3])


@given(st.floats(-600, 600))
def test_our_elementary_functions_match_the_library(x):
    assert maths.exp(x) == pytest.approx(math.exp(x), rel=1e-14)
    for name in ("tanh", "sin", "cos"):
        assert getattr(maths, name)(x) == pytest.approx(getattr(math, name)(x), abs=1e-15)


def test_threads_can_share_a_network_and_an_agent():
    network = drifting(0, n_inputs=300).ask()[0]
    agent = Agent(network, Box(-1, 1, (300,)), Box(-1, 1, (2,)))
    inputs = np.random.default_rng(0).uniform(-0.1, 0.1, (4, 3000, 300))
    for function in (network, agent.act):
        with ThreadPoolExecutor(4) as threads:
            found = threads.map(lambda rows, call=function: list(map(call, rows)), inputs)
        assert np.array_equal(list(found), [list(map(function, rows)) for rows in inputs])


def test_a_wrong_index_cannot_crash_a_kernel():
    with pytest.raises(IndexError):
        drift(drifting(0), 20).ask().take([10**7])


@pytest.mark.parametrize("name", list(CODES)[:7])
@given(x=st.floats(-1e140, 1e140))
def test_each_code_applies_its_own_function_which_is_bounded(name, x):
    assert activation(CODES[name], x) == FUNCTIONS[name](x)
    assert abs(FUNCTIONS[name](x)) <= 1 + 1e-15


def test_a_sine_node_is_bounded_whatever_it_is_fed():
    assert abs(FUNCTIONS["sine"](1.37e30)) <= 1


@given(st.floats(-30, 30))
def test_the_lanes_branchless_formula_equals_the_table(x):
    assert [squash(code, x) for code in (SIGMOID, TANH)] == [
        activation(code, x) for code in (SIGMOID, TANH)
    ]


def test_the_codes_that_files_store_never_change():
    names = "sigmoid tanh sine gaussian linear abs softsign identity relu leaky_relu elu softplus"
    names += " exponential square cube hat step"
    assert [CODES[name] for name in names.split()] == list(range(17))


@pytest.mark.parametrize("name", list(CODES)[: len(INLINED)])
@pytest.mark.parametrize("kernel", [evaluator.activate_one, painting._paint])
def test_an_edit_to_any_activation_reaches_the_compile_cache(name, kernel, monkeypatch):
    before = fingerprint(kernel)
    code = FUNCTIONS[name].__code__
    monkeypatch.setattr(FUNCTIONS[name], "__code__", code.replace(co_consts=(*code.co_consts, 7)))
    assert fingerprint(kernel) != before


def test_a_network_plots_and_exports_itself(tmp_path):
    network = drifting(0).ask()[0]
    assert network.plot().axes
    network.export(tmp_path / "policy.py")
    assert "class Policy" in (tmp_path / "policy.py").read_text()
