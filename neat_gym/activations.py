"""Node functions. Each is bounded, so that no loop of delayed links can overflow."""

from typing import Literal, get_args

from neat_gym._internal.jit import inline
from neat_gym._internal.maths import clip, exp, sin, tanh

Activation = Literal["sigmoid", "tanh", "sine", "gaussian", "linear", "abs", "softsign"]
NAMES: tuple[Activation, ...] = get_args(Activation)
SIGMOID = NAMES.index("sigmoid")
TANH = NAMES.index("tanh")
SINE = NAMES.index("sine")
GAUSSIAN = NAMES.index("gaussian")
LINEAR = NAMES.index("linear")
ABS = NAMES.index("abs")
SOFTSIGN = NAMES.index("softsign")
SIGMOID_SLOPE = 4.9
SINE_LIMIT = 1e6
"""Beyond this our sine is not even bounded."""


@inline
def is_squashed(code: float) -> bool:
    return (code == SIGMOID) | (code == TANH)


@inline
def squash(code: float, x: float) -> float:
    """The sigmoid or tanh, by one formula, so that a vector can hold both."""
    value = tanh(0.5 * SIGMOID_SLOPE * x if code == SIGMOID else x)
    return 0.5 + 0.5 * value if code == SIGMOID else value


@inline
def activation(code: int, x: float) -> float:
    if is_squashed(code):
        return squash(code, x)
    if code == SINE:
        return sin(clip(x, -SINE_LIMIT, SINE_LIMIT))
    if code == GAUSSIAN:
        return exp(-x * x)
    if code == SOFTSIGN:
        return x / (1.0 + abs(x))
    return clip(x if code == LINEAR else abs(x), -1.0, 1.0)


@inline
def as_output(code: float, value: float) -> float:
    """An output node's value in [-1, 1]: a sigmoid's [0, 1] is stretched to fill it.

    Delayed links read this value too, so that a self-loop needs no bias to stay centred.
    """
    return clip(2.0 * value - 1.0 if code == SIGMOID else value, -1.0, 1.0)
