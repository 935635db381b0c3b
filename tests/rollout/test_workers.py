import multiprocessing
import os
import signal
import subprocess
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import gymnasium as gym
import psutil
import pytest

import neat_gym
import support
from neat_gym.rollout import worker_player
from support import COMMAND, Match, comparable, wait_for

OPTIONS = {"seed": 0, "max_evaluations": 80}


@pytest.fixture(scope="module")
def alone():
    return comparable(neat_gym.train(Match, workers=1, **OPTIONS))


def noting_pids(folder):
    def note(env, reward):
        (folder / str(os.getpid())).touch()
        return reward

    return lambda: Match(on_step=note)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_workers_give_the_same_run_and_then_are_gone(alone, tmp_path):
    assert comparable(neat_gym.train(noting_pids(tmp_path), workers=2, **OPTIONS)) == alone
    workers = {int(file.name) for file in tmp_path.iterdir()} - {os.getpid()}
    assert workers and all(map(gone, workers))


@pytest.mark.parametrize("kind", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_any_executor_gives_the_same_run_and_is_left_open(alone, kind):
    context = (
        {"mp_context": multiprocessing.get_context("spawn")} if kind is ProcessPoolExecutor else {}
    )
    with kind(2, **context) as executor:
        assert comparable(neat_gym.train(lambda: Match(), executor=executor, **OPTIONS)) == alone
        twin = [
            neat_gym.train("Acrobot-v1", **OPTIONS, **how) for how in ({"executor": executor}, {})
        ]
        assert comparable(twin[0]) == comparable(twin[1])


def test_a_dead_workers_episodes_are_played_again(alone, tmp_path):
    parent, token = os.getpid(), tmp_path / "died"

    def die_once(env, reward):
        if os.getpid() != parent and not token.exists():
            token.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return reward

    assert (
        comparable(neat_gym.train(lambda: Match(on_step=die_once), workers=2, **OPTIONS)) == alone
    )
    assert token.exists()


def test_a_workers_error_arrives_with_its_traceback_after_saving(tmp_path):
    def explode_later(env, reward):
        if (tmp_path / "now").exists():
            raise ZeroDivisionError("in my environment")
        return reward

    def arm(record):
        if record["generation"] == 3:
            (tmp_path / "now").touch()

    with pytest.raises(ZeroDivisionError, match="in my environment") as caught:
        neat_gym.train(
            lambda: Match(on_step=explode_later), workers=2, out=tmp_path, callback=arm, **OPTIONS
        )
    assert "explode_later" in "".join(traceback.format_exception(caught.value))
    assert neat_gym.resume(tmp_path, env=Match, max_evaluations=1).generations == 3


def test_workers_start_by_themselves_once_they_would_pay(tmp_path, monkeypatch):
    monkeypatch.setattr(worker_player, "SECONDS_BEFORE_STARTING", 0.0)
    monkeypatch.setattr(worker_player, "SECONDS_WORTH_A_CHUNK", 1e-9)
    monkeypatch.setattr("neat_gym.rollout.simulator.usable_cores", lambda: 2)
    played = []
    monkeypatch.setattr(
        worker_player.WorkerPlayer,
        "_chunks",
        lambda self, size: played.append(size) or [range(size)],
    )
    result = neat_gym.train(Match, seed=0, max_seconds=90, callback=lambda record: len(played) > 3)
    assert played
    assert comparable(result) == comparable(
        neat_gym.train(Match, seed=0, workers=1, max_evaluations=result.evaluations)
    )


def test_workers_that_would_miss_an_edit_to_a_module_are_refused(monkeypatch):
    monkeypatch.setattr(
        support.Match,
        "_show",
        lambda self: setattr(self, "cue", self.observation_space.high) or self.cue,
    )
    with pytest.raises(neat_gym.InputError, match="behaves differently"):
        neat_gym.train(Match, workers=2, **OPTIONS)


def test_an_id_registered_in_this_process_alone_reaches_the_workers(alone, monkeypatch):
    monkeypatch.setitem(gym.registry, "Local-v0", gym.envs.registration.EnvSpec("Local-v0", Match))
    for env in ("Local-v0", lambda: gym.make("Local-v0")):
        assert comparable(neat_gym.train(env, workers=2, **OPTIONS)) == alone


def test_workers_need_no_main_guard_and_die_with_a_killed_parent(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import gymnasium, neat_gym, pathlib\n"
        "neat_gym.train(lambda: gymnasium.make('Blackjack-v1'), workers=2, max_seconds=200,\n"
        "               callback=lambda record: pathlib.Path('going').touch())\n"
    )
    with subprocess.Popen(
        [sys.executable, script], cwd=tmp_path, stderr=subprocess.DEVNULL
    ) as parent:
        try:
            wait_for((tmp_path / "going").exists)
            children = [child.pid for child in psutil.Process(parent.pid).children(recursive=True)]
        finally:
            parent.kill()
    assert len(children) >= 2
    wait_for(lambda: all(map(gone, children)))


def test_a_dask_cluster_gives_the_same_run_though_a_worker_is_killed(alone, tmp_path):
    import distributed

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            **loopback,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        victim, token = min(client.run(os.getpid).values()), tmp_path / "died"

        def die(env, reward):
            if os.getpid() == victim and env.np_random_seed:
                token.touch()
                os.kill(victim, signal.SIGKILL)
            return reward

        assert (
            comparable(neat_gym.train(lambda: Match(on_step=die), executor=client, **OPTIONS))
            == alone
        )
        assert token.exists()
        command = [
            *COMMAND,
            "train",
            "CartPole-v1",
            "--seed",
            "0",
            "--cluster",
            cluster.scheduler_address,
            "--out",
            tmp_path / "run",
        ]
        subprocess.run(command, check=True, capture_output=True)
    assert (
        neat_gym.Agent.load(tmp_path / "run").genome
        == neat_gym.train("CartPole-v1", seed=0).agent.genome
    )
