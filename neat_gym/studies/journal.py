"""The file that keeps a study's finished runs, so that an interrupted study can go on."""

import json
from pathlib import Path
from typing import Any

from neat_gym.errors import InputError
from neat_gym.studies.runner import Job
from neat_gym.studies.study import Row

JOURNAL = "runs.jsonl"


class Journal:
    """The finished runs of one study, by condition name and seed.
    `neat-gym reproduce` opens it, adds each run, and builds the table from it."""

    def __init__(self, folder: Path, digest: str) -> None:
        self.file = folder / JOURNAL
        self.digest = digest
        self.rows: dict[tuple[str, int], Row] = {}
        lines = self.file.read_bytes().splitlines() if self.file.exists() else []
        for line in lines:
            try:
                entry = json.loads(line)
            except json.JSONDecodeError:  # a kill can leave half a line
                continue
            if entry["study"] != digest:
                raise InputError(f"{folder} holds another study or version: choose a new --out")
            self.rows[entry["condition"], entry["seed"]] = entry["row"]

    def add(self, job: Job, row: Row) -> Row:
        """Record a finished run, and return its row as it will be read back."""
        entry = {
            "study": self.digest,
            "condition": job.condition.name,
            "seed": job.seed,
            "row": row,
        }
        line = json.dumps(entry, default=_from_numpy)
        with self.file.open("a", encoding="utf-8") as file:
            file.write(f"\n{line}")  # the newline comes first, to end any half-written line
        self.rows[_key(job)] = json.loads(line)["row"]
        return self.rows[_key(job)]

    def missing(self, wanted: list[Job]) -> list[Job]:
        return [job for job in wanted if _key(job) not in self.rows]

    def by_condition(self, wanted: list[Job]) -> dict[str, list[Row]]:
        """The finished rows among `wanted`. A condition that has none is left out."""
        grouped: dict[str, list[Row]] = {job.condition.name: [] for job in wanted}
        for job in wanted:
            if _key(job) in self.rows:
                grouped[job.condition.name].append({"seed": job.seed} | self.rows[_key(job)])
        return {name: rows for name, rows in grouped.items() if rows}


def _key(job: Job) -> tuple[str, int]:
    return job.condition.name, job.seed


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise InputError(f"a row may hold numbers, text and lists, not {value!r}")
    return value.tolist()
