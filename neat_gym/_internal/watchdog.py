"""Noticing, from another thread, that a call into an environment does not return."""

import contextlib
import signal
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, Self

from neat_gym._internal import interrupts
from neat_gym._internal.meter import BudgetSpent, Meter, compile_clock

TICK_SECONDS = 0.1
REPORTED_SECONDS = 10.0
LEAST_SECONDS = 0.3
"""Once the time is up, a call is given this long to return."""
OUR_FOLDER = Path(__file__).parents[1]


class Stuck(BudgetSpent):
    """The time ran out during a call that showed no sign of returning. Its text says where."""


class Watchdog:
    """Reports a long silence of the meter. If the time is up, it raises `Stuck` to end it.

    `train` and `resume` each open one. Only Python's main thread can be interrupted, so in any
    other it only reports. `on_tick` is called from its thread, several times a second.
    """

    def __init__(
        self, meter: Meter, report: Callable[[str], None], on_tick: Callable[[], None]
    ) -> None:
        self._meter = meter
        self._report = report
        self._on_tick = on_tick
        self._watched = threading.current_thread()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._former_handler: Any = None
        self._alarm: tuple[float, str] | None = None
        """When the silence that is to be ended began, and a description of it."""

    def __enter__(self) -> Self:
        if self._watched is threading.main_thread():
            self._former_handler = signal.getsignal(interrupts.ALARM)
        if self._former_handler is not None:  # None is a handler from C, which cannot be put back
            signal.signal(interrupts.ALARM, self._on_alarm)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()
        if self._former_handler is not None:
            signal.signal(interrupts.ALARM, self._former_handler)

    def _watch(self) -> None:
        meter = self._meter
        reported = None
        while not self._closed.wait(TICK_SECONDS):
            self._on_tick()
            since = meter.silent_since()
            silence = time.perf_counter() - since
            if meter.waiting_for is None or compile_clock.depth:
                continue
            is_overdue = silence > min(max(LEAST_SECONDS, meter.patience), REPORTED_SECONDS)
            if is_overdue and meter.is_late() and self._former_handler is not None:
                self._alarm = since, self._describe(silence)
                interrupts.signal_main_thread(interrupts.ALARM)
            elif silence > max(REPORTED_SECONDS, meter.patience) and reported != since:
                reported = since
                with contextlib.suppress(Warning):  # the user may have made warnings errors
                    self._report(f"{self._describe(silence)} Ctrl-C ends the run and keeps it.")

    def _describe(self, silence: float) -> str:
        text = f"No answer has come from {self._meter.waiting_for} for {silence:.1f} s."
        frame = sys._current_frames().get(self._watched.ident or 0)
        for entry in reversed(traceback.extract_stack(frame)):
            file = Path(entry.filename)
            if file.is_relative_to(OUR_FOLDER):
                break
            if not _is_pythons_own(file):
                return f"{text} It is stuck in {entry.name}, at line {entry.lineno} of {file}."
        return f"{text} A step or a reset may be stuck."

    def _on_alarm(self, number: int, frame: FrameType | None) -> None:
        alarm, self._alarm = self._alarm, None
        if alarm is not None:
            since, description = alarm
            if self._meter.waiting_for is not None and self._meter.silent_since() == since:
                self._meter.last_heard = time.perf_counter()  # its `finally` blocks get time to run
                raise Stuck(description)
        elif callable(self._former_handler):
            self._former_handler(number, frame)


def _is_pythons_own(file: Path) -> bool:
    return file.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in file.parts
