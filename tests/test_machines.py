"""Other set-ups: no JIT, and what Windows does differently, as far as it can be played here."""

import os
import pathlib
import platform
import re
import signal
import subprocess
import sys
from concurrent.futures import Future

import psutil
import pytest

import neat_gym
from neat_gym._internal import storage
from neat_gym.cli.output import command_line
from support import XOR, Aim, Match, comparable, python, wait_for

DOCS = pathlib.Path(__file__).parent.parent / "docs"
DEBUGGING = """
calls = []
plain = {function}

def noting(*arguments):
    calls.append("a list, which compiled code could not fill")
    if len(calls) > most:
        raise IndexError("from the physics")
    return plain(*arguments)

{env}.{part} = dataclasses.replace({env}.{part}, {function}=noting)
most = 10**9
result = neat_gym.train("{env}-v0", seed=0, max_steps=4000, workers=1)
assert len(calls) >= result.steps > 3000
most = 0
try:
    neat_gym.evaluate(result.agent)
except IndexError as error:
    print(traceback.extract_tb(error.__traceback__)[-1].name, end=" ")
print(neat_gym.train("{xor}", seed=0).solved)
"""


@pytest.mark.parametrize(
    ("page", "env", "part", "function"),
    [("fast-environments", "Parking", "physics", "step"), ("mujoco", "Puck", "rules", "reward")],
)
def test_without_the_jit_ones_own_physics_runs_as_python(page, env, part, function):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    example = next(one for one in examples if f"class {env}" in one).rpartition("assert")[0]
    code = "import dataclasses, traceback\n" + example
    code += DEBUGGING.format(env=env, part=part, function=function, xor=XOR)
    assert python(code, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}) == "noting True"


def test_workers_end_with_a_killed_parent_although_getppid_never_changes(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os\nos.getppid = lambda: 1\n")
    code = (
        "import os, time\n"
        "from neat_gym._internal.processes import process_pool\n"
        "pool = process_pool(1)\n"
        "print(*pool.submit(lambda: (os.getpid(), os.getppid())).result(), flush=True)\n"
        "pool.submit(time.sleep, 300).result()\n"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    options = {"env": os.environ | {"PYTHONPATH": path}, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **options) as parent:
        pid, seen_parent = map(int, parent.stdout.readline().split())
        worker = psutil.Process(pid)
        parent.send_signal(signal.SIGKILL)
    assert seen_parent == 1
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, 20)


@pytest.mark.parametrize("env", [Match, "InvertedPendulum-v5"])
def test_no_wait_for_a_worker_is_untimed(env, monkeypatch):
    """On Windows, Ctrl-C cannot end one."""
    result = Future.result

    def only_if_timed(future, timeout=None):
        assert future.done() or timeout is not None
        return result(future, timeout)

    monkeypatch.setattr(Future, "result", only_if_timed)
    assert neat_gym.train(env, seed=0, workers=2, max_evaluations=100, target=1e9).generations > 1


@pytest.mark.parametrize("refusals", [2, 6])
def test_a_file_that_a_reader_holds_open_costs_no_run(refusals, tmp_path, monkeypatch):
    replace = pathlib.Path.replace
    left = []

    def as_on_windows(partial, path):
        if path.name == "champion.json" and left:
            left.pop()
            raise PermissionError(13, "Access is denied")
        return replace(partial, path)

    def open_it(record):
        left.extend([1] * refusals * (record["generation"] == 1))

    monkeypatch.setattr(pathlib.Path, "replace", as_on_windows)
    monkeypatch.setattr(storage, "RENAME_PAUSES", (0.0,) * 5)
    options = {"seed": 0, "max_evaluations": 100, "workers": 1, "progress": True}
    result = neat_gym.train(Aim, out=tmp_path, callback=open_it, **options)
    assert not left and neat_gym.Agent.load(tmp_path).genome == result.agent.genome
    assert comparable(neat_gym.resume(tmp_path, env=Aim, workers=1)) == comparable(result)


def test_a_suggested_command_is_quoted_as_cmd_exe_reads_it(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    words = ("watch", r"runs\a-1", "--env", r"C:\My Games\a&b.py:Env")
    assert command_line(*words) == r'neat-gym watch runs\a-1 --env "C:\My Games\a&b.py:Env"'
