import tracemalloc

import numpy as np
import pytest

from neat_gym import Config, InputError, Network, Population, Substrate, grid
from neat_gym.activations import BUILT_IN
from neat_gym.network import mapping
from support import drift, drifting, python

ROWS = np.random.default_rng(0).normal(size=(700, 9))
KINDS = {
    "tanh": lambda: drifting(0, 9, 2, activations="tanh"),
    "every activation": lambda: drifting(1, 9, 2, activations=tuple(BUILT_IN)),
    "recurrent": lambda: drifting(2, 9, 2, recurrent=True),
    "substrate": lambda: Population(
        9, 2, seed=0, encoding="hyperneat", substrate=Substrate([grid(3, 3), grid(4), grid(2)])
    ),
}


@pytest.mark.parametrize("is_divided", [False, True])
@pytest.mark.parametrize("n_rows", [0, 3, 700])
@pytest.mark.parametrize("kind", KINDS)
def test_map_gives_exactly_the_values_of_calls(kind, n_rows, is_divided, monkeypatch):
    if is_divided:
        monkeypatch.setattr(mapping, "WORK_WORTH_A_THREAD", 1)
        monkeypatch.setattr(mapping, "MOST_VALUES_A_CALL", 1000)
        monkeypatch.setattr(mapping, "_cores", lambda: 3)
    networks = drift(KINDS[kind](), 30).ask()
    rows = ROWS[:n_rows]
    called = [[network(row) for row in rows] for network in networks]
    expected = np.reshape(called, (len(networks), n_rows, 2))
    networks.reset()
    assert np.array_equal(networks.map(rows), expected)
    assert np.array_equal(networks[1].map(rows), expected[1])


def test_map_goes_on_from_the_memory_of_earlier_calls():
    networks = drift(KINDS["recurrent"](), 30).ask()
    genome = next(network.genome for network in networks if network.genome.recurrent)
    network = Network(genome)
    parts = [network(ROWS[0])[None], network.map(ROWS[1:40]), network(ROWS[40])[None]]
    assert np.array_equal(np.concatenate(parts), Network(genome).map(ROWS[:41]))


@pytest.mark.parametrize("convert", [np.asfortranarray, np.float32, np.int8, np.ndarray.tolist])
def test_any_table_of_numbers_will_do(convert):
    networks = Population(9, 1, seed=0).ask()
    rows = convert(3 * ROWS)
    assert np.array_equal(networks.map(rows), networks.map(np.array(rows, float, order="C")))


@pytest.mark.parametrize("rows", [ROWS[0], ROWS[:, :8], [["a"] * 9], [[1] * 9, [1]], None])
def test_other_rows_are_refused(rows):
    with pytest.raises(InputError, match="rows"):
        Population(9, 1, seed=0).ask().map(rows)


def test_memory_beyond_the_result_does_not_grow_with_the_rows():
    networks = Population(24, 1, seed=0, config=Config(population_size=2)).ask()
    rows = np.ones((400_000, 24), np.float32)
    networks.map(rows[:100])
    tracemalloc.start()
    outputs = networks.map(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < outputs.nbytes + rows.nbytes / 4


def test_a_list_of_indices_gives_a_batch():
    networks = Population(9, 1, seed=0).ask()
    outputs = networks.map(ROWS)
    mask = np.arange(len(networks)) % 2 == 0
    for index in ([0, 2], [-1, 0, 0], np.array([3]), mask, []):
        assert np.array_equal(networks[index].map(ROWS), outputs[index])
    for index in ([len(networks)], [0.5], [[0]]):
        with pytest.raises(IndexError):
            networks[index]


def test_a_forked_child_can_map_too():
    code = """
import multiprocessing, numpy as np, neat_gym
networks = neat_gym.Population(9, 1, seed=0).ask()
def total():
    print(networks.map(np.ones((100_000, 9))).sum(), flush=True)
total()
child = multiprocessing.get_context("fork").Process(target=total, daemon=True)
child.start()
child.join(30)
"""
    in_parent, in_child = python(code).split()
    assert in_parent == in_child
