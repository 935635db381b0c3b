"""Keeps compiled machine code on disk, in place of Numba's own cache.

Numba's cache watches one source file, so an edit to a callee elsewhere leaves stale code running.
It also trusts what it reads, and numbers its files through an index that two processes can race
on. Here a function's folder is named for everything that its code depends on, and each signature
has one self-contained file with a checksum.

Numba has no formal API for this, which is why pyproject.toml bounds its version.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target

from neat_gym._internal.fingerprint import fingerprint, short_hash
from neat_gym._internal.storage import replacing

UNUSED_CACHE_SECONDS = 30 * 24 * 3600
CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_root() -> Path:
    chosen = os.environ.get("NEAT_GYM_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("neat-gym")) / "kernels"


class CompileCache:
    """The saved machine code of one function. A file that cannot be used is compiled afresh.
    Numba calls `load_overload` before it compiles a signature, and `save_overload` after."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        name = short_hash(fingerprint(function), str(function.__module__), repr(options), _target())
        self.cache_path = cache_root() / name

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """The compiled function, or None if it has to be compiled."""
        target_context.refresh()
        file = self._file(signature)
        try:
            contents = file.read_bytes()
            payload = contents[CHECKSUM_BYTES:]
            if contents[:CHECKSUM_BYTES] != _checksum(file, payload):
                return None
            saved_signature, parts = pickle.loads(payload)
        except Exception:  # besides OSError, a class that the file names may be gone
            return None
        if saved_signature != signature:  # two classes of one name give the same file name
            return None
        with contextlib.suppress(OSError):
            os.utime(self.cache_path)  # marks the folder as in use
        return CompileResult._rebuild(target_context, *parts)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals or compiled.lifted:
            return  # it holds addresses or objects that mean nothing in another process
        file = self._file(signature)
        payload = serialize.dumps((signature, compiled._reduce()))
        with contextlib.suppress(OSError):
            _delete_unused(self.cache_path.parent)
        with contextlib.suppress(OSError), replacing(file) as stream:
            stream.write(_checksum(file, payload) + payload)

    def _file(self, signature: Any) -> Path:
        return self.cache_path / f"{short_hash(str(signature))}.bin"


@functools.cache
def _target() -> str:
    """What machine code depends on besides its source: the processor, Python and the compiler."""
    processor = cpu_target.target_context.codegen().magic_tuple()  # system, name and features
    return f"{processor} {sys.version} {numba.__version__} {llvmlite.__version__}"


def _checksum(file: Path, payload: bytes) -> bytes:
    """This covers the file's name too, so that a sound file in the wrong place is not run."""
    return hashlib.sha256(f"{file.parent.name}/{file.name}".encode() + payload).digest()


def _delete_unused(root: Path) -> None:
    for folder in root.glob("[0-9a-f]" * 24):
        if time.time() - folder.stat().st_mtime > UNUSED_CACHE_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
