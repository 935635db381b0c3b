"""The progress display, on standard error."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import Any

from numba.core import event
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from neat_gym._internal.meter import Meter, compile_clock
from neat_gym._internal.text import number
from neat_gym.training.result import Record

LIVE_SECONDS = 0.1
LOG_SECONDS = 5.0
LONG_GENERATION_SECONDS = 0.7
"""After this long with no record, the display shows the steps of the generation under way."""


class _CompileNote(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when Numba starts to compile."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self.shown = False

    def on_start(self, _: Any) -> None:
        if not self.shown:
            self.shown = True
            self.console.print(
                "Compiling for this machine. It takes some seconds, the first time only."
            )

    def on_end(self, _: Any) -> None:
        pass


@contextlib.contextmanager
def noting_compilation(console: Console | None = None) -> Iterator[None]:
    with event.install_listener("numba:compile", _CompileNote(console or Console(stderr=True))):
        yield


class ProgressDisplay:
    """Keeps a live table up to date on a terminal, or else logs a line now and then.

    The loop calls `update` with each generation's record. The watchdog calls `tick`, from its own
    thread, so that the display also moves during a long generation.
    """

    def __init__(self, console: Console, live: Live | None, meter: Meter) -> None:
        self._console = console
        self._live = live
        self._meter = meter
        self._lock = threading.Lock()
        self._due = 0.0
        self._interval = LIVE_SECONDS if live else 1.0
        self._latest: Record | None = None
        self._shown: Record = {"steps": 0, "seconds": 0.0}
        self._columns: dict[str, str] = {}
        self._last_update = time.monotonic(), meter.steps

    def update(self, record: Record) -> None:
        with self._lock:
            self._latest = record
            self._last_update = time.monotonic(), self._meter.steps
            if self._is_due():
                self.show_latest()

    def tick(self) -> None:
        with self._lock:
            updated, steps_then = self._last_update
            is_long = time.monotonic() - updated > LONG_GENERATION_SECONDS
            if is_long and not compile_clock.depth and self._is_due():
                self.show_latest()
                steps = self._meter.steps - steps_then
                since = "the start" if self._latest is None else "that generation"
                self._show(f"{self._meter.seconds():.0f} s: {steps:,} steps since {since}")

    def _is_due(self) -> bool:
        """A log's first lines come sooner than its later ones."""
        if time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + self._interval
        if not self._live:
            self._interval = min(2 * self._interval, LOG_SECONDS)
        return True

    def show_latest(self) -> None:
        record = self._latest
        if record is None or record is self._shown:
            return
        steps = record["steps"] - self._shown["steps"]
        self._columns = _columns(record, steps / (record["seconds"] - self._shown["seconds"]))
        self._shown = record
        self._show(None)

    def _show(self, under_way: str | None) -> None:
        columns = self._columns
        if self._live:
            table = Table(*columns, box=None, header_style="dim", pad_edge=False)
            table.add_row(*columns.values())
            parts: list[Table | str] = [table] if columns else []
            self._live.update(Group(*parts, *filter(None, [under_way])), refresh=True)
        else:
            self.say(under_way or "  ".join(f"{name} {value}" for name, value in columns.items()))

    def finish(self) -> None:
        self.show_latest()
        if self._live:
            self._show(None)

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True, markup=False, emoji=False)


@contextlib.contextmanager
def progress_display(meter: Meter) -> Iterator[ProgressDisplay]:
    console = Console(stderr=True, highlight=False)
    live = None
    if console.is_terminal or console.is_jupyter:
        live = Live(console=console, auto_refresh=False, redirect_stdout=False)
    with live or contextlib.nullcontext(), noting_compilation(console):
        display = ProgressDisplay(console, live, meter)
        yield display
        display.finish()


def _columns(record: Record, speed: float) -> dict[str, str]:
    return {
        "generation": f"{record['generation']:,}",
        "best": number(record["best"]),
        "mean": number(record["mean"]),
        "champion": number(record["champion"]),
        "species": str(record["species"]),
        "hidden": str(record["hidden"]),
        "links": str(record["links"]),
        "steps/s": f"{speed:,.0f}",
    }
