"""Running a study's runs on all cores, each kept on disk as it finishes."""

import contextlib
import json
from collections.abc import Generator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from neat_gym._internal.processes import process_pool, stop_pool
from neat_gym.errors import InputError
from neat_gym.studies.study import Condition, Row

JOURNAL = "runs.jsonl"
Job = tuple[Condition, int]


def jobs(conditions: Sequence[Condition], first_seed: int, runs: int | None) -> list[Job]:
    """Seed by seed, so that an interrupted study has some runs of every condition."""
    most = runs or max(condition.runs for condition in conditions)
    return [
        (one, first_seed + index)
        for index in range(most)
        for one in conditions
        if index < (runs or one.runs)
    ]


class Journal:
    """The finished runs of one study, by condition name and seed."""

    def __init__(self, folder: Path, digest: str) -> None:
        self.file, self.digest = folder / JOURNAL, digest
        self.rows: dict[tuple[str, int], Row] = {}
        for line in self.file.read_bytes().splitlines() if self.file.exists() else ():
            with contextlib.suppress(json.JSONDecodeError):  # a kill can leave half a line
                entry = json.loads(line)
                if entry["study"] != digest:
                    raise InputError(f"{folder} holds another study or version: choose a new --out")
                self.rows[entry["condition"], entry["seed"]] = entry["row"]

    def add(self, job: Job, row: Row) -> Row:
        """Returns the row as plain data."""
        entry = {"study": self.digest, "condition": job[0].name, "seed": job[1], "row": row}
        line = json.dumps(entry, default=_plain)
        with self.file.open("a", encoding="utf-8") as file:
            file.write(f"\n{line}")
        self.rows[job[0].name, job[1]] = json.loads(line)["row"]
        return self.rows[job[0].name, job[1]]

    def missing(self, wanted: list[Job]) -> list[Job]:
        return [
            (condition, seed)
            for condition, seed in wanted
            if (condition.name, seed) not in self.rows
        ]

    def by_condition(self, wanted: list[Job]) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = {condition.name: [] for condition, _ in wanted}
        for condition, seed in wanted:
            if (condition.name, seed) in self.rows:
                rows[condition.name].append({"seed": seed} | self.rows[condition.name, seed])
        return {name: own for name, own in rows.items() if own}


def _plain(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise InputError(f"a row may hold numbers, text and lists, not {value!r}")
    return value.tolist()


def finished_runs(todo: list[Job], workers: int) -> Generator[tuple[Job, Row], None, None]:
    if workers == 1 or len(todo) < 2:
        yield from ((job, job[0].row(job[1])) for job in todo)
        return
    pool = process_pool(min(workers, len(todo)))
    try:
        futures = {pool.submit(condition.row, seed): (condition, seed) for condition, seed in todo}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        stop_pool(pool)
