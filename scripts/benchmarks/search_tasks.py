"""Small tasks for the search studies. Each takes a seed and returns a row."""

import itertools

import gymnasium as gym
import numpy as np

from neat_gym import Population
from neat_gym.compiled import CompiledEnv, Physics
from neat_gym.studies import row_of, train_once


def trained(seed, task, **options):
    return row_of(train_once(task, seed, **options))


def outputs_for(networks, cases):
    """By network and case, in [0, 1]."""
    everyone = networks.take(np.arange(len(networks)).repeat(len(cases)))
    return (everyone(np.tile(cases, (len(networks), 1))).reshape(len(networks), -1) + 1) / 2


def fitted(seed, cases, wanted, tolerance, preset, max_evaluations):
    """Ask and tell until some network is within `tolerance` on every case."""
    population = Population(cases.shape[1], 1, seed=seed, preset=preset)
    while population.evaluations < max_evaluations:
        networks = population.ask()
        errors = np.abs(outputs_for(networks, cases) - wanted)
        population.tell(len(cases) - (errors**2).sum(axis=1))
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


def multiplexer(seed, preset=None, max_evaluations=100_000):
    cases = _bits(6)
    return fitted(
        seed,
        cases,
        cases[np.arange(64), 2 + 2 * cases[:, 0] + cases[:, 1]],
        0.5,
        preset,
        max_evaluations,
    )


def curve(seed, preset=None, max_evaluations=100_000):
    """A task that needs precision: a sine wave to within 0.025."""
    x = np.linspace(-1, 1, 16)
    return fitted(seed, x[:, None], 0.55 + 0.4 * np.sin(3 * x), 0.025, preset, max_evaluations)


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
