"""Keeps one session's mirror current. It is added to while the session goes on, and replaced if the past changes.

Its last line says how far it has got, so any running copy can go on from there. The caller holds the lock.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from dashboard.harnesses.opencode import records
from dashboard.harnesses.opencode.database import START, Database, MessageRow, Position, SessionRow
from dashboard.sources.copy_file import private
from dashboard.sources.values import Json

_LONGEST_CURSOR = 1 << 16
#: Whether a prompt for permission opened between two times. None if that is not known.
WasAsked = Callable[[float, float], bool | None]


class Cursor(Struct, tag="cursor"):
    #: What the mirror can go on from only if it stays the same.
    basis: str
    header: int = 0
    #: The last message that will not change again, with the count and the fingerprint of those up to it.
    settled: Position = START
    count: int = 0
    fingerprint: int = 0
    #: A checksum of each record that later messages have given, by its name.
    written: dict[str, int] = field(default_factory=dict)
    #: How many messages there are in all.
    messages: int = 0


class _PastChangedError(Exception):
    pass


def cursor_of(path: Path | str) -> Cursor | None:
    try:
        with open(path, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _LONGEST_CURSOR))
            end = file.read()
        return msgspec.json.decode(end[end.rfind(b"\n", 0, -1) + 1 :], type=Cursor) if end.endswith(b"\n") else None
    except (FileNotFoundError, msgspec.DecodeError):
        return None


class MirrorFile:
    def __init__(self, path: Path, database: Database, session: SessionRow, was_asked: WasAsked) -> None:
        self._path, self._database, self._session, self._was_asked = path, database, session, was_asked
        self._basis = f"{session.is_second} {session.created_ms} {session.undone_from}"

    def update(self, is_forgotten: Callable[[int], bool], *, thorough: bool) -> bool:
        """Returns whether it wrote anything. If it is `thorough`, it also looks for changes to old messages."""
        cursor = cursor_of(self._path)
        if cursor and self._can_go_on(cursor, thorough=thorough):
            with suppress(_PastChangedError):
                lines = list(self._lines(cursor))
                if len(lines) > 1:
                    with open(self._path, "ab", opener=private) as file:
                        file.write(b"".join(lines))
                return len(lines) > 1
        unfinished, cursor = self._path.with_suffix(".part"), Cursor(self._basis)
        try:
            with open(unfinished, "wb", opener=private) as whole:
                whole.writelines(self._lines(cursor))
            if not self._path.exists() and is_forgotten(cursor.messages):
                return False
            unfinished.replace(self._path)
        finally:
            unfinished.unlink(missing_ok=True)
        return True

    def _can_go_on(self, cursor: Cursor, *, thorough: bool) -> bool:
        database, session = self._database, self._session
        if cursor.basis != self._basis or database.count(session, cursor.settled) != cursor.count:
            return False
        return not thorough or database.fingerprint(session, START, cursor.settled) == cursor.fingerprint

    def _lines(self, cursor: Cursor) -> Iterator[bytes]:
        """The records that follow a cursor, and then the cursor, which is moved on."""
        yield from self._header(cursor)
        began, expected = cursor.settled, set(cursor.written)
        unsettled: list[MessageRow] = []
        for message in self._database.messages(self._session, began):
            if message.kind == "assistant" and unsettled:
                for earlier in unsettled:
                    yield from self._of_message(earlier, cursor, expected, is_superseded=True)
                cursor.settled, cursor.count, unsettled = unsettled[-1].position, cursor.count + len(unsettled), []
            unsettled.append(message)
        for message in unsettled:
            yield from self._of_message(message, cursor, expected, is_superseded=False)
        if any(cursor.written[name] for name in expected):
            raise _PastChangedError
        live = {message.position[1] for message in unsettled}
        cursor.written = {name: crc for name, crc in cursor.written.items() if name.partition(" ")[0] in live}
        cursor.messages = cursor.count + len(unsettled)
        cursor.fingerprint += self._database.fingerprint(self._session, began, cursor.settled)
        yield _line(cursor)

    def _header(self, cursor: Cursor) -> Iterator[bytes]:
        session = self._session
        facts = (session.folder, session.parent_id, session.title, session.version, session.is_archived)
        if (crc := zlib.crc32(_line(facts))) != cursor.header:
            cursor.header = crc
            names = ("folder", "parent_id", "title", "version", "is_archived")
            more = {"created_at": session.created_ms, "is_headless": session.is_headless}
            origin = self._database.origin_of(session)
            yield _line({"type": "session", **dict(zip(names, facts, strict=True)), **more, "forked_from": origin})

    def _of_message(
        self, message: MessageRow, cursor: Cursor, expected: set[str], *, is_superseded: bool
    ) -> Iterator[bytes]:
        for own_name, record in records.of_message(message, is_superseded=is_superseded):
            name = f"{message.position[1]} {own_name}"
            crc = 0 if record.pop("is_fleeting", False) else zlib.crc32(_line(record | {"at": 0})) or 1
            expected.discard(name)
            if name not in cursor.written:
                if not is_superseded:
                    cursor.written[name] = crc
                yield _line(self._completed(record, message))
            elif cursor.written[name] != crc:
                raise _PastChangedError

    def _completed(self, record: Json, message: MessageRow) -> Json:
        if message.created_ms < self._session.created_ms:
            return record | {"is_copy": True, "at": message.created_ms}
        if record["type"] == "result" and not self._session.is_second:
            return record | {"was_asked": self._was_asked(record["began_at"] / 1000, record["at"] / 1000)}
        return record


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"
