"""An environment's attributes as plain values, for comparing it with another or with its past."""

import collections
import contextlib
import inspect
import itertools
import pickle
import random
import zlib
from typing import Any

import gymnasium as gym
import numpy as np

from neat_gym.rollout.factory import Env

MOST_VALUES = 20_000
"""The walk goes level by level and stops here, so that a large data set costs little."""
MOST_ARRAY_BYTES = 2**24
NOT_THE_TASK = {"env", "spec", "_cached_spec", "metadata", "_metadata"}


class GeneratorState(str):
    """The summary of a random generator."""


def attributes_of(*objects: Any) -> dict[str, Any]:
    """Every value that these objects hold, by its path. Opaque ones are left out."""
    found: dict[str, Any] = {}
    seen = set(map(id, objects))
    waiting = collections.deque(
        (f"{type(one).__name__}.{name}", value)
        for one in objects
        for name, value in vars(one).items()
        if name not in NOT_THE_TASK
    )
    while waiting:
        path, value = waiting.popleft()
        found[path] = _summary(value)
        if id(value) not in seen and len(found) + len(waiting) < MOST_VALUES:
            seen.add(id(value))
            waiting.extend((f"{path}{step}", part) for step, part in _parts(value))
    return {path: summary for path, summary in found.items() if summary is not None}


def _summary(value: Any) -> Any:
    """Something comparable about the value itself, without its parts."""
    if isinstance(value, int | float | complex | str | bytes | np.generic | itertools.count):
        return repr(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, value.nbytes <= MOST_ARRAY_BYTES and zlib.crc32(value.tobytes())
    if isinstance(value, list | tuple | dict | set | collections.deque):
        return len(value)
    # A MuJoCo model keeps its masses and options in C, where only pickling reaches them.
    if type(value).__name__ == "MjModel":
        return zlib.crc32(pickle.dumps(value))
    if type(value) in (random.Random, np.random.RandomState):
        return GeneratorState(str(zlib.crc32(pickle.dumps(value))))
    if isinstance(value, np.random.Generator):
        return GeneratorState(repr(value.bit_generator.state))
    return None


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, list | tuple | dict | collections.deque):
        if len(value) > MOST_VALUES:
            return []
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [(f"[{key!r}]", part) for key, part in items]
    if inspect.isfunction(value):
        return _enclosed(value)
    if inspect.ismethod(value):
        return [(".__self__", value.__self__)]
    is_code = inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value)
    if is_code or isinstance(value, gym.Space | gym.Env):
        return []
    return [(f".{name}", part) for name, part in getattr(value, "__dict__", {}).items()]


def _enclosed(function: Any) -> list[tuple[str, Any]]:
    """The variables of a closure, where a wrapper's function may keep state."""
    variables = []
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is not yet assigned
            variables.append((f".{name}", cell.cell_contents))
    return variables


def shadowed_names(env: Env, stock: Env) -> list[str]:
    """Methods and class constants that `env` overrides on the instance, and `stock` does not."""
    return [name for name in vars(env).keys() - vars(stock).keys() if hasattr(type(env), name)]
