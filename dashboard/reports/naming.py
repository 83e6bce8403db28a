"""Finds the session that a user means by a part of its id, or by its name on the board or in hcom."""

from __future__ import annotations

from dashboard.errors import UserError
from dashboard.index.queries import Index
from dashboard.model.hosts import THIS_MACHINE, bare
from dashboard.model.session import Session
from dashboard.model.status import Agent
from dashboard.sources.hcom import Hcom

_SHORT_ID = 8


async def find(index: Index, typed: str, hcom: Hcom) -> list[Session]:
    typed = typed.strip()
    found = {session.id: session for session in await index.sessions_with_id_part(typed)} if typed else {}
    if typed in found:
        return [found[typed]]
    if named := await _by_name(index, typed.removeprefix("@").lower(), hcom, thorough=not found):
        found[named.id] = named
    return list(found.values())


def is_surely_id(typed: str, session: Session) -> bool:
    return typed.strip() == session.id or (len(typed.strip()) >= _SHORT_ID and typed.strip().lower() in session.id)


def with_agents(typed: str, found: list[Session], board: list[Agent]) -> list[Session]:
    """A name on the board goes before a word that many ids contain, and a running agent before one that has ended."""
    typed = typed.strip()
    named = [agent for agent in board if typed in agent.names or (typed and typed in agent.session.id and not found)]
    named = [agent for agent in named if agent.status.state != "ended"] or named
    named = [agent for agent in named if agent.label == typed] or named
    meant = {agent.session.id: agent.session for agent in named}
    if not meant:
        return found
    return list((meant | {session.id: session for session in found if len(found) == 1}).values())


def only(typed: str, found: list[Session]) -> Session:
    typed = typed.strip()
    if not found:
        raise UserError(f"No session has {typed!r} in its id, or as its name. `codexdash sessions` lists them.")
    if len(found) > 1:
        names = [session.id for session in found]
        if any(session.host for session in found):
            names = [f"{session.host or THIS_MACHINE}:{bare(session.id)}" for session in found]
        raise UserError(f"Several sessions have {typed!r} in their id or name: {', '.join(names)}")
    return found[0]


async def _by_name(index: Index, name: str, hcom: Hcom, *, thorough: bool) -> Session | None:
    """hcom uses a name again once its agent has stopped, so the name means its present agent, or else its latest."""
    ids = [session_id for session_id, identity in hcom.identities.items() if name in (identity.name, identity.display)]
    sessions = list((await index.sessions_by_id(ids)).values())
    if not sessions and thorough and name:
        sessions = await index.sessions_told_name(name)
    return max(sessions, key=lambda session: (session.id in hcom.statuses, session.last_activity_at or 0), default=None)
