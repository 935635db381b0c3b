"""Reads the source of the scalar functions that kernels use, for both exports.

The exports are made from that source, so they round exactly as the agent does.
"""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

from neat_gym._internal.fingerprint import names_used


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
            assert found[name] == value, f"two different things are called {name}"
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
