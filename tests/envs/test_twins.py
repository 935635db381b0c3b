import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import AcrobotEnv, CartPoleEnv

import neat_gym
from neat_gym.rollout.twins import compiled_form
from neat_gym.rollout.wrappers import peel

STATE_RANGES = {
    "CartPole-v1": [2.5, 3, 0.25, 3],
    "Pendulum-v1": [20, 8],
    "Acrobot-v1": [np.pi, np.pi, 4 * np.pi, 9 * np.pi],
    "MountainCar-v0": [1.2, 0.07],
    "MountainCarContinuous-v0": [1.2, 0.07],
}


def twin_of(env):
    return compiled_form(peel(env)[0])


@pytest.mark.parametrize("name", STATE_RANGES)
def test_a_twin_steps_as_gymnasium_does(name):
    real = gym.make(name).unwrapped
    twin, rng, endings = twin_of(real), np.random.default_rng(0), set()
    real.action_space.seed(0)
    # Gymnasium multiplies a float32 action in float32, where the twins work in float64.
    tolerance = 1e-5 if isinstance(real.action_space, gym.spaces.Box) else 1e-8
    for seed in range(1500):
        assert twin.reset(seed=seed)[0] == pytest.approx(real.reset(seed=seed)[0], abs=1e-7)
        real.state = twin.state = rng.uniform(-1, 1, len(twin.state)) * STATE_RANGES[name]
        action = real.action_space.sample()
        expected, found = real.step(action), twin.step(action)
        assert twin.state == pytest.approx(np.array(real.state), abs=tolerance)
        assert found[0] == pytest.approx(expected[0], abs=1e-5)
        assert found[1:3] == (pytest.approx(expected[1], abs=tolerance), expected[2])
        endings.add(found[2])
    assert endings == ({False} if name == "Pendulum-v1" else {False, True})


class Subclass(CartPoleEnv):
    pass


def edited(**attributes):
    env = gym.make("CartPole-v1")
    vars(env.unwrapped).update(attributes)
    return env


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: reward),
        Subclass,
        lambda: edited(gravity=1.0),
        lambda: edited(x_threshold=2.0),
        lambda: gym.make("CartPole-v1", sutton_barto_reward=True),
        lambda: gym.make("MountainCar-v0", goal_velocity=0.01),
        lambda: gym.make("Pendulum-v1", g=9.81),
    ],
)
def test_only_the_stock_environment_has_a_twin(make):
    assert twin_of(make()) is None


@pytest.mark.parametrize("constant", ["LINK_MASS_1", "MAX_VEL_1"])
def test_an_edited_class_has_no_twin(monkeypatch, constant):
    monkeypatch.setattr(AcrobotEnv, constant, 7.0)
    assert twin_of(gym.make("Acrobot-v1")) is None


def test_the_score_comes_from_the_real_environment():
    env = gym.make("CartPole-v1")
    result = neat_gym.train(env, seed=0, config=neat_gym.Config(scale_observations=False))
    assert result.solved and result.score_episodes == 100
    assert env.unwrapped.np_random_seed >= 2**29  # it last played an episode of the score
