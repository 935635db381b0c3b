"""JSON text in pieces, so that a table of millions of rows is never held as text all at once."""

import json
import secrets
from collections.abc import Iterator
from typing import Any

from neat_gym._internal.arrays import Records

ROWS_A_PIECE = 10_000


def json_pieces(document: Any) -> Iterator[bytes]:
    """Indented UTF-8 JSON. A structured array of numbers becomes a list of objects, one a line."""
    tables: list[Records] = []
    placeholder = secrets.token_hex(16)

    def set_aside(table: Records) -> str:
        tables.append(table)
        return placeholder

    text = json.dumps(document, default=set_aside, indent=1, ensure_ascii=False, allow_nan=False)
    *before_tables, rest = text.split(f'"{placeholder}"')
    for before, table in zip(before_tables, tables, strict=True):
        yield _utf8(before)
        line = before.rpartition("\n")[2]
        indent = " " * (len(line) - len(line.lstrip()))
        yield from map(_utf8, _table_pieces(table, indent))
    yield _utf8(rest + "\n")


def _table_pieces(table: Records, indent: str) -> Iterator[str]:
    names = table.dtype.names or ()
    new_line = f"\n{indent} "
    yield "["
    for first in range(0, len(table), ROWS_A_PIECE):
        rows = table[first : first + ROWS_A_PIECE].tolist()
        objects = json.dumps([dict(zip(names, row, strict=True)) for row in rows], allow_nan=False)
        comma = "," if first else ""
        yield comma + new_line + objects[1:-1].replace("}, {", "}," + new_line + "{")
    yield f"\n{indent}]"


def _utf8(text: str) -> bytes:
    """A file name can hold lone surrogates, which UTF-8 lacks. JSON escapes them as Python does."""
    return text.encode("utf-8", "backslashreplace")
