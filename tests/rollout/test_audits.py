"""Workers play the task that the parent sees, and close it afterwards."""

import multiprocessing
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import neat_gym
import support
from neat_gym import InputError
from neat_gym.rollout import worker_player
from support import Aim, comparable, users_returns

OPTIONS = {"seed": 0, "max_evaluations": 300}


def spawned():
    return ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn"))


@pytest.fixture
def edited_module(monkeypatch):
    """A worker imports `support` afresh, and so has the goal at 0.5."""
    monkeypatch.setattr(support.Aim, "goal", -0.5)


def games():
    class DrawsGlobally(Aim):
        def pay(self, action):
            return super().pay(action) + 0.01 * random.random()

    class PaysLate(Aim):
        length = 50

        def pay(self, action):
            return super().pay(action) * (self.steps == self.length)

    class PaysOnlyExperts(Aim):
        def pay(self, action):
            return 10 * self.goal if abs(action - 0.3) < 0.002 else -abs(action - 0.3)

    class Unseeded(Aim):
        def pay(self, action):
            return super().pay(action) + 0.01 * np.random.default_rng().random()

    return DrawsGlobally, PaysLate, PaysOnlyExperts, Unseeded


DRAWS_GLOBALLY, PAYS_LATE, PAYS_ONLY_EXPERTS, UNSEEDED = games()


@pytest.mark.usefixtures("edited_module")
@pytest.mark.parametrize("game", [DRAWS_GLOBALLY, PAYS_LATE])
def test_workers_that_were_asked_for_and_play_another_task_are_an_error(game):
    with pytest.raises(InputError, match="behaves differently"):
        neat_gym.train(game, workers=2, **OPTIONS)
    with spawned() as executor, pytest.raises(InputError, match="behaves differently"):
        neat_gym.train(game, executor=executor, **OPTIONS)


@pytest.mark.usefixtures("edited_module")
@pytest.mark.parametrize("game", [PAYS_ONLY_EXPERTS, UNSEEDED])
def test_a_difference_that_shows_late_or_through_noise_sends_the_run_home(game):
    with pytest.warns(UserWarning, match="without workers: the environment behaves differently"):
        result = neat_gym.train(game, seed=0, workers=2, max_evaluations=900)
    assert result.score == pytest.approx(users_returns(result.agent, game).mean(), abs=1)
    assert result.score > -0.5


@pytest.mark.usefixtures("edited_module")
def test_default_workers_that_play_another_task_leave_no_mark(monkeypatch):
    monkeypatch.setattr(worker_player, "SECONDS_BEFORE_STARTING", 0.0)
    monkeypatch.setattr(worker_player, "SECONDS_WORTH_A_CHUNK", 1e-9)
    monkeypatch.setattr("neat_gym.rollout.simulator.usable_cores", lambda: 2)
    with pytest.warns(UserWarning, match="without workers") as caught:
        result = neat_gym.train(PAYS_LATE, seed=0, max_seconds=90, callback=lambda _: bool(caught))
    alone = neat_gym.train(PAYS_LATE, seed=0, workers=1, max_evaluations=result.evaluations)
    assert comparable(result) == comparable(alone)


def holding_a_file_in(folder, fail=False):
    class Holding(Aim):
        def __init__(self):
            self.file = tempfile.mkdtemp(dir=folder)

        def pay(self, action):
            assert not (fail and abs(action - 0.5) < 0.01)
            return super().pay(action)

        def close(self):
            os.rmdir(self.file)  # noqa: PTH106

    return Holding


@pytest.mark.parametrize("fail", [False, True])
@pytest.mark.parametrize("executor", [None, lambda: ThreadPoolExecutor(4), spawned])
def test_every_environment_is_closed_when_the_run_ends(executor, fail, tmp_path):
    pool = executor and executor()
    env = holding_a_file_in(tmp_path, fail)
    try:
        neat_gym.train(env, workers=2, executor=pool, **OPTIONS)
    except AssertionError:
        assert fail
    left_open = list(tmp_path.iterdir())
    if pool:
        pool.shutdown()
    assert left_open == []
