"""Saved populations: those of format version 1, and those loaded by a new process."""

import json

import numpy as np
import pytest

from neat_gym import Config, InputError, Population
from neat_gym._internal.storage import read_state, write_state
from neat_gym.evolution.migration import population_from_version_1
from support import FIXTURES, drift, python

SEARCHES = ["adaptive", "paper"]


def as_text(state):
    return json.dumps(state, sort_keys=True, default=lambda array: array.tolist())


def xor_fitness(networks):
    """The fitness that the populations in the fixtures were evolved for."""
    cases = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    outputs = [networks(np.tile(case, (len(networks), 1)))[:, 0] for case in cases]
    return -((np.transpose(outputs) - [-1, 1, 1, -1]) ** 2).sum(axis=1)


def test_a_version_1_adaptive_population_keeps_its_counters_and_its_leader():
    population = Population.load(FIXTURES / "adaptive_population.npz")
    assert (population.generation, population.evaluations) == (79, 877)
    assert population.census() == {4: 14}
    search = population.search
    assert (search.generation, search.active.id, search.leader.id) == (79, 4, 1)
    assert (search.founder.n_founded, search.founder.restarts) == (5, 1)


def test_a_version_1_population_of_several_species_still_asks_for_all_its_genomes():
    old = read_state(FIXTURES / "adaptive_population.npz", "population")
    alone = Population.from_state(population_from_version_1(old)).genomes
    old["config"] = {"population_size": 28}
    for key in ("active", "tried"):
        old["search"][key] *= 2
    population = Population.from_state(population_from_version_1(old))
    assert population.genomes == alone * 2
    assert {len(drift(population, 1)) for _ in range(100)} == {28}


def test_a_version_1_paper_population_goes_on_with_the_defaults_of_its_time():
    config = Population.load(FIXTURES / "paper_population.npz").config
    assert (config.weight_range, config.perturbation, config.perturbation_skew) == (4, 5, 1)
    assert config.parent_share == 0.15 and not config.synchronous


def test_a_version_1_paper_population_keeps_its_counters_and_species():
    population = Population.load(FIXTURES / "paper_population.npz")
    assert (population.generation, population.evaluations) == (25, 500)
    assert population.census() == {0: 4, 1: 5, 2: 5, 6: 6}
    search = population.search
    assert (search.generation, search.last_improved, search.n_founded) == (25, 14, 7)


@pytest.mark.parametrize("name", SEARCHES)
def test_a_version_1_population_goes_on_to_solve_its_task(name):
    population = Population.load(FIXTURES / f"{name}_population.npz")
    assert population.search_name == name
    assert population.best_fitness < -3
    while population.best_fitness < -0.5 and population.evaluations < 50_000:
        population.tell(xor_fitness(population.ask()))
    assert population.best_fitness >= -0.5


@pytest.mark.parametrize("name", SEARCHES)
def test_a_version_1_checkpoint_migrates_to_the_state_that_is_written_today(name):
    old = read_state(FIXTURES / f"{name}_run" / "checkpoint.npz", "checkpoint")["population"]
    old_text = as_text(old)
    migrated = population_from_version_1(old)
    assert as_text(old) == old_text
    population = Population.from_state(migrated)
    assert as_text(population.state()) == as_text(migrated)
    assert drift(population, 30).generation == old["generation"] + 30


def test_a_file_that_names_an_unknown_search_is_refused(tmp_path):
    state = Population(2, 1, seed=0).state() | {"search_name": "annealing"}
    write_state(tmp_path / "population", "population", state)
    with pytest.raises(InputError, match=r"population is damaged: .* search named 'annealing'"):
        Population.load(tmp_path / "population")


GO_ON = """
import numpy as np
from neat_gym import Population

population = Population.load({path!r})
for _ in range(200):
    population.tell(np.zeros(len(population)))
population.save({path!r})
"""


@pytest.mark.parametrize("preset", [None, "paper"])
def test_a_new_process_can_join_loaded_genes_with_new_ones(preset, tmp_path):
    """Genes from a file lack the dtype's alignment flag until they are restored.

    NumPy calls the two dtypes equal, so Numba's dispatcher takes both for whichever it met first.
    The difference therefore shows only in a process whose first genes come from a file.
    """
    config = Config(population_size=10, threshold=0.1)
    straight = Population(2, 1, seed=0, preset=preset, config=config)
    for _ in range(20):  # long enough for the default search to have a leader
        straight.tell(np.ones(10))
    path = tmp_path / "population"
    straight.save(path)

    python(GO_ON.format(path=str(path)))
    for _ in range(200):
        straight.tell(np.zeros(10))
    assert as_text(Population.load(path).state()) == as_text(straight.state())
