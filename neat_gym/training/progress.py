"""The progress display, on standard error."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import event
from rich.console import Console
from rich.live import Live
from rich.table import Table

from neat_gym._internal.text import number
from neat_gym.training.result import Record

LIVE_SECONDS, LOG_SECONDS = 0.1, 5.0


class _CompileNote(event.Listener):  # type: ignore[misc]
    def __init__(self, console: Console) -> None:
        self.console, self.shown = console, False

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


@contextlib.contextmanager
def progress_display() -> Iterator[Callable[[Record], None]]:
    """A callback that keeps a live table up to date, or logs a line now and then to a file."""
    console = Console(stderr=True, highlight=False)
    interactive = console.is_terminal or console.is_jupyter
    live = Live(console=console, auto_refresh=False, redirect_stdout=False)
    due, unshown, earlier = 0.0, None, {"steps": 0, "seconds": 0.0}

    def show(record: Record) -> None:
        nonlocal earlier
        speed = (record["steps"] - earlier["steps"]) / (record["seconds"] - earlier["seconds"])
        columns, earlier = _columns(record, speed), record
        if interactive:
            table = Table(*columns, box=None, header_style="dim", pad_edge=False)
            table.add_row(*columns.values())
            live.update(table, refresh=True)
        else:
            console.print(
                "  ".join(f"{name} {value}" for name, value in columns.items()), soft_wrap=True
            )

    def update(record: Record) -> None:
        nonlocal due, unshown
        unshown = record
        if time.monotonic() >= due:
            due, unshown = time.monotonic() + (LIVE_SECONDS if interactive else LOG_SECONDS), None
            show(record)

    with live if interactive else contextlib.nullcontext(), noting_compilation(console):
        yield update
        if unshown:
            show(unshown)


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
