import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent / "neat_gym"
LAYERS = [
    "genome",
    "network",
    "evolution",
    "agent",
    "exporting",
    "compiled",
    "rollout",
    "training",
    "view",
    "studies",
    "cli",
]
PUBLIC_FACES = ("__init__", "__main__", "plots")


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", ["", *LAYERS])
def test_imports_point_one_way(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :] if layer else LAYERS
    banned = [f"neat_gym.{name}." for name in above] + ["neat_gym_envs."]
    if "agent" in above:
        banned.append("gymnasium.")
    files = [file for file in (ROOT / layer).glob("*.py") if layer or file.stem not in PUBLIC_FACES]
    assert files
    assert [
        (file.name, name)
        for file in files
        for name in imports(file)
        if f"{name}.".startswith(tuple(banned))
    ] == []
