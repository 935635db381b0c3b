"""The file that keeps a study's finished runs, so that an interrupted study can go on."""

import hashlib
import json
from pathlib import Path
from typing import Any

from neat_gym.errors import InputError
from neat_gym.studies.imports import imported_files
from neat_gym.studies.runner import Job
from neat_gym.studies.study import Row, Study
from neat_gym.version import __version__

JOURNAL = "runs.jsonl"


class StudyVersion:
    """Hashes of everything that a study's results depend on, and of no path, so it can be moved.
    The journal stores them with each run, and refuses runs of another version."""

    def __init__(self, study: Study, file: Path, options: list[tuple[str, Any]]) -> None:
        self.digest = f"{_hash(__version__.encode() + file.read_bytes())} {sorted(options)}"
        values = [value for _, value in options]
        for condition in study.conditions:
            values += [condition.env, condition.fitness, *condition.options.values()]
        self.imported_files = imported_files(file, values)
        self.imports = sorted((path.name, _hash(path.read_bytes())) for path in self.imported_files)

    def changed_imports(self, recorded: list[list[str]]) -> list[str]:
        differences = set(self.imports) ^ {(name, digest) for name, digest in recorded}
        return sorted(name for name, _ in differences)

    def imports_edited_since(self, timestamp: float) -> list[str]:
        return sorted(path.name for path in self.imported_files if path.stat().st_mtime > timestamp)


class Journal:
    """The finished runs of one study, by condition name and seed.
    `neat-gym reproduce` opens it, adds each run, and builds the table from it."""

    def __init__(self, folder: Path, version: StudyVersion) -> None:
        self.file = folder / JOURNAL
        self.version = version
        self.rows: dict[tuple[str, int], Row] = {}
        entries = _read_entries(self.file)
        if entries:
            self._require_same_version(entries)
        for entry in entries:
            self.rows[entry["condition"], entry["seed"]] = entry["row"]

    def _require_same_version(self, entries: list[dict[str, Any]]) -> None:
        folder = self.file.parent
        if any(entry["study"] != self.version.digest for entry in entries):
            raise InputError(f"{folder} holds another study or version: choose a new --out")
        recorded = [entry["imports"] for entry in entries if "imports" in entry]
        if recorded:
            changed = self.version.changed_imports(recorded[-1])
        else:  # the first release recorded no imports, which leaves only the files' dates
            changed = self.version.imports_edited_since(self.file.stat().st_mtime)
        if changed:
            raise InputError(
                f"{folder} holds runs of another version of {changed[0]}, which the study uses: "
                "choose a new --out"
            )

    def add(self, job: Job, row: Row) -> Row:
        """Record a finished run, and return its row as it will be read back."""
        entry = {
            "study": self.version.digest,
            "imports": self.version.imports,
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


def _read_entries(file: Path) -> list[dict[str, Any]]:
    """The journal's whole lines. A damaged one is skipped, so its run is done again."""
    entries = []
    for line in file.read_bytes().splitlines() if file.exists() else []:
        try:
            entry = json.loads(line)
        except ValueError:
            continue
        if isinstance(entry, dict) and entry.keys() >= {"study", "condition", "seed", "row"}:
            entries.append(entry)
    return entries


def _hash(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def _key(job: Job) -> tuple[str, int]:
    return job.condition.name, job.seed


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise InputError(f"a row may hold numbers, text and lists, not {value!r}")
    return value.tolist()
