import json
import os
import sys

import pytest

from neat_gym.cli.main import main

FILES = {
    "mine.py": """
import importlib, numpy
from pathlib import Path
import neighbour
from neat_gym.studies import Condition, Study

importlib.import_module("com" + "puted")

def one_run(seed, task):
    from package.deep import inner
    return {"score": seed}

ENV = str(Path(__file__).parent / "envs" / "my_env.py") + ":" + "MyEnv"
STUDY = Study("Mine", [Condition("a", run=one_run, task=ENV)])
""",
    "neighbour.py": "import far_away\nSPEC = 'registered:Env'",
    "computed.py": "",
    "registered.py": "",
    "package/__init__.py": "",
    "package/deep/inner.py": "from .. import relative",
    "package/relative.py": "",
    "envs/my_env.py": "import beside_env",
    "envs/beside_env.py": "",
    "../library/far_away.py": "",
}


@pytest.fixture
def reproduce(tmp_path, monkeypatch, capfd):
    """Runs the command as a new process would: with none of the study's modules loaded."""
    for name, text in (FILES | {"unrelated.py": ""}).items():
        file = (tmp_path / "study" / name).resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.chdir(tmp_path)

    def reproduce(runs=1, folder="study"):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [str(tmp_path / "library"), *sys.path])
            options = ["--runs", str(runs), "--workers", "1", "--out", f"{folder}/out"]
            status = main(["reproduce", f"{folder}/mine.py", *options])
        for name in list(sys.modules):
            if name.split(".")[0] in ("neighbour", "far_away", "computed", "package"):
                del sys.modules[name]
        return status, capfd.readouterr().err

    return reproduce


def test_an_edit_to_any_file_that_the_study_uses_is_noticed(reproduce, tmp_path):
    assert reproduce()[0] == 0
    for name in FILES.keys() - {"mine.py"}:
        file = tmp_path / "study" / name
        file.write_text(FILES[name] + "\nEDITED = True")
        status, error = reproduce()
        assert status == 2 and file.name in error, name
        file.write_text(FILES[name])
    assert reproduce(runs=2)[0] == 0


def test_a_move_or_an_unrelated_edit_is_no_change(reproduce, tmp_path):
    assert reproduce()[0] == 0
    (tmp_path / "study/unrelated.py").write_text("EDITED = True")
    (tmp_path / "study").rename(tmp_path / "moved")
    assert reproduce(runs=2, folder="moved")[0] == 0
    assert len((tmp_path / "moved/out/runs.jsonl").read_text().strip().splitlines()) == 2


def test_a_journal_without_imports_goes_on_unless_one_is_newer(reproduce, tmp_path):
    reproduce()
    journal = tmp_path / "study/out/runs.jsonl"
    entry = json.loads(journal.read_text())
    del entry["imports"]
    journal.write_text(json.dumps(entry))
    written = journal.stat().st_mtime

    os.utime(tmp_path / "study/neighbour.py", (written + 1, written + 1))
    assert "neighbour.py" in reproduce(runs=2)[1]
    os.utime(tmp_path / "study/neighbour.py", (written - 1, written - 1))
    assert reproduce(runs=2)[0] == 0


def test_damaged_lines_of_the_journal_are_run_again(reproduce, tmp_path):
    reproduce()
    journal = tmp_path / "study/out/runs.jsonl"
    journal.write_bytes(journal.read_bytes().replace(b'"row"', b'"rov"') + b'\n"\xff"\n5\n{"stu')
    assert reproduce()[0] == 0
    assert b'"row"' in journal.read_bytes()
