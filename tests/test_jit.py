import os
import types

import pytest

from neat_gym import InputError
from neat_gym._internal.jit import fingerprint
from support import python

CALLER = """
from neat_gym._internal.jit import kernel
import callee

@kernel
def answer(x):
    return callee.scaled(x)
"""
CALLEE = """
from neat_gym._internal.jit import inline
FACTOR = {factor}

@inline
def scaled(x):
    return FACTOR * x + {offset}
"""
REPORT = """
import caller
from neat_gym._internal.jit import compiled
print(caller.answer(10), len(compiled(caller.answer.__wrapped__).stats.cache_hits))
"""


def run(folder, cache, factor, offset):
    (folder / "callee.py").write_text(CALLEE.format(factor=factor, offset=offset))
    environment = os.environ | {"NEAT_GYM_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    return python(REPORT, cwd=folder, env=environment)


def test_code_is_cached_until_anything_that_it_reaches_changes(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    stale, foreign = tmp_path / "kernels" / ("a" * 24), tmp_path / "kernels" / "mine"
    for folder in (stale, foreign):
        folder.mkdir(parents=True)
        os.utime(folder, (0, 0))
    answers = [run(tmp_path, tmp_path, *version) for version in [(2, 0), (2, 0), (3, 0), (3, 1)]]
    assert answers == ["20 0", "20 1", "30 0", "31 0"]
    assert foreign.exists() and not stale.exists()


def test_it_runs_with_nowhere_to_cache(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    assert run(tmp_path, tmp_path / "caller.py" / "impossible", 2, 0) == "20 0"
    assert not list(tmp_path.rglob("*.nbi"))


ENUM = "import enum\nclass Gear(enum.IntEnum):\n    TOP = {}\ndef f():\n    return Gear.TOP"
INTRINSIC = (
    "import numba.extending\n@numba.extending.intrinsic\n"
    "def inner(context):\n    return {}\ndef f():\n    return inner()"
)


@pytest.mark.parametrize("source", [ENUM, INTRINSIC])
def test_enums_and_intrinsics_count_as_code(source):
    def found(number):
        exec(source.format(number), namespace := {})
        return fingerprint(namespace["f"])

    assert found(1) == found(1) != found(2)


def test_a_constant_changed_in_another_module_is_refused():
    constants = types.ModuleType("constants")
    exec("def f():\n    return constants.G", namespace := {"constants": constants})
    constants.G = 1.0
    fingerprint(namespace["f"])
    constants.G = 2.0
    with pytest.raises(InputError, match="has changed"):
        fingerprint(namespace["f"])
