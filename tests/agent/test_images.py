import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import neat_gym
from neat_gym import Agent, Config, Population
from neat_gym.agent.interface import Interface
from support import exported_policies


def interface_for(space):
    return Interface.for_training((space, Box(-1, 1, (2,), np.float64)), None)


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (Box(0, 255, (210, 160, 3), np.uint8), (21, 16, 3)),
        (Box(0, 255, (3, 96, 96), np.uint8), (3, 20, 20)),
        (Box(0, 1, (4, 84, 84), np.float32), (4, 17, 17)),
        (Box(0, 255, (2, 50, 70, 3), np.uint8), (2, 13, 18, 3)),
        (Box(0, 255, (25, 25, 3), np.uint8), (25, 25, 3)),
        (Box(-np.inf, np.inf, (100, 20)), (100, 20)),
        (Box(0, 255, (5000,), np.uint8), (5000,)),
    ],
)
def test_only_large_images_are_reduced(space, shape):
    assert interface_for(space).observations.parts[0].input_shapes[0] == shape


def test_an_input_is_the_mean_of_a_block():
    space = Box(0, 255, (210, 160, 3), np.uint8, seed=0)
    image = space.sample()
    observations = interface_for(space).observations
    assert observations.parts[0].input_shapes == [(21, 16, 3), (11, 8, 3), (6, 4, 3), (3, 2, 3)]
    inputs = np.empty(observations.size)
    observations.flatten(image, inputs)
    padded = np.pad(image, ((0, 30), (0, 0), (0, 0))) / 255
    means = [
        padded.reshape(-1, side, 160 // side, side, 3).mean(axis=(1, 3))[:n_rows].ravel()
        for side, n_rows in [(10, 21), (20, 11), (40, 6), (80, 3)]
    ]
    np.testing.assert_allclose(inputs, np.concatenate(means))


@pytest.mark.parametrize(
    "space",
    [
        Box(0, 255, (67, 45, 3), np.uint8),
        Box(0, 1, (2, 41, 59), np.float32),
        Dict({"fuel": Discrete(3), "screen": Box(0, 1, (50, 50), np.float64)}),
    ],
)
def test_the_file_and_both_exports_hold_the_reduction(space, tmp_path):
    interface = interface_for(space)
    network = Population(*interface.shape, seed=0).ask()[0]
    agent = Agent(network, *interface.spaces, image_blocks=interface.image_blocks)
    agent.save(tmp_path / "champion.json")
    space.seed(0)
    for act in (Agent.load(tmp_path).act, *exported_policies(agent, tmp_path)):
        for observation in [space.sample() for _ in range(5)]:
            assert act(observation).tolist() == agent.act(observation).tolist()


class Screen(gym.Env):
    observation_space = Box(0, 255, (210, 160, 3), np.uint8)
    action_space = Discrete(18)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.screen = self.np_random.integers(0, 256, (210, 160, 3), np.uint8)
        return self.screen, {}

    def step(self, action):
        return self.screen, float(action), True, False, {}


def test_a_full_screen_with_18_actions_needs_little_memory(tmp_path):
    neat_gym.train(Screen, seed=0, max_evaluations=1, workers=1)  # compiles
    tracemalloc.start()
    try:
        neat_gym.train(Screen, seed=0, max_evaluations=100, workers=1, out=tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300e6
    assert neat_gym.resume(tmp_path, env=Screen, max_evaluations=150, workers=1).generations == 3


def test_the_reduction_can_be_turned_off():
    config = Config(reduce_images=False, population_size=2)
    result = neat_gym.train("NeatGym/Catch-v0", config=config, max_evaluations=2, score_episodes=1)
    assert result.agent.network.n_inputs == 80 * 80 * 3


def test_an_image_with_other_levels_is_refused():
    trained = interface_for(Box(0, 1, (40, 40), np.float32))
    with pytest.raises(neat_gym.InputError, match="must keep its range of levels"):
        trained.applied_to((Box(0, 255, (40, 40), np.uint8), trained.actions.space))


def test_repainting_scales_each_input_as_one_of_its_own_level():
    options = {"encoding": "hyperneat", "max_evaluations": 1, "score_episodes": 1}
    agent = neat_gym.train("NeatGym/Catch-v0", seed=0, **options).agent
    assert (agent.repainted(gym.make("NeatGym/Catch-v0")).scaling == agent.scaling).all()
