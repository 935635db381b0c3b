"""Every player records the inputs that a network saw."""

import gymnasium as gym
import numpy as np
import pytest

from neat_gym import Agent, Population
from neat_gym.rollout.episodes import Episodes, Sampling, Start
from neat_gym.rollout.factory import EnvFactory
from neat_gym.rollout.simulator import Simulator


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", ["CartPole-v1", "Hopper-v5", "FrozenLake-v1"])
def test_samples_are_the_scaled_inputs_at_those_steps_and_nan_after_the_end(name, workers):
    with Simulator(EnvFactory(name, None), workers=workers) as simulator:
        info = simulator.info
        n_inputs = info.observations.size
        networks = Population(n_inputs, info.actions.size, seed=0).ask()
        scaling = np.array([[0.1], [2.0]]).repeat(n_inputs, axis=1)
        episodes = Episodes.of(networks, scaling, (Start(5),), 30)
        found = simulator.fast.play(episodes._replace(sampling=Sampling(12, spacing=3))).inputs

    env = gym.make(name)
    for network, samples in zip(networks, found, strict=True):
        agent = Agent(network, *info.interface.spaces, scaling)
        expected = np.full((36, n_inputs), np.nan)
        observation, _ = env.reset(seed=5)
        for step in range(30):
            expected[step] = (gym.spaces.flatten(env.observation_space, observation) - 0.1) * 2
            observation, _, terminated, _, _ = env.step(agent.act(observation))
            if terminated:
                break
        np.testing.assert_allclose(samples, expected[::3], atol=1e-4)
