import dataclasses
import itertools

import numpy as np
import pytest

from neat_gym import Config, InputError, Network, Population
from support import drift

both_searches = pytest.mark.parametrize("preset", [None, "paper"])


def closeness(networks):
    inputs = np.tile([0.5, -0.25], (len(networks), 1))
    return -np.abs(networks(inputs)[:, 0] - 0.3)


def evolve(population, generations, fitness=closeness):
    for _ in range(generations):
        population.tell(fitness(population.ask()))
    return population


@both_searches
@pytest.mark.parametrize("size", [2, 3, 7, 150])
@pytest.mark.parametrize("threshold", [3.0, 1e-9])
def test_the_population_size_is_exact(preset, size, threshold):
    population = Population(
        2, 1, seed=0, preset=preset, config=Config(population_size=size, threshold=threshold)
    )
    for _ in range(60):
        assert len(drift(population, 1).ask()) == size
        assert sorted(i for species in population.species for i in species.members) == list(
            range(size)
        )


@both_searches
@pytest.mark.parametrize("constant", [0.0, -3.0, 1e308, np.inf])
def test_constant_fitness_leaves_a_full_population_and_a_champion(preset, constant):
    population = Population(2, 1, seed=0, preset=preset, config=Config(population_size=20))
    evolve(population, 200, lambda networks: [constant] * 20)
    assert np.isfinite(population.ask()(np.ones((20, 2)))).all()
    assert abs(population.best([1, 1])) <= 1


@both_searches
def test_negative_fitness_is_climbed(preset):
    assert evolve(Population(2, 1, seed=0, preset=preset), 40).best_fitness > -0.01


def test_adding_a_constant_changes_nothing_by_default():
    def run(shift):
        fitness = lambda networks: np.round(64 * closeness(networks)) + shift  # noqa: E731
        return evolve(Population(2, 1, seed=0), 120, fitness).genomes

    assert run(0) == run(1024) == run(-4096)


@both_searches
def test_nan_never_wins_and_is_reported(preset):
    population = Population(2, 1, seed=0, preset=preset, config=Config(population_size=6))
    with pytest.warns(UserWarning, match="6 of 6 .* NaN"):
        population.tell([np.nan] * 6)
    winner = population.genomes[3]
    with pytest.warns(UserWarning, match="4 of 6 .* NaN"):
        population.tell([np.nan, None, -9.0, -5.0, np.nan, np.nan])
    assert (population.best.genome, population.best_fitness) == (winner, -5.0)
    assert evolve(population, 30).best_fitness > -1


def test_the_2002_algorithm_never_loses_its_best_genome():
    population = Population(
        2, 1, seed=0, preset="paper", config=Config(population_size=12, threshold=0.5)
    )
    for _ in range(100):
        assert evolve(population, 1).best.genome in population.genomes


@both_searches
def test_a_saved_population_goes_on_exactly(preset, tmp_path):
    def new():
        return Population(2, 1, seed=3, preset=preset, config=Config(recurrent=True))

    evolve(new(), 45).save(tmp_path / "population")
    resumed, straight = evolve(Population.load(tmp_path / "population"), 45), evolve(new(), 90)
    assert (resumed.genomes, resumed.species) == (straight.genomes, straight.species)
    assert (resumed.best.genome, resumed.evaluations) == (
        straight.best.genome,
        straight.evaluations,
    )


@both_searches
def test_a_population_can_be_saved_and_loaded_again_and_again(preset, tmp_path):
    """Long enough that the saved states hold dormant species, failures and restarts."""
    config = Config(recurrent=True, population_size=10, threshold=0.1)
    resumed, straight = (Population(2, 1, seed=0, preset=preset, config=config) for _ in range(2))
    for stretch in np.random.default_rng(0).random((10, 300, 10)):
        resumed.save(tmp_path / "population")
        resumed = Population.load(tmp_path / "population")
        for fitness in stretch:
            resumed.tell(fitness)
            straight.tell(fitness)
    assert (resumed.genomes, resumed.species) == (straight.genomes, straight.species)


def test_a_damaged_population_file_is_refused(tmp_path):
    file = tmp_path / "population"
    Population(2, 1, seed=0).save(file)
    whole = file.read_bytes()
    for damaged in (whole[:-30], whole[:200] + bytes(50) + whole[250:], b""):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            Population.load(file)


@both_searches
def test_a_search_can_start_from_a_network(preset, tmp_path):
    evolve(Population(2, 1, seed=0, preset="paper"), 20).best.save(tmp_path / "best.json")
    ancestor = Network.load(tmp_path / "best.json")
    first = Population(2, 1, seed=1, preset=preset, start_from=ancestor).ask()[0]
    assert first([0.1, 0.9]) == ancestor([0.1, 0.9])
    with pytest.raises(InputError, match="2 inputs and 1 outputs, not 1 and 1"):
        Population(1, 1, preset=preset, start_from=ancestor)


def test_species_and_genomes_are_read_only():
    population = drift(Population(2, 1, seed=0, preset="paper"), 3)
    oldest = population.species[0]
    assert (oldest.id, oldest.age) == (0, 3) and 0 < oldest.fitness <= population.best_fitness
    with pytest.raises(dataclasses.FrozenInstanceError):
        oldest.age = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        population.genomes[0].links[0].weight = 0.0


def test_set_fields_override_the_preset_and_the_rest_stands():
    config = Population(2, 1, preset="paper", config=Config(threshold=5.0)).config
    assert (config.threshold, config.population_size, config.activations) == (
        5.0,
        150,
        ("sigmoid",),
    )
    assert len(Population(2, 1, preset="paper", config=Config(population_size=None))) == 150


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: Population(0, 1), "n_inputs must be a whole number"),
        (lambda: Population(2, 1, seed=-1), "seed must be"),
        (lambda: Population(2, 1, preset="papr"), "unknown preset 'papr'"),
        (lambda: Population(2, 1, config={"threshold": 2}), "must be a neat_gym.Config"),
        (
            lambda: Population(2, 1, config=Config(add_node_rate=0.1)),
            "default search has no add_node_rate",
        ),
        (lambda: Population(10**6, 10**4), "pass the limit"),
        (
            lambda: Population(2, 1, preset="paper").tell([1, 2]),
            r"expected 150 fitness values.*\(2,\)",
        ),
        (lambda: Population(2, 1).tell(["good"]), "list of numbers"),
        (lambda: Population(2, 1).best, "until `tell`"),
    ],
)
def test_misuse_names_its_cause(misuse, message):
    with pytest.raises(InputError, match=message):
        misuse()


def test_the_default_search_grows_what_parity_needs():
    cases = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
    wanted = 2 * (cases.sum(axis=1) % 2) - 1

    def fitness(networks):
        outputs = np.array([networks(np.tile(case, (len(networks), 1)))[:, 0] for case in cases]).T
        return -((outputs - wanted) ** 2).sum(axis=1)

    population = Population(3, 1, seed=10_000)
    while population.best_fitness < -0.5 and population.evaluations < 30_000:
        evolve(population, 1, fitness)
    assert [np.sign(population.best(case)[0]) for case in cases] == wanted.tolist()
    assert not population.best.genome.recurrent


def test_the_best_network_keeps_its_memory_between_calls():
    population = drift(Population(1, 1, seed=0, config=Config(recurrent=True)), 1)
    assert population.best([0.1]) != population.best([0.1])
