"""Items on their way to the `items` table. A parser packs their rows, and the writer inserts them."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from math import nan
from typing import get_args
from zlib import crc32

import msgspec

from dashboard.index import fulltext
from dashboard.model.items import AnyItem, Detail, Hook, Patch, kind_of

_COLUMNS = 16
#: One statement for many rows is quicker than `executemany`, which also waits for the GIL after each.
#: Older versions of SQLite take at most 999 values.
_ROWS_PER_PACK = 60
#: SQLite stores NaN as null, and Python binds a float much more quickly than None.
_NULL = nan
_KINDS = {detail_type: kind_of(detail_type) for detail_type in get_args(Detail)}
_encode = msgspec.json.Encoder().encode


def packed(items: Sequence[AnyItem]) -> list[bytes]:
    """Bytes pass between processes more quickly than their many small values, and take less memory while they wait."""
    return [
        msgspec.msgpack.encode(list(chain.from_iterable(map(_row, items[start : start + _ROWS_PER_PACK]))))
        for start in range(0, len(items), _ROWS_PER_PACK)
    ]


def insert(db: sqlite3.Connection, packs: Iterable[bytes], first_id: int) -> None:
    """A packed id counts from the start of its file, whose first id is given."""
    for pack in packs:
        values = msgspec.msgpack.decode(pack)
        values.insert(0, first_id)
        db.execute(_insert_of(len(values) // _COLUMNS), values)


@cache
def _insert_of(row_count: int) -> str:
    """A failure rolls the transaction back. With FAIL, SQLite does not also copy pages to undo the statement."""
    row = f"(?1 + ?{', ?' * (_COLUMNS - 3)}, CAST(? AS BLOB), ?)"
    return f"INSERT OR FAIL INTO items VALUES {', '.join([row] * row_count)}"


def _row(item: AnyItem) -> tuple[object, ...]:
    detail = item.detail
    detail_type = type(detail)
    searchable = detail_type in fulltext.SEARCHABLE and not item.inherited and item.text != ""
    if detail_type is Patch and item.outcome != "completed":
        searchable = False  # It changed no file.
    return (
        item.id,
        item.session_id,
        _KINDS[detail_type],
        item.at,
        item.offset,
        item.name,
        item.outcome or _NULL,
        _NULL if item.exit_code is None else item.exit_code,
        _NULL if item.duration_ms is None else item.duration_ms,
        _NULL if item.result_offset is None else item.result_offset,
        _NULL if item.context is None else item.context,
        1 if item.inherited else 0,
        1 if searchable else 0,
        _hook_number(item, detail) if type(detail) is Hook else _NULL,
        _encode(detail).decode(),  # Python binds a string much more quickly than bytes.
        fulltext.stored(item.text),
    )


def _hook_number(item: AnyItem, hook: Hook) -> int | None:
    if hook.is_trace or item.inherited:
        return None
    # The command of one of Han's hooks names the files that it is run on, so it differs from run to run.
    command = "" if hook.source == "han" else hook.command
    return crc32(_encode([item.name, hook.plugin, hook.event, command]))
