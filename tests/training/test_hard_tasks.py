"""Small tasks that each set one of the traps of the hard ones."""

import dataclasses
import math

import gymnasium as gym
import numpy as np
import pytest

import neat_gym
from neat_gym import Config
from neat_gym.compiled import CompiledEnv, Physics, inline
from neat_gym.evolution.adaptive.shaping import without_survival_bonus
from neat_gym.evolution.search import Feedback
from neat_gym_envs.double_pole.env import DoublePole
from support import comparable, users_returns

LENGTH = 800


def _run(state, action, parameters):
    state[0] += 1
    return action[0] - parameters[0] * (state[0] > 700) * action[0], False


def _waves(state, parameters, observation):
    for index in range(len(observation)):
        observation[index] = math.sin(state[1] + (index + 1) * state[0])


class Runner(CompiledEnv):
    """Each step pays the action. In the last hundred it may also cost `late_cost` times that."""

    physics = Physics(_run, _waves)
    observation_space = gym.spaces.Box(-1, 1, (10,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, late_cost=0.0):
        super().__init__()
        self.parameters = np.array([late_cost])

    def start(self):
        return [0.0, self.np_random.uniform(0, 6)]


def limited(env_class, **keywords):
    return lambda: gym.wrappers.TimeLimit(env_class(**keywords), LENGTH)


def test_genomes_are_ranked_on_short_episodes_and_champions_scored_on_whole_ones(capfd):
    result = neat_gym.train(limited(Runner), seed=0, max_evaluations=100, progress=True)
    assert "ranked on the first" in capfd.readouterr().err
    assert result.history[0]["best"] > 200 > result.history[2]["best"]
    assert result.score > 0.8 * LENGTH
    assert result.score == pytest.approx(users_returns(result.agent, limited(Runner)).mean(), 0.02)


def test_one_setting_keeps_episodes_whole():
    config = Config(shorten_episodes=False)
    result = neat_gym.train(limited(Runner), seed=0, max_evaluations=100, config=config)
    assert result.history[2]["best"] > 0.5 * LENGTH


def test_episodes_stay_whole_where_their_beginnings_mislead():
    result = neat_gym.train(limited(Runner, late_cost=20.0), seed=0, max_evaluations=100)
    assert result.history[-1]["mean"] > 0.8 * 1200


def test_a_run_with_a_horizon_and_whitening_is_the_same_when_resumed_and_on_threads(tmp_path):
    make = limited(Runner)
    straight = comparable(neat_gym.train(make, seed=0, workers=1, max_evaluations=400))
    neat_gym.train(make, seed=0, workers=2, max_evaluations=50, out=tmp_path)
    assert comparable(neat_gym.resume(tmp_path, env=make, max_evaluations=400)) == straight


def _dare(state, action, parameters):
    """Speed pays a little on top of the bonus, and wears the runner out."""
    speed = max(action[0], 0.0)
    state[0] += 1
    state[2] += speed
    bonus = parameters[0]
    return bonus + bonus * speed * speed * 0.5, state[2] > 20.0


class Survivor(Runner):
    physics = Physics(_dare, _waves)

    def __init__(self, bonus):
        super().__init__(bonus)

    def start(self):
        return [*super().start(), 0.0]


@pytest.mark.parametrize("bonus", [0.1, 5.0])
def test_a_survival_bonus_of_any_size_is_found_and_mostly_left_out(bonus, monkeypatch):
    seen = []
    advance = neat_gym.Population.advance

    def noting(population, feedback):
        seen.append(feedback)
        return advance(population, feedback)

    monkeypatch.setattr(neat_gym.Population, "advance", noting)
    neat_gym.train(limited(Survivor, bonus=bonus), seed=0, max_evaluations=1)
    assert seen[0].idle_reward == pytest.approx(bonus, rel=0.25)

    standing_and_running = seen[0]._replace(
        fitness=bonus * np.array([800.0, 300.0]), steps=np.array([800.0, 100.0]), idle_reward=bonus
    )
    standing, running = without_survival_bonus(standing_and_running)
    assert running > standing > 0


def test_it_never_pays_to_fail_at_once_where_steps_cost_more_than_the_bonus():
    steps = np.array([10.0, 500.0, 1000.0])
    objective = without_survival_bonus(Feedback(0.2 * steps, steps, idle_reward=1.0))
    assert (np.diff(objective) > 0).all()


def _deal(state, action, parameters):
    reward = (action[0] == state[0]) / 30
    state[2] = int(state[2]) * 48_271 % 2_147_483_647
    state[1] = int(state[2]) % 3
    state[3] += 1
    return reward, state[3] == 30


def _show_card(state, parameters, observation):
    for suit in range(3):
        observation[suit] = state[1] == suit


class FirstCard(CompiledEnv):
    """At each of 30 random cards, name the suit of the first."""

    physics = Physics(_deal, _show_card)
    observation_space = gym.spaces.Box(0, 1, (3,))
    action_space = gym.spaces.Discrete(3)

    def start(self):
        first = self.np_random.integers(3)
        return [first, first, self.np_random.integers(1, 2**30), 0]


@pytest.mark.parametrize("seed", range(20_000, 20_003))
def test_memory_is_grown_where_nothing_says_that_it_is_needed(seed):
    assert neat_gym.train(FirstCard, seed=seed, target=0.95, max_steps=4_000_000).solved


def test_most_runs_swing_the_pendulum_up_within_a_million_steps():
    seeds = range(20_000, 20_010)
    results = [neat_gym.train("Pendulum-v1", seed=seed, max_steps=10**6) for seed in seeds]
    assert np.median([result.score for result in results]) > -250


def test_poles_whose_observations_have_an_offset_are_solved_nearly_as_fast():
    observe = inline(DoublePole().physics.observe)

    def observe_with_offset(state, parameters, observation):
        observe(state, parameters, observation)
        for index in range(6):
            observation[index] += 0.3

    class Offset(DoublePole):
        physics = dataclasses.replace(DoublePole().physics, observe=observe_with_offset)

    options = {"config": Config(step_limit=100_000), "max_evaluations": 5000}
    results = [neat_gym.train(Offset, seed=seed, **options) for seed in range(20_000, 20_010)]
    assert all(result.solved for result in results)
    assert np.median([result.evaluations for result in results]) < 400
