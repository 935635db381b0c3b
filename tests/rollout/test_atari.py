import gymnasium as gym
import numpy as np
import pytest

from neat_gym.rollout.atari import LoadedGames


def play(env, seed):
    """Sticky actions make the rest depend on the emulator's generator."""
    observations = [env.reset(seed=seed)[0]]
    for action in np.random.default_rng(0).integers(env.action_space.n, size=60):
        observations.append(env.step(action)[0])
    return np.array(observations).tobytes()


@pytest.mark.parametrize("keywords", [{"obs_type": "ram"}, {"mode": 4, "frameskip": (2, 5)}])
def test_a_restored_game_plays_as_a_loaded_one(keywords, monkeypatch):
    env = gym.make("ale_py:ALE/Breakout-v5", **keywords)
    loaded = {seed: play(env, seed) for seed in (1, 2)}
    assert loaded[1] != loaded[2]

    core = type(env.unwrapped)
    load_game = core.load_game
    loads = []
    monkeypatch.setattr(core, "load_game", lambda self: loads.append(load_game(self)))
    with LoadedGames().reused_by(env):
        for seed in (1, 2, 1, 1, 2):
            assert play(env, seed) == loaded[seed]
    assert len(loads) == 2
    env.reset(seed=1)
    assert len(loads) == 3
