"""`Population.forget_fitness`, for a task that changes in the middle of a run."""

import pickle

import numpy as np
import pytest

from neat_gym import Config, InputError, Population
from neat_gym.evolution.search import Feedback

pytestmark = pytest.mark.parametrize("preset", [None, "paper"])
INPUTS = [0.5, -0.25]


def evolve(population, generations, wanted, highest):
    """Evolve toward the output `wanted`, whose fitness is `highest`."""
    for _ in range(generations):
        networks = population.ask()
        outputs = networks(np.tile(INPUTS, (len(networks), 1)))[:, 0]
        population.tell(highest - np.abs(outputs - wanted))
    return population


def test_the_search_and_its_best_follow_an_optimum_that_moves_and_drops(preset):
    population = evolve(Population(2, 1, seed=0, preset=preset), 100, wanted=0.6, highest=1000)
    assert population.best(INPUTS)[0] == pytest.approx(0.6, abs=0.01)
    population.forget_fitness()
    evolve(population, 100, wanted=-0.4, highest=2)
    assert population.best(INPUTS)[0] == pytest.approx(-0.4, abs=0.01)
    assert 1.99 < population.best_fitness <= 2


def test_the_genomes_stay_and_earlier_states_are_untouched(preset):
    population = evolve(Population(2, 1, seed=0, preset=preset), 100, wanted=0.6, highest=1000)
    genomes, census = population.genomes, population.census()
    earlier = population.state()
    snapshot = pickle.dumps(earlier)
    population.forget_fitness()
    assert pickle.dumps(earlier) == snapshot
    for one in (population, Population.from_state(population.state())):
        assert (one.genomes, one.census()) == (genomes, census)
        assert {species.fitness for species in one.species} == {None}
        with pytest.raises(InputError, match="until `tell`"):
            one.best(INPUTS)


def test_what_follows_does_not_depend_on_how_high_the_old_fitness_was(preset):
    def candidates_after(old_scale):
        """Scaling by a power of two is exact, and so leaves the first part of the run as it is."""
        config = Config(population_size=20, threshold=1.0)
        population = Population(2, 1, seed=0, preset=preset, config=config)
        rng = np.random.default_rng(0)
        for fitness in 1 + rng.random((100, 20)):
            population.tell(old_scale * fitness)
        population.forget_fitness()
        found = [population.advance(Feedback(fitness)) for fitness in 1 + rng.random((100, 20))]
        return [genome.genes.tolist() for candidates in found for genome in candidates]

    assert candidates_after(2.0**20) == candidates_after(2.0**-20)


def test_stagnation_under_the_old_fitness_is_not_counted(preset):
    population = Population(2, 1, seed=0, preset=preset)
    for _ in range(55):
        population.tell(np.ones(len(population)))
    population.forget_fitness()
    search = population.search
    if preset:
        assert {search.last_improved, *search.species["improved"]} == {55}
    else:
        assert search.active.patience_used == 0
