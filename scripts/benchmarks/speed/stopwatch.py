"""What the sections share."""

import time
import timeit
import tracemalloc

import neat_gym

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


def boxes_run(generations):
    """HyperNEAT on one core, going on after the task is solved."""
    return neat_gym.train(
        "NeatGym/Boxes-v0",
        seed=SEED,
        preset="paper",
        encoding="hyperneat",
        target=NEVER,
        workers=1,
        max_evaluations=100 * generations,
    )
