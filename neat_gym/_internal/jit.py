"""The project's Numba decorators. What they compile is cached on disk, and safe to interrupt."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event, sigutils
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import intrinsic, register_jitable

from neat_gym._internal.compile_cache import CompileCache
from neat_gym._internal.fingerprint import fingerprint as fingerprint
from neat_gym._internal.interrupts import interrupts_deferred
from neat_gym._internal.meter import compile_clock

# No fastmath: lanes and scalar code must agree bit for bit. Kernels write into the caller's
# arrays and never allocate, so `_nrt=False` can drop the reference counting from their loops.
OPTIONS = {"error_model": "numpy", "_nrt": False}

JIT_IS_DISABLED = bool(numba.config.DISABLE_JIT)
"""By NUMBA_DISABLE_JIT, to debug one's own physics. That then runs as Python. Our kernels are still
compiled, since as Python they would be a thousand times slower."""

_entry_points: dict[tuple[Any, ...], Callable[..., Any]] = {}

as_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Widens a record's field or a literal, so that a helper compiles for one type alone."""


def processor_features() -> str:
    """What compiled code may use here, in LLVM's words: "+avx2,-avx512f" and so on."""
    _system, _name, features = cpu_target.target_context.codegen().magic_tuple()
    return str(features)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call `function`. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(**OPTIONS)(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `helper`, and inlined into its caller, which is what lets a loop over it vectorise."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


@functools.cache
def inlined(function: Any) -> Any:
    """`function` marked for inlining, even if the user has already given it to `numba.njit`."""
    return inline(getattr(function, "py_func", function))


@intrinsic  # type: ignore[untyped-decorator]
def call_scalar(context: Any, address: Any, x: Any) -> Any:
    """Call a `c_function` from one float to another, by its address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()])
        return builder.call(builder.inttoptr(values[0], function_type.as_pointer()), values[1:])

    return numba.float64(address, numba.float64), generate


def view[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that returns a slice. Without reference counting, Numba must inline its source."""
    with interrupts_deferred(), _jit_enabled():  # the first dispatcher starts LLVM
        return cast(Function, numba.njit(function, inline="always"))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on its first call from Python. It runs without the GIL."""

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        return compiled(function)(*args)

    return cast(Function, call)


def entry_point(function: Callable[..., Any], *args: Any) -> Callable[..., Any]:
    """A kernel compiled for the types of `args`. It is quick to call because it checks no types."""
    key = (function, _type_key(args))
    entry = _entry_points.get(key)
    if entry is None:
        signature = tuple(numba.typeof(argument) for argument in args)
        entry = compiled(inspect.unwrap(function)).compile(signature)
        _entry_points[key] = entry
    return cast(Callable[..., Any], entry)


def bound(function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """A kernel with its arguments fixed, so that their types are worked out only once."""
    return functools.partial(entry_point(function, *args), *args)


def _type_key(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Tells apart arrays, scalars and tuples as `numba.typeof` does, and is far quicker."""
    key: list[Any] = [type(values)]
    for value in values:
        if isinstance(value, np.ndarray):
            flags = value.flags
            layout = (flags.c_contiguous, flags.f_contiguous, flags.writeable)
            key.append((value.dtype, value.ndim, layout))
        elif isinstance(value, tuple):
            key.append(_type_key(value))
        else:
            key.append(type(value))
    return tuple(key)


@functools.cache
def compiled(function: Callable[..., Any]) -> Any:
    """The Numba dispatcher of a plain function."""
    with interrupts_deferred(), _jit_enabled():
        dispatcher = numba.njit(function, nogil=True, **OPTIONS)
        dispatcher._cache = CompileCache(function, OPTIONS)
    # The dispatcher calls this method whenever it meets new argument types.
    dispatcher.compile = _interrupts_between_passes()(dispatcher.compile)
    return dispatcher


def c_function(function: Callable[..., Any], signature: str) -> Any:
    """Compile `function` as `numba.cfunc` would. Its `.address` is valid while it is kept."""
    options = {"error_model": "numpy"}
    with _interrupts_between_passes():
        result: Any = CFunc(function, sigutils.normalize_signature(signature), {}, options)
        result._cache = CompileCache(function, OPTIONS | options)
        result.compile()
    return result


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """Numba reads this setting in its decorators, which it also uses while it compiles."""
    with global_compiler_lock:
        setting = numba.config.DISABLE_JIT
        numba.config.DISABLE_JIT = False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = setting


@contextlib.contextmanager
def _interrupts_between_passes() -> Iterator[None]:
    """Let Ctrl-C stop the compiler only between its passes.

    Elsewhere it may land in one of llvmlite's ctypes callbacks or finalizers. Python discards an
    exception raised there, and LLVM goes on with half-made data.
    """
    with (
        _jit_enabled(),
        compile_clock.running(),
        interrupts_deferred() as deliver,
        event.install_listener("numba:run_pass", _BeforeEachPass(deliver)),
    ):
        yield


class _BeforeEachPass(event.Listener):  # type: ignore[misc]
    """Calls a function before each pass of the compiler.
    Numba notifies it."""

    def __init__(self, function: Callable[[], None]) -> None:
        self.function = function

    def on_start(self, _: Any) -> None:
        self.function()

    def on_end(self, _: Any) -> None:
        pass
