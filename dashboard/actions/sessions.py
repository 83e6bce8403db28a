"""Finds a session's pane, shows that pane, or resumes the session. The session's harness says how."""

from __future__ import annotations

from dashboard import text
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.harnesses.base import Control
from dashboard.index.queries import Index
from dashboard.live.observer import Observer
from dashboard.model.session import Session
from dashboard.model.status import Owner
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.system import terminals

#: A pane's title may have only this much of a session's.
_TITLE_START = 12


def control_of(session: Session) -> Control:
    if session.harness not in registry.HARNESSES:
        raise UserError(f"codexdash knows this {session.harness} session only from its hooks, and cannot act on it.")
    return registry.HARNESSES[session.harness].control()


def launch(session: Session, verb: LaunchVerb) -> Launch:
    if session.is_kept:
        raise UserError(f"Only the archive has that session. Run `codexdash archive restore {session.short_id}` first.")
    return control_of(session).launch(session, verb)


async def find_panes(session: Session, owner: Owner | None) -> list[Pane]:
    """The panes that may be a session's. It is exactly one if the session's process is known to run there."""
    if owner and (own := await terminals.pane_of(owner)):
        return [own]
    # A pane that only looks like the agent's cannot be, if the agent is known to be in another terminal.
    panes = [] if owner and terminals.is_elsewhere(owner) else await terminals.panes_near([owner] if owner else [])
    if found := control_of(session).likely_panes(session, panes):
        return found
    if owner and owner.seat.device:
        raise UserError(f"The agent is in {owner.seat.in_words}. codexdash can go only to {terminals.listed()}.")
    raise UserError("No tmux pane shows this agent, and its terminal is not known.")


async def preview(index: Index, observer: Observer, session_id: str) -> list[str]:
    """The rows of the pane in which a session is shown. A sub-agent is shown in its parent's."""
    lineage: dict[str, Session] = {}
    wanted: str | None = session_id
    while wanted not in lineage and (found := await index.sessions_by_id([wanted])):
        lineage |= found
        (session,) = found.values()
        wanted = session.lineage.parent_id
    if not lineage or (owner := observer.viewer(session.id)) is None:
        raise UserError("No process on this machine runs that session.")
    panes = await find_panes(session, owner)
    if len(panes) > 1:
        raise UserError(f"Several panes could be this agent's: {', '.join(pane.place for pane in panes)}")
    # A pane that shares only the project's name may well be another agent's.
    if panes[0].pid not in owner.ancestors and not (session.title and session.title[:_TITLE_START] in panes[0].title):
        raise UserError("No tmux pane is known to show this agent.")
    rows = (await terminals.capture(panes[0])).coloured
    while rows and not text.COLOUR.sub("", rows[-1]).strip():
        rows.pop()
    return rows
