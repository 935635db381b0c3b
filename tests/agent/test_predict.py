import copy
import pickle

import numpy as np
import pytest
from gymnasium.vector.utils import batch_space, iterate

from neat_gym import InputError
from spaces_to_try import SPACES
from support import mutated_agent


@pytest.mark.parametrize("name", ["vector", "box", "discrete", "multi-discrete", "nested"])
def test_a_batch_equals_separate_agents_each_with_its_own_episodes(name):
    space = SPACES[name]
    agent, batches = mutated_agent(0, space, space, recurrent=True), batch_space(space, 3)
    batches.seed(0)
    singles, state = [agent.copy() for _ in range(3)], None
    for starts in np.random.default_rng(0).random((12, 3)) < 0.3:
        observations = batches.sample()
        actions, state = agent.predict(observations, state, starts, deterministic=True)
        assert batches.contains(actions)
        for single, start, observation, action in zip(
            singles, starts, iterate(batches, observations), iterate(batches, actions), strict=True
        ):
            if start:
                single.reset()
            np.testing.assert_equal(action, single.act(observation))
    assert not agent.cells.any()


def test_one_observation_gives_one_action():
    agent = mutated_agent(0, SPACES["vector"], SPACES["box"], recurrent=True)
    first, state = agent.predict(np.ones(3))
    second, _ = agent.predict(np.ones(3), state)
    np.testing.assert_equal([first, second], [agent.act(np.ones(3)) for _ in range(2)])
    assert (first != second).any()
    with pytest.raises(InputError, match="batch of 2"):
        agent.predict(np.ones((2, 3)), state)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))]
)
def test_a_copy_takes_the_memory_along_and_then_goes_its_own_way(duplicate):
    agent = mutated_agent(0, SPACES["vector"], SPACES["box"], recurrent=True)
    agent.act(np.ones(3))
    twin = duplicate(agent)
    np.testing.assert_equal(
        [twin.act(-np.ones(3)) for _ in range(3)], [agent.act(-np.ones(3)) for _ in range(3)]
    )
