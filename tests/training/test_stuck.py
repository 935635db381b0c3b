"""Environments that are slow, or whose step never returns."""

import re
import signal
import subprocess
import threading
import time

import pytest

import neat_gym
from neat_gym._internal import interrupts, watchdog
from neat_gym._internal.meter import Meter
from neat_gym.training import ending
from support import COMMAND, Aim, wait_for

GAME = """
import pathlib, threading, time
from gymnasium import Env, spaces

class Game(Env):
    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, pause=0.0):
        self.pause = pause

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.np_random.uniform(-1, 1, 1), {}

    def step(self, action):
        time.sleep(self.pause)
        if pathlib.Path("jam").exists():
            pathlib.Path("stuck").touch()
            threading.Event().wait()
        self.steps += 1
        return self.np_random.uniform(-1, 1, 1), -abs(action[0]), self.steps > 50, False, {}
"""


def sleep():
    time.sleep(10**6)


def spin():
    while True:
        pass


def retry():
    while True:
        try:
            threading.Event().wait()
        except Exception:
            continue


class Jamming(Aim):
    def __init__(self, flag, block):
        self.flag = flag
        self.block = block

    def pay(self, action):
        if self.flag.exists():
            self.block()
        return super().pay(action)


def train_until_jammed(folder, block, **options):
    def jam(record):
        if record["generation"] == 3:
            (folder / "jam").touch()

    neat_gym.train(Aim, max_evaluations=1)  # compiles
    env_args = {"flag": folder / "jam", "block": block}
    options = {"seed": 0, "max_seconds": 1.5, "workers": 1} | options
    return neat_gym.train(Jamming, env_args=env_args, out=folder, callback=jam, **options)


@pytest.mark.parametrize("block", [sleep, spin, retry])
def test_the_time_budget_ends_a_stuck_step_and_keeps_the_run(tmp_path, block):
    with pytest.warns(UserWarning, match=f"stuck in {block.__name__}, at line"):
        result = train_until_jammed(tmp_path, block)
    assert result.generations == 3 and not result.interrupted
    assert "test_stuck.py" in result.caveat
    env_args = {"flag": tmp_path / "jam", "block": block}
    with pytest.raises(neat_gym.InputError, match=f"could begin.* stuck in {block.__name__}"):
        neat_gym.resume(tmp_path, env=Jamming, env_args=env_args, max_seconds=0.5)
    (tmp_path / "jam").unlink()
    resumed = neat_gym.resume(tmp_path, env=Jamming, env_args=env_args, max_evaluations=100)
    assert resumed.generations > 3 and resumed.score_episodes == 100


def test_a_close_that_never_returns_does_not_cost_the_result(tmp_path, monkeypatch):
    class Clinging(Aim):
        def close(self):
            if (tmp_path / "jam").exists():
                sleep()

    monkeypatch.setattr(ending, "SECONDS_TO_CLOSE", 0.1)
    options = {"max_seconds": 1, "workers": 1, "out": tmp_path}
    result = neat_gym.train(Clinging, callback=lambda _: (tmp_path / "jam").touch(), **options)
    assert neat_gym.Agent.load(tmp_path).genome == result.agent.genome


def test_a_wait_that_was_interrupted_does_not_lengthen_the_next():
    meter = Meter()
    with pytest.raises(KeyboardInterrupt), meter.waiting("the environment"):
        time.sleep(0.1)
        raise KeyboardInterrupt
    with meter.waiting("the environment"):
        assert meter.patience == 0
        time.sleep(0.1)
        meter.advance(1)
        assert meter.patience >= 0.3


def test_the_time_budget_ends_stuck_workers(tmp_path):
    (tmp_path / "game.py").write_text(GAME.replace('Path("', f'Path("{tmp_path}/'))
    with pytest.warns(UserWarning, match="No answer has come"):
        result = neat_gym.train(
            f"{tmp_path}/game.py:Game",
            workers=2,
            max_seconds=8,
            callback=lambda record: (tmp_path / "jam").touch(),
        )
    assert result.generations == 1


def test_the_alarm_can_be_ctrl_c_itself_as_on_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(interrupts, "ALARM", signal.SIGINT)
    with pytest.warns(UserWarning, match="stuck in sleep"):
        assert not train_until_jammed(tmp_path, sleep).interrupted
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert neat_gym.train(Aim, callback=lambda _: signal.raise_signal(signal.SIGINT)).interrupted


def test_a_long_silence_is_reported_and_the_run_goes_on(tmp_path, monkeypatch):
    def once():
        (tmp_path / "jam").unlink()
        time.sleep(0.8)

    monkeypatch.setattr(watchdog, "REPORTED_SECONDS", 0.3)
    with pytest.warns(UserWarning, match="stuck in once"):
        result = train_until_jammed(tmp_path, once, max_seconds=None, max_evaluations=100)
    assert result.generations > 3 and result.caveat is None


def start(folder, *words):
    (folder / "game.py").write_text(GAME)
    with (folder / "log").open("w") as log:
        command = [*COMMAND, "train", "game.py:Game", "--out", "run", *words]
        return subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_the_first_ctrl_c_ends_a_stuck_step(tmp_path, workers):
    with start(tmp_path, "--workers", workers) as process:
        try:
            wait_for((tmp_path / "run/champion.json").exists)
            (tmp_path / "jam").touch()
            wait_for((tmp_path / "stuck").exists)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
    assert "Go on:" in (tmp_path / "log").read_text()
    assert neat_gym.Agent.load(tmp_path / "run").genome.n_inputs == 1


@pytest.mark.parametrize("workers", ["1", "2"])
def test_progress_moves_during_a_long_generation(tmp_path, workers):
    def counts():
        found = re.findall(r"([\d,]+) steps since", (tmp_path / "log").read_text())
        return [int(count.replace(",", "")) for count in found]

    words = ["--env-arg", "pause=0.002", "--set", "population_size=2000", "--workers", workers]
    with start(tmp_path, *words, "--set", "scale_observations=false") as process:
        try:
            # The probes take fewer steps than this, so the rest are of the generation.
            wait_for(lambda: len(set(counts())) > 1 and counts()[-1] > 500)
        finally:
            process.kill()
    assert "generation 1" not in (tmp_path / "log").read_text()


class NeverMade(Aim):
    def __init__(self):
        sleep()


def test_an_environment_that_hangs_while_it_is_made_does_not_outlast_the_budget(monkeypatch):
    monkeypatch.setattr(watchdog, "REPORTED_SECONDS", 0.5)
    with pytest.raises(neat_gym.InputError, match="ran out before the run could begin"):
        neat_gym.train(NeverMade, max_seconds=0.2)
