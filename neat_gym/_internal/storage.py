"""Reading and writing users' files: bounded, validated, atomic, and never pickled."""

import contextlib
import errno
import json
import math
import os
import secrets
import time
import zipfile
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

import pydantic

from neat_gym._internal.archives import read_archive, write_archive
from neat_gym._internal.json_text import json_pieces
from neat_gym._internal.limits import MAX_JSON_BYTES
from neat_gym.errors import InputError, WriteError

PathLike = str | os.PathLike[str]
State = dict[str, Any]
"""Nested dicts whose leaves are arrays or JSON values."""

FORMAT_VERSIONS = {"champion": 2, "network": 1, "run": 1, "population": 2, "checkpoint": 2}
"""The version that is written of each kind of file. Every earlier one is still read."""
FAULTS_SHOWN = 10
BLOCK_BYTES = 2**16
PARTIAL_NAME_LENGTH = 50
"""Characters of a name that its partial file keeps, so that the longest name can be written."""
RENAME_PAUSES = (0.01, 0.03, 0.1, 0.3, 1.0)
LARGE_FILE_BYTES = 256 * 2**20
"""A larger file is read only if it starts as ours do, so that a wrong one is refused quickly."""


class OtherKind(InputError):
    """The file is one of ours, but not of the kind asked for.

    `as_agent` catches this to try a champion file's path as a network file.
    """


class Schema(pydantic.BaseModel):
    """Part of a JSON file, which may hold no unknown key and no NaN.

    `read_json` checks a file against a subclass, and `write_json` writes an instance of one.
    """

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


_postponed: ContextVar[dict[Path, Path] | None] = ContextVar("postponed", default=None)
"""Inside `replacing_together`: each partial file written so far, and the path that it is for."""


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on disk."""
    path = Path(path)
    partial = path.with_name(f".{path.name[:PARTIAL_NAME_LENGTH]}.{secrets.token_hex(4)}.partial")
    with _renaming_at_the_end() as renames, _reporting_write_errors(path):
        renames[partial] = path
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())


@contextlib.contextmanager
def replacing_together() -> Iterator[None]:
    """Replace no file until all that this thread writes with `replacing` in the block are on disk.

    The files are then renamed in the order written. After an error the old files are untouched.
    """
    with _renaming_at_the_end() as renames:
        token = _postponed.set(renames)
        try:
            yield
        finally:
            _postponed.reset(token)


@contextlib.contextmanager
def _renaming_at_the_end() -> Iterator[dict[Path, Path]]:
    """Collect partial files and their paths. Rename them after the block, or delete them."""
    renames: dict[Path, Path] = {}
    try:
        yield renames
        enclosing = _postponed.get()
        if enclosing is None:
            for partial, path in renames.items():
                with _reporting_write_errors(path):
                    _rename(partial, path)
        else:
            enclosing.update(renames)
        renames.clear()
    finally:
        for partial in renames:
            with contextlib.suppress(OSError):
                partial.unlink()


def _rename(partial: Path, path: Path) -> None:
    """Windows refuses while a reader or a virus scanner has `path` open, which is seldom long."""
    for seconds in RENAME_PAUSES:
        with contextlib.suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(seconds)
    partial.replace(path)


@contextlib.contextmanager
def _reporting_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def locked(folder: PathLike) -> Iterator[Path]:
    """Be the only writer in a folder, made if need be. The system frees the lock after a kill."""
    import filelock  # slow to import, and most programs write no folder

    folder = Path(folder)
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another process is writing to {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    try:
        for leftover in folder.glob(".*.????????.partial"):
            leftover.unlink()
        yield folder
    finally:
        lock.release()


def read_text(path: PathLike, max_bytes: int) -> str:
    try:
        with Path(path).open("rb") as file:
            data = _read_bytes(path, file, max_bytes)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if data.startswith(b"\x80"):
        raise InputError(
            f"{path} is a pickle, which neat-gym never loads because that runs code. "
            "A neat-python winner does not carry over: train a new one with `neat-gym train`"
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text. If it is the right file, save it as UTF-8"
        ) from error


def _read_bytes(path: PathLike, file: IO[bytes], max_bytes: int) -> bytearray:
    """Reads in blocks, because a pipe does not tell its size."""
    size = os.fstat(file.fileno()).st_size
    data = bytearray()
    while size <= max_bytes:
        block = file.read(BLOCK_BYTES)
        if not block:
            return data
        data += block
        size = max(size, len(data))
        if size > LARGE_FILE_BYTES and data.find(b'"neat-gym ', 0, BLOCK_BYTES) < 0:
            raise InputError(f"{path} is not a neat-gym file")
    raise InputError(f"{path} is larger than the limit of {max_bytes // 2**20:,} MiB")


def json_safe(values: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN or infinity, so they become null."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in values.items()
    }


def write_json(path: PathLike, kind: str, body: pydantic.BaseModel) -> None:
    """Write `body` under a header. A file too large for `read_json` is not written."""
    with replacing(path) as file:
        for piece in json_pieces(_header(kind) | body.model_dump()):
            file.write(piece)
            if file.tell() > MAX_JSON_BYTES:
                limit = f"{MAX_JSON_BYTES // 2**20:,} MiB"
                raise OSError(errno.EFBIG, f"it would be larger than the limit of {limit}")


def read_json[Model: pydantic.BaseModel](
    path: PathLike,
    kind: str,
    schema: type[Model],
    object_hook: Callable[[dict[str, Any]], Any] | None = None,
) -> Model:
    """The file's content, checked against `schema`. `object_hook` is as for `json.loads`."""
    try:
        document = json.loads(read_text(path, MAX_JSON_BYTES), object_hook=object_hook)
        return schema.model_validate(_body(path, kind, document))
    except InputError:
        raise
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be a {kind} file") from error
    except pydantic.ValidationError as error:
        raise InputError(f"{path} is damaged: {describe_faults(error)}") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged or is not a {kind} file: {error}") from error


def describe_faults(error: pydantic.ValidationError) -> str:
    """The first few faults on one line, each after the keys that lead to it."""
    descriptions = []
    for fault in error.errors(include_input=False)[:FAULTS_SHOWN]:
        place = ".".join(map(str, fault["loc"]))
        message = fault["msg"].removeprefix("Value error, ")
        descriptions.append(f"{place}: {message}" if place else message)
    return "; ".join(descriptions)


def write_state(path: PathLike, kind: str, state: State) -> None:
    """Write `state` under a header, as an .npz archive."""
    with replacing(path) as file:
        write_archive(file, _header(kind) | state)


def read_state(
    path: PathLike, kind: str, from_version_1: Callable[[State], State] | None = None
) -> State:
    """The saved state. `from_version_1` converts one of that version to today's layout."""
    with unpacking(path), Path(path).open("rb") as file:
        document = read_archive(file)
        state = _body(path, kind, document)
        if document["version"] == 1 and from_version_1 is not None:
            return from_version_1(state)
        return state


@contextlib.contextmanager
def unpacking(path: PathLike) -> Iterator[None]:
    """Report a fault met while unpacking a saved state as damage to its file."""
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (
        zipfile.BadZipFile,
        EOFError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _header(kind: str) -> State:
    return {"format": f"neat-gym {kind}", "version": FORMAT_VERSIONS[kind]}


def _body(path: PathLike, kind: str, document: Any) -> State:
    """The document without its header, which must be of this kind and of a known version."""
    found = document.get("format") if isinstance(document, dict) else None
    if found != f"neat-gym {kind}":
        if str(found).startswith("neat-gym "):
            raise OtherKind(f"{path} is not a neat-gym {kind} file but a {found} file")
        raise InputError(f"{path} is not a neat-gym {kind} file")
    version = document.get("version")
    newest = FORMAT_VERSIONS[kind]
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"{path} has format version {version}, newer than the {newest} "
            "that this neat-gym reads. Upgrade neat-gym"
        )
    if version not in range(1, newest + 1):
        raise InputError(f"{path} is damaged: its format version is {version!r}")
    return {key: value for key, value in document.items() if key not in ("format", "version")}
