"""The functions that nodes apply. Each is bounded, so no loop of delayed links can overflow.

To add one, write its scalar function and add a row to `FUNCTIONS`. The kernels, the settings, the
file format and both exports all take it from there. The exports are made from the function's own
source, so keep to the subset of Python that `exporting/onnx_graph.py` lists.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from neat_gym._internal.jit import inline
from neat_gym._internal.maths import clip, exp, sin, tanh

SIGMOID_SLOPE = 4.9
SINE_LIMIT = 1e6
"""Beyond this, `sin` loses accuracy and can leave [-1, 1]."""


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


FUNCTIONS: dict[str, Callable[[float], float]] = {
    "sigmoid": sigmoid,
    "tanh": tanh,
    "sine": sine,
    "gaussian": gaussian,
    "linear": clipped_linear,
    "abs": clipped_abs,
    "softsign": softsign,
}
"""A row's position is its code, which genes and files store. New rows go at the end."""

NAMES = tuple(FUNCTIONS)
SIGMOID = NAMES.index("sigmoid")
TANH = NAMES.index("tanh")
SOFTSIGN = NAMES.index("softsign")

if TYPE_CHECKING:
    Activation = str
else:
    Activation = Literal[NAMES]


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


activation = switch(list(FUNCTIONS.values()))
"""`activation(code, x)` applies the function with that code."""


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
    """An output node's value in [-1, 1]. A sigmoid's [0, 1] is stretched to fill that range."""
    return clip(2.0 * value - 1.0 if from_sigmoid else value, -1.0, 1.0)


@inline
def as_output(code: float, value: float) -> float:
    """`output_value`, for a node with this code.

    Delayed links read this value too, so that a self-loop needs no bias to stay centred.
    """
    return output_value(value, code == SIGMOID)
