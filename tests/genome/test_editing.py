import math
import pickle

import numpy as np
import pytest

from neat_gym import Config, Genome, InputError, Network, Population
from neat_gym.genome.units import Units
from support import drift, drifting

LINKS = [("in0", "h", 1.0), ("in1", "h", -2.0), ("bias", "h", 0.5), ("h", "out0", 0.5)]
ROWS = np.random.default_rng(0).normal(size=(30, 3))


def test_a_built_genome_computes_what_its_links_say():
    genome = Genome.build(2, 1, links=LINKS, activations={"h": "relu"})
    assert Network(genome)([3, 1])[0] == pytest.approx(math.tanh(0.75))
    assert Network(genome)([0, 1])[0] == 0


def test_a_delayed_link_reads_the_step_before():
    links = [("in0", "out0", 1), ("out0", "out0", 1, "delayed")]
    total = Network(Genome.build(1, 1, links, {"out0": "identity"}))
    assert total.map([[1], [2], [3]]).ravel().tolist() == [1, 3, 6]


@pytest.mark.parametrize(
    ("links", "activations", "message"),
    [
        ([("in2", "out0", 1)], {}, "no node 'in2'"),
        ([("in0", "out1", 1)], {}, "'out1' cannot be a hidden node"),
        ([("in0", "hidden", 1), ("hiden", "out0", 1)], {}, "did you mean 'hidden'"),
        ([("in0", "in1", 1)], {}, "no link can lead into 'in1'"),
        ([("in0", "bias", 1)], {}, "no link can lead into 'bias'"),
        ([("in0", "out0", 1)] * 2, {}, "same nodes, from 'in0' to 'out0'"),
        ([("a", "b", 1), ("b", "a", 1)], {}, "cycle through nodes .*'a'"),
        ([("out0", "out0", 1)], {}, "must be delayed"),
        ([("in0", "out0", math.nan)], {}, "NaN"),
        ([("in0", "out0", "1")], {}, "needs a number"),
        ([("in0", "out0")], {}, "a link is"),
        ([(0, 3, 1.0)], {}, "a link is"),
        (LINKS, {"h": "rleu"}, "did you mean 'relu'"),
        (LINKS, {"g": "relu"}, "'g' is no output or hidden node"),
        (LINKS, {"in0": "relu"}, "'in0' is no output or hidden node"),
    ],
)
def test_a_mistake_is_named(links, activations, message):
    with pytest.raises(InputError, match=message):
        Genome.build(2, 1, links, activations)


def test_editing_leaves_the_original_and_keeps_names_and_numbers():
    genome = Genome.build(2, 1, LINKS)
    editor = pickle.loads(pickle.dumps(genome)).edit()
    editor.link("h", "out0").weight = 2.0
    editor.remove_link("in1", "h")
    middle = editor.split(editor.link("in0", "h"), activation="identity")
    editor.nodes["out0"] = "identity"
    edited = editor.build()
    assert Network(edited)([1, 9])[0] == pytest.approx(2 * math.tanh(1.5))
    assert genome == Genome.build(2, 1, LINKS) and edited.edit().hidden == ["h", middle]
    assert edited.links[-1].innovation == genome.links[-1].innovation
    editor.remove_node("h")
    assert editor.build().n_links == 0


def test_an_evolved_genome_comes_through_the_editor_unchanged():
    for genome in drift(drifting(0, recurrent=True), 60).genomes:
        assert genome.edit().build() == genome


@pytest.mark.parametrize("preset", [None, "paper"])
@pytest.mark.parametrize("new", [{}, {"new_inputs": [0, 2], "new_outputs": [1]}])
def test_new_inputs_and_outputs_keep_the_behaviour(preset, new):
    old = max(drift(drifting(1, recurrent=True), 40).genomes, key=lambda one: one.n_links)
    population = Population(5, 3, seed=0, preset=preset, start_from=old, **new)
    rows = np.insert(ROWS, [0, 1] if new else [3, 3], 7.0, axis=1)
    expected = np.insert(Network(old).map(ROWS), 1 if new else 2, 0.0, axis=1)
    assert population.ask()[0].map(rows) == pytest.approx(expected, abs=1e-12)


def test_the_default_search_learns_to_use_a_new_input():
    old = Genome.build(2, 1, [("in0", "out0", 0.5)])
    population = Population(3, 1, seed=0, start_from=old, config=Config(population_size=20))
    wanted = np.tanh(0.5 * ROWS[:, 0] - ROWS[:, 2])
    for _ in range(30):
        population.tell(-((population.ask().map(ROWS)[:, :, 0] - wanted) ** 2).mean(axis=1))
    assert population.best_fitness > -1e-3


@pytest.mark.parametrize("new", [[0], [0, 0], [0, 9], 1])
def test_the_wrong_new_positions_are_refused(new):
    with pytest.raises(InputError, match="new_inputs"):
        Population(4, 1, start_from=Genome.build(2, 1, LINKS), new_inputs=new)


def test_units_are_folded_into_any_genome_and_back():
    population = drift(drifting(2, size=30, output_range=(-1, 1), activations="tanh,sine"), 40)
    networks = population.ask()
    units = Units(np.array([2000, 0, -3, 0, 50, 0.0]), np.array([0.1, 500, 1, 1, 0.01, 4]))
    raw = units.to_raw(networks.genomes)
    outputs = networks.map((ROWS - units.centres[:3]) * units.factors[:3])
    expected = outputs / units.factors[4:] + units.centres[4:]
    assert networks.with_genomes(raw).map(ROWS) == pytest.approx(expected, rel=1e-6, abs=1e-6)
    back = networks.with_genomes(units.to_search(raw))
    assert back.map(ROWS) == pytest.approx(networks.map(ROWS), abs=1e-6)
    for index in range(raw.size):  # each must be sound enough to save
        Genome(raw.one(index)).edit().build()
