import csv
import json
from pathlib import Path

import pytest
from matplotlib.image import imread

from neat_gym.cli.main import main
from neat_gym.studies import catalogue

STUDY = """
import pathlib
from neat_gym.studies import Condition, Study

def made_up(seed, scale):
    if seed == 3 and not pathlib.Path("go").exists():
        raise KeyboardInterrupt
    with open("calls", "a") as calls:
        print(seed, file=calls)
    return {"solved": seed != 4, "evaluations": scale * (seed + 1), "curve": [seed, seed]}

STUDY = Study(
    "Mine",
    [
        Condition("=small $x^$", run=made_up, runs=5, scale=10, published="25"),
        Condition("large", run=made_up, runs=2, scale=1000),
    ],
    curves={"curve": "A curve"},
)
"""


@pytest.fixture
def reproduce(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(STUDY)
    return lambda *arguments: (main(["reproduce", *map(str, arguments)]), *capfd.readouterr())


def test_with_no_argument_it_lists_the_studies(reproduce):
    assert [line.split()[0] for line in reproduce()[1].splitlines()] == list(catalogue.BUILT_IN)


def test_a_users_study_survives_an_interrupt_and_is_summarised(reproduce, tmp_path):
    command = "mine.py", "--seed", 0, "--workers", 1, "--out", "out"
    status, out, _ = reproduce(*command)
    assert status == 130 and "3/3" in out and "2 runs left" in out
    (tmp_path / "go").touch()
    status, out, _ = reproduce(*command, "--json")
    assert status == 0 and (tmp_path / "calls").read_text().split() == list("0011234")

    small = json.loads(out)["conditions"][0]
    assert (small["runs"], small["solved"], small["published"]) == (5, 4, "25")
    assert small["columns"]["Median [quartiles]"] == {"value": 25, "low": 17.5, "high": 32.5}
    mean = small["columns"]["Mean evaluations [95%]"]
    assert 10 <= mean["low"] < mean["value"] == 25 < mean["high"] <= 40
    assert "Over solved runs only" in reproduce(*command)[1]
    with (tmp_path / "out/runs.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 7
    assert rows[4] == {
        "condition": "'=small $x^$",
        "seed": "4",
        "solved": "False",
        "evaluations": "50",
    }
    assert imread(tmp_path / "out/figure.png").std() > 0


def test_runs_of_a_changed_study_are_not_mixed_in(reproduce, tmp_path):
    command = "mine.py", "--runs", 1, "--workers", 1, "--out", "out"
    assert reproduce(*command)[0] == 0
    assert reproduce(*command, "--option", "scale=3")[0] == 2
    (tmp_path / "mine.py").write_text(STUDY.replace("scale=10,", "scale=11,"))
    assert "another study" in reproduce(*command)[2]


def test_the_paper_study_runs_both_searches_on_all_cores(reproduce):
    status, out, _ = reproduce("paper", "--runs", 2, "--workers", 2)
    lines = [line for line in out.splitlines() if "| 2/2" in line]
    assert status == 0 and len(lines) == 6 and "4,755" in lines[0] and "adaptive search" in lines[1]


def test_the_ablations_are_ordinary_settings():
    conditions = {
        one.name: one.with_options({"max_evaluations": 1})
        for one in catalogue.find("ablations")[0].conditions
    }
    rows = {name: condition.row(0) for name, condition in conditions.items()}
    assert rows["Full NEAT"]["hidden"] == 0
    assert (rows["No growth"]["hidden"], rows["No growth"]["links"]) == (10, 81)
    assert rows["No growth, direct and undelayed"]["links"] == 87
    assert rows["Random start"] | {"seconds": 0} == rows["No speciation"] | {"seconds": 0}


def test_species_collapse_only_under_the_20_gene_rule(reproduce):
    found = json.loads(
        reproduce("speciation", "--only", "N = ", "--runs", 4, "--workers", 1, "--json")[1]
    )
    collapses = {
        one["condition"]: one["columns"]["Collapses a run"]["value"] for one in found["conditions"]
    }
    assert (
        collapses["N = 1 below 20 genes"]
        >= 1
        > max(collapses["N = 1"], collapses["N = genome size"])
    )


@pytest.mark.parametrize(
    ("study", "budget", "column"),
    [
        ("boxes", "max_evaluations=200", "Error at 11 x 11"),
        ("quadruped", "generations=1", "Gap by crossover"),
    ],
)
def test_the_hyperneat_studies_measure_both_encodings(reproduce, study, budget, column):
    found = json.loads(
        reproduce(study, "--runs", 1, "--option", budget, "--workers", 1, "--json")[1]
    )
    assert [one["columns"][column]["value"] > 0 for one in found["conditions"]] == [True, True]
    assert all(imread(file).std() > 0 for file in found["files"] if file.endswith(".png"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('{"curve": "A curve"}', '{"evaluations": "No"}', "a curve needs a list"),
        ("curves=", 'columns=[Column("No", "curve")], curves=', "a column needs numbers"),
        ("curves=", 'columns=[Column("No", "solved", "max")], curves=', "needs a summary"),
        ('return {"solved"', 'return 5 or {"solved"', "must return a dict"),
    ],
)
def test_a_faulty_study_stops_after_one_run_at_most(reproduce, tmp_path, old, new, message):
    (tmp_path / "mine.py").write_text(
        STUDY.replace(old, new).replace("import C", "import Column, C")
    )
    status, _, error = reproduce("mine.py", "--workers", 1)
    assert status == 2 and message in error
    assert sum(len(calls.read_text().split()) for calls in tmp_path.glob("calls")) <= 1


def test_one_condition_more_keeps_the_others_in_the_files(reproduce, tmp_path):
    for name in ("small", "large"):
        reproduce("mine.py", "--only", name, "--workers", 1, "--out", "out")
    assert len((tmp_path / "out/runs.csv").read_text().splitlines()) == 1 + 5 + 2


def test_with_no_goal_a_study_shows_scores(reproduce, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from neat_gym.studies import *\n"
        "STUDY = Study('Mine', [Condition('a', 'Pendulum-v1', runs=1, max_evaluations=1)])"
    )
    table = reproduce("mine.py")[1]
    assert "Median score" in table and "olved" not in table


@pytest.mark.parametrize(
    ("name", "only"),
    [
        ("search", "With velocities at 1"),
        ("search", "parity, default"),
        ("gymnasium_tasks", "CartPole-v1"),
        ("search_ablations", "mirrored"),
        ("hard_tasks", "Pendulum"),
    ],
)
def test_the_benchmark_studies_still_run(reproduce, name, only):
    file = Path(__file__).parents[2] / "scripts" / "benchmarks" / f"{name}.py"
    status, out, _ = reproduce(file, "--only", only, "--runs", 1, "--workers", 1)
    assert status == 0 and only in out
