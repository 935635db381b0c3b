"""Resuming trusts only what a replay bears out, and survives damage to what it can do without."""

import functools
import resource
import shutil

import numpy as np
import pytest

import neat_gym
from neat_gym import Config, Task
from neat_gym.cli.main import main
from neat_gym.task import Trials
from neat_gym.training.folder import read_history
from support import FIXTURES, Aim, comparable, users_returns

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Editable(Aim):
    def __init__(self, goal=0.5, cost=0.0, late_cost=0.0, task=None):
        self.goal = goal
        self.cost = cost
        self.late_cost = late_cost
        self.task = task

    def observe(self):
        return np.ones(2, np.float32) if self.task else super().observe()

    def pay(self, action):
        miss = abs(action - self.goal)
        return -miss - self.cost - self.late_cost * (miss < 0.1)


def version(**edits):
    """A file cannot tell one function with no name from another."""
    return functools.partial(Editable, **edits)


TASKS = {
    "noisy": {},
    "deterministic": {"task": Task(deterministic=True)},
    "tested": {
        "task": Task(
            success=(Trials("near", 4, passes=lambda found: found.returns > -0.2),),
            deterministic=True,
        )
    },
}


@pytest.mark.parametrize("edit", [{"cost": 5.0}, {"late_cost": 5.0}])
@pytest.mark.parametrize("kind", TASKS)
def test_a_solved_run_is_scored_afresh_after_an_edit(kind, edit, tmp_path):
    target = None if kind == "tested" else -0.2
    first = neat_gym.train(version(**TASKS[kind]), seed=0, target=target, out=tmp_path)
    assert first.solved
    assert comparable(neat_gym.resume(tmp_path, env=version(**TASKS[kind]))) == comparable(first)
    edited = version(**TASKS[kind], **edit)
    resumed = neat_gym.resume(tmp_path, env=edited, max_evaluations=first.evaluations)
    assert not resumed.solved
    assert resumed.score == pytest.approx(users_returns(resumed.agent, edited).mean(), abs=1)


@pytest.mark.parametrize("preset", [None, "paper"])
@pytest.mark.parametrize("kind", ["noisy", "deterministic"])
def test_an_unsolved_run_goes_on_to_a_champion_for_the_edited_task(kind, preset, tmp_path):
    options = {"seed": 0, "preset": preset, "config": Config(population_size=20)}
    neat_gym.train(version(**TASKS[kind]), max_evaluations=300, out=tmp_path, **options)
    edited = version(goal=-0.5, cost=10.0, **TASKS[kind])
    with pytest.warns(UserWarning, match="scored afresh"):
        resumed = neat_gym.resume(tmp_path, env=edited, max_evaluations=2000)
    assert -40.5 < resumed.score <= -40
    assert resumed.population.best_fitness <= -40


def test_a_champion_that_still_solves_the_edited_task_needs_no_more_training(tmp_path):
    first = neat_gym.train(version(), seed=0, target=-0.2, out=tmp_path)
    resumed = neat_gym.resume(tmp_path, env=version(cost=-1.0))
    assert resumed.solved and resumed.generations == first.generations
    assert resumed.score == pytest.approx(first.score + 4)


def test_an_edited_instance_with_a_harmless_counter_has_not_drifted(tmp_path):
    class Counting(Editable):
        total_steps = 0

        def pay(self, action):
            self.total_steps += 1
            return super().pay(action)

    neat_gym.train(Counting(cost=1.0), seed=0, target=-0.3, max_evaluations=50, out=tmp_path)
    assert neat_gym.resume(tmp_path, env=Counting(), max_evaluations=1000).solved


def test_the_command_does_not_pass_a_run_whose_reward_was_edited(tmp_path):
    file = tmp_path / "my_env.py"
    source = "from support import Aim\nclass Mine(Aim):\n    goal = {}\n"
    file.write_text(source.format(0.5))
    shared = [f"{file}:Mine", "--require", "solved", "--max-evaluations", "400"]
    assert main(["train", *shared, "--out", f"{tmp_path}/run", "--seed=0", "--target=-0.3"]) == 0
    file.write_text(source.format(70.0))
    assert main(["resume", f"{tmp_path}/run", "--env", *shared]) == 1


@pytest.mark.parametrize(
    ("name", "solved"), [("noisy_run", False), ("solved_run", True), ("falsely_solved_run", False)]
)
def test_a_noisy_run_of_format_version_1_opens_whole(name, solved, tmp_path):
    folder = shutil.copytree(FIXTURES / name, tmp_path / name)
    history = [record for record, _ in read_history(FIXTURES / name)]
    stored = neat_gym.resume(folder, max_evaluations=history[-1]["evaluations"])
    assert stored.solved == solved and stored.history == history
    assert stored.agent.genome == neat_gym.Agent.load(FIXTURES / name).genome
    further = neat_gym.resume(folder, max_evaluations=300, target=1000)
    assert further.history[: len(history)] == history and further.evaluations > 250


def test_the_first_race_of_a_version_1_run_is_in_proportion_to_it(tmp_path):
    folder = shutil.copytree(FIXTURES / "noisy_run", tmp_path / "run")
    result = neat_gym.resume(folder, max_evaluations=150, target=1000)
    closing_episodes = result.episodes - result.history[-1]["episodes"]
    # Three races of 32 episodes each way, and the score, with room for their checks.
    assert result.score_episodes < closing_episodes < 300


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line[:40] + b"\n",
        lambda line: b"\0" * len(line[:-1]) + b"\n",
        lambda line: b"\xff" + line,
        lambda line: b"[1, 2]\n",
        lambda line: line.replace(b'"best"', b'"bost"'),
        lambda line: line.replace(b'"steps": ', b'"steps": "x", "y": '),
        lambda line: b"[" * 100_000 + b"\n",
    ],
)
def test_a_damaged_history_line_costs_only_itself(damage, tmp_path):
    neat_gym.train(Aim, seed=0, max_evaluations=40, out=tmp_path)
    file = tmp_path / "history.jsonl"
    lines = file.read_bytes().splitlines(keepends=True)
    lines[2] = damage(lines[2])
    file.write_bytes(b"".join(lines))
    assert neat_gym.plots.fitness(tmp_path)
    resumed = neat_gym.resume(tmp_path, env=Aim, max_evaluations=80)
    assert resumed.agent.genome == neat_gym.train(Aim, seed=0, max_evaluations=80).agent.genome
    expected = [number for number in range(1, resumed.generations + 1) if number != 3]
    assert [record["generation"] for record, _ in read_history(tmp_path)] == expected


def test_a_history_that_an_editor_has_saved_reads_the_same(tmp_path):
    first = neat_gym.train(Aim, seed=0, max_evaluations=40, out=tmp_path)
    file = tmp_path / "history.jsonl"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert neat_gym.resume(tmp_path, env=Aim).history == first.history


@pytest.mark.parametrize("name", ["history.jsonl", "run.json", "champion.json"])
def test_resuming_mends_any_file_but_the_checkpoint(name, tmp_path):
    first = neat_gym.train(Aim, seed=0, max_evaluations=40, out=tmp_path)
    (tmp_path / name).write_bytes(b"\x00damaged")
    neat_gym.resume(tmp_path, env=Aim)
    assert neat_gym.Agent.load(tmp_path).genome == first.agent.genome
    assert neat_gym.report(tmp_path).exists()


@pytest.mark.parametrize("room", [0, 600, 2000])
def test_overwriting_on_a_full_disk_leaves_the_old_run(room, tmp_path):
    neat_gym.train(Aim, seed=0, max_evaluations=40, out=tmp_path)
    (tmp_path / "report.html").write_text("old")
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write"):
            neat_gym.train(Aim, seed=1, max_evaluations=40, out=tmp_path, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before
