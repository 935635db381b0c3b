"""The progress display, on standard error."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from numba.core import event
from rich.console import Console
from rich.live import Live
from rich.table import Table

from neat_gym._internal.text import number
from neat_gym.training.result import Record

LIVE_SECONDS = 0.1
LOG_SECONDS = 5.0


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

    The loop calls `update` with each generation's record.
    """

    def __init__(self, console: Console, live: Live | None) -> None:
        self._console = console
        self._live = live
        self._due = 0.0
        self._latest: Record | None = None
        self._shown: Record = {"steps": 0, "seconds": 0.0}

    def update(self, record: Record) -> None:
        self._latest = record
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + (LIVE_SECONDS if self._live else LOG_SECONDS)
            self.show_latest()

    def show_latest(self) -> None:
        record = self._latest
        if record is None or record is self._shown:
            return
        steps = record["steps"] - self._shown["steps"]
        columns = _columns(record, steps / (record["seconds"] - self._shown["seconds"]))
        self._shown = record
        if self._live:
            table = Table(*columns, box=None, header_style="dim", pad_edge=False)
            table.add_row(*columns.values())
            self._live.update(table, refresh=True)
        else:
            self.say("  ".join(f"{name} {value}" for name, value in columns.items()))

    def say(self, line: str) -> None:
        self._console.print(line, soft_wrap=True, markup=False, emoji=False)


@contextlib.contextmanager
def progress_display() -> Iterator[ProgressDisplay]:
    console = Console(stderr=True, highlight=False)
    live = None
    if console.is_terminal or console.is_jupyter:
        live = Live(console=console, auto_refresh=False, redirect_stdout=False)
    with live or contextlib.nullcontext(), noting_compilation(console):
        display = ProgressDisplay(console, live)
        yield display
        display.show_latest()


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
