"""The champion is the best policy that the run can verify."""

import numpy as np
import pytest

import neat_gym
from neat_gym import Config, Task
from neat_gym.agent.policy import unscaled
from neat_gym.evolution.population import Population
from neat_gym.evolution.search import Candidates
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.simulator import Simulator
from neat_gym.task import Trials
from neat_gym.training import selector
from neat_gym.training.champion import Champion, Generation
from neat_gym.training.selector import RacingSelector
from support import BLIND_POLES, Aim


class AwayFromTheMiddle(Aim):
    """Samples on either side of the search's centre score well, and the centre scores nothing."""

    def pay(self, action):
        return float(abs(action) > 0.9)


@pytest.mark.parametrize("budget", [1, 30, 200])
@pytest.mark.parametrize("seed", range(3))
def test_a_sampled_policy_can_be_the_champion(seed, budget):
    result = neat_gym.train(
        AwayFromTheMiddle, seed=seed, max_evaluations=budget, config=Config(episodes=2)
    )
    assert result.score >= max(record["best"] for record in result.history) - 1


def test_with_no_signal_the_champion_is_not_a_network_of_zeros():
    class Flat(Aim):
        def pay(self, action):
            return 0.0

    genome = neat_gym.train(Flat, seed=0, max_evaluations=100).agent.genome
    assert all(link.weight != 0 for link in genome.links)


@pytest.mark.parametrize("preset", [None, "paper"])
def test_the_last_generations_get_their_race_and_the_folder_has_the_winner(
    preset, tmp_path, monkeypatch
):
    monkeypatch.setattr(selector, "VALIDATION_SHARE", 0.0)  # no race after the first
    config = Config(population_size=10)
    result = neat_gym.train(
        Aim, seed=1, preset=preset, config=config, max_evaluations=150, out=tmp_path
    )
    assert result.score > result.history[-1]["champion"] + 0.05
    assert neat_gym.Agent.load(tmp_path).genome == result.agent.genome


class Lottery(Aim):
    """One step, which pays 1 or nothing. A positive action wins more often, but by other luck."""

    length = 1

    def observe(self):
        return np.ones(2, np.float32)

    def pay(self, action):
        draws = self.np_random.random(2)
        return float(draws[0] < 0.75 if action > 0 else draws[1] < 0.45)


def racing(simulator, seed, steps_so_far):
    """A selector, a champion worth 0.45, and a generation whose best guess is worth 0.75."""
    networks = Population(2, 1, seed=0).ask()
    outputs = networks(np.ones((len(networks), 2)))[:, 0]
    worse, better = (networks.take([index]) for index in (outputs.argmin(), outputs.argmax()))
    candidates = Candidates(better.genomes, better.genomes)
    generation = Generation(worse, unscaled(2), np.zeros(1), candidates, False, False)
    simulator.tally.steps = steps_so_far
    return RacingSelector(simulator, 1, seed, None), Champion(worse, unscaled(2)), generation


def test_in_a_long_run_a_few_lucky_episodes_do_not_keep_a_champion_in_place():
    with Simulator(EnvFactory(Lottery, None), workers=1) as simulator:
        for seed in range(30):
            racer, champion, generation = racing(simulator, seed, steps_so_far=50_000)
            assert racer.consider(champion, generation).networks is generation.best_guess


def test_a_close_case_is_validated_further_where_episodes_are_cheap():
    with Simulator(EnvFactory(Lottery, None), workers=1) as simulator:
        _, _, generation = racing(simulator, 0, steps_so_far=50_000)
        lucky = Champion(generation.best_guess, unscaled(2), np.repeat([1.0, 0.0], [84, 16]))
        validated = RacingSelector(simulator, 1, 0, 0.82).consider(lucky, generation)
    assert len(validated.returns) > 100 and validated.mean < 0.82


@pytest.fixture
def restarts(monkeypatch):
    generations = []
    start_over = Population.start_over

    def noting(population):
        generations.append(population.generation)
        start_over(population)

    monkeypatch.setattr(Population, "start_over", noting)
    return generations


@pytest.mark.parametrize(
    "declared",
    [{"deterministic": True}, {"deterministic": True, "winning_return": 1.0}, {}],
)
def test_a_search_whose_fitness_is_the_test_is_never_restarted(declared, restarts):
    class OutOfReach(Aim):
        length = 1
        task = Task(
            success=(Trials("one", 9, passes=lambda found: found.returns >= 1),), **declared
        )

        def observe(self):
            return np.ones(2, np.float32)

    result = neat_gym.train(OutOfReach, seed=0, callback=lambda record: record["generation"] == 260)
    assert result.generations == 260 and restarts == []


def test_one_whose_fitness_is_a_proxy_still_is(restarts):
    neat_gym.train(
        BLIND_POLES,
        seed=0,
        env_args={"short_length": 1.0, "start_angle": 30},
        callback=lambda record: record["generation"] == 260,
    )
    assert restarts
