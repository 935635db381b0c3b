import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from PIL import Image

import neat_gym
from neat_gym import Agent, InputError
from support import Pick, exported_policies, mutated_agent, users_returns


class PickFromDict(Pick):
    observation_space = spaces.Dict(
        {"action_mask": spaces.MultiBinary(4), "cue": Pick.observation_space}
    )

    def show(self):
        cue, info = super().show()
        return {"cue": cue, **info}, {}


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("env", [Pick, PickFromDict])
def test_no_illegal_move_is_ever_made(env, workers, tmp_path):
    config = neat_gym.Config(recurrent=False)
    result = neat_gym.train(env, seed=0, config=config, target=5, workers=workers, out=tmp_path)
    assert result.solved
    agent = pickle.loads(pickle.dumps(Agent.load(tmp_path)))
    assert neat_gym.evaluate(agent, env).mean == users_returns(agent, env).mean() > 4.9
    assert Image.open(neat_gym.record(tmp_path, tmp_path / "a.gif", env).path).n_frames > 1
    assert neat_gym.resume(tmp_path, env=env).solved

    game = env()
    for act in exported_policies(agent, tmp_path):
        for seed in range(30):
            observation, info = game.reset(seed=seed)
            mask = info.get("action_mask")
            assert act(observation, mask) == agent.act(observation, mask)


def test_a_champion_that_was_trained_with_a_mask_refuses_to_act_without(tmp_path):
    agent = neat_gym.train(Pick, seed=0, max_evaluations=10).agent
    by_python, _ = exported_policies(agent, tmp_path)
    for act in (agent.act, agent.predict, by_python):
        with pytest.raises(ValueError, match=r'mask=info\["action_mask"\]'):
            act(np.ones(2, np.float32))
    actions, _ = agent.predict(np.ones((4, 2), np.float32), action_masks=np.eye(4))
    assert actions.tolist() == [0, 1, 2, 3]


def test_a_champion_of_format_version_1_ignores_masks_as_it_did(tmp_path):
    agent = neat_gym.train("Taxi-v4", seed=0, max_steps=3000).agent
    agent.save(tmp_path / "new.json")
    stored = json.loads((tmp_path / "new.json").read_text())
    assert stored.pop("masks") == "info"
    del stored["image_blocks"], stored["scaling"]["stand_in"]
    (tmp_path / "old.json").write_text(json.dumps(stored | {"version": 1}))
    old = Agent.load(tmp_path / "old.json")

    def without_info():
        env = gym.make("Taxi-v4")
        env.unwrapped.action_mask = lambda state: None
        return env

    returns = neat_gym.evaluate(old, episodes=5).returns
    assert returns.tolist() == users_returns(old, without_info, 5).tolist()
    assert returns.tolist() != neat_gym.evaluate(agent, episodes=5).returns.tolist()


def masked_agent(action_space, seed=0):
    plain = mutated_agent(seed, Pick.observation_space, action_space, generations=5)
    return Agent(plain.network, *plain.spaces, plain.scaling, masks="info")


@pytest.mark.parametrize("counts", [[2], [5], [3, 2, 1, 2, 4]])
def test_a_mask_changes_only_illegal_choices_in_the_agent_and_its_exports(counts, tmp_path):
    agent = masked_agent(spaces.MultiDiscrete(counts, start=[-1] * len(counts)))
    exports = exported_policies(agent, tmp_path)
    rng = np.random.default_rng(0)
    for _ in range(60):
        observation = rng.uniform(-1, 1, 2).astype(np.float32)
        parts = tuple(rng.integers(0, 2, count).astype(np.int8) for count in counts)
        free = agent.act(observation, np.ones(sum(counts))) + 1
        action = agent.act(observation, parts)
        for chosen, unmasked, legal in zip(action + 1, free, parts, strict=True):
            assert legal[chosen] or (chosen == 0 and not legal.any())
            assert chosen == unmasked or not legal[unmasked]
        for act in (agent.act, *exports):
            assert act(observation, np.concatenate(parts)).tolist() == action.tolist()


def test_a_dict_of_masks_covers_the_choices_of_a_mixed_action():
    parts = {"b": spaces.Discrete(3), "force": spaces.Box(-1, 1, (2,)), "a": spaces.Discrete(2)}
    agent = masked_agent(spaces.Dict(list(parts.items())))
    action = agent.act(np.zeros(2, np.float32), {"a": [0, 1], "b": [False, False, True]})
    assert (action["a"], action["b"]) == (1, 2)


def test_a_mask_that_does_not_fit_is_named():
    class Short(Pick):
        def show(self):
            return super().show()[0], {"action_mask": [1, 1]}

    with pytest.raises(InputError, match=r"action_mask.* 2 entries, but there are 4"):
        neat_gym.train(Short)
