"""What the compiled players share: their threads, and calls that are short enough for Ctrl-C."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from neat_gym._internal.arrays import Ints
from neat_gym._internal.meter import BudgetSpent, Meter, result_of
from neat_gym.rollout.episodes import Played

SECONDS_A_CALL = 0.02
MOST_GROWTH = 4
"""A call is at most this many times longer than the one before it."""


class Threads:
    """The calling thread and a pool of others, which is started when it is first needed.
    A compiled player runs each batch on them."""

    def __init__(self, count: int = 1, meter: Meter | None = None) -> None:
        self.count = count
        self.meter = meter or Meter()
        self._pool: ThreadPoolExecutor | None = None

    def run(
        self, play_share: Callable[[int], None], threads: int, end: Ints, played: Played
    ) -> None:
        """Call `play_share` with each thread's number. They play the episodes before `end[0]`."""
        try:
            others = []
            if threads > 1:
                self._pool = self._pool or ThreadPoolExecutor(self.count - 1)
                others = [self._pool.submit(play_share, thread) for thread in range(1, threads)]
            play_share(0)
            for other in others:
                result_of(other)
        except BudgetSpent as spent:
            has_ended = [*(played.terminated | played.cut).tolist(), False]
            spent.played = played.first(has_ended.index(False))
            raise
        finally:
            end[0] = 0  # after Ctrl-C, this is what stops the other threads

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()


class ShortCalls:
    """Learns how many steps a kernel plays in about 20 ms, since Ctrl-C waits for it to return.
    Each compiled player has one."""

    def __init__(self, first_steps: int, fewest_steps: int, meter: Meter) -> None:
        self._meter = meter
        self._steps = first_steps
        self._fewest_steps = fewest_steps

    def repeat(self, play: Callable[..., bool], *arguments: Any) -> None:
        """Call `play(*arguments, steps)` until it returns True."""
        steps = self._meter.worth_taking(self._steps)
        began = time.perf_counter()
        while not play(*arguments, steps):
            self._meter.advance(steps)
            now = time.perf_counter()
            growth = min(MOST_GROWTH, SECONDS_A_CALL / (now - began))
            self._steps = max(self._fewest_steps, int(steps * growth))
            steps = self._meter.worth_taking(self._steps)
            began = now
