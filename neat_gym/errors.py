"""The errors that users are meant to read, and helpers that word them."""

import difflib
import importlib
import numbers
import os
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Something the user supplied cannot be used. The message names the cause.
    Any layer may raise it, and the command prints it without a traceback."""


class WriteError(OSError):
    """A file could not be written, and the one that it was to replace is intact.
    Saving raises it, and the command prints it without a traceback."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A hint to append to a message about an unknown name; empty if nothing is close."""
    matches = difflib.get_close_matches(name, list(valid), n=1, cutoff=0.5)
    return f" (did you mean {matches[0]!r}?)" if matches else ""


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """`value` as a Python int, if it is a whole number in range."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and value % 1 == 0:
        number: int = int(value)  # type: ignore[call-overload]
        if number >= least and (most is None or number <= most):
            return number
    bounds = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{name} must be a whole number {bounds}, got {value!r}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{module} is not installed. {install_hint(extra)}") from error


def install_hint(extra: str) -> str:
    """How to install an extra. A wrapper script gives its own name in NEAT_GYM_COMMAND."""
    script = os.environ.get("NEAT_GYM_COMMAND")
    if script:
        return f"To install it, run: NEAT_GYM_EXTRAS={extra} {script} --version"
    return f'To install it, run this in your clone of neat-gym: pip install ".[{extra}]"'
