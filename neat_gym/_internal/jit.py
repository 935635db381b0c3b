"""The project's Numba decorators, and the cache that keeps their machine code.

Numba's own cache watches one file, so an edit to a callee elsewhere would leave stale code
running. Each kernel is therefore cached in a folder named for everything that it can reach.
"""

import contextlib
import functools
import hashlib
import inspect
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba._dispatcher import compute_fingerprint
from numba.extending import register_jitable

from neat_gym.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: lanes and scalar code must agree bit for bit. Kernels write into the caller's
# arrays and never allocate, so `_nrt=False` can drop the reference counting from their loops.
OPTIONS = {"error_model": "numpy", "_nrt": False}
UNUSED_CACHE_SECONDS = 30 * 24 * 3600
_entry_points: dict[tuple[Any, bytes], Callable[..., Any]] = {}
CONSTANT = (int, float, tuple, np.ndarray, np.generic)
_constants_compiled: dict[FunctionType, list[str]] = {}
"""Numba freezes a function's globals for the life of the process."""
_cache_switch = threading.Lock()


as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Widens a record's field or a literal, so that a helper compiles for one type alone."""


def helper(function: Function) -> Function:
    """Let kernels call `function`. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def inline(function: Function) -> Function:
    """Like `helper`, and inlined into its caller, which is what lets a loop over it vectorise."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def view(function: Function) -> Function:
    """A helper that returns a slice, which without reference counting must be pasted in."""
    return cast(Function, numba.njit(function, inline="always"))


def kernel(function: Function) -> Function:
    """Compile `function` on its first call from Python. It runs without the GIL."""

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return compiled(function)(*args)

    return cast(Function, call)


def entry_point(function: Callable[..., Any], *args: Any) -> Callable[..., Any]:
    """A kernel for arguments of just these types, which it then takes on trust."""
    dispatcher, key = compiled(inspect.unwrap(function)), (function, compute_fingerprint(args))
    if key not in _entry_points:
        _entry_points[key] = dispatcher.compile(tuple(map(numba.typeof, args)))
    return _entry_points[key]


def bound(function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """A kernel with its arguments fixed, so that their types are worked out only once."""
    return functools.partial(entry_point(function, *args), *args)


@functools.cache
def compiled(function: Callable[..., Any]) -> Any:
    """The Numba dispatcher of a plain function."""
    with cache_for(function) as cache:
        return numba.njit(function, cache=cache, nogil=True, **OPTIONS)


def cache_root() -> Path:
    chosen = os.environ.get("NEAT_GYM_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("neat-gym")) / "kernels"


@contextlib.contextmanager
def cache_for(function: Callable[..., Any]) -> Iterator[bool]:
    """Point Numba at `function`'s folder while it is decorated; yield whether that is writable."""
    folder = cache_root() / fingerprint(function)
    with contextlib.suppress(OSError):
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            _clear_unused(folder.parent)
        os.utime(folder)
    with _cache_switch:
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            yield os.access(folder, os.W_OK)
        finally:
            numba.config.CACHE_DIR = previous


def _clear_unused(root: Path) -> None:
    for folder in root.glob("[0-9a-f]" * 24):
        if time.time() - folder.stat().st_mtime > UNUSED_CACHE_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


def fingerprint(*functions: Callable[..., Any]) -> str:
    """A hash of these and of every function and constant that they reach."""
    parts = [repr(OPTIONS), numba.__version__, *_describe(functions, (), set())]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24]


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[str]:
    """Text that changes when `value` would compile differently. `names` are those in use."""
    value = getattr(value, "__wrapped__", value)  # the Python behind a Numba object
    if isinstance(value, FunctionType | ModuleType):
        key = (value, names) if isinstance(value, ModuleType) else value
        if key in seen:
            return
        seen.add(key)
    if isinstance(value, FunctionType):
        yield from _describe_function(value, seen)
    elif isinstance(value, ModuleType):
        if value.__name__.partition(".")[0] not in ("numpy", "numba", "math"):
            yield from _describe([vars(value).get(name) for name in names], names, seen)
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names}"
        yield from _describe(value.co_consts, names, seen)
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, type):  # a named tuple's fields and an enum's members compile to numbers
        yield value.__qualname__
        yield f"{getattr(value, '_fields', '')} {getattr(value, '__members__', '')}"
        if hasattr(value, "_fields"):
            yield from _describe(list(inspect.get_annotations(value).values()), names, seen)
    elif isinstance(value, int | float | complex | str | np.generic):
        yield repr(value)
    else:
        yield str(getattr(value, "__name__", ""))


def _describe_function(function: FunctionType, seen: set[Any]) -> Iterator[str]:
    names = tuple(_names_in(function.__code__))
    reached = [
        function.__code__,
        function.__defaults__,
        *function.__annotations__.values(),
        *(cell.cell_contents for cell in function.__closure__ or ()),
        *(function.__globals__[name] for name in names if name in function.__globals__),
    ]
    modules = [value for value in reached if isinstance(value, ModuleType)]
    constants = [
        part
        for value in (*reached, *(vars(module).get(name) for module in modules for name in names))
        if isinstance(value, CONSTANT)
        for part in _describe(value, (), set())
    ]
    if _constants_compiled.setdefault(function, constants) != constants:
        raise InputError(
            f"a constant that {function.__name__}() reads has changed since it was compiled: "
            "restart Python, or pass the value in `parameters`"
        )
    yield function.__qualname__
    yield from _describe(reached, names, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
