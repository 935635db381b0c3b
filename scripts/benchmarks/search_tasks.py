"""Small tasks for the search studies. Each takes a seed and returns a row."""

import dataclasses
import itertools

import gymnasium as gym
import numpy as np

from neat_gym import Config, Population
from neat_gym.compiled import CompiledEnv, Physics, inline
from neat_gym.studies import row_of, train_once


def trained(seed, task, **options):
    return row_of(train_once(task, seed, **options))


def outputs_for(networks, cases):
    """By network and case, in [0, 1]."""
    everyone = networks.take(np.arange(len(networks)).repeat(len(cases)))
    return (everyone(np.tile(cases, (len(networks), 1))).reshape(len(networks), -1) + 1) / 2


def share_beaten(fitness):
    """For each network, the share of its generation that it beats."""
    return np.sort(fitness).searchsorted(fitness) / len(fitness)


def fitted(seed, cases, wanted, tolerance, preset, max_evaluations, told=np.asarray):
    """Ask and tell until some network is within `tolerance` on every case."""
    population = Population(cases.shape[1], 1, seed=seed, preset=preset)
    while population.evaluations < max_evaluations:
        networks = population.ask()
        errors = np.abs(outputs_for(networks, cases) - wanted)
        population.tell(told(len(cases) - (errors**2).sum(axis=1)))
        if (right := (errors < tolerance).all(axis=1)).any():
            return {
                "solved": True,
                "evaluations": population.evaluations,
                "hidden": networks[right.argmax()].genome.n_hidden,
            }
    return {"solved": False, "evaluations": population.evaluations}


def _bits(count):
    return np.array(list(itertools.product([0, 1], repeat=count)))


def parity(seed, preset=None, max_evaluations=100_000):
    return fitted(seed, _bits(3), _bits(3).sum(axis=1) % 2, 0.5, preset, max_evaluations)


def multiplexer(seed, preset=None, max_evaluations=100_000, told=np.asarray):
    cases = _bits(6)
    wanted = cases[np.arange(64), 2 + 2 * cases[:, 0] + cases[:, 1]]
    return fitted(seed, cases, wanted, 0.5, preset, max_evaluations, told)


def friedman(seed, max_evaluations=200_000, told=np.asarray):
    """Friedman's first problem (1991), until the fittest network has a held-out R² of 0.9."""
    rng = np.random.default_rng(seed)
    x = rng.random((2500, 10))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2
    y += 10 * x[:, 3] + 5 * x[:, 4] + rng.standard_normal(len(x))
    training, held_out = slice(500), slice(500, None)
    y = (y - y[training].min()) / np.ptp(y[training])

    def errors(networks, rows):
        inputs = x[rows, None].repeat(len(networks), axis=1)
        outputs = (np.array([networks(row)[:, 0] for row in inputs]) + 1) / 2
        return ((outputs - y[rows, None]) ** 2).mean(axis=0)

    population = Population(10, 1, seed=seed)
    r_squared = 0.0
    while r_squared < 0.9 and population.evaluations < max_evaluations:
        networks = population.ask()
        fitness = -errors(networks, training)
        population.tell(told(fitness))
        if population.generation % 50 == 0:
            fittest = networks.take([fitness.argmax()])
            r_squared = 1 - float(errors(fittest, held_out)[0] / y[held_out].var())
    return {"solved": r_squared >= 0.9, "evaluations": population.evaluations, "score": r_squared}


def curve(seed, preset=None, max_evaluations=100_000):
    """A task that needs precision: a sine wave to within 0.025."""
    x = np.linspace(-1, 1, 16)
    return fitted(seed, x[:, None], 0.55 + 0.4 * np.sin(3 * x), 0.025, preset, max_evaluations)


def with_offset(task):
    """A subclass of a pole task that adds 0.3 to each observation, and keeps its success test."""
    physics = task().physics
    observe = inline(physics.observe)

    def observe_with_offset(state, parameters, observation):
        observe(state, parameters, observation)
        for index in range(len(observation)):
            observation[index] += 0.3

    class Offset(task):
        def __init__(self):
            super().__init__()
            self.physics = dataclasses.replace(physics, observe=observe_with_offset)

    return Offset


def offset_poles(seed, task, **options):
    spec = gym.spec(task)
    offset = with_offset(type(gym.make(task).unwrapped))
    return trained(seed, offset, config=Config(step_limit=spec.max_episode_steps), **options)


def _wait(state, action, parameters):
    state[1] += 1
    ended = state[1] >= state[2]
    return (1.0 if ended & (action[0] * state[0] > 0) else 0.0), ended


def _show(state, parameters, observation):
    observation[0] = state[0] if state[1] == 0 else 0.0
    observation[1] = state[1] == state[2] - 1


class CueThenDelay(CompiledEnv):
    """See a sign, wait 5 to 14 steps, and give it back when asked."""

    physics = Physics(_wait, _show)
    observation_space, action_space = gym.spaces.Box(-1, 1, (2,)), gym.spaces.Box(-1, 1, (1,))

    def start(self):
        return [self.np_random.choice([-1, 1]), 0, self.np_random.integers(5, 15)]


def _deal(state, action, parameters):
    reward = 1 / 50 if action[0] == state[0] else -1 / 50
    state[2] = int(state[2]) * 48_271 % 2_147_483_647  # the generator of Park and Miller
    state[1] = int(state[2]) % 4
    return reward, False


def _show_card(state, parameters, observation):
    for suit in range(4):
        observation[suit] = state[1] == suit


class FirstOfMany(CompiledEnv):
    """See 50 random cards, and at each one name the suit of the first."""

    physics = Physics(_deal, _show_card)
    observation_space = gym.spaces.Box(0, 1, (4,))
    action_space = gym.spaces.Discrete(4)

    def start(self):
        first = self.np_random.integers(4)
        return [first, first, self.np_random.integers(1, 2**30)]


def first_of_many():
    return gym.wrappers.TimeLimit(FirstOfMany(), 50)
