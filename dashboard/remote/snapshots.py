"""Sends a host's snapshots as differences, so that a quiet host sends nothing and a busy one only its new rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

import msgspec
from msgspec import structs

from dashboard.live.snapshot import Activity, Snapshot
from dashboard.model.items import Turn
from dashboard.model.news import News
from dashboard.model.session import LastTurn, Session
from dashboard.model.status import LiveState
from dashboard.model.tokens import ContextWindow
from dashboard.remote import wire
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.escalations import EscalationRow
from dashboard.reports.hooks.hook_runs import HookRun

#: The type of each field that a host sends. It has no say about other hosts.
_FIELDS = {name: kind for name, kind in get_type_hints(Snapshot, include_extras=True).items() if name != "hosts"}


class Sender:
    def __init__(self) -> None:
        self._values: dict[str, object] = {}
        #: For each list, the position that each row had when it was last sent.
        self._positions: dict[str, dict[bytes, int]] = {}

    def difference(self, snapshot: Snapshot) -> wire.Changed | None:
        snapshot = structs.replace(snapshot, live=structs.replace(snapshot.live, now=0))
        changed = wire.Changed({}, {})
        for name in _FIELDS:
            value = getattr(snapshot, name)
            if name in self._values and value == self._values[name]:
                continue
            self._values[name] = value
            if not isinstance(value, list):
                changed.values[name] = msgspec.msgpack.encode(value)
                continue
            rows = [msgspec.msgpack.encode(_steady(row)) for row in value[: wire.LONGEST_LIST]]
            known, positions = self._positions.get(name), {row: position for position, row in enumerate(rows)}
            if positions != known:
                changed.lists[name] = [(known or {}).get(row, row) for row in rows]
                self._positions[name] = positions
        return changed if changed.values or changed.lists else None


def _steady(row: Any) -> Any:
    """A row of a feed without the facts about its session that change with every record, and that no feed shows."""
    if isinstance(row, HookRun) and row.turn:
        row = structs.replace(row, turn=structs.replace(row.turn, detail=Turn(), context=None))
    if isinstance(row, HookRun | EscalationRow | CompactionRow | News):
        return structs.replace(row, session=_steady_session(row.session))
    if isinstance(row, Activity) and row.session:
        return structs.replace(row, session=_steady_session(row.session))
    return row


def _steady_session(session: Session) -> Session:
    return structs.replace(
        session, last_activity_at=None, tokens=None, context=ContextWindow(), limits=[], turn=LastTurn(), request=None
    )


class Receiver:
    """`decode` turns bytes into a checked value of a type."""

    def __init__(self, decode: Callable[[bytes, Any], Any]) -> None:
        self._decode = decode
        self._snapshot = Snapshot(LiveState(0))

    def apply(self, changed: wire.Changed) -> Snapshot:
        fields = {name: self._decode(value, _FIELDS[name]) for name, value in changed.values.items() if name in _FIELDS}
        for name, rows in changed.lists.items():
            if get_origin(_FIELDS.get(name)) is list:
                fields[name] = [self._row(name, row) for row in rows]
        self._snapshot = structs.replace(self._snapshot, **fields)
        return self._snapshot

    def _row(self, name: str, row: int | bytes) -> Any:
        if isinstance(row, bytes):
            return self._decode(row, get_args(_FIELDS[name])[0])
        earlier = getattr(self._snapshot, name)
        if not 0 <= row < len(earlier):
            raise wire.WireError("the position of a row that it never sent")
        return earlier[row]
