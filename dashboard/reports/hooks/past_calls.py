"""Calls in the logs, with the input that a hook got for each, or would have."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from dashboard.harnesses import registry
from dashboard.index.queries import Index, IndexedFile, file_of
from dashboard.model.items import AnyItem, Command, Patch, ToolCall
from dashboard.model.session import Session
from dashboard.reports.hooks.hook_runs import HookRun
from dashboard.sources import lines
from dashboard.sources.values import Json, mapping, string

_RECORD_LIMIT = 16 << 20
_MOST_ANCESTORS = 20
_SLACK_SECONDS = 0.3


class PastCall(NamedTuple):
    item: AnyItem
    session: Session
    #: Its session, or for a sub-agent's the one at the top.
    main_session: Session
    #: As hooks get it.
    tool: str
    #: The fields of a hook's input that its record has.
    fields: Json
    log: str

    @property
    def id(self) -> str:
        return (isinstance(self.item.detail, ToolCall) and self.item.detail.call_id) or ""

    @property
    def input(self) -> Json | None:
        return mapping(self.fields["tool_input"]) if "tool_input" in self.fields else None

    @property
    def folder(self) -> str:
        return string(self.fields.get("cwd")) or self.session.cwd or ""

    def has_fired(self, run: HookRun) -> bool:
        """Where either has no id, it goes by the time."""
        hook, item = run.item.detail, self.item
        if hook.call_id and self.id:
            return hook.call_id == self.id
        if hook.subject and hook.source == "rollout":
            return hook.subject.startswith(item.text[:200]) and abs(run.item.at - item.at) < 60
        is_during = item.at - _SLACK_SECONDS <= run.item.ended_at and run.item.at <= item.ended_at + _SLACK_SECONDS
        return is_during and hook.tool in ("", self.tool)


async def main_session_of(index: Index, session: Session) -> Session:
    for _ in range(_MOST_ANCESTORS):
        parents = await index.sessions_by_id([session.lineage.parent_id]) if session.lineage.parent_id else {}
        if not parents:
            break
        (session,) = parents.values()
    return session


async def load(index: Index, items: Sequence[AnyItem]) -> list[PastCall]:
    """Those that no hook is run for are left out."""
    by_file = defaultdict(list)
    for item in filter(_is_models, items):
        by_file[file_of(item)].append(item)
    sessions = await index.sessions_by_id({item.session_id for item in items})
    found = []
    for file in (await index.files_by_id(by_file)).values():
        session = sessions.get(by_file[file.id][0].session_id)
        if session is None or session.harness not in registry.WITH_HOOKS:
            continue
        main, dialect = await main_session_of(index, session), registry.WITH_HOOKS[session.harness].dialect()
        for item, fields in await asyncio.to_thread(_read, file, by_file[file.id]):
            if tool := dialect.tool_name(item.name):
                found.append(PastCall(item, session, main, tool, fields, file.path))
    return found


def _is_models(item: AnyItem) -> bool:
    detail = item.detail
    if isinstance(detail, Patch):
        return not detail.from_han and not detail.during_command
    return not (isinstance(detail, Command) and detail.by_user)


def _read(file: IndexedFile, items: list[AnyItem]) -> list[tuple[AnyItem, Json]]:
    by_offset = defaultdict(list)
    for item in items:
        by_offset[item.offset].append(item)
    fields: dict[int, Json] = {}
    for offset, line in lines.lines_at(file.path, by_offset, _RECORD_LIMIT):
        record = lines.record_in(line)
        fields |= {item.id: file.format.hook_fields(item, record) for item in by_offset[offset]}
    return [(item, fields.get(item.id, {})) for item in items]
