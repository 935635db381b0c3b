import json
import os
import pty
import shlex
import subprocess

import pytest

import neat_gym
from neat_gym.cli.main import main
from support import BLIND_POLES, COMMAND, FIXTURES, POLES, XOR

MY_ENV = """
from __future__ import annotations
import dataclasses
import gymnasium as gym
from my_neighbour import LIMIT

@dataclasses.dataclass
class Rules:
    limit: int = LIMIT

def make(render_mode=None, steps=Rules().limit):
    print("chatter")
    env = gym.make("CartPole-v1", render_mode=render_mode, max_episode_steps=steps)
    return gym.wrappers.ClipReward(env, 0, 1)
"""


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as exit:
            status = exit.code
        return status, *capfd.readouterr()

    return run


def test_train_says_what_it_reached_and_what_to_do_next(cli):
    status, out, err = cli("train", POLES, "--seed", 0)
    assert status == 0 and out.startswith("Solved after") and "return 100,000" in out
    assert out.splitlines()[-1].endswith("neat-gym watch runs/DoublePole-v0-1")
    assert all(
        word in err for word in ("generation", "best", "mean", "species", "links", "steps/s")
    )
    assert "runs/DoublePole-v0-2" in cli("train", POLES, "--max-evaluations", 1)[1]


def test_json_is_one_object_with_the_results_fields(cli, tmp_path):
    (tmp_path / "c.toml").write_text("population_size = 50\nthreshold = 2.0")
    status, out, _ = cli(
        "train",
        XOR,
        "--seed",
        1,
        "--preset",
        "paper",
        "--config",
        "c.toml",
        "--set",
        "population_size=30",
        "--max-evaluations",
        90,
        "--out",
        "r",
        "--json",
    )
    config = neat_gym.Config(population_size=30, threshold=2.0)
    expected = neat_gym.train(
        XOR, seed=1, preset="paper", config=config, max_evaluations=90
    ).summary()
    assert status == 0 and json.loads(out) | {"seconds": 0} == expected | {"seconds": 0, "out": "r"}


def test_a_users_file_makes_the_whole_round_trip(cli, tmp_path):
    (tmp_path / "my_env.py").write_text(MY_ENV)
    (tmp_path / "my_neighbour.py").write_text("LIMIT = 500")
    _, out, err = cli(
        "train",
        "my_env.py:make",
        "--env-arg",
        "steps=12",
        "--max-evaluations",
        20,
        "--workers",
        2,
        "--out",
        "my run",
        "--json",
    )
    first = json.loads(out)
    resume, watch = (shlex.split(line.partition("neat-gym")[2]) for line in err.splitlines()[-2:])
    assert json.loads(cli(*resume, "--json")[1])["generations"] > first["generations"]
    assert cli(*watch, "--record", "a.gif")[0] == 0 and (tmp_path / "a.gif").exists()
    assert json.loads(cli("evaluate", *watch[1:], "--json")[1])["mean"] <= 12
    assert cli("evaluate", "my run")[0] == 2


def test_evaluate_reports_both_pole_tests(cli):
    for file in ("poles.json", "blind_poles.json"):
        status, out, _ = cli("evaluate", FIXTURES / file, "--episodes", 2, "--require", "solved")
        assert status == 0 and "1 of 1 trials of 100,000 steps" in out and "of 625 trials" in out


def test_an_unmet_requirement_exits_with_1(cli):
    assert cli("evaluate", FIXTURES / "xor.json", "--require", 4)[0] == 0
    assert cli("evaluate", FIXTURES / "xor.json", "--require", 17)[0] == 1
    assert (
        cli(
            "evaluate",
            FIXTURES / "poles.json",
            "--env-arg",
            "start_angle=30",
            "--require",
            "solved",
        )[0]
        == 1
    )
    assert (
        cli("train", BLIND_POLES, "--seed", 0, "--max-evaluations", 1, "--require", "solved")[0]
        == 1
    )
    assert cli("train", "Pendulum-v1", "--max-evaluations", 1, "--require", -5000)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "Nothing-v0"], "unknown environment"),
        (["train", XOR, "--set", "treshold=2"], "did you mean 'threshold'"),
        (["train", XOR, "--set", "threshold"], "KEY=VALUE"),
        (["train", XOR, "--set", "threshold=-1"], "threshold should be greater than 0"),
        (["train", XOR, "--config", "none.toml"], "cannot read none.toml"),
        (["train", XOR, "--seed", "x"], "--seed"),
        (["train", XOR, "--out", FIXTURES / "xor.json"], "cannot write to"),
        (["train", POLES, "--env-arg", "start_angle=steep"], "start_angle must be"),
        (["train", "Pendulum-v1", "--require", "solved"], "defines no 'solved'"),
        (["resume", "nowhere"], "not a run folder"),
        (["evaluate", "none.json"], "cannot read none.json"),
        (["evaluate", FIXTURES / "xor.json", "--env", POLES], "the agent observes"),
        (["evaluate", FIXTURES / "xor.json", "--episodes", 0], "episodes must be"),
        (["reproduce", "papr"], "did you mean 'paper'"),
        ([], "COMMAND"),
    ],
)
def test_bad_input_is_one_line_and_exit_status_2(cli, arguments, message, tmp_path):
    status, out, err = cli(*arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1) and message in err
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_a_live_table_and_a_note_while_compiling(tmp_path):
    (tmp_path / "fresh.py").write_text(
        "import gymnasium as gym\nfrom neat_gym.compiled import *\n"
        f"def step(s, a, p): return a[0] * {abs(hash(tmp_path)) % 10**9}.0, True\n"
        "def observe(s, p, o): o[0] = 1.0\n"
        "class Env(CompiledEnv):\n"
        "    physics = Physics(step, observe)\n"
        "    observation_space = action_space = gym.spaces.Box(-1, 1)\n"
        "    def start(self): return [0.0]\n"
    )
    screen, terminal = pty.openpty()
    command = [*COMMAND, "train", "fresh.py:Env", "--max-evaluations", "20"]
    subprocess.run(
        command,
        cwd=tmp_path,
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        check=True,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "Compiling" in shown and "steps/s" in shown and "\x1b[" in shown


def test_a_broken_link_for_runs_is_named_and_an_empty_runs_is_kept(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").symlink_to("elsewhere")
    assert main(["train", XOR]) == 2 and "cannot write to runs" in capfd.readouterr().err
    (tmp_path / "runs").unlink()
    (tmp_path / "runs").mkdir()
    assert main(["train", "Nothing-v0"]) == 2 and list((tmp_path / "runs").iterdir()) == []
