"""Keeping an environment's code from disturbing the program that calls it.

Many environments draw from `random` or `np.random`. Each episode seeds both, so that its seed
fixes it, and the caller gets them back as they were.
"""

# ruff: noqa: NPY002
import contextlib
import random
import threading
from collections.abc import Iterator

import numpy as np

_generators_in_use = threading.RLock()


class EnvironmentExit(RuntimeError):
    """An environment called `sys.exit`, which would end the program as if all were well."""


@contextlib.contextmanager
def isolated(exclusive: bool = True) -> Iterator[None]:
    """Run an environment's code. All threads share the global generators, so they take turns.

    Worker threads need not while the environment leaves the generators alone. They pass
    `exclusive=False` and seed nothing, and the thread that waits for them watches for draws.
    """
    try:
        if exclusive:
            with _generators_in_use, keeping_generators():
                yield
        else:
            yield
    except SystemExit as error:
        raise EnvironmentExit(f"the environment called sys.exit({error.code!r})") from error


@contextlib.contextmanager
def keeping_generators() -> Iterator[None]:
    python_state = random.getstate()
    numpy_state = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)


def generators_were_used(seed: int) -> bool:
    """Whether anything has drawn from them since `seed_generators(seed)`."""
    next_draws = random.random(), np.random.random()
    seed_generators(seed)
    return next_draws != (random.random(), np.random.random())
