import os
import shutil
import signal
import subprocess
import sys
import types

import numpy as np
import pytest
from numba.extending import overload

from neat_gym import InputError
from neat_gym._internal.jit import bound, fingerprint, kernel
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
    assert not list(tmp_path.rglob("*.bin"))


THREE_WAYS = """
from neat_gym._internal.jit import c_function, compiled, entry_point, kernel

@kernel
def called(x):
    return x + 0x1122334455667788

@kernel
def entered(x):
    return x + 0x1122334455667788

def pointed_at(x):
    return x + 0x1122334455667788

def report():
    pointer = c_function(pointed_at, "int64(int64)")
    answers = {called(0), entry_point(entered, 0)(0), pointer.ctypes(0)}
    assert answers == {0x1122334455667788}, answers
    hits = [len(compiled(one.__wrapped__).stats.cache_hits) for one in (called, entered)]
    print(sum(hits) + pointer.cache_hits)
"""


@pytest.fixture
def cache_hits(tmp_path):
    """Compiles a function in each of the three ways, and counts those that the cache supplied."""
    (tmp_path / "three_ways.py").write_text(THREE_WAYS)

    def cache_hits(before="", **variables):
        environment = os.environ | {"NEAT_GYM_CACHE": str(tmp_path / "cache")} | variables
        script = f"import three_ways\n{before}\nthree_ways.report()"
        return int(python(script, cwd=tmp_path, env=environment))

    return cache_hits


def flip_a_bit_of_machine_code(contents):
    constant = (0x1122334455667788).to_bytes(8, "little")
    return contents.replace(constant, b"\x89" + constant[1:])


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda contents: contents[:-100], flip_a_bit_of_machine_code]
)
def test_a_damaged_cache_file_is_replaced(cache_hits, tmp_path, damage):
    cache_hits()
    for file in (tmp_path / "cache").rglob("*.*"):
        file.write_bytes(damage(file.read_bytes()))
    assert [cache_hits(), cache_hits()] == [0, 3]


def test_a_full_disk_under_the_cache_stops_nothing(cache_hits, tmp_path):
    assert cache_hits("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))") == 0
    assert not list((tmp_path / "cache").rglob("*.*"))


def test_the_cache_may_vanish_or_be_blocked_while_compiling(cache_hits):
    script = """
import pathlib, shutil
from numba.core import event

class Spoiler(event.Listener):
    def on_start(self, _):
        shutil.rmtree("cache", ignore_errors=True)
        pathlib.Path("cache").touch()
    on_end = on_start

event.register("numba:compile", Spoiler())
"""
    assert cache_hits(script) == 0


def test_each_processor_has_folders_of_its_own(cache_hits, tmp_path):
    assert [cache_hits(), cache_hits(NUMBA_CPU_NAME="generic"), cache_hits()] == [0, 0, 3]
    assert len(list((tmp_path / "cache/kernels").iterdir())) == 6


def test_signatures_saved_by_processes_unaware_of_each_other_are_both_kept(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(factor=2, offset=0))

    def answers(cache, *arguments):
        script = REPORT.replace("caller.answer(10)", f"*map(caller.answer, {arguments})")
        return python(script, cwd=tmp_path, env=os.environ | {"NEAT_GYM_CACHE": cache})

    answers("first", 10)
    answers("second", 0.25)
    shutil.copytree(tmp_path / "second", tmp_path / "first", dirs_exist_ok=True)
    assert answers("first", 10, 0.25) == "20 0.5 2"


INTERRUPTING = """
import signal, sys, three_ways

def interrupt(frame, event, argument):
    if event == "call" and frame.f_code.co_name == {place!r}:
        if "llvmlite" in frame.f_code.co_filename:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

sys.setprofile(interrupt)
try:
    {call}
except KeyboardInterrupt:
    print("interrupted")
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
three_ways.report()
"""


@pytest.mark.parametrize("place", ["__del__", "_raw_object_cache_notify"])
@pytest.mark.parametrize(
    "call", ["three_ways.called(0)", "three_ways.c_function(three_ways.pointed_at, 'i8(i8)')"]
)
def test_ctrl_c_inside_llvmlite_is_a_clean_interrupt(tmp_path, place, call):
    (tmp_path / "three_ways.py").write_text(THREE_WAYS)
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTING.format(place=place, call=call)],
        cwd=tmp_path,
        env=os.environ | {"NEAT_GYM_CACHE": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr, done.stdout.split()[0]) == (0, "", "interrupted")


def test_ctrl_c_does_not_wait_for_the_whole_compilation(tmp_path, monkeypatch):
    monkeypatch.setenv("NEAT_GYM_CACHE", str(tmp_path))

    def interrupt():
        pass

    overload(interrupt)(lambda: signal.raise_signal(signal.SIGINT) or (lambda: None))
    with pytest.raises(KeyboardInterrupt):
        kernel(lambda: interrupt())()
    assert not list(tmp_path.rglob("*.bin"))


def test_bound_kernels_tell_argument_types_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("NEAT_GYM_CACHE", str(tmp_path))
    pick = kernel(lambda pair: pair[0][0, 1] + pair[1])
    table = np.arange(16.0).reshape(4, 4)
    for array in (table, table.T, table[:, ::2], table.astype(np.int32)):
        for extra in (1, 0.5):
            assert bound(pick, (array, extra))() == array[0, 1] + extra


ENUM = "import enum\nclass Gear(enum.IntEnum):\n    TOP = {}\ndef f():\n    return Gear.TOP"
INTRINSIC = (
    "import numba.extending\n@numba.extending.intrinsic\n"
    "def inner(context):\n    return {}\ndef f():\n    return inner()"
)


DTYPE = "import numpy\nKIND = numpy.dtype('i{}')\ndef f():\n    return KIND"
SLICE = "def f(state):\n    return state[:{}]"


@pytest.mark.parametrize("source", [ENUM, INTRINSIC, DTYPE, SLICE])
def test_enums_intrinsics_dtypes_and_slices_count_as_code(source):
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
