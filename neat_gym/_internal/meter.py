"""A run's clock and limits, as the code that plays its episodes sees them."""

import contextlib
import math
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import Any

POLL_SECONDS = 0.05
"""Every wait is timed, since on Windows an untimed one ignores Ctrl-C."""
PATIENCE = 3.0
"""A call may take this many times as long as any like it before it is taken to be stuck."""


class BudgetSpent(BaseException):
    """The steps or the time ran out while episodes were being played. The loop catches it.

    It is no `Exception`, so that an environment's own handlers let it through.
    """

    played: Any = None
    """The `Played` of the batch's first episodes, as far as they had ended."""


class CompileClock:
    """The time that this process has spent compiling, or loading compiled code. There is one."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.depth = 0
        """Above zero while something is being compiled."""
        self.last_ended = -math.inf

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        began = time.perf_counter()
        self.depth += 1
        try:
            yield
        finally:
            self.last_ended = time.perf_counter()
            self.depth -= 1
            if not self.depth:
                self.seconds += self.last_ended - began


compile_clock = CompileClock()


class Meter:
    """Counts steps as they are taken, and stops whoever takes one too late.

    Players report to it, the loop sets its limits, and the watchdog reads it from another thread.
    """

    def __init__(self) -> None:
        self.began = time.perf_counter()
        self.steps = 0
        """Those seen so far. Other threads' and workers' come late or not at all."""
        self.last_heard = self.began
        self.waiting_for: str | None = None
        """Whose code is running, if it is not ours: in words, such as "the environment"."""
        self.longest_wait = 0.0
        """For a step or a reset that did return."""
        self._patience: float | None = None
        self._last_step = math.inf
        self.max_steps = math.inf
        self.max_seconds = math.inf
        self.kept_steps = 0.0
        self.kept_seconds = 0.0
        """These two are the part of the limits that is kept back for ending the run."""
        self.is_enforcing = True
        self.episode_seconds = 0.0
        self.episode_steps = 0
        """These two are of the Gymnasium episodes played in this process."""
        self._compiled_before = compile_clock.seconds

    def seconds(self) -> float:
        return time.perf_counter() - self.began

    def charged_seconds(self) -> float:
        """Compiling takes at most half of a budget, or a short first run would learn nothing."""
        compiling = compile_clock.seconds - self._compiled_before
        return self.seconds() - max(compiling - self.max_seconds / 2, 0.0)

    def allow_only(self, seconds: float) -> None:
        """Replace the time limit with this many seconds from now."""
        self._compiled_before = compile_clock.seconds
        self.kept_seconds = 0.0
        self.max_seconds = self.seconds() + seconds

    def is_late(self) -> bool:
        return self.charged_seconds() > self.max_seconds - self.kept_seconds

    def steps_left(self, taken: int) -> float:
        return self.max_steps - self.kept_steps - taken if self.is_enforcing else math.inf

    def advance(self, steps: int) -> None:
        """Note that these steps have been taken, or with 0 that some other call has returned."""
        self.steps += steps
        now = time.perf_counter()
        if now - self.last_heard > self.longest_wait and self.waiting_for and not self._patience:
            self.longest_wait = max(self.longest_wait, now - self.silent_since())
        self.last_heard = now
        if self.steps > self._last_step:
            raise BudgetSpent
        if now - self.began > self.max_seconds - self.kept_seconds:
            self.check_clock()

    def silent_since(self) -> float:
        return max(self.last_heard, compile_clock.last_ended)

    @property
    def patience(self) -> float:
        """The seconds that the call in progress can be expected to take, at most."""
        return self._patience or PATIENCE * self.longest_wait

    @contextlib.contextmanager
    def stopping_after(self, steps: float) -> Iterator[None]:
        self._last_step = self.steps + steps
        try:
            yield
        finally:
            self._last_step = math.inf

    def worth_taking(self, steps: int) -> int:
        """These many, or fewer if `advance` will raise sooner."""
        return max(int(min(steps, self._last_step - self.steps + 1)), 1)

    def check_clock(self) -> None:
        if self.is_enforcing and self.is_late():
            raise BudgetSpent

    @contextlib.contextmanager
    def waiting(self, whom: str, patience: float | None = None) -> Iterator[None]:
        """`patience` is for calls other than steps and resets, whose own is learned."""
        outer = self.waiting_for, self._patience
        self.last_heard = time.perf_counter()
        self.waiting_for, self._patience = whom, patience
        try:
            yield
        finally:
            self.last_heard = time.perf_counter()
            self.waiting_for, self._patience = outer

    @contextlib.contextmanager
    def not_enforcing(self) -> Iterator[None]:
        """Let this block finish whatever the budget. The watchdog still ends a stuck call."""
        outer = self.is_enforcing
        self.is_enforcing = False
        try:
            yield
        finally:
            self.is_enforcing = outer

    @contextlib.contextmanager
    def keeping_nothing_back(self) -> Iterator[None]:
        kept = self.kept_steps, self.kept_seconds
        self.kept_steps = self.kept_seconds = 0.0
        try:
            yield
        finally:
            self.kept_steps, self.kept_seconds = kept


def is_done_soon(future: Future[Any]) -> bool:
    return future.done() or bool(wait([future], POLL_SECONDS).done)


def result_of[Value](future: Future[Value]) -> Value:
    """`future.result()`, which Ctrl-C can interrupt on any system."""
    while not is_done_soon(future):
        pass
    return future.result()
