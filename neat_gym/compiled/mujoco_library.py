"""MuJoCo's C library and its global settings. MuJoCo is imported only when one of these is used."""

import contextlib
import ctypes
import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from neat_gym.errors import InputError, import_extra, install_hint

OLDEST_VERSION = (4, 2)
LIBRARY_FILES = ("libmujoco.so*", "libmujoco.*dylib", "mujoco.dll")
CALLBACKS = ("control", "passive", "sensor", "contactfilter", "act_dyn", "act_gain", "act_bias")


class Functions(NamedTuple):
    """The addresses of the C functions that kernels call.
    They differ between processes, so a cached kernel takes them as an argument."""

    mj_step: int
    mj_forward: int
    mj_resetData: int
    mj_getState: int
    mj_setState: int
    mj_rnePostConstraint: int


@functools.cache
def bindings() -> Any:
    """The `mujoco` module."""
    return import_extra("mujoco", "mujoco")


def is_supported() -> bool:
    return tuple(map(int, bindings().mj_versionString().split(".")[:2])) >= OLDEST_VERSION


@functools.cache
def _library() -> ctypes.CDLL:
    """The very library that the bindings have loaded."""
    if not is_supported():
        raise InputError(f"this needs a newer MuJoCo. {install_hint('mujoco')}")
    folder = Path(bindings().__file__).parent
    files = [str(file) for pattern in LIBRARY_FILES for file in folder.glob(pattern)]
    # A wheel has it beside the bindings. Otherwise their own dependencies are searched.
    return ctypes.CDLL(files[0] if files else bindings()._functions.__file__)


@functools.cache
def functions() -> Functions:
    pointers = (ctypes.cast(_library()[name], ctypes.c_void_p) for name in Functions._fields)
    return Functions._make(pointer.value for pointer in pointers)


def copy_model(source: Any, into: Any) -> None:
    """Overwrite an earlier copy, which is far quicker than making another."""
    _library().mj_copyModel(ctypes.c_void_p(into._address), ctypes.c_void_p(source._address))


def has_callbacks() -> bool:
    """Whether the program has hooked code of its own into every simulation."""
    return any(getattr(bindings(), f"get_mjcb_{name}")() is not None for name in CALLBACKS)


class _SharedSetting:
    """A global setting that holds from when the first thread enters until the last one leaves.
    This module's context managers are made of it."""

    def __init__(self, setting: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
        self._setting = setting
        self._lock = threading.Lock()
        self._users = 0
        self._undo = contextlib.ExitStack()

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._undo.enter_context(self._setting())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._undo.close()


@_SharedSetting
@contextlib.contextmanager
def timers_off() -> Iterator[None]:
    """The bindings have MuJoCo read the clock around each stage of a step, for its profiler."""
    clock = ctypes.c_void_p.in_dll(_library(), "mjcb_time")
    usual = clock.value
    clock.value = None
    try:
        yield
    finally:
        clock.value = usual


@_SharedSetting
@contextlib.contextmanager
def divergence_unreported() -> Iterator[None]:
    """Keep Gymnasium's own steps from printing that they diverged, and from writing a log file."""
    usual = bindings().get_mju_user_warning()

    def report(text: str) -> None:
        if "simulation is unstable" not in text:
            (usual or warnings.warn)(text)

    bindings().set_mju_user_warning(report)
    try:
        yield
    finally:
        bindings().set_mju_user_warning(usual)
