"""The run folder. The checkpoint is the truth: resuming mends the other files from it."""

import importlib.metadata
import itertools
import json
import math
import os
import platform
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pydantic

from neat_gym._internal.storage import (
    PathLike,
    Schema,
    State,
    json_safe,
    read_json,
    read_state,
    write_json,
    write_state,
)
from neat_gym.agent.champion_file import CHAMPION_NAME
from neat_gym.errors import InputError, WriteError
from neat_gym.training.migration import checkpoint_from_version_1
from neat_gym.training.result import HistoryEntry
from neat_gym.training.run import Run
from neat_gym.version import __version__

CHECKPOINT, SUMMARY, HISTORY = "checkpoint.npz", "run.json", "history.jsonl"
REPORT_NAME = "report.html"
RUN_FILES = (CHECKPOINT, SUMMARY, HISTORY, CHAMPION_NAME)


class Summary(Schema):
    """run.json, for people and reports. Resuming does not read it."""

    environment: str
    keywords: dict[str, pydantic.JsonValue]
    search: str
    encoding: str
    seed: int
    plan: dict[str, pydantic.JsonValue]
    settings: dict[str, pydantic.JsonValue]
    versions: dict[str, str]
    result: dict[str, pydantic.JsonValue] | None
    """None while the run is going, or if it was killed."""


def existing_run(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a run folder, got a {type(path).__name__}")
    if not (Path(path) / CHECKPOINT).is_file():
        raise InputError(f"{path} is not a run folder: it has no {CHECKPOINT}")
    return Path(path)


def read_summary(path: PathLike) -> Summary:
    return read_json(Path(path) / SUMMARY, "run", Summary)


def read_history(path: PathLike) -> list[HistoryEntry]:
    return [generation for generation, _ in _history_lines(Path(path) / HISTORY)]


def _history_lines(file: Path) -> Iterator[tuple[HistoryEntry, int]]:
    """Each whole line, with where it ends. A killed run may leave half of one."""
    if not file.exists():
        return
    with file.open("rb") as lines:
        for number, line in enumerate(iter(lines.readline, b""), 1):
            if not line.endswith(b"\n"):
                return
            try:
                record = json.loads(line)
                census = {
                    int(species): size for species, size in record.pop("species_sizes").items()
                }
            except (ValueError, KeyError, AttributeError, TypeError) as error:
                raise InputError(f"line {number} of {file} is damaged: {error}") from None
            yield (
                (
                    {key: math.nan if value is None else value for key, value in record.items()},
                    census,
                ),
                lines.tell(),
            )


class RunFolder:
    """Writes a run's files. The caller holds the folder's lock."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._holds_another = False
        self._logged, self._log_end = 0, 0
        """How many generations the history file holds, and in how many bytes."""
        self._versions = {"neat-gym": __version__, "python": platform.python_version()} | {
            name: importlib.metadata.version(name) for name in ("gymnasium", "numba", "numpy")
        }

    def claim(self, overwrite: bool) -> None:
        """For a new run. An old one stays until the new one has finished a generation."""
        self._holds_another = self._holds_work()
        if self._holds_another and not overwrite:
            raise InputError(
                f"{self.path} already holds a run. Resume it, choose another folder, "
                "or replace it with --overwrite (overwrite=True in Python)"
            )

    def _holds_work(self) -> bool:
        """A run that never finished a generation has nothing to lose."""
        if not (self.path / CHECKPOINT).exists():
            return any((self.path / name).exists() for name in RUN_FILES)
        try:
            return bool(self.read_checkpoint()["population"]["generation"])
        except (InputError, LookupError):
            return True

    def read_checkpoint(self) -> State:
        return read_state(self.path / CHECKPOINT, "checkpoint", checkpoint_from_version_1)

    def rewind(self, generations: int) -> list[HistoryEntry]:
        """The history up to the checkpoint. Later lines will be run again, and written over."""
        kept = []
        for generation, end in itertools.islice(_history_lines(self.path / HISTORY), generations):
            if generation[0]["generation"] <= generations:
                kept.append(generation)
                self._logged, self._log_end = len(kept), end
        return kept

    def save(self, run: Run, history: list[HistoryEntry]) -> None:
        """History first, so that a checkpoint never has generations that the history lacks."""
        if self._holds_another:
            if not history:
                return
            for name in (*RUN_FILES, REPORT_NAME):
                (self.path / name).unlink(missing_ok=True)
            self._holds_another = False
        if history or (self.path / HISTORY).exists():
            try:
                self._log(history)
            except OSError as error:
                raise WriteError(f"cannot write {self.path / HISTORY}: {error.strerror}") from error
        write_state(self.path / CHECKPOINT, "checkpoint", run.state() | run.identity())
        if run.champion is not None:
            run.agent().save(self.path / CHAMPION_NAME)
        self.describe(run, None)

    def _log(self, history: list[HistoryEntry]) -> None:
        """Can be called again after failing halfway."""
        with (self.path / HISTORY).open("ab") as file:
            file.truncate(self._log_end)
            for record, census in history[self._logged :]:
                file.write(
                    json.dumps(json_safe(record) | {"species_sizes": census}).encode() + b"\n"
                )
            file.flush()
            os.fsync(file.fileno())
            self._logged, self._log_end = len(history), os.fstat(file.fileno()).st_size

    def describe(self, run: Run, result: dict[str, Any] | None) -> None:
        if self._holds_another:
            return
        factory = run.simulator.factory
        population = run.search
        summary = Summary(
            environment=factory.label,
            keywords=factory.description.keywords,
            search=population.search_name,
            encoding=population.encoding.kind,
            seed=run.seed,
            plan=json_safe(asdict(run.budget) | {"target": run.chosen_target}),
            settings=population.config.in_use(population.preset),
            versions=self._versions,
            result=result and json_safe(result),
        )
        write_json(self.path / SUMMARY, "run", summary)
