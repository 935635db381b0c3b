"""A hash of a function and of all the code and constants that Numba would compile into it."""

import annotationlib
import enum
import functools
import hashlib
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType, ModuleType, UnionType
from typing import Any

import numpy as np

from neat_gym.errors import InputError

VERSIONED_PACKAGES = ("numpy", "numba", "math")
"""Numba has its own code for these, so there is no need to look inside them."""
DESCRIBED_BY_REPR = (int, float, complex, str, bytes, slice, enum.Enum, np.generic, np.dtype)
CONSTANT_TYPES = (int, float, tuple, np.ndarray, np.generic)

_first_constants: dict[FunctionType, list[str]] = {}
"""Each function's constants when it was first seen. Numba freezes them for the process's life."""


def fingerprint(*functions: Callable[..., Any]) -> str:
    """A hash of these and of every function and constant that they reach.

    Raises InputError if one of those constants has changed since an earlier call.
    """
    description = _Description()
    description.add_each(functions)
    return short_hash(*description.lines)


def short_hash(*lines: str) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="backslashreplace")).hexdigest()[:24]


class _Description:
    """Lines of text that change whenever the values added would compile differently.
    `fingerprint` hashes them."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._seen: set[Any] = set()

    def add_each(self, values: Iterable[Any], names: tuple[str, ...] = ()) -> None:
        for value in values:
            self.add(value, names)

    def add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """`names` are those that the calling code uses. They select a module's attributes."""
        if isinstance(value, DESCRIBED_BY_REPR):
            self.lines.append(repr(value))
        elif isinstance(value, (tuple, list)):
            self.lines.append(f"{len(value)} items {getattr(value, '_fields', '')}")
            self.add_each(value, names)
        elif isinstance(value, np.ndarray):
            self.lines.append(f"{value.dtype} {value.shape} {value.tobytes().hex()}")
        elif isinstance(value, ModuleType):
            self._add_module(value, names)
        elif hasattr(value, "__wrapped__"):  # the Python function behind a Numba object
            self.add(value.__wrapped__, names)
        elif isinstance(value, FunctionType):
            self._add_function(value)
        elif isinstance(value, CodeType):
            self.lines.append(_describe_code(value))
        elif isinstance(value, type):
            self._add_class(value)
        elif isinstance(value, frozenset):  # as in `x in {1, 2}`
            self.add_each(sorted(value, key=repr))
        elif isinstance(value, UnionType):
            self.add_each(value.__args__)
        else:
            self.lines.append(str(getattr(value, "__name__", "")))

    def _is_new(self, key: Any) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _add_module(self, module: ModuleType, names: tuple[str, ...]) -> None:
        package = module.__name__.partition(".")[0]
        if package in VERSIONED_PACKAGES:
            self.lines.append(module.__name__)
        elif self._is_new((module, names)):
            self.add_each([vars(module).get(name) for name in names], names)

    def _add_class(self, cls: type) -> None:
        """A named tuple's fields and an enum's members compile to numbers."""
        self.lines.append(cls.__qualname__)
        if self._is_new(cls):
            self.lines.append(f"{getattr(cls, '_fields', '')} {getattr(cls, '__members__', '')}")
            if hasattr(cls, "_fields"):
                self.add_each(_annotations(cls))

    def _add_function(self, function: FunctionType) -> None:
        self.lines.append(function.__qualname__)
        if not self._is_new(function):
            return
        names = names_used(function.__code__)
        reached = [function.__defaults__]
        reached += [cell.cell_contents for cell in function.__closure__ or ()]
        reached += [function.__globals__[name] for name in names if name in function.__globals__]
        _require_same_constants(function, reached, names)
        self.lines.append(_describe_code(function.__code__))
        self.add_each(_annotations(function))
        self.add_each(reached, names)


def _annotations(owner: type | FunctionType) -> Iterable[Any]:
    """A user's may name things that are imported only for type checking."""
    return annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF).values()


def _require_same_constants(
    function: FunctionType, reached: list[Any], names: tuple[str, ...]
) -> None:
    values = list(reached)
    for value in reached:
        if isinstance(value, ModuleType):
            values += [vars(value).get(name) for name in names]
    constants = _Description()
    constants.add_each([value for value in values if isinstance(value, CONSTANT_TYPES)])
    if _first_constants.setdefault(function, constants.lines) != constants.lines:
        raise InputError(
            f"a constant that {function.__name__}() reads has changed since it was compiled: "
            "restart Python, or pass the value in `parameters`"
        )


@functools.cache
def _describe_code(code: CodeType) -> str:
    literals = _Description()
    literals.add(code.co_consts)
    arity = str((code.co_argcount, code.co_kwonlyargcount))
    return short_hash(code.co_code.hex(), str(code.co_names), arity, *literals.lines)


@functools.cache
def names_used(code: CodeType) -> tuple[str, ...]:
    """The global and attribute names in `code`, and in the functions defined inside it."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += names_used(constant)
    return tuple(names)
