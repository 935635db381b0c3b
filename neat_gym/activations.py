"""The functions that nodes apply. Each is bounded, so no loop of delayed links can overflow.

To add one, write its scalar function and add a row to `BUILT_IN`. The kernels, the settings, the
file format, formulas and both exports all take it from there. The exports are made from the
function's own source, so keep to the subset of Python that `exporting/onnx_graph.py` lists.
"""

import binascii
import functools
import inspect
import keyword
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import numba
import pydantic

from neat_gym._internal.jit import c_function, fingerprint, inline, inlined
from neat_gym._internal.maths import clip, exp, log1p, sin, tanh
from neat_gym.errors import InputError, nearest

Function = Callable[[float], float]

SIGMOID_SLOPE = 4.9
SINE_LIMIT = 1e6
"""Beyond this, `sin` loses accuracy and can leave [-1, 1]."""
VALUE_LIMIT = 1e30
"""On a function that has no bound of its own. No weight is large enough to overflow from here."""
LEAK = 0.01


@inline
def sigmoid(x: float) -> float:
    return 0.5 + 0.5 * tanh(0.5 * SIGMOID_SLOPE * x)


@inline
def sine(x: float) -> float:
    return sin(clip(x, -SINE_LIMIT, SINE_LIMIT))


@inline
def gaussian(x: float) -> float:
    return exp(-x * x)


@inline
def clipped_linear(x: float) -> float:
    return clip(x, -1.0, 1.0)


@inline
def clipped_abs(x: float) -> float:
    return clip(abs(x), -1.0, 1.0)


@inline
def softsign(x: float) -> float:
    return x / (1.0 + abs(x))


@inline
def identity(x: float) -> float:
    return clip(x, -VALUE_LIMIT, VALUE_LIMIT)


@inline
def relu(x: float) -> float:
    return clip(x, 0.0, VALUE_LIMIT)


@inline
def leaky_relu(x: float) -> float:
    return identity(x if x > 0.0 else LEAK * x)


@inline
def elu(x: float) -> float:
    return identity(x if x > 0.0 else exp(x) - 1.0)


@inline
def softplus(x: float) -> float:
    return relu(x) + log1p(exp(-abs(x)))


@inline
def exponential(x: float) -> float:
    return identity(exp(x))


@inline
def square(x: float) -> float:
    return identity(x * x)


@inline
def cube(x: float) -> float:
    return identity(x * x * x)


@inline
def hat(x: float) -> float:
    return relu(1.0 - abs(x))


@inline
def step(x: float) -> float:
    return 1.0 if x > 0.0 else 0.0


@inline
def limited(x: float) -> float:
    """The value of a user's function, made as safe as that of ours."""
    return identity(x) if x == x else 0.0


class Row(NamedTuple):
    """One built-in activation."""

    function: Function
    text: str
    """What it is of x, for the readers of a formula."""


BUILT_IN = {
    "sigmoid": Row(sigmoid, f"1 / (1 + exp(-{SIGMOID_SLOPE}*x))"),
    "tanh": Row(tanh, "tanh(x)"),
    "sine": Row(sine, "sin(x)"),
    "gaussian": Row(gaussian, "exp(-x*x)"),
    "linear": Row(clipped_linear, "max(-1, min(x, 1))"),
    "abs": Row(clipped_abs, "min(max(x, -x), 1)"),
    "softsign": Row(softsign, "x / (1 + max(x, -x))"),
    "identity": Row(identity, "x"),
    "relu": Row(relu, "max(x, 0)"),
    "leaky_relu": Row(leaky_relu, f"max(x, {LEAK}*x)"),
    "elu": Row(elu, "x if x > 0 else exp(x) - 1"),
    "softplus": Row(softplus, "log(1 + exp(x))"),
    "exponential": Row(exponential, "exp(x)"),
    "square": Row(square, "x**2"),
    "cube": Row(cube, "x**3"),
    "hat": Row(hat, "max(1 - max(x, -x), 0)"),
    "step": Row(step, "1 if x > 0 else 0"),
}
"""A row's position is its code, which genes and files store. New rows go at the end."""

FUNCTIONS: dict[str, Function] = {name: row.function for name, row in BUILT_IN.items()}
"""Every activation that this process knows, the registered ones too."""
CODES = {name: code for code, name in enumerate(BUILT_IN)}
NAMES = {code: name for name, code in CODES.items()}

SIGMOID = CODES["sigmoid"]
TANH = CODES["tanh"]
SOFTSIGN = CODES["softsign"]
IDENTITY = CODES["identity"]
N_WITHIN_ONE = IDENTITY
"""As an output, a function with a lower code than this gives a value in [-1, 1]."""
N_INLINED = CODES["relu"] + 1
"""Kernels hold these. They call the others by address, so that those add no compile time."""
FIRST_REGISTERED_CODE = 256
N_CODES = 2**16

_names_in_files: dict[int, str] = {}


def register_activation(name: str, function: Function) -> None:
    """Make `function`, from one float to another, an activation that runs compiled.

    It may use what Numba compiles, such as `math` and NumPy's functions of one number. Its values
    are held within 1e30, and NaN counts as 0. Files hold only the name, so a process that loads one
    must register it too. Workers get it by themselves.
    """
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise InputError(f"an activation's name must be one word, such as 'swish', got {name!r}")
    if name in BUILT_IN:
        raise InputError(f"{name!r} is a built-in activation: choose another name")
    if not callable(function):
        raise InputError(f"the activation {name!r} must be a function, got {function!r}")
    code = _code_for(name)
    if NAMES.get(code, name) != name:
        raise InputError(f"{name!r} would get the code of {NAMES[code]!r}: choose another name")
    fingerprint(function)  # which raises if a constant has changed since an earlier compile
    try:
        _compiled(function)
    except numba.core.errors.NumbaError as error:
        raise InputError(
            f"Numba cannot compile the activation {name!r} as a function of one float: {error}"
        ) from None
    FUNCTIONS[name] = function
    CODES[name] = code
    NAMES[code] = name


def _code_for(name: str) -> int:
    """It follows from the name alone, so that genes mean the same in every process."""
    return FIRST_REGISTERED_CODE + binascii.crc32(name.encode()) % (N_CODES - FIRST_REGISTERED_CODE)


def registered_names() -> list[str]:
    return list(FUNCTIONS)[len(BUILT_IN) :]


def registered() -> dict[str, Function]:
    """The users' activations, for `register_all` in another process."""
    return {name: FUNCTIONS[name] for name in registered_names()}


def register_all(functions: dict[str, Function]) -> None:
    for name, function in functions.items():
        register_activation(name, function)


def note_names(names: Iterable[str]) -> None:
    """Remember what a file calls its codes, so that an error can say which name is missing."""
    _names_in_files.update((_code_for(name), name) for name in names)


def require_code(code: int) -> None:
    if code in NAMES:
        return
    if code in _names_in_files:
        raise InputError(_unknown(_names_in_files[code]))
    raise ValueError("a gene is of an unknown kind, or its activation is not registered here")


def known(name: str) -> str:
    if name not in FUNCTIONS:
        raise InputError(_unknown(name))
    return name


def _unknown(name: str) -> str:
    return (
        f"unknown activation {name!r}{nearest(name, FUNCTIONS)}. If it is your own, first call "
        f"neat_gym.register_activation({name!r}, function), or give the command a --plugin file"
    )


Activation = Annotated[str, pydantic.AfterValidator(known)]


def address_of(code: int) -> int:
    """For `call_scalar`. It is compiled on first use."""
    require_code(code)
    return int(_compiled(FUNCTIONS[NAMES[code]]).address)


@functools.cache
def _compiled(function: Function) -> Any:
    """Never freed, since decoded networks hold its address."""
    is_python = inspect.isfunction(getattr(function, "py_func", function))
    callee = inlined(function) if is_python else function

    def activate(x: float) -> float:
        return limited(1.0 * callee(x))  # it may give an integer or a truth value

    # Cached functions that share a name can take each other's place when loaded together.
    activate.__qualname__ = f"activate_{fingerprint(activate)}"
    return c_function(activate, "float64(float64)")


def switch[Argument, Result](
    cases: Sequence[Callable[[Argument], Result]], first_code: int = 0
) -> Callable[[int, Argument], Result]:
    """A function for kernels that does `cases[code](argument)`.

    Numba cannot index a list of functions, so this builds a chain of `if`s, which is inlined.
    """
    case = cases[0]

    def last(code: int, argument: Argument) -> Result:
        return case(argument)

    if len(cases) == 1:
        return inline(last)
    other_cases = switch(cases[1:], first_code + 1)

    def choose(code: int, argument: Argument) -> Result:
        if code == first_code:
            return case(argument)
        return other_cases(code, argument)

    return inline(choose)


INLINED = list(FUNCTIONS.values())[:N_INLINED]
activation = switch(INLINED)
"""`activation(code, x)` applies the function with that code, which must be below N_INLINED."""


@inline
def is_squashed(code: float) -> bool:
    """Whether `squash` can stand in for this code's function."""
    return (code == SIGMOID) | (code == TANH)


@inline
def squash(code: float, x: float) -> float:
    """`sigmoid` or `tanh` without a branch, so that the lanes of one vector can mix the two."""
    value = tanh(0.5 * SIGMOID_SLOPE * x if code == SIGMOID else x)
    return 0.5 + 0.5 * value if code == SIGMOID else value


@inline
def output_value(value: float, from_sigmoid: bool) -> float:
    """A node's value in [-1, 1]. A sigmoid's [0, 1] is stretched to fill that range."""
    return clip(2.0 * value - 1.0 if from_sigmoid else value, -1.0, 1.0)


@inline
def as_output(code: float, value: float) -> float:
    """What an output node with this code gives.

    Delayed links read this value too, so that a self-loop needs no bias to stay centred.
    """
    return output_value(value, code == SIGMOID) if code < N_WITHIN_ONE else value
