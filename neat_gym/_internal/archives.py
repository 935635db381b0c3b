"""Nested dicts and lists as an .npz archive: the arrays, and a JSON tree that names them.

In the tree, `{"$array": name}` stands for an array. A dict that itself has the key "$array" is
written as `{"$array": [[key, value], ...]}`, so that it is not taken for one.
"""

import json
import zipfile
from typing import IO, Any

import numpy as np

ARRAY_KEY = "$array"


def write_archive(file: IO[bytes], document: dict[str, Any]) -> None:
    arrays: dict[str, Any] = {}

    def as_tree(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"array{len(arrays)}"
            arrays[name] = value
            return {ARRAY_KEY: name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, list | tuple):
            return [as_tree(item) for item in value]
        if isinstance(value, dict):
            node = {key: as_tree(item) for key, item in value.items()}
            return {ARRAY_KEY: list(node.items())} if ARRAY_KEY in node else node
        return value

    tree = json.dumps(as_tree(document)).encode()
    np.savez(file, allow_pickle=False, tree=np.frombuffer(tree, np.uint8), **arrays)


def read_archive(file: IO[bytes]) -> Any:
    """The document. A damaged file raises BadZipFile, or LookupError if it has lost an array."""
    _verify(file)
    archive = np.lib.npyio.NpzFile(file, allow_pickle=False)

    def from_tree(node: dict[str, Any]) -> Any:
        if ARRAY_KEY not in node:
            return node
        content = node[ARRAY_KEY]
        return archive[content] if isinstance(content, str) else dict(content)

    with archive:
        return json.loads(archive["tree"].tobytes(), object_hook=from_tree)


def _verify(file: IO[bytes]) -> None:
    """Check every checksum first.

    NumPy trusts an array's header. With a damaged shape it would allocate that much memory, or
    stop reading before the end, which is where the checksum is compared.
    """
    try:
        with zipfile.ZipFile(file) as archive:
            damaged = archive.testzip()
    except Exception as error:  # zipfile raises many kinds, such as RuntimeError and zlib.error
        raise zipfile.BadZipFile(f"it is not a whole .npz archive ({error})") from error
    if damaged is not None:
        raise zipfile.BadZipFile(f"{damaged!r} in the archive is not as it was written")
