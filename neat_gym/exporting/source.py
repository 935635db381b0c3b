"""Reads the source of the scalar functions that kernels use, for both exports.

The exports are made from that source, so they round exactly as the agent does.
"""

import ast
import functools
import inspect
import math
import textwrap
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from neat_gym._internal.fingerprint import names_used
from neat_gym.activations import BUILT_IN, FUNCTIONS, Function, limited
from neat_gym.errors import InputError

MODULES = {"math": math, "np": np}
"""Those that an exported Python file imports."""


@functools.cache
def source_of(function: Callable[..., Any]) -> str:
    """A function's definition, without its decorators."""
    text = textwrap.dedent(inspect.getsource(function))
    def_line = ast.parse(text).body[0].lineno
    return "\n".join(text.splitlines()[def_line - 1 :])


@functools.cache
def syntax_of(function: Callable[..., Any]) -> ast.FunctionDef:
    definition = ast.parse(source_of(function)).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition


def with_dependencies(functions: Iterable[Callable[..., Any]]) -> dict[str, Any]:
    """These functions, and the functions and constants that they use, by name."""
    found: dict[str, Any] = {}

    def add(name: str, value: Any) -> None:
        if name in found:
            if found[name] != value:
                raise InputError(f"the export has a {name!r} of its own: rename your activation's")
            return
        found[name] = value
        if isinstance(value, FunctionType):
            for used in names_used(value.__code__):
                if used in value.__globals__ and not isinstance(
                    value.__globals__[used], ModuleType
                ):
                    add(used, value.__globals__[used])

    for function in functions:
        add(function.__name__, function)
    return found


def steps_of(activation: str) -> list[Function]:
    """The functions that make up an activation, in order. Raises if one cannot be copied."""
    function = FUNCTIONS[activation]
    if activation in BUILT_IN:
        return [function]
    function = getattr(function, "py_func", function)
    obstacle = _obstacle_to_copying(function, set())
    if obstacle:
        raise InputError(f"the activation {activation!r} cannot be exported: {obstacle}")
    return [function, limited]


def _obstacle_to_copying(function: Any, seen: set[Any]) -> str | None:
    """Why a user's function would not work as text in another file, if it would not."""
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        return "write it, and each function that it calls, with `def`"
    if function.__closure__ or function.__defaults__ or function.__kwdefaults__:
        return f"{function.__name__} has defaults, or variables of an enclosing function"
    try:
        syntax = syntax_of(function)
    except OSError:
        return f"the source of {function.__name__} is not in a file"
    seen.add(function)
    for node in ast.walk(ast.Module(syntax.body, [])):
        if not isinstance(node, ast.Name) or node.id not in function.__globals__:
            continue
        value = function.__globals__[node.id]
        if isinstance(value, FunctionType) and value.__name__ == node.id:
            if value not in seen and (obstacle := _obstacle_to_copying(value, seen)):
                return obstacle
        elif type(value) not in (int, float) and value is not MODULES.get(node.id):
            return f"it uses {node.id}, and may use only numbers, its own functions, math and np"
    return None
