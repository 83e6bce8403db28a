"""Finds a session's pane, gives it a message, or resumes it. The session's harness says how."""

from __future__ import annotations

import asyncio
import re

from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.harnesses.base import Control
from dashboard.live.observer import Observer
from dashboard.model.session import Session
from dashboard.model.status import Owner
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.settings import Settings
from dashboard.system import programs, tmux

_HCOM_NAME = re.compile(r"\w[\w-]*", re.ASCII)


def _control(session: Session) -> Control:
    if session.harness not in registry.HARNESSES:
        raise UserError(f"codexdash knows this {session.harness} session only from its hooks, and cannot act on it.")
    return registry.HARNESSES[session.harness].control()


def launch(session: Session, verb: LaunchVerb) -> Launch:
    return _control(session).launch(session, verb)


async def send(session: Session, message: str, observer: Observer, settings: Settings) -> str:
    """Returns a sentence that says which way it went."""
    identity = observer.identity(session)
    if identity and session.id in observer.hcom.statuses and _HCOM_NAME.fullmatch(identity.display):
        argv = ["hcom", "send", "-b", f"@{identity.display}", "--", message]
        await programs.run(argv, env={"HCOM_DIR": str(settings.hcom_home)})
        return "Sent through hcom."
    return await _control(session).send(session, message)


async def find_panes(session: Session, owner: Owner | None) -> list[Pane]:
    """The panes that may be a session's. It is exactly one if the session's process is known to run there."""
    sockets = {socket for socket in (tmux.own_socket(), owner.tmux_socket if owner else None) if socket}
    # With no socket known, tmux finds its default server.
    servers = await asyncio.gather(*map(tmux.panes, sockets)) if sockets else [await tmux.panes(None)]
    panes = [pane for server in servers for pane in server if not tmux.is_own_pane(pane)]
    if not panes:
        raise UserError("Going to an agent needs it to run in tmux.")
    found = [pane for pane in panes if owner and pane.pid in owner.lineage]
    found = found or _control(session).likely_panes(session, panes)
    if not found:
        raise UserError("No tmux pane shows this agent. Its terminal may be closed, or outside tmux.")
    return found
