import contextlib
import os
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import BrokenExecutor

import psutil
import pytest

from neat_gym._internal.processes import process_pool, stop_pool
from support import python, wait_for

PRELUDE = """
import os, pathlib, signal, subprocess, sys, time
from concurrent.futures import BrokenExecutor
from neat_gym._internal.processes import at_worker_exit, process_pool, stop_pool

def note(name, event):
    with open(f"{name}.log", "a") as log:
        print(event, file=log)

def started(name):
    pathlib.Path(f"{name}.{os.getpid()}.pid").touch()

def wait_until_started(*names):
    while not all(list(pathlib.Path().glob(f"{name}.*.pid")) for name in names):
        time.sleep(0.01)

def idle(name, close_seconds=0):
    at_worker_exit(lambda: (time.sleep(close_seconds), note(name, "closed")))
    started(name)

def busy(name):
    try:
        idle(name)
        while True:
            pass
    finally:
        note(name, "interrupted")

def start_simulator():
    sleeper = [sys.executable, "-c", "import time; time.sleep(300)"]
    pid = subprocess.Popen(sleeper, close_fds=False).pid
    pathlib.Path(f"simulator.{pid}.pid").touch()

def stuck(name):
    start_simulator()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    started(name)
    time.sleep(300)

def one_busy_and_one_idle():
    pool = process_pool(2)
    future = pool.submit(busy, "busy")
    wait_until_started("busy")
    pool.submit(idle, "idle", close_seconds=0.3).result()
    return pool, future
"""
BOTH_CLOSED = {"busy": ["interrupted", "closed"], "idle": ["closed"]}


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def run(tmp_path):
    """Runs a script with no psutil and no PATH, and returns what its workers noted."""

    def pids():
        return [int(file.name.split(".")[1]) for file in tmp_path.glob("*.pid")]

    def run(script, status=0):
        (tmp_path / "psutil.py").write_text("raise ImportError")
        (tmp_path / "script.py").write_text(PRELUDE + script)
        search_path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
        # The output pipes close only when every process that inherited them has ended.
        done = subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path,
            env=os.environ | {"PATH": "", "PYTHONPATH": search_path},
            capture_output=True,
            text=True,
            timeout=60,
            start_new_session=True,
        )
        assert (done.returncode, done.stderr) == (status, "")
        wait_for(lambda: all(map(gone, pids())))
        return {log.stem: log.read_text().split() for log in tmp_path.glob("*.log")}

    yield run
    for pid in pids():
        with contextlib.suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).cwd() == str(tmp_path):
                os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("stop_pool(pool)", 0), ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL)],
)
def test_workers_leave_their_task_and_then_close(run, ending, status):
    assert run(f"pool, _ = one_busy_and_one_idle()\n{ending}", status) == BOTH_CLOSED


def test_when_one_worker_dies_the_others_close(run):
    script = """
pool = process_pool(2)
future = pool.submit(busy, "busy")
wait_until_started("busy")
death = pool.submit(lambda: (start_simulator(), os._exit(7))).exception()
assert isinstance(death, BrokenExecutor) and "status 7" in str(death)
assert isinstance(future.exception(), BrokenExecutor)
stop_pool(pool)
"""
    assert run(script) == {"busy": ["interrupted", "closed"]}


@pytest.mark.parametrize(
    ("ending", "status"),
    [("stop_pool(pool)", 0), ("os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL)],
)
def test_a_stuck_worker_is_killed_with_what_it_started(run, ending, status):
    script = f"pool = process_pool(1)\npool.submit(stuck, 'a')\nwait_until_started('a')\n{ending}"
    assert run(script, status) == {}


def test_a_forgotten_pool_closes_at_exit_and_ends_what_it_started(run):
    script = (
        "pool = process_pool(1)\npool.submit(start_simulator)\npool.submit(idle, 'idle').result()"
    )
    assert run(script) == {"idle": ["closed"]}


def test_ctrl_c_reaches_no_worker_even_while_it_starts(run):
    script = """
signal.signal(signal.SIGINT, lambda *_: None)
pool = process_pool(2)
future = pool.submit(idle, "idle")
while not future.done():
    os.killpg(0, signal.SIGINT)
    time.sleep(0.01)
future.result()
stop_pool(pool)
stop_pool(process_pool(2))
"""
    assert run(script) == {"idle": ["closed"]}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_exit_functions_run_once_in_processes_that_are_not_ours(run, method):
    script = f"""
import concurrent.futures, multiprocessing
if __name__ == "__main__":
    idle("main")
    context = multiprocessing.get_context("{method}")
    with concurrent.futures.ProcessPoolExecutor(1, mp_context=context) as theirs:
        theirs.submit(idle, "theirs").result()
"""
    assert run(script) == {"main": ["closed"], "theirs": ["closed"]}


def test_a_failing_exit_function_does_not_stop_the_others():
    script = (
        "from neat_gym._internal.processes import at_worker_exit\n"
        "at_worker_exit(lambda: print('closed'))\n"
        "at_worker_exit(lambda: 1 / 0)"
    )
    assert python(script) == "closed"


def test_results_and_errors_come_back_and_the_pool_goes_on():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def fail_oddly():
        raise Odd(1, 2)

    pool = process_pool(1)
    try:
        error = pool.submit(fail_oddly).exception()
        assert "Odd: 1 and 2" in str(error)
        assert "fail_oddly" in "".join(traceback.format_exception(error))
        assert isinstance(pool.submit(sys.exit, 3).exception(), SystemExit)
        assert isinstance(pool.submit(threading.Lock).exception(), TypeError)
        assert pool.submit(lambda: os.environ["OPENBLAS_NUM_THREADS"]).result() == "1"
        assert pool.submit(len, bytes(10**7)).result() == 10**7
    finally:
        stop_pool(pool)
    with pytest.raises(BrokenExecutor):
        pool.submit(int)
