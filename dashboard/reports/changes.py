"""The files that sessions changed. An edit that failed or was refused does not count."""

from __future__ import annotations

import ntpath
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec import structs

from dashboard.index import edit_queries
from dashboard.index.queries import Index
from dashboard.model.changes import ChangedFile, Edit, EditDetail
from dashboard.model.items import Item, Patch
from dashboard.model.scope import Scope, comparable_folder
from dashboard.model.session import Session
from dashboard.reports import bodies

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")
_FILE_HEADER = re.compile(r"^\*\*\* (?!Move to: |End of File)(?:(?:Add|Update|Delete) File: )?(.*)\n?", re.MULTILINE)


async def fetch(index: Index, scope: Scope, part_of_path: str = "") -> list[ChangedFile]:
    """One row for each session and file, with the latest edit first."""
    if scope.session_id or scope.among is not None:
        patches = await edit_queries.patches_of(index, [scope.session_id] if scope.session_id else scope.among or ())
    else:
        patches = (await index.latest(Patch, structs.replace(scope, limit=None), brief=True))[::-1]
    sessions = await index.sessions_by_id({patch.session_id for patch in patches})
    sessions = {session.id: session for session in sessions.values() if scope.holds(session)}
    rows = by_file((patch for patch in patches if scope.since <= patch.at < scope.until), sessions)
    if wanted := comparable_folder(part_of_path):
        rows = [row for row in rows if wanted in comparable_folder(f"{row.path}\n{row.moved_from or ''}")]
    return sorted(rows, key=lambda row: (-row.last_at, row.path))[: scope.limit]


def by_file(oldest_first: Iterable[Item[Patch]], sessions: dict[str, Session]) -> list[ChangedFile]:
    rows: dict[tuple[str, str], ChangedFile] = {}
    for patch in oldest_first:
        session = sessions.get(patch.session_id)
        if session is None or patch.outcome != "completed" or patch.detail.is_internal:
            continue
        if patch.detail.from_han and session.transcript:
            continue  # The transcript has the same edit, with its lines.
        for change in patch.detail.files:
            path = absolute(change.path, patch.detail.folder)
            row = rows.pop((session.id, path), None) or ChangedFile(session, path, [])
            row.edits.append(Edit(patch, change))
            if change.moved_to:
                row.moved_from = row.moved_from or path
                row.path = absolute(change.moved_to, patch.detail.folder)
                if replaced := rows.get((session.id, row.path)):
                    row.edits = sorted(replaced.edits + row.edits, key=lambda edit: edit.patch.at)
            rows[session.id, row.path] = row
    return list(rows.values())


def absolute(path: str, folder: str) -> str:
    flavour = ntpath if _WINDOWS_PATH.match(folder) else posixpath
    return str(flavour.normpath(flavour.join(folder, path)))


async def details(index: Index, edits: list[Edit]) -> list[EditDetail]:
    patches = {edit.patch.id: edit.patch for edit in edits}
    sources = await bodies.load(index, list(patches.values()))
    parts = {each: _parts(sources[each].source, patch.detail.folder) for each, patch in patches.items()}
    prompts = await edit_queries.prompts_before(index, list(patches))

    def own_part(edit: Edit) -> str:
        own = parts[edit.patch.id]
        return (own[absolute(edit.change.path, edit.patch.detail.folder)] or own[""]).strip("\n")

    return [EditDetail(edit.patch.at, own_part(edit), prompts.get(edit.patch.id)) for edit in edits]


def _parts(source: str, folder: str) -> dict[str, str]:
    """By path. A patch's source has a line that starts with three stars before the changes to each file."""
    before_first, *rest = _FILE_HEADER.split(source)
    parts = defaultdict(str, {"": before_first})
    for path, part in zip(rest[::2], rest[1::2], strict=True):
        parts[absolute(path, folder)] += part
    return parts
