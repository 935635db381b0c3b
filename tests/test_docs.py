import re
import runpy
from pathlib import Path

import pytest

from neat_gym import Config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.stem)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]
assert EXAMPLES


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("example.py").write_text(code)
    for name, function in runpy.run_path("example.py").items():
        if name.startswith("test_"):
            function()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", re.sub("`.*?`", "", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_setting_is_documented():
    documented = (ROOT / "docs/settings.md").read_text()
    assert [key for key in Config.model_fields if f"`{key}`" not in documented] == []


@pytest.mark.parametrize("name", ["flappy_flock", "classifier"])
def test_an_example_program_runs(name):
    assert runpy.run_path(ROOT / "docs/examples" / f"{name}.py")["result"].generations > 1


def test_the_example_study_runs():
    study = runpy.run_path(ROOT / "docs/examples/mutation_study.py")["STUDY"]
    assert all(condition.row(seed=0)["solved"] for condition in study.conditions)
