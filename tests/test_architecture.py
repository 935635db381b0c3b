"""Each layer uses only those below it, however and whenever it imports them."""

import ast
import importlib.util
import pkgutil
from pathlib import Path

import pytest

import neat_gym
from support import python

ROOT = Path(neat_gym.__file__).parent
MODULES = {module.name for module in pkgutil.iter_modules([ROOT])}
PUBLIC_NAMES = "__init__"
"""The layer of `neat_gym.train` and its like, which can reach everything that users can."""
LAYERS = [
    {"errors", "version"},
    {"_internal"},
    {"activations", "config", "substrate", "task"},
    {"genome"},
    {"network"},
    {"evolution"},
    {"agent"},
    {"exporting"},
    {"compiled"},
    {"rollout"},
    {"training"},
    {"view"},
    {"plots"},
    {"studies"},
    {PUBLIC_NAMES},
    {"cli"},
    {"__main__"},
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}
IMPORT_FUNCTIONS = ("import_module", "__import__", "import_extra")


def names_used(source, package):
    """The dotted names that code imports, at any depth, or reads from `neat_gym` itself."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                module = importlib.util.resolve_name("." * level + (module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in names)
            case ast.Attribute(ast.Name("neat_gym"), name):
                yield f"neat_gym.{name}"
            case ast.Call(ast.Name(function) | ast.Attribute(attr=function)):
                if function in IMPORT_FUNCTIONS:
                    yield from name_imported_by(node, package)


def name_imported_by(call, package):
    """The constant name in a call such as `import_module`, or the constant start of an f-string."""
    match call.args or [keyword.value for keyword in call.keywords if keyword.arg == "name"]:
        case [ast.Constant(name) | ast.JoinedStr([ast.Constant(name), *_]), *_]:
            yield importlib.util.resolve_name(name, package)


def is_allowed(layer, name):
    package, _, rest = name.partition(".")
    if package == "neat_gym_envs":
        return layer == PUBLIC_NAMES
    if package == "gymnasium":
        return HEIGHT[layer] >= HEIGHT["agent"]
    if package != "neat_gym":
        return True
    module = rest.partition(".")[0]
    return HEIGHT[module if module in MODULES else PUBLIC_NAMES] <= HEIGHT[layer]


def upward_uses(source, layer, package):
    return [name for name in names_used(source, package) if not is_allowed(layer, name)]


def test_every_module_has_a_layer():
    assert MODULES | {PUBLIC_NAMES} == set(HEIGHT)


@pytest.mark.parametrize("layer", sorted(HEIGHT))
def test_nothing_calls_upward(layer):
    folder = ROOT / layer
    files = list(folder.rglob("*.py")) if folder.is_dir() else [folder.with_suffix(".py")]
    assert files
    for file in files:
        package = ".".join(file.relative_to(ROOT.parent).parent.parts)
        assert upward_uses(file.read_text("utf-8"), layer, package) == [], file


@pytest.mark.parametrize(
    "source",
    [
        "import neat_gym",
        "def late():\n    import neat_gym as root",
        "from neat_gym import train",
        "from neat_gym import plots",
        "from neat_gym.training.api import train",
        "from ..view import report",
        "from .. import export",
        "import neat_gym.errors\nneat_gym.train",
        "importlib.import_module('neat_gym')",
        "importlib.import_module(name='neat_gym.view.report')",
        "importlib.import_module('..view', __package__)",
        "import_module(f'neat_gym.{name}')",
        "__import__('neat_gym.exporting.api')",
        "import gymnasium",
        "from neat_gym_envs.xor import env",
    ],
)
def test_each_way_of_calling_upward_is_seen(source):
    assert upward_uses(source, "network", "neat_gym.network")


def test_only_modules_that_users_import_lie_at_the_top():
    public = [getattr(neat_gym, name) for name in neat_gym.__all__]
    homes = {getattr(value, "__module__", None) for value in public}
    # These hold something public that is no class or function.
    others = {"__init__", "__main__", "activations", "plots", "version"}
    files = {file.stem for file in ROOT.glob("*.py")} - others
    assert {name for name in files if f"neat_gym.{name}" not in homes} == set()


def test_importing_the_package_loads_neither_numba_nor_pygame():
    code = "import sys, neat_gym; print([m for m in ('numba', 'pygame') if m in sys.modules])"
    assert python(code) == "[]"
