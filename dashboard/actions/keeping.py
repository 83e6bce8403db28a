"""Puts a session back from the archive, or erases all that codexdash holds of it."""

from __future__ import annotations

import asyncio
import os
import re
from pathlib import Path

from dashboard import text
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.harnesses.base import Archive
from dashboard.index import location
from dashboard.index.queries import Index
from dashboard.index.recovery import OpenIndex
from dashboard.model.keeping import Forgetting
from dashboard.model.session import Session
from dashboard.settings import Settings
from dashboard.sources import discovery
from dashboard.store import forgotten, totals


def _archive(settings: Settings, session: Session) -> Archive | None:
    harness = registry.HARNESSES.get(session.harness)
    return harness.archive(settings) if harness else None


async def _transcripts(index: Index, session_ids: list[str]) -> list[str]:
    files = [file for session_id in session_ids for file in await index.files_of(session_id)]
    return [file.path for file in files if file.format.content == "transcript"]


async def _to_restore(index: Index, settings: Settings, session: Session) -> tuple[Archive, list[str]]:
    archive = _archive(settings, session)
    if archive is None:
        raise UserError(f"{registry.title_of(session.harness)} deletes no sessions, so the archive has none of them.")
    return archive, await _transcripts(index, [session.id, *await index.descendants(session.id)])


async def plan_restore(index: Index, settings: Settings, session: Session) -> list[str]:
    archive, logs = await _to_restore(index, settings, session)
    if missing := archive.missing(logs):
        return missing
    originals, copies = archive.files_of(logs)
    if not copies:
        raise UserError("The archive has no copy of that session.")
    raise UserError(
        f"{text.from_home(min(originals, key=len))} is there, and is never overwritten. Nothing was changed."
    )


async def restore(index: Index, settings: Settings, session: Session) -> list[str]:
    archive, logs = await _to_restore(index, settings, session)
    try:
        return await asyncio.to_thread(archive.restore, logs)
    except OSError as error:
        raise UserError(f"Cannot restore it: {error.strerror}. The archive still has it.") from error


async def plan_forget(index: Index, settings: Settings, session: Session) -> Forgetting:
    stored = await asyncio.to_thread(totals.descendants, settings.store_path, session.id)
    ids = list(dict.fromkeys([session.id, *await index.descendants(session.id), *stored]))
    archive, logs = _archive(settings, session), await _transcripts(index, ids)
    originals, copies = archive.files_of(logs) if archive else ([], [])
    indexed = {*await index.paths_of(ids), *await index.title_files(ids)} - set(copies)
    own = {path for path in indexed if Path(path).is_relative_to(settings.data_dir)} | _unindexed(settings, ids)
    files = [file for session_id in ids for file in await index.files_of(session_id)]
    mirrors = {file.path: mark for file in files if (mark := file.format.mirror_mark(file.path)) is not None}
    own |= mirrors.keys()
    if mirrors and session.transcript:
        indexed.add(session.transcript.home)
    exports = re.compile(rf"(?:{'|'.join(Session(each, '').file_stem for each in ids)})(?:-\d+)?\.md")
    own |= {entry.path for entry in discovery.entries(str(settings.exports_dir)) if exports.fullmatch(entry.name)}
    forks = [each for each in await index.offshoots(ids) if each.id not in ids]
    remaining = sorted(indexed - own | set(originals))
    return Forgetting(session, ids, await index.keys_of(ids), logs, sorted(own), copies, remaining, forks, mirrors)


def _unindexed(settings: Settings, session_ids: list[str]) -> set[str]:
    """codexdash's own logs are named after their sessions. The index may know of no session in one."""
    folders = (root for root in registry.roots(settings) if Path(root.path).is_relative_to(settings.data_dir))
    logs = discovery.scan([root for root in folders if not root.kept]).values()
    names = {f"{session_id}{ending}" for session_id in session_ids for ending in (".jsonl", "-han.jsonl")}
    return {log.path for log in logs if os.path.basename(log.path) in names}


async def forget(opened: OpenIndex, settings: Settings, plan: Forgetting) -> None:
    is_purged = await asyncio.to_thread(_erase, opened, settings, plan)
    if not is_purged:
        raise UserError(
            "It is forgotten, but its text may still lie in the index's free space, because the index is busy or"
            " the disk is full. Close other copies of codexdash, and run `codexdash index`."
        )


def _erase(opened: OpenIndex, settings: Settings, plan: Forgetting) -> bool:
    """The marks come first, so that another running copy cannot read or copy the logs again meanwhile."""
    shared = {root.path for root in registry.roots(settings) if root.format.content == "titles"}
    own_logs = (path for path in plan.remaining if os.path.dirname(path) not in shared)
    sizes = {path: found.size for path in own_logs if (found := discovery.signature(path))}
    forgotten.add(settings.store_path, sizes | plan.mirrors)
    if archive := _archive(settings, plan.session):
        archive.erase(plan.logs)
    for path in plan.own_files:
        Path(path).unlink(missing_ok=True)
    is_purged = opened.indexer.erase(plan.keys, plan.session_ids)
    forgotten.erase(settings.store_path, plan.session_ids)
    location.delete_others(opened.index.path)
    return is_purged
