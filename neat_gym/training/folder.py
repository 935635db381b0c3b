"""The run folder. The checkpoint is the truth: resuming mends the other files from it."""

import codecs
import contextlib
import functools
import importlib.metadata
import json
import math
import os
import platform
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict

import pydantic

from neat_gym._internal.storage import (
    PathLike,
    Schema,
    State,
    json_safe,
    read_json,
    read_state,
    replacing,
    replacing_together,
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


class HistoryLine(TypedDict):
    """A line of history.jsonl. None stands for NaN."""

    generation: int
    evaluations: int
    episodes: int
    steps: int
    best: float | None
    mean: float | None
    champion: float | None
    species: int
    hidden: int
    links: int
    hidden_share: float
    nan_fitness: int
    seconds: float
    species_sizes: dict[int, int]


def existing_run(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a run folder, got a {type(path).__name__}")
    if not (Path(path) / CHECKPOINT).is_file():
        raise InputError(f"{path} is not a run folder: it has no {CHECKPOINT}")
    return Path(path)


def read_summary(path: PathLike) -> Summary:
    return read_json(Path(path) / SUMMARY, "run", Summary)


def read_history(path: PathLike) -> list[HistoryEntry]:
    """Every line that is whole. A run can do without the others, so they are passed over."""
    file = Path(path) / HISTORY
    if not file.exists():
        return []
    history: list[HistoryEntry] = []
    with file.open("rb") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):
                stored = _history_line().validate_json(line.removeprefix(codecs.BOM_UTF8))
                census = stored.pop("species_sizes")
                record = {
                    key: math.nan if value is None else value for key, value in stored.items()
                }
                history.append((record, census))
    return history


@functools.cache
def _history_line() -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(HistoryLine)


def _as_lines(history: list[HistoryEntry]) -> bytes:
    lines = (json_safe(record) | {"species_sizes": census} for record, census in history)
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


class RunFolder:
    """Writes a run's files. The caller holds the folder's lock."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._holds_another = False
        self._logged: tuple[int, int] | None = None
        """How many generations this process has put in the history file, and in how many bytes."""
        self._versions = {"neat-gym": __version__, "python": platform.python_version()} | {
            name: importlib.metadata.version(name) for name in ("gymnasium", "numba", "numpy")
        }

    def claim(self, overwrite: bool) -> None:
        """For a new run. An old one stays until the new one has finished a generation, or ended."""
        self._holds_another = self._holds_work()
        if self._holds_another and not overwrite:
            raise InputError(
                f"{self.path} already holds a run. Resume it, choose another folder, "
                "or replace it with --overwrite (overwrite=True in Python)"
            )

    def _holds_work(self) -> bool:
        """A run that was stopped before it had a champion has nothing to lose."""
        if (self.path / CHAMPION_NAME).exists():
            return True
        if not (self.path / CHECKPOINT).exists():
            return any((self.path / name).exists() for name in RUN_FILES)
        try:
            return bool(self.read_checkpoint()["population"]["generation"])
        except InputError, LookupError:
            return True

    def read_checkpoint(self) -> State:
        return read_state(self.path / CHECKPOINT, "checkpoint", checkpoint_from_version_1)

    def history_until(self, generation: int) -> list[HistoryEntry]:
        """Any later lines were written after the checkpoint, and will be run again."""
        return [entry for entry in read_history(self.path) if entry[0]["generation"] <= generation]

    def save(self, run: Run, history: list[HistoryEntry], has_ended: bool = False) -> None:
        """Nothing is deleted or replaced until all that takes its place is on disk."""
        if self._holds_another and not history and not has_ended:
            return
        logged = self._logged
        if logged is not None:
            # The history comes first, so that a checkpoint never has generations that it lacks.
            self._append_history(history, *logged)
        with replacing_together():
            self.save_checkpoint(run.state() | run.identity())
            if logged is None and (history or has_ended):
                lines = _as_lines(history)
                with replacing(self.path / HISTORY) as file:
                    file.write(lines)
                logged = len(history), len(lines)
            self._describe(run, None)
        self._logged = self._logged or logged
        if self._holds_another:
            self._holds_another = False
            (self.path / REPORT_NAME).unlink(missing_ok=True)

    def save_checkpoint(self, state: State) -> None:
        write_state(self.path / CHECKPOINT, "checkpoint", state)

    def _append_history(self, history: list[HistoryEntry], n_logged: int, size: int) -> None:
        """Can be called again after failing halfway."""
        lines = _as_lines(history[n_logged:])
        try:
            with (self.path / HISTORY).open("ab") as file:
                file.truncate(min(size, file.tell()))
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
                self._logged = len(history), os.fstat(file.fileno()).st_size
        except OSError as error:
            raise WriteError(f"cannot write {self.path / HISTORY}: {error.strerror}") from error

    def save_result(self, run: Run, result: dict[str, Any]) -> None:
        if not self._holds_another:
            with replacing_together():
                self._describe(run, result)

    def _describe(self, run: Run, result: dict[str, Any] | None) -> None:
        """Write the files that are for users: the champion and the summary."""
        if run.champion is not None or self._holds_another:
            run.agent().save(self.path / CHAMPION_NAME)
        factory = run.simulator.factory
        plan = asdict(run.budget) | {
            "target": run.chosen_target,
            "score_episodes": run.scorer.episodes,
        }
        if run.judge is not run.simulator:
            plan["eval_env"] = run.judge.factory.label
        population = run.search
        summary = Summary(
            environment=factory.label,
            keywords=factory.description.keywords,
            search=population.search_name,
            encoding=population.encoding.kind,
            seed=run.seed,
            plan=json_safe(plan),
            settings=population.config.in_use(population.preset),
            versions=self._versions,
            result=result and json_safe(result),
        )
        write_json(self.path / SUMMARY, "run", summary)
