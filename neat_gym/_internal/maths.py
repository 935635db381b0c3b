"""Elementary functions built from + - * / alone.

The C library's versions do not vectorise, and their last bit differs between machines. These
vectorise, give the same bits everywhere, and are accurate to a few units in the last place.
"""

import math

import numpy as np

from neat_gym._internal.arrays import Floats
from neat_gym._internal.jit import inline

# Each constant is split into a head and a tail. Whole multiples of the head are exact, so reducing
# an argument loses no precision.
HALF_PI_HEAD = 1.5707963267341256
HALF_PI_TAIL = 6.077100506506192e-11
LN2_HEAD = 0.6931471803691238
LN2_TAIL = 1.9082149292705877e-10
SINE_SERIES = tuple((-1) ** (n + 1) / math.factorial(2 * n + 3) for n in range(8))
COSINE_SERIES = tuple((-1) ** (n + 1) / math.factorial(2 * n + 2) for n in range(8))
LOG_SERIES_HEAD = tuple(2 / (2 * n + 1) for n in range(8))
LOG_SERIES_TAIL = tuple(2 / (2 * n + 1) for n in range(8, 16))


@inline
def clip(x: float, low: float, high: float) -> float:
    """`x` held within bounds. NaN stays NaN."""
    x = low if x < low else x
    return high if x > high else x


@inline
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """A polynomial of eight coefficients. Estrin's scheme lets its products run in parallel."""
    x2 = x * x
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * x2
    high = (c[4] + c[5] * x) + (c[6] + c[7] * x) * x2
    return low + high * (x2 * x2)


@inline
def small_sincos(x: float) -> tuple[float, float]:
    """Sine and cosine with no range reduction: exact to 1 radian, within 1e-12 to a right angle."""
    x2 = x * x
    sine = x + x * x2 * _polynomial(SINE_SERIES, x2)
    cosine = 1.0 + x2 * _polynomial(COSINE_SERIES, x2)
    return sine, cosine


@inline
def sincos(x: float) -> tuple[float, float]:
    """Sine and cosine, for |x| below a million."""
    quarter_turns = np.rint(x * (2 / math.pi))
    remainder = (x - quarter_turns * HALF_PI_HEAD) - quarter_turns * HALF_PI_TAIL
    small_sine, small_cosine = small_sincos(remainder)
    quadrant = quarter_turns - 4.0 * np.floor(quarter_turns * 0.25)
    swapped = (quadrant == 1.0) | (quadrant == 3.0)
    sine = small_cosine if swapped else small_sine
    cosine = small_sine if swapped else small_cosine
    lower_half = quadrant >= 2.0
    left_half = (quadrant == 1.0) | (quadrant == 2.0)
    return (-sine if lower_half else sine), (-cosine if left_half else cosine)


@inline
def sin(x: float) -> float:
    return sincos(x)[0]


@inline
def cos(x: float) -> float:
    return sincos(x)[1]


@inline
def power_of_two(exponent: float) -> float:
    """2 to a whole exponent from -1022 to 1023, built from its bits."""
    # Adding 2**52 leaves the biased exponent in the low bits, with no float-to-int conversion.
    bits = np.float64(exponent + (2.0**52 + 1023)).view(np.int64)
    return np.int64(bits << 52).view(np.float64)


@inline
def _exp_parts(x: float) -> tuple[float, float, float]:
    """The terms of exp(x) = power * (even + odd) / (even - odd), a [6/6] Pade approximation."""
    doublings = np.rint(x * (1 / math.log(2)))
    r = (x - doublings * LN2_HEAD) - doublings * LN2_TAIL
    r2 = r * r
    even = (665280.0 + 75600.0 * r2) + (840.0 + r2) * (r2 * r2)
    odd = r * ((332640.0 + 10080.0 * r2) + 42.0 * (r2 * r2))
    return power_of_two(doublings), even, odd


@inline
def exp(x: float) -> float:
    """e to the x, with x held within +-690."""
    power, even, odd = _exp_parts(clip(x, -690.0, 690.0))
    return power * ((even + odd) / (even - odd))


@inline
def tanh(x: float) -> float:
    """(exp(2x) - 1) / (exp(2x) + 1), rearranged to need only one division."""
    power, even, odd = _exp_parts(clip(x + x, -40.0, 40.0))
    less = power - 1.0
    more = power + 1.0
    return (less * even + more * odd) / (more * even + less * odd)


@inline
def log1p(x: float) -> float:
    """log(1 + x) for x from 0 to 1, by the series of 2 atanh(x / (2 + x))."""
    z = x / (2.0 + x)
    z2 = z * z
    z8 = (z2 * z2) * (z2 * z2)
    return z * (_polynomial(LOG_SERIES_HEAD, z2) + _polynomial(LOG_SERIES_TAIL, z2) * (z8 * z8))


@inline
def squared_length(values: Floats) -> float:
    """The sum of squares, added in order."""
    total = 0.0
    for value in values:
        total += value * value
    return total
