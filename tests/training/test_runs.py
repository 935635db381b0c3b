import json
import resource
import shutil
import signal
import subprocess
import time

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

import neat_gym
from neat_gym import Config, InputError
from neat_gym.training import loop
from neat_gym.training.folder import read_history
from neat_gym.view.playback import playback
from support import BLIND_POLES, COMMAND, FIXTURES, POLES, XOR, Match, comparable, wait_for

SMALL = {"seed": 0, "config": Config(population_size=20)}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != ".lock"}


@pytest.mark.parametrize("preset", [None, "paper"])
@pytest.mark.parametrize("env", [Match, BLIND_POLES, "Pendulum-v1"])
def test_resuming_equals_never_stopping(env, preset, tmp_path):
    neat_gym.train(env, preset=preset, out=tmp_path, max_evaluations=100, **SMALL)
    resumed = neat_gym.resume(
        tmp_path, env=None if isinstance(env, str) else env, max_evaluations=800
    )
    assert comparable(resumed) == comparable(
        neat_gym.train(env, preset=preset, max_evaluations=800, **SMALL)
    )
    assert [record["generation"] for record, _ in read_history(tmp_path)] == list(
        range(1, resumed.generations + 1)
    )
    assert neat_gym.Agent.load(tmp_path).genome == resumed.agent.genome


def test_the_folder_says_what_was_run_and_holds_no_pickle(tmp_path):
    neat_gym.train(
        POLES,
        env_args={"start_angle": 4},
        preset="paper",
        out=tmp_path,
        max_evaluations=40,
        **SMALL,
    )
    assert set(contents(tmp_path)) == {
        "run.json",
        "history.jsonl",
        "champion.json",
        "checkpoint.npz",
    }
    summary = json.loads((tmp_path / "run.json").read_text())
    assert (
        summary["environment"],
        summary["keywords"],
        summary["settings"]["population_size"],
    ) == (POLES, {"start_angle": 4}, 20)
    assert summary["versions"]["neat-gym"] == neat_gym.__version__
    assert summary["result"]["evaluations"] == 40
    assert all(
        array.dtype != object
        for array in np.load(tmp_path / "checkpoint.npz", allow_pickle=False).values()
    )


def test_a_solved_run_stays_solved_until_it_gets_a_new_target(tmp_path):
    first = neat_gym.train(XOR, seed=0, target=8, out=tmp_path)
    assert comparable(neat_gym.resume(tmp_path, max_evaluations=10**5)) == comparable(first)
    assert neat_gym.resume(tmp_path, target=4).generations == first.generations
    further = neat_gym.resume(tmp_path, target=15)
    assert further.solved and further.score >= 15 > first.score


@pytest.mark.parametrize("at_step", [1, 400, 1777, 2900])
def test_an_interrupt_returns_what_there_is_and_loses_nothing(at_step, tmp_path):
    countdown = iter(range(at_step - 1, -(10**9), -1))

    def interrupt(env, reward):
        if next(countdown) == 0:
            raise KeyboardInterrupt
        return reward

    partial = neat_gym.train(
        lambda: Match(on_step=interrupt), out=tmp_path, workers=1, max_evaluations=400, **SMALL
    )
    assert partial.interrupted and len(partial.history) == partial.generations <= 20
    assert Match.action_space.contains(partial.agent.act([0.0, 0.5]))
    assert comparable(neat_gym.resume(tmp_path, env=Match)) == comparable(
        neat_gym.train(Match, max_evaluations=400, **SMALL)
    )


def test_ctrl_c_and_kill_9_at_any_moment_lose_nothing(tmp_path):
    history = tmp_path / "history.jsonl"
    command = ["train", "Pendulum-v1", "--seed", "0", "--out", tmp_path, "--max-evaluations", "1e9"]
    for stop, status, delay in [
        (signal.SIGKILL, -9, 0.0),
        (signal.SIGINT, 130, 0.13),
        (signal.SIGKILL, -9, 0.37),
    ]:
        size = history.stat().st_size if history.exists() else 0
        with subprocess.Popen(
            [*COMMAND, *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                wait_for(lambda size=size: history.exists() and history.stat().st_size > size)
                with pytest.raises(InputError, match="another process"):
                    neat_gym.resume(tmp_path)
                time.sleep(delay)
            finally:
                process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1] and process.returncode == status
        command = ["resume", tmp_path]
    budget = read_history(tmp_path)[-1][0]["evaluations"] + 500
    resumed = neat_gym.resume(tmp_path, max_evaluations=budget)
    assert comparable(resumed) == comparable(
        neat_gym.train("Pendulum-v1", seed=0, max_evaluations=budget)
    )


def test_a_full_disk_leaves_the_last_checkpoint_good(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0.0)
    monkeypatch.setattr(loop, "CHECKPOINT_SHARE", 1e9)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(record):
        if record["generation"] == 4:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))

    try:
        with pytest.raises(OSError, match=r"cannot write .*checkpoint"):
            neat_gym.train(Match, out=tmp_path, callback=fill_disk, max_evaluations=200, **SMALL)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(contents(tmp_path)) == 4
    assert comparable(neat_gym.resume(tmp_path, env=Match)) == comparable(
        neat_gym.train(Match, max_evaluations=200, **SMALL)
    )


def test_a_run_is_never_overwritten_unasked(tmp_path):
    neat_gym.train(XOR, seed=0, out=tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already holds a run"):
        neat_gym.train(XOR, seed=1, out=tmp_path)
    with pytest.raises(InputError, match="unknown preset"):
        neat_gym.train(XOR, preset="typo", out=tmp_path, overwrite=True)
    with pytest.raises(ZeroDivisionError):
        neat_gym.train(
            lambda: Match(on_step=lambda env, reward: 1 / 0), out=tmp_path, overwrite=True
        )
    assert contents(tmp_path) == before
    result = neat_gym.train(XOR, seed=1, out=tmp_path, overwrite=True, max_evaluations=1)
    assert len(read_history(tmp_path)) == result.generations
    assert contents(tmp_path)["notes.txt"] == b"mine"


def test_resuming_refuses_what_it_cannot_go_on_with(tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        neat_gym.resume(tmp_path)
    neat_gym.train(Match, out=tmp_path, max_evaluations=1)
    with pytest.raises(InputError, match="name it again with --env"):
        neat_gym.resume(tmp_path)
    with pytest.raises(InputError, match="other spaces"):
        neat_gym.resume(tmp_path, env=lambda: gym.make("CartPole-v1"))
    (tmp_path / "checkpoint.npz").write_bytes(b"PK")
    with pytest.raises(InputError, match="damaged"):
        neat_gym.resume(tmp_path, env=Match)


@pytest.mark.parametrize("name", ["paper_run", "adaptive_run"])
def test_a_committed_run_folder_opens_whole_and_goes_on(name, tmp_path):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    stored = neat_gym.resume(folder)
    assert stored.history == [record for record, _ in read_history(FIXTURES / name)]
    assert not stored.solved
    assert stored.agent.genome == neat_gym.Agent.load(FIXTURES / name).genome
    assert neat_gym.resume(folder, max_evaluations=100_000).solved


def test_resuming_refuses_another_task(tmp_path):
    neat_gym.train(POLES, seed=0, out=tmp_path, max_evaluations=1)
    for change in ({"env_args": {"start_angle": 30}}, {"env": BLIND_POLES}):
        with pytest.raises(InputError, match="train anew with --start-from"):
            neat_gym.resume(tmp_path, **change)


def test_a_class_gets_its_keywords_step_limit_and_target_back(tmp_path):
    options = {"env_args": {"length": 10**9}, "config": Config(step_limit=3), "target": -50}
    neat_gym.train(Match, seed=0, out=tmp_path, **options)
    found = neat_gym.evaluate(tmp_path, Match)
    assert found.solved and set(found.lengths) == {3}
    assert neat_gym.evaluate(tmp_path, Match, episodes=5).solved is None
    assert neat_gym.resume(tmp_path, env=Match).agent.environment.keywords == {"length": 10**9}


def test_keywords_that_a_file_would_alter_must_be_given_again(tmp_path):
    keywords = {"desc": ("SF", "FG")}
    neat_gym.train("FrozenLake-v1", seed=0, env_args=keywords, out=tmp_path, max_evaluations=1)
    with pytest.raises(InputError, match="'desc': give it again"):
        neat_gym.resume(tmp_path)
    assert neat_gym.resume(tmp_path, env_args=keywords).generations == 1


def test_resuming_refuses_a_function_of_another_name(tmp_path):
    def short():
        return gym.make("CartPole-v1", max_episode_steps=10)

    for first in ("CartPole-v1", CartPoleEnv):
        neat_gym.train(first, seed=0, out=tmp_path, max_evaluations=1, overwrite=True)
        with pytest.raises(InputError, match="not short"):
            neat_gym.resume(tmp_path, env=short)


def test_a_chosen_target_decides_in_evaluate_as_in_train():
    result = neat_gym.train(XOR, seed=0, target=4)
    found = neat_gym.evaluate(result.agent, episodes=1)
    assert result.solved and found.solved and found.checks["patterns"].passed < 4


def test_a_reward_in_an_array_works_everywhere(tmp_path):
    def make():
        return Match(on_step=lambda env, reward: np.array([reward]))

    result = neat_gym.train(make, seed=0, workers=2, max_evaluations=1)
    with playback(result.agent, make, None, 0) as shown:
        shown.step()
    assert result.score < 0 and shown.total < 0
