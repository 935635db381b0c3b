import gymnasium as gym
import pytest

import neat_gym
from neat_gym import InputError
from neat_gym.cli.main import main
from support import Aim, comparable


def counting_into(counts):
    def note(reward):
        counts.append(1)
        return reward

    return lambda: gym.wrappers.TransformReward(Aim(), note)


@pytest.mark.parametrize("target", [None, -0.2])
def test_max_steps_counts_every_step_that_is_simulated(target):
    counts = []
    result = neat_gym.train(
        counting_into(counts), seed=0, workers=1, target=target, max_steps=20_000
    )
    assert result.steps == len(counts) <= 21_000
    assert result.solved or result.steps > 19_000


def test_the_replays_on_resuming_are_not_counted(tmp_path):
    counts = []
    env = counting_into(counts)
    first = neat_gym.train(env, seed=0, workers=1, max_steps=3000, out=tmp_path)
    resumed = neat_gym.resume(tmp_path, env=env, workers=1, max_steps=6000)
    assert resumed.generations > first.generations
    assert comparable(resumed) == comparable(neat_gym.train(env, seed=0, workers=1, max_steps=6000))


def test_a_new_budget_lifts_a_spent_one_and_keeps_the_others(tmp_path):
    command = ["train", "Pendulum-v1", "--seed", "0", "--out", str(tmp_path)]
    assert main([*command, "--max-steps", "1e5", "--max-evaluations", "2000"]) == 0
    assert 70_000 < neat_gym.resume(tmp_path).steps < 110_000
    assert 1950 < neat_gym.resume(tmp_path, max_seconds=1000).evaluations <= 2000
    assert neat_gym.resume(tmp_path, max_steps=2 * 10**6).evaluations > 2000


@pytest.mark.parametrize("bad", [0, -5, 1.5, "many"])
def test_a_bad_max_steps_is_named(bad):
    with pytest.raises(InputError, match="max_steps must be"):
        neat_gym.train(Aim, max_steps=bad)
