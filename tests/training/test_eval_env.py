"""Training on one environment, and choosing and scoring the champion on another."""

import json

import gymnasium as gym
import pytest

import neat_gym
from neat_gym import InputError
from neat_gym.cli.main import main
from support import POLES, Aim, comparable, users_returns


class Shaped(Aim):
    """Pays in other units, and for overshooting the true goal."""

    def pay(self, action):
        return 1000 - 100 * abs(action - 0.9)


def test_the_champion_is_chosen_and_scored_on_the_true_task():
    result = neat_gym.train(Shaped, eval_env=Aim, seed=0, max_evaluations=300, workers=1)
    assert result.history[-1]["best"] > 3900
    assert result.score == pytest.approx(users_returns(result.agent, Aim).mean(), abs=0.05)
    only_shaped = neat_gym.train(Shaped, seed=0, max_evaluations=300, workers=1)
    assert result.score > users_returns(only_shaped.agent, Aim).mean() + 0.3


def normalised():
    env = gym.wrappers.NormalizeObservation(gym.make("CartPole-v1"))
    return gym.wrappers.NormalizeReward(env)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_normalised_environment_gives_a_champion_for_the_raw_one(workers, tmp_path):
    result = neat_gym.train(
        normalised, eval_env="CartPole-v1", seed=0, out=tmp_path, workers=workers
    )
    assert result.solved and result.target == 475
    assert neat_gym.evaluate(tmp_path).mean > 450


def test_a_normaliser_that_the_true_task_lacks_is_not_learned_on():
    def far_off():
        return gym.wrappers.TransformObservation(Aim(), lambda one: one + 50, None)

    def normalised_far_off():
        return gym.wrappers.NormalizeObservation(far_off())

    result = neat_gym.train(normalised_far_off, eval_env=far_off, seed=0, max_evaluations=400)
    assert result.score > -0.3
    assert result.agent.scaling[0, 1] == pytest.approx(50, abs=0.1)


def test_a_win_on_an_easier_task_does_not_solve_the_true_one():
    easier = {"max_episode_steps": 100}
    result = neat_gym.train(POLES, env_args=easier, eval_env=POLES, seed=0, max_evaluations=500)
    assert result.solved == neat_gym.evaluate(result.agent, episodes=1).solved
    assert result.agent.environment.keywords == {}


def test_it_resumes_exactly_and_asks_for_the_true_task_again(tmp_path):
    options = {"eval_env": Aim, "workers": 1}
    neat_gym.train(Shaped, seed=0, max_evaluations=60, score_episodes=7, out=tmp_path, **options)
    with pytest.raises(InputError, match="--eval-env"):
        neat_gym.resume(tmp_path, env=Shaped)
    resumed = neat_gym.resume(tmp_path, env=Shaped, max_evaluations=200, **options)
    whole = neat_gym.train(Shaped, seed=0, max_evaluations=200, score_episodes=7, **options)
    assert comparable(resumed) == comparable(whole) and whole.score_episodes == 7


def test_the_command_takes_both_options(tmp_path, capsys):
    words = ["train", "CartPole-v1", "--env-arg", "max_episode_steps=200", "--seed", "0", "--json"]
    words += ["--eval-env", "CartPole-v1", "--score-episodes", "150", "--require", "solved"]
    assert main([*words, "--out", str(tmp_path)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["score_episodes"] == 150 and result["score"] >= 475


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eval_env": "CartPole-v1"}, "eval_env must have the observation space"),
        ({"eval_env_args": {"a": 1}}, "none is given"),
        ({"score_episodes": 0}, "score_episodes must be"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        neat_gym.train(Aim, **options)


def test_a_clip_around_a_normaliser_that_is_switched_off_is_reported():
    def clipped():
        return gym.wrappers.TransformObservation(normalised(), lambda one: one.clip(-9, 9), None)

    with pytest.warns(UserWarning, match="now get raw readings"):
        neat_gym.train(clipped, eval_env="CartPole-v1", max_evaluations=1, score_episodes=1)
