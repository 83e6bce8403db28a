"""Goes to an agent's terminal. The command and the key both do it this way."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from dashboard.backend import Backend
from dashboard.errors import UserError
from dashboard.model import groups
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState
from dashboard.model.terminal import Launch, Pane
from dashboard.system import terminals


async def jump(
    backend: Backend,
    session: Session,
    board: list[Agent],
    live: LiveState,
    choose: Callable[[list[Pane]], Awaitable[Pane | None]],
) -> Launch | str | None:
    """Returns the command that shows a pane on a host, or what the user must still do, or else nothing."""
    session = groups.main_session(board, session)
    if live.is_alive(session) is False:
        raise UserError("That session has ended. Resume it instead.")
    found = await backend.find_panes(session)
    pane = found[0] if len(found) == 1 else await choose(found)
    if pane is None:
        return None
    left_to_do = backend.launch_for_pane(pane) or await terminals.of(pane).select(pane)
    if await backend.unseen(scope := Scope(session_id=session.id)):
        await backend.mark_seen(scope)
    return left_to_do
