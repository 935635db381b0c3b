"""Elementary functions from + - * / alone.

The C library's versions neither vectorise nor agree between machines in the last bit.
These do both, and stay within a few units in the last place.
"""

import math

import numpy as np

from neat_gym._internal.jit import inline

# Each constant is split so that a whole multiple of its first part is exact.
HALF_PI_HEAD, HALF_PI_TAIL = 1.5707963267341256, 6.077100506506192e-11
LN2_HEAD, LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
SINE_SERIES = tuple((-1) ** (n + 1) / math.factorial(2 * n + 3) for n in range(8))
COSINE_SERIES = tuple((-1) ** (n + 1) / math.factorial(2 * n + 2) for n in range(8))


@inline
def clip(x: float, low: float, high: float) -> float:
    """`x` held within bounds. NaN stays NaN."""
    x = low if x < low else x
    return high if x > high else x


@inline
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Estrin's scheme for eight coefficients: a lone episode waits on this chain's length."""
    x2 = x * x
    low = (c[0] + c[1] * x) + (c[2] + c[3] * x) * x2
    high = (c[4] + c[5] * x) + (c[6] + c[7] * x) * x2
    return low + high * (x2 * x2)


@inline
def small_sincos(x: float) -> tuple[float, float]:
    """Sine and cosine with no range reduction: exact to 1 radian, within 1e-12 to a right angle."""
    x2 = x * x
    return x + x * x2 * _polynomial(SINE_SERIES, x2), 1.0 + x2 * _polynomial(COSINE_SERIES, x2)


@inline
def sincos(x: float) -> tuple[float, float]:
    """Sine and cosine, for |x| below a million."""
    quarters = np.rint(x * (2 / math.pi))
    sine, cosine = small_sincos((x - quarters * HALF_PI_HEAD) - quarters * HALF_PI_TAIL)
    quadrant = quarters - 4.0 * np.floor(quarters * 0.25)
    swapped = (quadrant == 1.0) | (quadrant == 3.0)
    first, second = (cosine if swapped else sine), (sine if swapped else cosine)
    left = (quadrant == 1.0) | (quadrant == 2.0)
    return (-first if quadrant >= 2.0 else first), (-second if left else second)


@inline
def sin(x: float) -> float:
    return sincos(x)[0]


@inline
def cos(x: float) -> float:
    return sincos(x)[1]


@inline
def _exp_parts(x: float) -> tuple[float, float, float]:
    """(p, e, o) with exp(x) = p * (e + o) / (e - o): a power of two and a [6/6] Pade fraction."""
    doublings = np.rint(x * (1 / math.log(2)))
    r = (x - doublings * LN2_HEAD) - doublings * LN2_TAIL
    r2 = r * r
    even = (665280.0 + 75600.0 * r2) + (840.0 + r2) * (r2 * r2)
    odd = r * ((332640.0 + 10080.0 * r2) + 42.0 * (r2 * r2))
    # Adding 2**52 leaves the biased exponent in the low bits, with no float-to-int conversion.
    exponent = np.float64(doublings + (2.0**52 + 1023)).view(np.int64)
    return np.int64(exponent << 52).view(np.float64), even, odd


@inline
def exp(x: float) -> float:
    """e to the x, with x held within +-690."""
    power, even, odd = _exp_parts(clip(x, -690.0, 690.0))
    return power * ((even + odd) / (even - odd))


@inline
def tanh(x: float) -> float:
    power, even, odd = _exp_parts(clip(x + x, -40.0, 40.0))
    less, more = power - 1.0, power + 1.0
    return (less * even + more * odd) / (more * even + less * odd)
