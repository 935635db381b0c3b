"""Holding back Ctrl-C while code runs that an exception would damage."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

ALARM = getattr(signal, "SIGURG", signal.SIGINT)
"""How the watchdog interrupts a call. Hardly any program uses SIGURG, but Windows lacks it."""
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, ALARM}


def signal_main_thread(number: int) -> None:
    """From another thread. The signal also wakes the main one from a sleep or a read."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[Callable[[], None]]:
    """Put off the Python handlers of Ctrl-C and SIGTERM until the block ends.

    Yields a function that runs them early, for the block to call wherever it is safe to raise.
    Python runs handlers in the main thread only, so in any other thread this does nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return

    handlers: dict[int, Callable[..., Any]] = {}
    received: list[int] = []

    def record(number: int, frame: object) -> None:
        received.append(number)

    def deliver() -> None:
        while received and threading.current_thread() is threading.main_thread():
            number = received.pop(0)
            handlers[number](number, None)

    try:
        for number in STOP_SIGNALS:
            handler = signal.getsignal(number)
            if callable(handler):
                handlers[number] = handler
                signal.signal(number, record)
        yield deliver
    finally:
        for deferred, original in handlers.items():
            # A handler that was delivered early may have installed another, which must stay.
            if signal.getsignal(deferred) is record:
                signal.signal(deferred, original)
        deliver()
