"""Offers the latest sessions to a shell that completes a command."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable

from click.shell_completion import CompletionItem

from dashboard import settings, text
from dashboard.backend import Backend
from dashboard.errors import UserError
from dashboard.model.scope import Scope

_SESSIONS = 200
_OFFERED = 30
#: An id comes from a log, so one that a shell could take for more than a word is not offered.
_PLAIN_WORD = re.compile(r"\w[\w-]*", re.ASCII)


def session_names(load: Callable[[], settings.Settings], typed: str) -> list[CompletionItem]:
    try:
        return asyncio.run(_session_names(load(), typed))
    except UserError:
        return []  # A message would garble the line that is being typed. The command itself gives it.


async def _session_names(loaded: settings.Settings, typed: str) -> list[CompletionItem]:
    """The index is taken as it is, because catching it up could take minutes."""
    backend = Backend(loaded, lambda _notice: None)
    try:
        sessions = await backend.sessions(Scope(only_main=True, limit=_SESSIONS))
        identities = await backend.identities(sessions)
    finally:
        await backend.close()
    offered: dict[str, CompletionItem] = {}
    for session, identity in zip(sessions, identities, strict=True):
        names = [identity.display, identity.name] if identity else []
        fitting = [name for name in (*names, session.short_id, session.id) if name.startswith(typed)]
        if fitting and _PLAIN_WORD.fullmatch(fitting[0]):
            about = text.one_line(f"{session.name}: {session.title or ''}", 60)
            offered.setdefault(fitting[0], CompletionItem(fitting[0], help=about))
    return list(offered.values())[:_OFFERED]
