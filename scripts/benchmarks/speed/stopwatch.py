"""What the sections share."""

import time
import timeit
import tracemalloc

SEED = 10_000
XOR, POLES, BLIND = (f"NeatGym/{name}-v0" for name in ("XOR", "DoublePole", "DoublePoleNoVelocity"))
NEVER = 1e18
SECTIONS = {}


def section(*titles):
    def register(function):
        SECTIONS[function.__name__] = function, titles
        return function

    return register


def seconds(function, *arguments, **keywords):
    began = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - began


def microseconds(function):
    count = max(1, int(0.02 / max(seconds(function), seconds(function), 1e-6)))
    return 1e6 * min(timeit.repeat(function, number=count, repeat=5)) / count


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
